"""Notes on a best candidate that lies on the boundary of its hyperparameter grid."""

import math
from collections.abc import Iterable, Mapping

from biasvar.data.dataset import Dataset
from biasvar.data.grouping.duplicates import encode_equal_rows
from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.evaluation.cross_validation import MAX_SMALL_TABLE_ROWS
from biasvar.models.candidate_grid import Candidate, Complexity
from biasvar.models.curves.base import PARAMETER_COUNT_SCALE
from biasvar.utils.errors import Note

# A `Complexity.sizes`.
Sizes = tuple[float, ...]

# A grid cannot be extended past these values.
SIMPLEST_VALUES = {
    "degree": 1, "df": 2, "max_depth": 1, "max_leaf_nodes": 2, "n_estimators": 1, "n_components": 1,
}  # fmt: skip
MAX_FLEXIBILITY_VALUES = {"n_neighbors": 1, "min_samples_leaf": 1, "alpha": 0}


def check_grid_boundary(
    candidates: CandidateSet, data: Dataset, scored_labels: Iterable[str], best_label: str
) -> list[Note]:
    """Return a note for each hyperparameter whose best value is the last of those scored."""
    best = candidates[best_label]
    if (complexity := best.complexity) is None:
        return []
    grid, _ = candidates.locate(best_label)
    scored = [candidates[label] for label in scored_labels]
    notes = []
    for parameter, value in best.params.items():
        fixed = {name: best.params[name] for name in grid.parameters if name != parameter}
        sizes = _collect_sizes(scored, complexity.scale, fixed)
        name = parameter.rpartition("__")[2]
        end = _find_extensible_end(name, value, complexity.sizes, sizes)
        if end is None or (end == "most flexible" and _is_saturated(complexity, data)):
            continue
        description = f"has the {end} {name}" if fixed else f"is the {end} candidate"
        notes.append(Note("edge", f"{best_label} {description} scored. Extend the grid past it."))
    return notes


def _collect_sizes(
    candidates: Iterable[Candidate], scale: str, fixed: Mapping[str, object]
) -> list[Sizes]:
    """Return the complexities, on `scale`, of the candidates with the hyperparameters `fixed`."""
    return [
        candidate.complexity.sizes
        for candidate in candidates
        if candidate.complexity and candidate.complexity.scale == scale
        if all(candidate.params[name] is value for name, value in fixed.items())
    ]


def _find_extensible_end(name: str, value: object, best: Sizes, sizes: list[Sizes]) -> str | None:
    """Return the end of `sizes` that `best` is at, unless `name` cannot go past `value`."""
    varying_axes = [axis for axis in range(len(best)) if len({size[axis] for size in sizes}) > 1]
    if len(sizes) < 2 or any(math.isinf(best[axis]) for axis in varying_axes):
        return None
    if best == max(sizes) and MAX_FLEXIBILITY_VALUES.get(name, ...) != value:
        return "most flexible"
    if best == min(sizes) and value not in (0, SIMPLEST_VALUES.get(name, 0)):
        return "simplest"
    return None


def _is_saturated(complexity: Complexity, data: Dataset) -> bool:
    """Return whether a curve with one more parameter would have too few training levels of x."""
    if complexity.scale != PARAMETER_COUNT_SCALE or len(data) > MAX_SMALL_TABLE_ROWS:
        return False
    replicate_ids = encode_equal_rows(data.X)
    n_levels = len(data) if replicate_ids is None else int(replicate_ids.max()) + 1
    return n_levels - complexity.sizes[0] in (0, 1)
