"""The features of a shift's record: those that explain its significant causes, with messages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from biasvar.diagnostics.shift import attribution
from biasvar.diagnostics.shift.attribution import Contribution
from biasvar.diagnostics.shift.explanation import ShiftExplanation
from biasvar.diagnostics.shift.features import PooledFeature
from biasvar.diagnostics.shift.lost_values import LostValues
from biasvar.diagnostics.shift.messages import ShiftWriter
from biasvar.diagnostics.shift.miscodings import Miscoding
from biasvar.results.shift_record import FeatureShift
from biasvar.utils.arrays import Floats, Ints

MAX_FEATURES = 8
# A feature is listed if it explains this fraction of the old error, and of the first feature's.
MIN_ERROR_FRACTION, MIN_RELATIVE_FRACTION = 0.03, 0.05
# If the mean residuals explain less of a concept shift, the target has become noisier.
MIN_EXPLAINED_FRACTION = 0.25


class _Finding(NamedTuple):
    column: str
    kind: str
    message: str
    increase: float
    feature: PooledFeature | None


def list_responsible_features(
    explanation: ShiftExplanation, writer: ShiftWriter, pooled_rows: Ints
) -> list[FeatureShift]:
    """Return the columns that explain the increase, the most responsible first, and each once."""
    if explanation.verdict == "none":
        return []
    findings = sorted(_find_shifts(explanation, writer), key=lambda finding: -finding.increase)
    limit = MIN_ERROR_FRACTION * explanation.reference_error
    relative_limit = MIN_RELATIVE_FRACTION * max((f.increase for f in findings), default=0.0)
    findings = [finding for finding in findings if finding.increase > max(limit, relative_limit)]
    # A broken input is listed even beside a far larger cause, as it has its own repair.
    findings += [f for f in _find_broken_inputs(explanation, pooled_rows) if f.increase > limit]
    by_column: dict[str, _Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.increase):
        by_column.setdefault(finding.column, finding)
    raw_writer = replace(writer, rows=explanation.raw_rows)
    return [
        FeatureShift(
            column, kind, message, increase, raw_writer.build_bins(feature) if feature else ()
        )
        for column, kind, message, increase, feature in [*by_column.values()][:MAX_FEATURES]
    ]


def _find_broken_inputs(explanation: ShiftExplanation, pooled_rows: Ints) -> Iterator[_Finding]:
    inputs = explanation.inputs
    entries: list[tuple[str, LostValues | Miscoding, float]] = [
        (s.column, s, rise) for s, rise in inputs.lost.items()
    ]
    for miscoding, rise in inputs.miscodings.items():
        names = miscoding.repair.columns
        entries += [(name, miscoding, rise / len(names)) for name in names]
    total = sum(max(rise, 0.0) for *_, rise in entries)
    scale = explanation.causes["data_quality"].plain.value / total if total else 0.0
    for name, issue, rise in entries:
        feature = next((f.take(pooled_rows) for f in inputs.raw_features if f.name == name), None)
        yield _Finding(name, issue.kind, issue.message, max(rise, 0.0) * scale, feature)


def _find_shifts(explanation: ShiftExplanation, writer: ShiftWriter) -> Iterator[_Finding]:
    rows, support = explanation.rows, explanation.support
    sizes = {name: effect.plain.value for name, effect in explanation.causes.items()}
    if explanation.is_significant(kind := "covariate_shift"):
        for one in _scale(explanation.covariate_contributions, sizes[kind]):
            if message := writer.describe_covariate_shift(one.feature):
                yield _Finding(one.feature.name, kind, message, one.increase, one.feature)
    if explanation.is_significant(kind := "extrapolation"):
        contributions = attribution.attribute_extrapolation(
            rows, support, explanation.excess_losses
        )
        for one in _scale(contributions, sizes[kind]):
            description = writer.describe_extrapolation(one.feature, support)
            yield _Finding(one.feature.name, *description, one.increase, one.feature)
    if explanation.overlap and explanation.is_significant(kind := "concept_shift"):
        yield from _find_concept_shifts(writer, explanation.overlap.shared_weights, sizes[kind])


def _find_concept_shifts(writer: ShiftWriter, weights: Floats, total: float) -> Iterator[_Finding]:
    """Divide `total` among the target's level, the features, and what neither explains."""
    kind, limit = "concept_shift", MIN_EXPLAINED_FRACTION * total
    contributions = attribution.attribute_concept_shift(writer.rows, weights)
    explained = sum(one.increase for one in contributions)
    level, level_message = writer.measure_level_shift(weights)
    if explained + level < limit:
        message = writer.describe_noise_shift(weights)
        yield _Finding(writer.target_name, kind, message, total - explained, None)
    else:  # bins miss some of an effect, so the parts that were found are scaled up
        explained, level = (total * part / (explained + level) for part in (explained, level))
        if level >= limit:
            yield _Finding(writer.target_name, kind, level_message, level, None)
    for one in _scale(contributions, explained):
        message = writer.describe_concept_shift(one)
        yield _Finding(one.feature.name, kind, message, one.increase, one.feature)


def _scale(contributions: Sequence[Contribution], total: float) -> list[Contribution]:
    """Return the positive contributions, scaled to sum to `total`."""
    positive = [one for one in contributions if one.increase > 0]
    factor = total / np.sum([one.increase for one in positive]) if positive else 0.0
    return [replace(one, increase=float(one.increase * factor)) for one in positive]
