"""The model's predictions on both tables, with and without the effect of broken inputs."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from biasvar.diagnostics.shift.features import PooledFeature, pool_features
from biasvar.diagnostics.shift.imputation import is_genuine_value
from biasvar.diagnostics.shift.input_checks import confirm_lost_values, confirm_miscodings
from biasvar.diagnostics.shift.lost_values import LostValues, find_lost_values
from biasvar.diagnostics.shift.miscodings import Miscoding, find_miscodings
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.old_errors import OldErrors, measure_old_errors
from biasvar.diagnostics.shift.tables import (
    MIN_ROW_COUNT,
    ShiftTables,
    concatenate_tables,
    get_weights,
)
from biasvar.evaluation.final_estimator.repairs import apply_repairs
from biasvar.utils.arrays import Array, Floats, Table

# A column has moved if its total variation distance is this large, and this significant.
MIN_MOVED_DISTANCE, MIN_MOVED_Z = 0.15, 4.0
MAX_PROBED_COLUMNS = 40
MIN_INTACT_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class CheckedInputs:
    old_errors: OldErrors
    # Each with the rise in error that it causes.
    miscodings: dict[Miscoding, float]
    lost: dict[LostValues, float]
    # Those of `lost` whose rows are left out of the decomposition. The others leave too few rows
    # with targets to compare, so the same values are removed from the old rows instead.
    partly_lost: list[LostValues]
    moved_columns: list[str]
    # Of all the rows of both tables: as they were given, and with the miscodings repaired.
    raw_features: list[PooledFeature]
    features: list[PooledFeature]
    repaired_frame: Table
    raw_response: Floats
    repaired_response: Floats


def check_inputs(model: DeployedModel) -> CheckedInputs:
    """Predict both tables, and find the new one's broken inputs."""
    tables, loss = model.tables, model.tables.comparison.loss
    response = raw_response = model.predict(tables.new.X)
    features = raw_features = _pool_features(tables, tables.new.X)
    moved = _find_moved_columns(tables, features)
    probed = moved[:MAX_PROBED_COLUMNS] if tables.codec else []
    miscoded, issues = _find_issues(tables)
    partial, is_intact = _select_partial_losses(tables, issues)
    total = [issue for issue in issues if issue not in partial]

    old_errors = measure_old_errors(model, total, probed)
    damaged = old_errors.damaged
    old_error = float(np.average(damaged.compute_losses(loss), weights=damaged.weights))
    miscodings = confirm_miscodings(model, miscoded, old_error, np.flatnonzero(is_intact))
    frame = apply_repairs(tables.new.X, (issue.repair for issue in miscodings))
    if miscodings:
        names = {name for issue in miscodings for name in issue.repair.columns}
        features = [feature for feature in features if feature.name not in names]
        features += _pool_features(tables, frame, names)
        response = model.predict(frame)
    lost = confirm_lost_values(tables, issues, old_errors, response, is_intact)
    if (confirmed := [issue for issue in total if issue in lost]) != total:
        old_errors = (
            measure_old_errors(model, confirmed, probed)
            if confirmed
            else old_errors.without_damage()
        )
    partial = [issue for issue in partial if issue in lost]
    return CheckedInputs(
        old_errors, miscodings, lost, partial, moved, raw_features, features, frame, raw_response,
        response,
    )  # fmt: skip


def _find_issues(tables: ShiftTables) -> tuple[list[Miscoding], list[LostValues]]:
    if tables.codec is None:
        return [], []
    columns, old, new = tables.codec.columns, tables.old.X, tables.new.X
    lost = find_lost_values(columns, old, new)
    lost = [issue for issue in lost if not is_genuine_value(tables, issue, lost)]
    # A sentinel would otherwise pass for a change of unit in some of the rows.
    masked = {s.column: new[s.column].mask(s.find_rows(new)) for s in lost if s.is_evident}
    miscoded = find_miscodings(columns, old, new.assign(**masked))
    repaired = {name for m in miscoded if m.is_evident for name in m.repair.columns}
    return miscoded, [s for s in lost if s.marker is None or s.column not in repaired]


def _select_partial_losses(
    tables: ShiftTables, issues: list[LostValues]
) -> tuple[list[LostValues], Array]:
    """Return the issues whose rows can be left out, and a mask of the new rows that remain."""
    selected = []
    masks = [np.ones(len(data), bool) for data in (tables.old, tables.new)]
    for issue in reversed(issues if tables.has_new_targets else []):
        frames = tables.old.X, tables.new.X
        remaining = [mask & ~issue.find_rows(X) for mask, X in zip(masks, frames, strict=True)]
        if all(
            mask.mean() >= MIN_INTACT_FRACTION and mask.sum() >= MIN_ROW_COUNT for mask in remaining
        ):
            selected.append(issue)
            masks = remaining
    return selected, masks[1]


def _pool_features(
    tables: ShiftTables, new_X: Table, names: Collection[str] = ()
) -> list[PooledFeature]:
    """Bin the columns of both tables: those in `names`, or else all."""
    profiles, parts = tables.comparison.table.get_profiles(), [tables.old.X, new_X]
    if names:
        profiles = tuple(profile for profile in profiles if profile.name in names)
        parts = [X[[profile.name for profile in profiles]] for X in parts]
    return pool_features(concatenate_tables(parts), profiles)


def _find_moved_columns(tables: ShiftTables, features: list[PooledFeature]) -> list[str]:
    """Return the names of the columns whose distribution changed, the largest change first."""
    old, new = tables.old, tables.new
    old_weights = np.concatenate([get_weights(old), np.zeros(len(new))])
    new_weights = np.concatenate([np.zeros(len(old)), get_weights(new)])
    pair_count = 1 / (1 / len(old) + 1 / len(new))
    distances = {
        feature: distance
        for feature in features
        if (distance := feature.compute_distance(old_weights, new_weights)) >= MIN_MOVED_DISTANCE
        if feature.test_movement(old_weights, new_weights, pair_count)[0] >= MIN_MOVED_Z
    }
    ranked = sorted(distances, key=distances.__getitem__, reverse=True)
    return list(dict.fromkeys(feature.name for feature in ranked))
