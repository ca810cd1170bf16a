"""Models as users bring them: each takes a raw table, and serves one task."""

from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def _build_pipeline(estimator):
    numeric = ["number", "bool"]
    columns = make_column_transformer(
        (
            make_pipeline(StandardScaler(), SimpleImputer()),
            make_column_selector(dtype_include=numeric),
        ),
        (
            OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False),
            make_column_selector(dtype_exclude=numeric),
        ),
    )
    return make_pipeline(columns, estimator)


pipeline_regressor = _build_pipeline(Ridge())
pipeline_classifier = _build_pipeline(LogisticRegression(class_weight="balanced", max_iter=500))
lightgbm_regressor = LGBMRegressor(verbose=-1, n_jobs=1)
lightgbm_classifier = LGBMClassifier(verbose=-1, n_jobs=1)
