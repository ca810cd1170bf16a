"""Which rows lie outside the support of the rows that their model was trained on."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from biasvar.data.columns.identifiers import is_named_like_time
from biasvar.data.splitters.splits import FoldSplitter, concatenate_rows
from biasvar.diagnostics.shift.features import PooledFeature
from biasvar.diagnostics.shift.inputs import MAX_PROBED_COLUMNS, CheckedInputs
from biasvar.diagnostics.shift.model_fits import DeployedModel
from biasvar.diagnostics.shift.pooled_rows import PooledRows, list_pooled_rows
from biasvar.diagnostics.shift.row_scores import Propensities, predict_propensities
from biasvar.diagnostics.shift.tables import ShiftTables
from biasvar.diagnostics.shift.trends import estimate_extrapolation_losses
from biasvar.evaluation.final_estimator.input_schema import find_trending_columns
from biasvar.metrics.stats.influence import Statistic
from biasvar.results.shift_record import MIN_INCREASE
from biasvar.utils.arrays import Array, Floats

MIN_Z = 3.0
# A trend explains an increase in error if its continuation would cause this fraction of it.
MIN_TREND_FRACTION = 0.3
# Any table has a few values beyond its training range. Unless a column has significantly more, only
# those count that are this many widths of the range beyond it.
CHANCE_MARGIN = 0.25
# A row is a new combination of values if its propensity exceeds this quantile of the old rows'
# propensities, which is kept within these limits.
NOVELTY_QUANTILE, MIN_NOVELTY, MAX_NOVELTY = 0.998, 0.9, 0.99
# The tables overlap if each has this many rows inside the support, and this fraction of its weight.
MIN_INSIDE_ROWS, MIN_INSIDE_FRACTION = 15, 0.08


@dataclass(frozen=True, eq=False)
class Support:
    # The rows with a value beyond the training range, or an unseen category, in each feature.
    masks: dict[PooledFeature, Array]
    propensities: Propensities
    # The rows in any of `masks`, or with a new combination of values.
    is_outside: Array
    has_overlap: bool


def find_support(
    model: DeployedModel, inputs: CheckedInputs, rows: PooledRows
) -> tuple[PooledRows, Support]:
    """Return `rows` without the features that say nothing about the new ones, and the support.

    Such a feature is mostly out of range, but harmless: a date, or one that the model ignores.
    """
    tables, design, old_errors = model.tables, rows.design, inputs.old_errors
    indices = list_pooled_rows(tables, old_errors)
    unused_columns = {*old_errors.unused_columns, *inputs.moved_columns[MAX_PROBED_COLUMNS:]}
    masks, mostly_outside = {}, {}
    for feature in rows.features:
        distances = _compute_distances(feature, old_errors.folds, len(tables.old))[indices]
        mask = distances > 0
        excess = design.compute_difference(mask * 1.0)
        # With many categories, most can be unseen in both tables without any shift.
        if (excess.value if feature.values is None else design.new_weights @ mask) > 0.5:
            mostly_outside[feature] = distances
        elif design.compute_z_score(excess) < MIN_Z:
            mask = (distances > CHANCE_MARGIN) & (feature.values is not None)
        if mask.any():
            masks[feature] = mask

    # Later rows always have later times. That is extrapolation only if a trend explains the error.
    time_names = _list_time_columns(tables)
    times = {feature: masks[feature] for feature in mostly_outside if feature.name in time_names}
    is_trend = bool(times) and _is_explained_by_trend(model, inputs, rows, times)
    for feature, distances in mostly_outside.items():
        if is_trend if feature in times else _is_related_to_error(rows, feature, distances):
            unused_columns.discard(feature.name)
        elif feature in times:
            unused_columns.add(feature.name)
    masks = {
        feature: mask
        for feature, mask in masks.items()
        if feature.name not in unused_columns
        or (feature not in times and _has_higher_loss(rows, mask))
    }
    rows = replace(
        rows, features=[f for f in rows.features if f in masks or f not in mostly_outside]
    )
    return rows, _add_novel_rows(rows, masks, unused_columns)


def _add_novel_rows(
    rows: PooledRows, masks: dict[PooledFeature, Array], unused_columns: Collection[str]
) -> Support:
    design = rows.design
    used_features = [feature for feature in rows.features if feature.name not in unused_columns]
    propensities = predict_propensities(rows, used_features)
    threshold = np.quantile(propensities.probabilities[~design.is_new], NOVELTY_QUANTILE)
    is_novel = propensities.probabilities > np.clip(threshold, MIN_NOVELTY, MAX_NOVELTY)
    is_outside = np.any([is_novel, *masks.values()], axis=0)
    has_overlap = all(
        np.count_nonzero(inside) >= MIN_INSIDE_ROWS and inside.sum() >= MIN_INSIDE_FRACTION
        for inside in (design.old_weights * ~is_outside, design.new_weights * ~is_outside)
    )
    return Support(masks, propensities, np.asarray(is_outside), has_overlap)


def _compute_distances(feature: PooledFeature, folds: FoldSplitter, old_count: int) -> Floats:
    """Compute the distance of each row of both tables from its training range, in its widths.

    An unseen category is at distance 1.
    """
    feature = feature.parent or feature
    codes, values = feature.source.codes, feature.values
    distances = np.zeros(len(codes))
    pairs = [(concatenate_rows(split.train), split.test) for split in folds.splits]
    for train, test in [*pairs, (np.arange(old_count), np.arange(old_count, len(codes)))]:
        if values is None:
            train_codes, test_codes = codes[train], codes[test]
            distances[test] = ~np.isin(test_codes, train_codes)
        elif len(known := values[train][~np.isnan(values[train])]):
            low, high = known.min(), known.max()
            gaps = np.abs(values[test] - values[test].clip(low, high))
            distances[test] = np.nan_to_num(gaps / (high - low) if high > low else np.sign(gaps))
    return distances


def _list_time_columns(tables: ShiftTables) -> set[str]:
    profiles = tables.comparison.table.get_profiles()
    names = {p.name for p in profiles if p.role == "date" or is_named_like_time(p.name)}
    return names.union(find_trending_columns(tables.comparison.data))


def _is_explained_by_trend(
    model: DeployedModel, inputs: CheckedInputs, rows: PooledRows, masks: dict[PooledFeature, Array]
) -> bool:
    increase = MIN_INCREASE * rows.old_error
    if rows.has_new_targets:
        increase = max(rows.design.compute_difference(rows.losses).value, increase)
    extra_losses = estimate_extrapolation_losses(model, rows, masks, inputs.repaired_frame)
    return bool(rows.design.new_weights @ extra_losses >= MIN_TREND_FRACTION * increase)


def _is_related_to_error(rows: PooledRows, feature: PooledFeature, distances: Floats) -> bool:
    """Return whether the new loss rises with the distance, or the old target with the feature."""
    if feature.values is None or not rows.has_new_targets:
        return False
    design, values = rows.design, feature.values
    if _has_higher_loss(rows, distances > np.median(distances[design.is_new])):
        return True
    is_upper = values > np.median(np.nan_to_num(values[~design.is_new]))
    if not (design.old_weights @ is_upper and design.old_weights @ ~is_upper):
        return False
    targets = rows.y if rows.response.ndim == 1 else rows.y == rows.y[0]
    upper, lower = (
        Statistic.from_mean(targets * 1.0, design.old_weights * m) for m in (is_upper, ~is_upper)
    )
    return abs(design.compute_z_score(upper - lower)) > MIN_Z


def _has_higher_loss(rows: PooledRows, mask: Array) -> bool:
    design = rows.design
    outside, inside = design.new_weights * mask, design.new_weights * ~mask
    if not rows.has_new_targets or min(map(np.count_nonzero, (outside, inside))) < MIN_INSIDE_ROWS:
        return False
    excess = Statistic.from_mean(rows.clipped_losses, outside)
    return design.compute_z_score(excess - Statistic.from_mean(rows.clipped_losses, inside)) > MIN_Z
