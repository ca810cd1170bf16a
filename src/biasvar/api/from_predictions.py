"""`from_predictions`: the components of the error, from fits that were made elsewhere."""

from collections.abc import Mapping
from typing import Any

from biasvar.api.result_types import Decomposition
from biasvar.data.containers import as_array
from biasvar.evaluation.result_rows import build_simulation_row
from biasvar.evaluation.simulation.external_predictions import (
    decompose_predictions,
    flatten_seed_axis,
    remove_noise,
    validate_predictions,
)
from biasvar.evaluation.simulation.pointwise_profile import build_instability_notes
from biasvar.fitting.jobs.clipping import MIN_CLASS_PROBABILITY, build_clipping_note
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Estimate
from biasvar.models.candidate_grid import Candidate
from biasvar.results.decomposition_record import NoiseSource
from biasvar.results.run_info import RunInfo
from biasvar.utils.arrays import Floats
from biasvar.utils.checks import check_non_negative
from biasvar.utils.errors import InputError, Note

NOISE_UNKNOWN_NOTE = Note(
    "noise_unknown",
    "Noise is reported as 0, so bias² includes any noise in y_true. Pass noise= if you know it.",
)
INTEGER_TARGET_NOTE = Note(
    "task", 'The values are numbers, so the loss is squared. For labels, pass loss="zero_one".'
)


def from_predictions(
    predictions: Any,
    y_true: Any,
    *,
    loss: str | None = None,
    noise: float | None = None,
    classes: Any = None,
) -> Decomposition:
    """Decompose the error of predictions from your own training loop, in any framework.

    Each round is one fit to its own training set, and all rounds predict the same test points. The
    result refers to the size of those training sets. Overlapping sets understate the variance.

    Parameters
    ----------
    predictions : array-like or dict of array-like
        Numbers or class labels of shape (n_rounds, n_points), or probabilities of shape (n_rounds,
        n_points, n_classes), with at least 2 rounds. With an extra axis of seeds after the first,
        as in (n_rounds, n_seeds, n_points), the rows also have `variance_seed`. A dict maps the
        label of each model to such an array.
    y_true : array-like of shape (n_points,) or (n_points, n_classes)
        The target at each point, or the true probabilities if they are known.
    loss : {"squared", "poisson", "gamma", "brier", "log", "zero_one"}, default=None
        The loss that defines the error. If None, it is "squared" for numbers, "zero_one" for text
        labels and "brier" for probabilities. Numeric class labels need "zero_one".
    noise : float, default=None
        The known irreducible error of `y_true`, in the units of the loss. It is subtracted from
        bias². If None, bias² includes it, unless `y_true` holds true probabilities.
    classes : array-like of shape (n_classes,), default=None
        The class of each column of probabilities. If None, they are the sorted labels of `y_true`.

    Returns
    -------
    result : Decomposition
        The error and components of each model, with 95% confidence intervals.

    See Also
    --------
    decompose : Decompose the error on a table into bias², variance and noise.
    simulate : Decompose the error on a problem whose truth is known.

    Examples
    --------
    >>> import biasvar as bv
    >>> predictions = [[1.0, 4.0], [3.0, 4.0], [2.0, 7.0]]  # 3 rounds at 2 points
    >>> [row] = bv.from_predictions(predictions, [0.0, 5.0], noise=1).rows
    >>> round(row.bias_sq, 2), round(row.variance, 2), round(row.noise, 2)
    (0.33, 2.0, 1.0)
    """
    if not isinstance(predictions, Mapping):
        predictions = {"predictions": predictions}
    arrays = {str(label): as_array(values, "predictions") for label, values in predictions.items()}
    if not arrays:
        raise InputError("predictions is empty. Give an array for at least one model.")
    y = as_array(y_true, "y_true")
    rows = []
    notes: list[Note] = []
    components_by_label = {}
    for label, array in arrays.items():
        array, n_seeds = flatten_seed_axis(array, len(y), loss)
        loss_function, truth, stacked = validate_predictions(array, y, loss, classes)
        loss = loss_function.name  # the first model's default applies to the others too
        if _is_clipped(loss_function, truth, stacked):
            notes.append(build_clipping_note(loss_function, f"{label}: "))
        components = decompose_predictions(loss_function, truth, stacked, n_seeds)
        components_by_label[label] = components
        # It is positive only if `y_true` holds true probabilities.
        inherent_noise = float(loss_function.compute_noise(truth).mean())
        if noise is not None:
            extra_noise = check_non_negative(noise, "noise") - inherent_noise
            components = remove_noise(components, extra_noise, label, notes)
        noise_estimate = Estimate.from_exact(inherent_noise if noise is None else float(noise))
        rows.append(build_simulation_row(Candidate(label), None, components, noise_estimate))

    n_rounds = len(stacked) // n_seeds
    noise_source = _classify_noise_source(noise, inherent_noise)
    if noise_source == "unknown":
        notes.append(NOISE_UNKNOWN_NOTE)
    notes += build_instability_notes(components_by_label, n_rounds, inherent_noise)
    if loss_function.task == "regression" and y.dtype.kind in "iu" and array.dtype.kind in "iu":
        notes.append(INTEGER_TARGET_NOTE)
    return Decomposition(
        loss=loss_function.name,
        rows=tuple(rows),
        notes=tuple(notes),
        run=_build_run_info(n_rounds, n_seeds, len(truth)),
        baseline=loss_function.compute_baseline(truth),
        noise_source=noise_source,
    )


def _is_clipped(loss: Loss, truth: Floats, predictions: Floats) -> bool:
    """Return whether `loss` has to raise any prediction to its lower bound."""
    if loss.min_probability:
        lowest = predictions.min(axis=0)[truth > MIN_CLASS_PROBABILITY]
        return bool((lowest < loss.min_probability).any())
    return loss.needs_positive and bool(predictions.min() <= 0)


def _classify_noise_source(user_noise: float | None, inherent_noise: float) -> NoiseSource:
    if user_noise is not None:
        return "given"
    return "truth" if inherent_noise > 0 else "unknown"


def _build_run_info(n_rounds: int, n_seeds: int, n_points: int) -> RunInfo:
    seeds = f" of {n_seeds} seeds" if n_seeds > 1 else ""
    splitting = f"{n_rounds:,} rounds{seeds} at {n_points:,} points"
    reason = "the predictions were given"
    return RunInfo.from_settings("from_predictions", None, splitting, "none", reason)
