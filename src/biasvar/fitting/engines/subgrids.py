"""Splitting a grid of several parameters into one-parameter grids, which shortcuts can fit."""

from collections.abc import Callable
from dataclasses import replace

from biasvar.fitting.engines.base import Engine
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.estimator_grid import EstimatorGrid


def split_grid(
    grid: EstimatorGrid, find_shortcut: Callable[[CandidateGrid], Engine | None]
) -> list[CandidateGrid]:
    """Return subgrids that vary only the parameter along which shortcuts save the most fits."""

    def estimate_cost(subgrids: list[CandidateGrid]) -> float:
        return sum(
            engine.fit_cost if (engine := find_shortcut(subgrid)) else len(subgrid)
            for subgrid in subgrids
        )

    # Varying a whole pipeline step would discard the values that a subgrid fixes for that step.
    leaf_parameters = [
        name
        for name in grid.parameters
        if not any(other.startswith(f"{name}__") for other in grid.parameters)
    ]
    return min((_split_along(grid, parameter) for parameter in leaf_parameters), key=estimate_cost)


def _split_along(grid: EstimatorGrid, parameter: str) -> list[CandidateGrid]:
    """Return a subgrid over `parameter` for each combination of the other parameters' values."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for index, candidate in enumerate(grid.candidates):
        # Values need not be hashable, but each is the same object throughout the grid.
        key = tuple(id(value) for name, value in candidate.params.items() if name != parameter)
        groups.setdefault(key, []).append(index)
    return [_build_subgrid(grid, indices, parameter) for indices in groups.values()]


def _build_subgrid(grid: EstimatorGrid, indices: list[int], parameter: str) -> EstimatorGrid:
    candidates = tuple(
        replace(candidate, params={parameter: candidate.params[parameter]})
        for candidate in (grid.candidates[index] for index in indices)
    )
    return replace(grid, estimator=grid.build_estimator(indices[0]), candidates=candidates)
