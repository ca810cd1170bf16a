"""Shifts planted in a real population. Each gives old rows, new rows, and later rows of each kind.

The later rows are from the population's test set, and measure a model's true error.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

FACTORS = (1000, 0.001, 100, 0.01, 2.54, 1 / 2.2046226, 60, 12, 0.1, 3.7, 0.27)
MIN_DISTINCT_VALUES = 8
# The hard region's fraction of the population, and of the new rows. The old rows have the
# first times OLD_TILT.
HARD_FRACTION, NEW_HARD_FRACTION, OLD_TILT = 0.15, 0.75, 0.7


@dataclass(frozen=True)
class Rows:
    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None = None

    def take(self, mask):
        return Rows(self.X[mask].reset_index(drop=True), self.y[mask].reset_index(drop=True))


@dataclass(frozen=True)
class Case:
    old: Rows
    new: Rows
    later_old: Rows
    later_new: Rows
    column: str | None = None

    def edit_new(self, edit, column):
        return replace(self, new=edit(self.new), later_new=edit(self.later_new), column=column)


@dataclass(frozen=True)
class Survey:
    """What a pilot model of the whole pool says about the population."""

    pool: Rows
    test: Rows
    # The numeric columns, the most important first.
    numeric_columns: list
    test_losses: np.ndarray
    is_classification: bool


def encode_for_booster(X):
    return X.apply(lambda s: s if s.dtype.kind in "biuf" else s.astype("category").cat.codes)


def compute_losses(model, X, y):
    """Compute the squared error or the Brier score of each row."""
    if not hasattr(model, "predict_proba"):
        return np.square(model.predict(X) - y.to_numpy())
    indicators = y.to_numpy()[:, None] == np.asarray(model.classes_)
    losses = np.square(model.predict_proba(X) - indicators).sum(axis=1)
    return losses / 2 if len(model.classes_) == 2 else losses


@cache
def survey_population(population):
    pool, test = Rows(*population.get_training_pool()), Rows(*population.get_test_set())
    X = encode_for_booster(pd.concat([test.X, pool.X[:4000]]))
    booster = LGBMClassifier if population.is_classification else LGBMRegressor
    pilot = booster(n_estimators=50, num_leaves=12, importance_type="gain", verbose=-1, n_jobs=1)
    pilot.fit(X[len(test.y) :], pool.y[:4000])
    ranked = X.columns[np.argsort(-pilot.feature_importances_)]
    numeric = [
        name
        for name in ranked
        if pool.X[name].dtype.kind in "iuf" and pool.X[name].nunique() >= MIN_DISTINCT_VALUES
        if pool.X[name].notna().mean() > 0.8
    ]
    losses = compute_losses(pilot, X[: len(test.y)], test.y)
    return Survey(pool, test, numeric, losses, population.is_classification)


def draw_tables(survey, rng, sizes, old_weights=1.0, new_weights=1.0):
    """Draw two disjoint samples of the pool, with probabilities in proportion to the weights."""
    tables, halves = [], rng.random(len(survey.pool.y)) < 0.4
    for size, weights, half in zip(
        sizes, (old_weights, new_weights), (halves, ~halves), strict=True
    ):
        probabilities = half * weights / np.max(weights)
        probabilities *= min(size / probabilities.sum(), 1.0)
        tables.append(survey.pool.take(rng.random(len(half)) < probabilities))
    return tables


def plant_none(survey, rng, sizes):
    return Case(*draw_tables(survey, rng, sizes), survey.test, survey.test)


def plant_unused_column(survey, rng, sizes):
    def add_noise(rows, mean):
        return replace(rows, X=rows.X.assign(unrelated=rng.normal(mean, 1, len(rows.y))))

    case, shift = plant_none(survey, rng, sizes), rng.choice([1, 2, 4, 8])
    return Case(
        *map(
            add_noise,
            (case.old, case.new, case.later_old, case.later_new),
            (0, shift) * 2,
            strict=True,
        )
    )


def plant_covariate_shift(survey, rng, sizes):
    """Oversample the tail of the numeric column in which the pilot's loss is highest."""
    X, losses = survey.test.X, np.minimum(survey.test_losses, np.quantile(survey.test_losses, 0.99))
    regions = [
        (name, sign, (sign * X[name]).quantile(1 - HARD_FRACTION, "lower"))
        for name in survey.numeric_columns
        for sign in (1, -1)
    ]
    regions = [(n, s, t) for n, s, t in regions if (s * X[n] > t).mean() > 0.08]
    regions.sort(key=lambda r: -losses[r[1] * X[r[0]] > r[2]].mean())
    name, sign, threshold = regions[0]
    natural = (sign * X[name] > threshold).mean()

    def weigh(rows, fraction):
        is_hard = (sign * rows.X[name] > threshold).to_numpy()
        return np.where(is_hard, fraction / natural, (1 - fraction) / (1 - natural))

    fractions = OLD_TILT * natural, NEW_HARD_FRACTION
    tables = draw_tables(survey, rng, sizes, *(weigh(survey.pool, f) for f in fractions))
    later = (replace(survey.test, weights=weigh(survey.test, f)) for f in fractions)
    return Case(*tables, *later, name)


def plant_concept_shift(survey, rng, sizes):
    """Add a slope or a step in one column to the target, or change the labels in its upper part."""
    name, is_step = rng.choice(survey.numeric_columns[:5]), rng.random() < 0.5
    reference = np.sort(survey.test.X[name].dropna())
    size = np.sqrt(survey.test_losses.mean()) * rng.uniform(1.0, 1.5) * rng.choice([-1, 1])
    classes = survey.test.y.unique()

    def edit(rows):
        values = rows.X[name].fillna(np.median(reference))
        ranks = sum(np.searchsorted(reference, values, side) for side in ("left", "right"))
        ranks = ranks / len(reference) / 2
        if not survey.is_classification:
            return replace(
                rows, y=rows.y + size * (1.5 * (ranks > 0.5) if is_step else 3.5 * (ranks - 0.5))
            )
        is_changed = (ranks > 0.6) & (rng.random(len(ranks)) < 0.7)
        return replace(
            rows,
            y=rows.y.mask(
                is_changed, rows.y.map(dict(zip(classes, np.roll(classes, 1), strict=True)))
            ),
        )

    return plant_none(survey, rng, sizes).edit_new(edit, name)


def plant_extrapolation(survey, rng, sizes):
    """Withhold the harder end of an important column from the old rows."""
    name = rng.choice(
        survey.numeric_columns[:2], p=None if len(survey.numeric_columns) < 2 else [0.7, 0.3]
    )
    is_upper = survey.test.X[name] > survey.test.X[name].median()
    sign = 1 if survey.test_losses[is_upper].mean() > survey.test_losses.mean() else -1
    values = sign * survey.test.X[name]
    old_limit, new_limit = values.quantile(0.65), values.quantile(rng.choice([0, 0.5, 0.7]))
    old_weights, new_weights = (
        [
            (sign * rows.X[name] <= old_limit).to_numpy() * 1.0
            for rows in (survey.pool, survey.test)
        ],
        [
            (sign * rows.X[name] >= new_limit).to_numpy() * 1.0
            for rows in (survey.pool, survey.test)
        ],
    )
    tables = draw_tables(survey, rng, sizes, old_weights[0], new_weights[0])
    return Case(*tables, *(survey.test.take(w[1] > 0) for w in (old_weights, new_weights)), name)


def plant_unit(survey, rng, sizes):
    name, factor = rng.choice(survey.numeric_columns[:2]), rng.choice(FACTORS)
    case = plant_none(survey, rng, sizes)
    return case.edit_new(lambda r: replace(r, X=r.X.assign(**{name: r.X[name] * factor})), name)


def plant_missing_values(survey, rng, sizes):
    name, fraction = survey.numeric_columns[0], rng.choice([0.3, 0.6, 1.0])

    def edit(rows):
        values = rows.X[name].mask(rng.random(len(rows.y)) < fraction)
        return replace(rows, X=rows.X.assign(**{name: values}))

    return plant_none(survey, rng, sizes).edit_new(edit, name)


# By name: the function, and the right verdict.
PLANTS = {
    "none": (plant_none, "none"),
    "unused column": (plant_unused_column, "none"),
    "covariate shift": (plant_covariate_shift, "covariate_shift"),
    "concept shift": (plant_concept_shift, "concept_shift"),
    "extrapolation": (plant_extrapolation, "extrapolation"),
    "unit": (plant_unit, "data_quality"),
    "missing values": (plant_missing_values, "data_quality"),
}
