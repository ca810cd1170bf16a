"""A simulation's components at each test point, and notes on its rounds."""

import math
from collections.abc import Mapping

import numpy as np

from biasvar.data.containers import extract_columns, get_column_names, is_sparse
from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.round_sampler import RoundSampler
from biasvar.fitting.jobs.round_accumulator import RoundComponents
from biasvar.results.formatting import format_number
from biasvar.results.profile_record import ComponentTotals, ModelProfile, Points, Profile
from biasvar.utils.arrays import Floats, Ints, Table
from biasvar.utils.errors import Note, format_list

PLOTTED_ROUND_COUNT = 15
MAX_SAMPLE_ROWS = 500
MAX_POINTS_BY_FEATURE_COUNT = {1: 200, 2: 2000}


def is_plottable(X: Table) -> bool:
    """Return whether `X` has one or two numeric features, with only finite values."""
    if is_sparse(X) or X.shape[1:] not in ((1,), (2,)):
        return False
    return all(c.dtype.kind in "iuf" and np.isfinite(c).all() for c in extract_columns(X))


def build_sampled_profile(
    sampler: RoundSampler,
    test_data: Dataset,
    pointwise_noise: Floats,
    components_by_label: Mapping[str, RoundComponents],
) -> Profile | None:
    """Build the profile with the first round's training set, or return None if not plottable."""
    if not is_plottable(test_data.X):
        return None
    first_draw = sampler.first
    return build_profile(
        test_data, pointwise_noise, Sample(first_draw.X[0], first_draw.y[0]), components_by_label
    )


def build_profile(
    test_data: Sample,
    pointwise_noise: Floats,
    sample: Sample,
    components_by_label: Mapping[str, RoundComponents],
) -> Profile:
    """Build the data to plot. `test_data` holds the truth, and `sample` one training set."""
    x, sample_x = (np.column_stack(extract_columns(table.X)) for table in (test_data, sample))
    point_indices = _select_plotted_points(x)
    noise = float(pointwise_noise.mean())
    models = {
        label: ModelProfile(
            components.central[point_indices],
            components.bias_sq_by_point[point_indices],
            components.variance_by_point[point_indices],
            components.fits[:, point_indices],
            ComponentTotals(components.bias_sq.value, components.variance.value, noise),
            components.bias_sq.high if components.bias_sq.low <= 0 else None,
        )
        for label, components in components_by_label.items()
    }
    sample_points = Points(sample_x[:MAX_SAMPLE_ROWS], sample.y[:MAX_SAMPLE_ROWS])
    names = tuple(get_column_names(test_data.X))
    return Profile(
        names,
        x[point_indices],
        test_data.y[point_indices],
        pointwise_noise[point_indices],
        sample_points,
        models,
    )


def _select_plotted_points(x: Floats) -> slice | Ints:
    """Select evenly spaced rows of `x`, in the order of its first feature."""
    stride = math.ceil(len(x) / MAX_POINTS_BY_FEATURE_COUNT[x.shape[1]])
    if (np.diff(x[:, 0]) < 0).any():
        return np.argsort(x[:, 0], kind="stable")[::stride]
    return slice(None, None, stride)


def build_instability_notes(
    components_by_label: dict[str, RoundComponents], n_rounds: int, noise: float
) -> list[Note]:
    """Note the candidates whose variance comes mostly from a few rounds."""
    centrals = [components.central for components in components_by_label.values()]
    mean_squares = (float(np.vdot(central, central)) / central.size for central in centrals)
    rounding_error = 1e-24 * max(mean_squares, default=0)
    variances = {
        label: components.variance.value
        for label, components in components_by_label.items()
        if components.unstable and components.variance.value > rounding_error
    }
    if not variances:
        return []
    label = max(variances, key=variances.__getitem__)
    worst = components_by_label[label]
    message = (
        f"The variance is unstable for {format_list(variances)}: a few rounds account for much of "
        "it, so another seed can give a very different estimate, and the confidence intervals are "
        f"widened. For {label}, one round of {n_rounds:,} gave {worst.worst_round_fraction:.0%} of "
        f"it; the median round's error is {format_number(worst.median_excess + noise)}."
    )
    return [Note("unstable", message)]


def build_seed_invariance_notes(components_by_label: dict[str, RoundComponents]) -> list[Note]:
    """Note the candidates whose fits are identical for all `n_seeds` seeds."""
    deterministic = [
        label
        for label, components in components_by_label.items()
        if components.variance_seed == (0, 0, 0)
    ]
    if not deterministic:
        return []
    message = (
        f"The seed changes nothing in {format_list(deterministic)}. A stochastic model needs its "
        "random_state left unset, for n_seeds to vary it."
    )
    return [Note("same_for_each_seed", message)]
