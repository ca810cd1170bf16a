"""True errors, on a population's test rows."""

import numpy as np
import pandas as pd


class LabelledModel:
    """A fitted model whose classes are indices into `labels`, as XGBoost requires."""

    def __init__(self, model, labels):
        self.predict, self.classes_ = model.predict, labels
        self.predict_proba = getattr(model, "predict_proba", None)


def compute_true_error(model, population, encode=lambda X: X):
    """Return the mean squared error, or the Brier score as biasvar scales it."""
    X, y = population.get_test_set()
    if not population.is_classification:
        return float(np.mean((model.predict(encode(X)) - y) ** 2))
    probabilities = model.predict_proba(encode(X))
    observed = np.asarray(y)[:, None] == model.classes_
    # A class that the sample lacked was given a probability of 0.
    losses = ((probabilities - observed) ** 2).sum(axis=1) + ~observed.any(axis=1)
    return float(losses.mean() / (2 if y.nunique() == 2 else 1))


def compute_true_variance(models, population):
    """Return the variance between `models`, fitted to independent samples, on the error's scale."""
    X, y = population.get_test_set()
    if not population.is_classification:
        return float(np.var([model.predict(X) for model in models], axis=0, ddof=1).mean())
    labels = np.unique(y)
    probabilities = [m.predict_proba(X) @ (m.classes_[:, None] == labels) for m in models]
    variances = np.var(probabilities, axis=0, ddof=1).sum(axis=1)
    return float(variances.mean() / (2 if len(labels) == 2 else 1))


def build_category_encoder(training):
    """Return a function that converts text to pandas categoricals, for LightGBM and FLAML."""
    texts = training.select_dtypes(exclude=["number", "bool"])
    dtypes = {name: pd.CategoricalDtype(texts[name].dropna().unique()) for name in texts}
    return lambda X: X.assign(
        **{name: X[name].where(X[name].isin(k.categories)).astype(k) for name, k in dtypes.items()}
    )


def compute_min_error(population):
    """Return the lowest error with up to 30,000 rows, an upper bound on the true noise."""
    import lightgbm

    import biasvar as bv

    X, y = population.get_training_pool()
    encode, validation_size = build_category_encoder(X), len(X) // 10
    booster_class = (
        lightgbm.LGBMClassifier if population.is_classification else lightgbm.LGBMRegressor
    )
    booster = booster_class(
        n_estimators=1500, learning_rate=0.04, colsample_bytree=0.7, verbose=-1, n_jobs=1
    )
    known = (
        y[:validation_size].isin(y[validation_size:])
        if population.is_classification
        else slice(None)
    )
    booster.fit(
        encode(X[validation_size:]),
        y[validation_size:],
        eval_X=encode(X[:validation_size])[known],
        eval_y=y[:validation_size][known],
        callbacks=[lightgbm.early_stopping(40, verbose=False)],
    )
    ours = bv.diagnose(X, y, task=population.task, n_jobs=1, progress=False).model
    return min(
        compute_true_error(booster, population, encode), compute_true_error(ours, population)
    )
