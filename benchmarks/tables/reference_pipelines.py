"""Plain scikit-learn pipelines, with the built-in models' settings."""

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOREST = {"n_estimators": 50, "min_samples_leaf": 2, "max_features": 0.5, "random_state": 0}
# name: (regressor, classifier)
MODELS = {
    "linear": (linear_model.LinearRegression(), linear_model.LogisticRegression(max_iter=500)),
    "forest": (ensemble.RandomForestRegressor(**FOREST), ensemble.RandomForestClassifier(**FOREST)),
}


def find_name_columns(X):
    """Return the text columns that identify rows. One-hot encoded, they act as a ridge penalty."""
    text_columns = X.select_dtypes(exclude="number")
    return [name for name in text_columns if X[name].nunique() > 0.9 * X[name].count()]


def compute_pipeline_error(model, X, y, is_classification, folds):
    numeric_columns = list(X.select_dtypes("number"))
    text_columns = [name for name in X if name not in numeric_columns]
    X = pd.concat(
        [X[numeric_columns].replace([np.inf, -np.inf], np.nan), X[text_columns].map(str)], axis=1
    )
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric_columns),
        (OneHotEncoder(handle_unknown="ignore"), text_columns),
    )
    pipeline = make_pipeline(columns, MODELS[model][is_classification])
    if not is_classification:
        return np.mean((cross_val_predict(pipeline, X, y, cv=folds) - y) ** 2)
    labels, codes = np.unique(y.map(str), return_inverse=True)
    probabilities = cross_val_predict(pipeline, X, codes, cv=folds, method="predict_proba")
    return ((probabilities - np.eye(len(labels))[codes]) ** 2).sum(axis=1).mean() / (
        1 + (len(labels) == 2)
    )
