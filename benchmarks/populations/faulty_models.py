"""Users' models, most with a known fault, behind a plain scikit-learn encoding of the table."""

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import compose, ensemble, impute, linear_model, naive_bayes, neighbors, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

DEEP = {"max_depth": 10, "n_estimators": 100, "learning_rate": 0.3, "n_jobs": 1}
SHORT = {"n_estimators": 8, "num_leaves": 4, "verbose": -1, "n_jobs": 1}
GENTLE = {
    "learning_rate": 0.04,
    "num_leaves": 6,
    "colsample_bytree": 0.6,
    "verbose": -1,
    "n_jobs": 1,
}
SMOOTH = {"min_samples_leaf": 5, "max_features": 0.5}
# For each fault: regressors, and classifiers. The populations cycle through them.
FAULTS = {
    "overfitted": (
        [XGBRegressor(**DEEP), tree.DecisionTreeRegressor(), neighbors.KNeighborsRegressor(1)],
        [XGBClassifier(**DEEP), tree.DecisionTreeClassifier(), neighbors.KNeighborsClassifier(2)],
    ),
    "underfitted": (
        [linear_model.Ridge(1e4), LGBMRegressor(**SHORT), tree.DecisionTreeRegressor(max_depth=1)],
        [linear_model.LogisticRegression(alpha=1e4), LGBMClassifier(**SHORT)],
    ),
    "miscalibrated": (
        [],
        [
            naive_bayes.GaussianNB(var_smoothing=1e-3),
            linear_model.LogisticRegression(class_weight="balanced", max_iter=300),
            ensemble.AdaBoostClassifier(n_estimators=30),
        ],
    ),
    "regularized": (
        [LGBMRegressor(**GENTLE), ensemble.RandomForestRegressor(30, **SMOOTH)],
        [LGBMClassifier(**GENTLE), linear_model.LogisticRegression(alpha=10, max_iter=300)],
    ),
    "ordinary": (
        [linear_model.Ridge(), LGBMRegressor(verbose=-1, n_jobs=1)],
        [linear_model.LogisticRegression(max_iter=300), ensemble.RandomForestClassifier(30)],
    ),
}


def build_model(fault, is_classification, model_index):
    """Return a pipeline with `fault`, or None if the task has no such model."""
    models = FAULTS[fault][is_classification]
    if not models:
        return None
    return make_pipeline(build_encoder(), models[model_index % len(models)])


def build_encoder():
    return compose.make_column_transformer(
        (
            make_pipeline(impute.SimpleImputer(strategy="median"), StandardScaler()),
            compose.make_column_selector(dtype_include=np.number),
        ),
        (
            OneHotEncoder(handle_unknown="ignore", max_categories=15, sparse_output=False),
            compose.make_column_selector(dtype_exclude=np.number),
        ),
    )
