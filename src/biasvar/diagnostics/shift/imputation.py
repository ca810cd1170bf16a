"""Predicting a column from the others: to fill its lost values, or to check a change in it."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
lazy import pandas as pd

from biasvar.data.containers import take_rows
from biasvar.data.values.operations import factorize
from biasvar.diagnostics.shift.lost_values import (
    MIN_CONTINUOUS_VALUES,
    MIN_SENTINEL_DISTANCE,
    LostValues,
)
from biasvar.diagnostics.shift.miscodings import Miscoding
from biasvar.diagnostics.shift.tables import ShiftTables
from biasvar.diagnostics.shift.units import is_unnatural
from biasvar.evaluation.final_estimator.repairs import Impute, Rescale
from biasvar.models.builtin import build_builtin
from biasvar.utils.seeds import make_rng

MAX_IMPUTER_ROWS, MAX_IMPUTED_CLASSES, MAX_PREDICTORS = 3000, 50, 20
# A column really moved if the others predict so, by this many of its standard deviations.
MAX_IMPLIED_MOVEMENT = 0.2


def fit_imputer(
    tables: ShiftTables, column: str, marker: Hashable | None, excluded: Collection[str]
) -> Impute | None:
    """Learn to predict `column` from those that are not `excluded`, if its type allows that."""
    assert tables.codec is not None
    old, seed = tables.old.X, tables.comparison.seed
    profiles = {name: schema.profile for name, schema in tables.codec.columns.items()}
    profile = profiles[column]
    is_continuous = old[column].dtype.kind in "iuf" and profile.role == "number"
    is_continuous &= profile.distinct_count >= MIN_CONTINUOUS_VALUES
    profiles |= {name: replace(profiles[name], role="empty") for name in (column, *excluded)}
    has_predictors = any(other.is_used_by_builtin for other in profiles.values())
    if not has_predictors or (not is_continuous and profile.distinct_count > MAX_IMPUTED_CLASSES):
        return None
    is_known = old[column].notna() & ~old[column].isin([np.inf, -np.inf])
    rows = make_rng(seed, "imputer rows").permutation(np.flatnonzero(is_known))[:MAX_IMPUTER_ROWS]
    X, values = take_rows(old, rows), old[column].take(rows)
    y, labels = (
        (values.to_numpy(float), None) if is_continuous else factorize(values.to_numpy(object))
    )
    if (
        len(numbers := [n for n, other in profiles.items() if other.role == "number"])
        > MAX_PREDICTORS
    ):
        matrix = X[numbers].select_dtypes("number").astype(float)
        with np.errstate(all="ignore"):
            strengths = matrix.corrwith(pd.Series(y, X.index, float)).abs().fillna(0)
        weak = strengths.sort_values(ascending=False).index[MAX_PREDICTORS:]
        profiles |= {name: replace(profiles[name], role="empty") for name in weak}
    task = "regression" if is_continuous else "classification"
    imputer = build_builtin("forest", task, tuple(profiles.values()), len(rows))
    imputer[-1].set_params(
        n_estimators=20, min_samples_leaf=5, max_features=0.33, random_state=seed
    )
    return Impute(column, marker, imputer.fit(X, y), labels)


def is_natural_movement(tables: ShiftTables, issue: Miscoding, issues: Sequence[Miscoding]) -> bool:
    """Return whether the other columns imply the movement that was taken for a change of unit."""
    if not isinstance(repair := issue.repair, Rescale):
        return False
    old, new = (data.X[repair.column].astype(float) for data in (tables.old, tables.new))
    if not old.min() <= new.median() <= old.max() and new.median() != 0:
        return False
    rescalings = (other.repair for other in issues if isinstance(other.repair, Rescale))
    broken = [r.column for r in rescalings if r.factor == repair.factor or is_unnatural(r.factor)]
    return _is_implied(tables, repair.column, tables.new.X, broken)


def is_genuine_value(tables: ShiftTables, issue: LostValues, issues: Sequence[LostValues]) -> bool:
    """Return whether the other columns imply that a plausible marker is its rows' true value."""
    old, marker = tables.old.X[issue.column], issue.marker
    if old.dtype.kind not in "iuf" or not isinstance(marker, Real):
        return False
    margin = MIN_SENTINEL_DISTANCE * (old.max() - old.min())
    if not old.min() - margin <= marker <= old.max() + margin:
        return False
    marked = tables.new.X[issue.find_rows(tables.new.X)]
    return _is_implied(tables, issue.column, marked, [other.column for other in issues])


def _is_implied(
    tables: ShiftTables, column: str, new: pd.DataFrame, broken: Collection[str]
) -> bool:
    """Return whether the columns that are not `broken` move `column` as it moved in `new`."""
    if (impute := fit_imputer(tables, column, None, broken)) is None:
        return False
    old = tables.old.X
    before, after = (
        impute.predict(frame[:: len(frame) // MAX_IMPUTER_ROWS + 1]).astype(float).mean()
        for frame in (old, new)
    )
    direction = np.sign(new[column].mean() - old[column].mean())
    return bool((after - before) * direction > MAX_IMPLIED_MOVEMENT * old[column].std())
