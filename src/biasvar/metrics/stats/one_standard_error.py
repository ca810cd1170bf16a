"""Model selection by the one-standard-error rule."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from biasvar.metrics.stats.pairing import BucketLosses
from biasvar.models.candidate_grid import Complexity

# Differences below these fractions of the baseline error, or of the lowest error, are rounding.
BASELINE_TOLERANCE = 1e-20
RELATIVE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Score:
    error: float
    standard_error: float
    # None if no paired comparison is needed, as for a single candidate.
    bucket_losses: BucketLosses | None
    complexity: Complexity | None


@dataclass(frozen=True)
class Choice:
    best: str
    tied: tuple[str, ...]
    threshold: float


def choose_candidate(scores: Mapping[str, Score], baseline: float) -> Choice:
    """Choose the candidate with the lowest error among the simplest tied ones.

    A candidate is tied if its error is within one standard error of the lowest, and a paired test
    does not find it significantly worse.
    """
    lowest = min(scores.values(), key=lambda score: score.error)
    threshold = lowest.error + lowest.standard_error + BASELINE_TOLERANCE * baseline
    tolerance = BASELINE_TOLERANCE * baseline + RELATIVE_TOLERANCE * abs(lowest.error)

    def is_tied(score: Score) -> bool:
        if score.error > threshold or score.bucket_losses is None or lowest.bucket_losses is None:
            return score.error <= threshold
        return not score.bucket_losses.is_significantly_worse(lowest.bucket_losses, tolerance)

    tied = tuple(label for label, score in scores.items() if is_tied(score))
    simplest = _find_simplest({label: scores[label].complexity for label in tied})
    return Choice(min(simplest, key=lambda label: scores[label].error), tied, threshold)


def _find_simplest(complexities: Mapping[str, Complexity | None]) -> list[str]:
    """Return the labels on the Pareto front. Only complexities of one `scale` are comparable."""
    by_scale: dict[str, list[tuple[float, ...]]] = {}
    for known in filter(None, complexities.values()):
        by_scale.setdefault(known.scale, []).append(known.sizes)
    sizes_by_scale = {scale: np.array(sizes) for scale, sizes in by_scale.items()}

    def is_dominated(complexity: Complexity | None) -> bool:
        if complexity is None:
            return False
        others, sizes = sizes_by_scale[complexity.scale], complexity.sizes
        return bool(((others <= sizes).all(axis=1) & (others < sizes).any(axis=1)).any())

    return [label for label, complexity in complexities.items() if not is_dominated(complexity)]
