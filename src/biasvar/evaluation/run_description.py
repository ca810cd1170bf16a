"""Describing a run for its result: engines, versions, fallbacks and the candidates' order."""

import sys
from dataclasses import replace

from biasvar.evaluation.candidate_set import CandidateSet
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.fitting.engines.block_log import FALLBACK_CODE, BlockLog
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.curves.base import PARAMETER_COUNT_SCALE, CurveGrid
from biasvar.results.run_info import GridInfo, RunInfo


def describe_table_run(
    comparison: TableComparison, entry_point: str, splitting: str, log: BlockLog
) -> RunInfo:
    """Return `describe_run`'s description, with the table's size, target and classes."""
    data = comparison.data
    return replace(
        describe_run(comparison.candidates, entry_point, splitting, log),
        rows=len(data),
        target=comparison.table.target_name,
        classes=None if data.labels is None else tuple(sorted(data.labels.tolist())),
    )


def describe_run(
    candidates: CandidateSet, entry_point: str, splitting: str, log: BlockLog
) -> RunInfo:
    """Describe how `candidates` were fitted. `splitting` describes the training sets."""
    grids, options = candidates.grids, candidates.options
    reasons = {engine.name: engine.reason for engine in candidates.engines}
    run = RunInfo.from_settings(
        entry_point, options.seed, splitting, ", ".join(reasons), "; ".join(reasons.values())
    )
    if options.engine == "refit" or not all(isinstance(grid, CurveGrid) for grid in grids):
        versions = {**run.versions, "scikit-learn": sys.modules["sklearn"].__version__}
        run = replace(run, versions=versions)
    fallbacks = tuple(note.message for note in log.notes if note.code == FALLBACK_CODE)
    run = replace(run, fallbacks=fallbacks or None)
    if len(grids) == 1:
        return _add_complexity_order(run, grids[0])
    has_sweep = any(len(grid) > 1 for grid in grids)
    if has_sweep and all(len(grid.parameters) < 2 for grid in grids):
        return replace(run, families=tuple(map(_describe_grid, grids)))
    return run


def _describe_grid(grid: CandidateGrid) -> GridInfo:
    """Describe one of several grids, with its candidates from the simplest up."""
    ranked = sorted(grid.candidates, key=lambda c: c.complexity.sizes if c.complexity else ())
    parameter_counts = tuple(
        int(complexity.sizes[0])
        for candidate in ranked
        if (complexity := candidate.complexity) and complexity.scale == PARAMETER_COUNT_SCALE
    )
    name = grid.key or (grid.default_name if isinstance(grid, CurveGrid) else grid.labels[0])
    parameter = grid.parameter and grid.parameter.rpartition("__")[2]
    labels = tuple(candidate.label for candidate in ranked)
    return GridInfo(name, parameter, labels, parameter_counts or None)


def _add_complexity_order(run: RunInfo, grid: CandidateGrid) -> RunInfo:
    """Add the hyperparameters of a run's only grid, and which of its candidates are simpler."""
    if len(grid.parameters) > 1:
        return replace(run, parameters=tuple(grid.candidates[0].requested_params))
    if grid.parameter is None:
        return run
    run = replace(run, parameter=grid.parameter.rpartition("__")[2])
    ranked = sorted(
        (c.complexity.sizes[0], c.label, c.value) for c in grid.candidates if c.complexity
    )
    if not ranked:
        return run
    sign = 1 if grid.simpler == "low" else -1
    if isinstance(grid, CurveGrid) or all(sign * size == value for size, _, value in ranked):
        return replace(run, simpler=grid.simpler)  # the values themselves give the order
    simplest_first = tuple(label for _, label, _ in ranked)
    return replace(run, simpler=grid.simpler, simplest_first=simplest_first)
