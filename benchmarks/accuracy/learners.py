"""The five scikit-learn learners whose errors are decomposed."""

from sklearn import ensemble, linear_model, neighbors, tree


def build_regressors():
    return {
        "linear": linear_model.LinearRegression(),
        "neighbours": neighbors.KNeighborsRegressor(5),
        "tree": tree.DecisionTreeRegressor(),
        "forest": ensemble.RandomForestRegressor(15, max_features=0.5),
        "boosting": ensemble.GradientBoostingRegressor(
            n_estimators=30, learning_rate=0.2, max_features=0.5
        ),
    }


def build_classifiers():
    return {
        "linear": linear_model.LogisticRegression(),
        "neighbours": neighbors.KNeighborsClassifier(15),
        "tree": tree.DecisionTreeClassifier(),
        "forest": ensemble.RandomForestClassifier(15, min_samples_leaf=3),
        "boosting": ensemble.GradientBoostingClassifier(
            n_estimators=15, learning_rate=0.25, max_depth=2
        ),
    }


def build_deviance_regressors(loss):
    linear = linear_model.PoissonRegressor if loss == "poisson" else linear_model.GammaRegressor
    return {
        "linear": linear(alpha=1e-4, solver="newton-cholesky"),
        "neighbours": "neighbours",
        "tree": tree.DecisionTreeRegressor(criterion="poisson", min_samples_leaf=8),
        "forest": ensemble.RandomForestRegressor(15, criterion="poisson", min_samples_leaf=3),
        "boosting": ensemble.HistGradientBoostingRegressor(loss=loss, max_iter=30, max_depth=4),
    }
