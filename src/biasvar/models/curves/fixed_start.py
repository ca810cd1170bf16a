"""Starting values for a named law that has fixed parameters.

The unconstrained fit is no use as a start: a parameter is usually fixed because that fit diverges.
"""

from collections.abc import Mapping

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.models.curves.base import compute_sqrt_weights
from biasvar.models.curves.law_function import LawFunction
from biasvar.models.curves.named_laws import InputScaling, NamedLaw, average_in_bins
from biasvar.utils.arrays import Floats

# Added to the grid, so that no starting value is 0 up to rounding, which would give it no scale.
GRID_SHIFT = 0.00314


@np.errstate(all="ignore")
def find_fixed_start(
    law: NamedLaw, function: LawFunction, scaling: InputScaling, sample: Sample
) -> Floats:
    """Return the free parameters of the best fit on the law's grid.

    The fixed values replace the grid's, and the free linear parameters are solved exactly.
    """
    t, y, weights = average_in_bins(
        scaling.transform(sample.X[:, 0]), sample.y, compute_sqrt_weights(sample) ** 2
    )
    x, sqrt_weights = scaling.to_x(t) - function.x_offset, np.sqrt(weights)
    grid = _build_parameter_grid(law, function, scaling)

    def evaluate(values: Mapping[str, float | Floats]) -> Floats:
        arguments = (np.reshape(values[name], (-1, 1)) for name in function.names)
        return np.asarray(function.f(x, *arguments) * sqrt_weights)

    free_linear = [name for name in law.linear_names if name not in function.fixed]
    zeros = dict.fromkeys(law.linear_names, 0.0)
    residuals = y * sqrt_weights - evaluate(grid | zeros | function.fixed)
    if free_linear:
        terms = np.stack([evaluate(grid | zeros | {name: 1.0}) for name in free_linear], axis=1)
        norms = np.linalg.norm(terms, axis=2)
        terms = np.nan_to_num(terms / norms[..., None], posinf=0, neginf=0)
        inverse_gram = np.linalg.pinv(terms @ terms.mT, hermitian=True)
        coef = np.matvec(inverse_gram, np.matvec(terms, residuals))
        residuals = residuals - np.vecmat(coef, terms)
        grid |= dict(zip(free_linear, (coef / norms).T, strict=True))
    starts = np.column_stack([grid[name] for name in function.free_names])
    losses = np.vecdot(residuals, residuals)
    is_invalid = ~np.isfinite(losses + starts.sum(axis=1))
    # Swapping a logistic's asymptotes and the sign of its slope gives the same curve.
    is_swapped = grid["top"] < grid["bottom"] if "top" in grid else is_invalid
    order = np.lexsort([losses, is_swapped, is_invalid])
    best_index = int(order[0])
    return np.asarray(starts[best_index])


def _build_parameter_grid(
    law: NamedLaw, function: LawFunction, scaling: InputScaling
) -> dict[str, Floats]:
    """Return the value of each parameter at each grid point, for a rising and a falling curve."""
    amplitude, *coordinates = map(np.ravel, np.meshgrid([1.0, -1.0], *law.grids[0]))
    offset = [0.0] * law.has_offset
    values = law.to_parameters(scaling, amplitude, *offset, *np.add(coordinates, GRID_SHIFT))
    grid = dict(zip(function.names, values, strict=True)) | function.fixed
    return {name: np.broadcast_to(value, len(amplitude)) for name, value in grid.items()}
