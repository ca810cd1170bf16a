"""Valid parameter values, rare ones included, for every estimator that has a shortcut."""

from dataclasses import dataclass, field

from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor


@dataclass(frozen=True)
class Space:
    estimator_class: type
    # The varied parameter, under any of its names, and the values to choose from.
    varied: dict
    # Each entry holds parameters that are valid only together, and is valid with any other entry.
    choices: list
    fixed: dict = field(default_factory=dict)
    rtol: float = 1e-7


def list_choices(**values_by_name):
    return [[{name: value} for value in values] for name, values in values_by_name.items()]


SEEDED = {"random_state": 3}
PENALTIES = {"alpha": [1e-4, 1e-2, 0.3, 5, 200]}
ROUNDS = {"n_estimators": [1, 2, 4, 7]}
LINEAR = list_choices(fit_intercept=[False], copy_X=[False])
LASSO = LINEAR + list_choices(
    positive=[True], precompute=[True], max_iter=[3, 5000], tol=[1e-2, 1e-9], warm_start=[True],
    selection=["random"],
)  # fmt: skip
NEIGHBORS = [
    *list_choices(weights=["distance", None, lambda distances: 1 / (1 + distances)], leaf_size=[2]),
    [
        {"p": 1}, {"p": 3}, {"p": 0.5}, {"algorithm": "brute"}, {"algorithm": "ball_tree"},
        {"metric": "cosine"}, {"metric": "chebyshev"}, {"metric": "hamming"},
        {"metric": "canberra"}, {"metric": "correlation"},
    ],
]  # fmt: skip
TREE = list_choices(
    max_depth=[1, 3], min_samples_leaf=[4, 0.2], min_samples_split=[0.3], max_features=[1, 0.6],
    max_leaf_nodes=[3], ccp_alpha=[0.02], min_impurity_decrease=[0.02], warm_start=[True],
    min_weight_fraction_leaf=[0.1],
)  # fmt: skip
SAMPLING = [{"bootstrap": False}, {"bootstrap": True, "max_samples": 0.7}]
FOREST = [*TREE, [*SAMPLING, {"bootstrap": True, "oob_score": True}]]
FOREST_REGRESSOR = FOREST + list_choices(criterion=["absolute_error", "poisson"])
FOREST_CLASSIFIER = FOREST + list_choices(criterion=["entropy"], class_weight=["balanced"])
BAGGING = [SAMPLING, *list_choices(max_features=[2, 0.7], bootstrap_features=[True])]
BOOSTING = TREE + list_choices(
    subsample=[0.6], learning_rate=[0.9], init=["zero"], n_iter_no_change=[1]
)
HISTOGRAM = list_choices(
    learning_rate=[0.7], max_leaf_nodes=[3], max_depth=[1], l2_regularization=[5], max_bins=[4],
    max_features=[0.5], early_stopping=[False, True], interaction_cst=["no_interactions"],
    warm_start=[True],
)  # fmt: skip
LIGHTGBM = [
    *list_choices(
        num_leaves=[3], min_data_in_leaf=[2, 25], colsample_bytree=[0.3], reg_alpha=[2, 8],
        lambda_l2=[4], min_split_gain=[3.0], max_bin=[5], extra_trees=[True], path_smooth=[2],
        eta=[0.5], feature_fraction_bynode=[0.5], boost_from_average=[False], linear_tree=[True],
        max_delta_step=[0.1],
    ),
    [
        {"subsample": 0.6, "subsample_freq": 2}, {"data_sample_strategy": "goss"},
        {"boosting_type": "dart", "skip_drop": 0.0}, {"boosting": "dart", "drop_rate": 0.8},
        {"boosting_type": "rf", "bagging_fraction": 0.7, "bagging_freq": 1},
        {"boosting_type": "goss", "learning_rate": 0.5},
    ],
]  # fmt: skip
XGBOOST = [
    *list_choices(
        max_depth=[1, 3], eta=[0.05, 0.9], subsample=[0.6], colsample_bytree=[0.5], gamma=[2],
        colsample_bynode=[0.5], reg_alpha=[3], max_delta_step=[0.2], min_child_weight=[0, 4],
        num_parallel_tree=[2], base_score=[0.4], max_bin=[4], seed=[5],
    ),
    [
        {"rate_drop": 0.5}, {"one_drop": 1}, {"booster": "dart", "rate_drop": 0.5},
        {"booster": "gblinear", "updater": "coord_descent"}, {"tree_method": "approx"},
        {"grow_policy": "lossguide", "max_leaves": 3},
    ],
]  # fmt: skip
LIGHTGBM_FIXED = SEEDED | {"verbose": -1, "n_jobs": 1, "min_child_samples": 4}
LIGHTGBM_ROUNDS = ROUNDS | {"num_iterations": ROUNDS["n_estimators"]}
SPACES = [
    Space(linear_model.LinearRegression, {}, LINEAR + list_choices(positive=[True], tol=[0.3, 0])),
    Space(
        linear_model.Ridge,
        {"alpha": [0, *PENALTIES["alpha"]]},
        [
            *LINEAR,
            [{"positive": True}, *({"solver": s} for s in ("svd", "cholesky", "lsqr"))],
            *list_choices(tol=[0.1], max_iter=[2]),
        ],
    ),
    Space(linear_model.Lasso, PENALTIES, LASSO, SEEDED, 1e-6),
    Space(
        linear_model.ElasticNet, PENALTIES, LASSO + list_choices(l1_ratio=[0, 0.1, 1]), SEEDED, 1e-6
    ),
    Space(
        linear_model.LogisticRegression,
        PENALTIES | {"C": [1e-3, 0.1, 1, 1e4]},
        [
            [
                {"solver": "newton-cg"},
                {"solver": "newton-cholesky"},
                {"solver": "saga"},
                {"l1_ratio": 0.5},
            ],
            *list_choices(
                fit_intercept=[False],
                class_weight=["balanced", {"b": 4}],
                tol=[0.05, 1e-8],
                max_iter=[4, 2000],
                warm_start=[True],
            ),
        ],
        SEEDED,
        1e-2,
    ),
    Space(neighbors.KNeighborsRegressor, {"n_neighbors": [1, 2, 5, 9]}, NEIGHBORS),
    Space(neighbors.KNeighborsClassifier, {"n_neighbors": [1, 2, 5, 9]}, NEIGHBORS),
    Space(ensemble.RandomForestRegressor, ROUNDS, FOREST_REGRESSOR, SEEDED),
    Space(ensemble.RandomForestClassifier, ROUNDS, FOREST_CLASSIFIER, SEEDED),
    Space(ensemble.ExtraTreesRegressor, ROUNDS, FOREST_REGRESSOR, SEEDED),
    Space(ensemble.ExtraTreesClassifier, ROUNDS, FOREST_CLASSIFIER, SEEDED),
    Space(
        ensemble.BaggingRegressor,
        ROUNDS,
        BAGGING + list_choices(estimator=[linear_model.Ridge(), neighbors.KNeighborsRegressor(2)]),
        SEEDED,
    ),
    Space(
        ensemble.BaggingClassifier,
        ROUNDS,
        BAGGING
        + list_choices(
            estimator=[linear_model.RidgeClassifier(), DecisionTreeClassifier(max_depth=1)]
        ),
        SEEDED,
    ),
    Space(
        ensemble.GradientBoostingRegressor,
        ROUNDS,
        BOOSTING + list_choices(loss=["huber", "quantile", "absolute_error"], alpha=[0.3]),
        SEEDED,
    ),
    Space(ensemble.GradientBoostingClassifier, ROUNDS, BOOSTING, SEEDED),
    Space(
        ensemble.HistGradientBoostingRegressor,
        {"max_iter": [1, 2, 3, 5]},
        [
            *HISTOGRAM,
            [{"loss": "poisson"}, {"loss": "gamma"}, {"loss": "quantile", "quantile": 0.2}],
        ],
        SEEDED | {"min_samples_leaf": 8},
    ),
    Space(
        ensemble.HistGradientBoostingClassifier,
        {"max_iter": [1, 2, 3, 5]},
        HISTOGRAM + list_choices(class_weight=["balanced"]),
        SEEDED | {"min_samples_leaf": 8},
    ),
    Space(
        LGBMRegressor,
        LIGHTGBM_ROUNDS,
        [
            *LIGHTGBM,
            [
                {"reg_sqrt": True},
                *({"objective": name} for name in ("huber", "poisson", "gamma", "tweedie", "fair")),
            ],
        ],
        LIGHTGBM_FIXED,
    ),
    Space(
        LGBMClassifier,
        LIGHTGBM_ROUNDS,
        LIGHTGBM
        + list_choices(class_weight=["balanced", {"b": 4}], sigmoid=[2.0], is_unbalance=[True]),
        LIGHTGBM_FIXED,
    ),
    Space(
        XGBRegressor,
        ROUNDS,
        [
            *XGBOOST,
            [
                {"objective": name}
                for name in (
                    "count:poisson",
                    "reg:gamma",
                    "reg:tweedie",
                    "reg:pseudohubererror",
                    "reg:squaredlogerror",
                )
            ],
        ],
        SEEDED | {"n_jobs": 1},
        1e-6,
    ),
    Space(
        XGBClassifier,
        ROUNDS,
        XGBOOST + list_choices(objective=["binary:logitraw"], scale_pos_weight=[3]),
        SEEDED | {"n_jobs": 1},
        1e-6,
    ),
]
