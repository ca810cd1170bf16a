"""Scoring the predictions of `--new` against its target, beside the cross-validated error."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from biasvar.api.result_types import Diagnosis, Selection
from biasvar.api.shift_result import ShiftDiagnosis
from biasvar.cli.flags import ModelFlags, TableFlags
from biasvar.cli.new_file import NewFile
from biasvar.cli.parsing import parse_column_names
from biasvar.data.splitters.time_series import TIME_BLOCK_COUNT, assign_time_blocks
from biasvar.data.values.operations import as_numbers, encode_values
from biasvar.io import find_column
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats.intervals import Estimate, get_t_quantile
from biasvar.metrics.stats.moments import estimate_mean
from biasvar.models.builtin import BUILTIN_MODELS
from biasvar.results.formatting import format_number, format_numbers
from biasvar.utils.arrays import Array, Floats, Ints
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import format_flag
from biasvar.utils.options import Options

# With fewer rows or clusters, the standard error of the new error is not reliable.
MIN_TESTED_ROWS, MIN_CLUSTER_COUNT = 10, 5
# A smaller ratio of the errors is not reported as worse, even if it is significant.
MIN_ERROR_RATIO = 1.05
# The flags that `shift` needs to read the tables and fit the model as this command did.
_SHIFT_ROW_OPTIONS = ("groups", "time", "sample_weight", "task")


@dataclass(frozen=True, eq=False)
class NewPredictions:
    """What a loss scores, for each row of the file. It is NaN for a row without a prediction."""

    # Values; or, for each of `labels`, its probability or a one-hot vote.
    response: Floats
    labels: Array | None = None


def describe_new_error(
    result: Diagnosis | Selection,
    predictions: NewPredictions,
    new_file: NewFile,
    flags: TableFlags,
    sources: Sequence[str],
) -> list[str]:
    """Return the lines that compare the new rows' error with that which `result` reports.

    `sources` names the training file and the new one. There are no lines if no predicted row has
    the target.
    """
    try:
        scored = _score_rows(result.loss_function, predictions, new_file, flags)
    except InputError as error:
        return [f"The new rows are not scored. {error}"]
    if scored is None:
        return []
    new_error, row_count = scored
    old_error = _get_model_error(result)
    lines = [
        _describe_score(result.loss_function, new_error, row_count),
        f"In cross-validation, this model's was {_format_error(old_error)}.",
    ]
    if row_count < MIN_TESTED_ROWS:
        return [*lines, "These rows are too few to test whether the model is worse on them."]
    # An error that is only rounding error has no meaningful ratio.
    floor = max(result.EXACT_FIT_TOLERANCE * (result.baseline or 0.0), math.ulp(0.0))
    if new_error.value <= floor or not _is_significantly_higher(new_error, old_error):
        return [*lines, "The model is not significantly worse on them."]
    ratio = ""
    if old_error.value > floor:
        ratio = f": {format_number(new_error.value / old_error.value, 2)} times the error"
    model_name, caveat = _find_model_name(result.best, flags.models), ""
    if model_name is None:
        caveat = f" (on its default model, as --model cannot name {result.best})"
    elif isinstance(result, Diagnosis) and result.remedy_error_ratio != 1:
        caveat = f" (on {result.best} without the remedy)"
    return [
        *lines,
        f"The model is significantly worse on the new rows{ratio}. To find out why, run{caveat}:",
        f"  {_format_shift_command(sources, flags, model_name)}",
    ]


def describe_error_after_shift(
    result: ShiftDiagnosis, predictions: NewPredictions, new_file: NewFile, flags: TableFlags
) -> list[str]:
    """Return the lines that compare the error of further rows with that of `result`'s new rows."""
    try:
        scored = _score_rows(result.loss_function, predictions, new_file, flags)
    except InputError as error:
        return [f"The new rows are not scored. {error}"]
    if scored is None:
        return []
    gain = result.advice[0].gain if result.has_remedy else None
    expected = format_number(result.error_new * (1 - (gain or 0.0)), 3)
    estimated = "" if result.has_new_targets else "an estimated "
    return [
        _describe_score(result.loss_function, *scored),
        f"On held-out rows of the NEW file, this model's was {estimated}{expected}.",
    ]


def _describe_score(loss: Loss, error: Estimate, row_count: int) -> str:
    return (
        f"On the {row_count:,} new row{'s' * (row_count > 1)} with a target, the {loss.title} is "
        f"{_format_error(error, row_count)}."
    )


def _get_model_error(result: Diagnosis | Selection) -> Estimate:
    """Return the cross-validated error of `result`'s model, which has the first remedy applied."""
    row = result.row(result.best)
    ratio = result.remedy_error_ratio if isinstance(result, Diagnosis) else 1.0
    return Estimate(*(ratio * row[key] for key in ("error", "error_low", "error_high")))


def _is_significantly_higher(new: Estimate, old: Estimate) -> bool:
    if old.value == 0:
        return new.low > old.high
    ratio = new.multiply(old.invert())
    return ratio.low > 1 and ratio.value >= MIN_ERROR_RATIO


def _format_error(error: Estimate, row_count: int = MIN_TESTED_ROWS) -> str:
    value, low, high = format_numbers(*error)
    return value if low == high or row_count < MIN_TESTED_ROWS else f"{value} ({low} to {high})"


def _score_rows(
    loss: Loss, predictions: NewPredictions, new_file: NewFile, flags: TableFlags
) -> tuple[Estimate, int] | None:
    """Return the error of the rows that have a target and a prediction, and their number."""
    find = partial(find_column, list(new_file.training_frame.columns))
    names = {"target": flags.target, **flags.rows.get_column_names()}
    columns = {option: new_file.read_column(find(name)) for option, name in names.items()}
    if (target := columns["target"]) is None:
        return None
    response = predictions.response
    weights = _get_weights(columns.get("sample_weight"), len(target))
    if "sigma" in columns:  # Cross-validation averages with these weights too.
        sigma = _get_weights(columns["sigma"], len(target))
        weights = np.where(sigma > 0, sigma, np.nan) ** -2.0
    is_scored = target.notna().to_numpy() & (weights > 0) & np.isfinite(weights)
    is_scored &= np.isfinite(response.reshape(len(target), -1)).all(axis=1)
    if not is_scored.any():
        return None
    losses = _compute_losses(loss, response[is_scored], target[is_scored], predictions.labels)
    if not np.isfinite(losses).all():
        raise InputError("Their losses are too large to add up.")
    clusterings = _list_clusterings(columns.get("groups"), columns.get("time"), is_scored)
    means = [estimate_mean(losses, weights[is_scored], ids) for ids in clusterings]
    half_width = max(get_t_quantile(m.effective_count - 1) * float(m.standard_error) for m in means)
    return Estimate.from_log_scale(float(means[0].mean), half_width), len(losses)


def _get_weights(column: pd.Series | None, row_count: int) -> Floats:
    weights = None if column is None else as_numbers(column.to_numpy())
    return np.ones(row_count) if weights is None else weights


def _compute_losses(
    loss: Loss, response: Floats, target: pd.Series, labels: Array | None
) -> Floats:
    if labels is None:
        if (y := as_numbers(target.to_numpy())) is None:
            raise InputError(f"{target.name} holds text, where the training file has numbers.")
        loss = loss.bind_target(y)
        return loss.compute_losses(loss.prepare(response), y)
    y_index = pd.Index(labels).get_indexer(pd.Index(target))
    if (y_index < 0).all():
        raise InputError(f"{target.name} holds none of the classes of the training file.")
    if (y_index < 0).any():  # A class that is new has a probability of 0.
        response = np.column_stack([response, np.zeros(len(response))])
        y_index = np.where(y_index < 0, len(labels), y_index)
        # The Brier score of two classes is halved, which must not change with the new column.
        scale = 0.5 if loss.is_quadratic and len(labels) == 2 else 1.0
        return scale * loss.compute_losses(loss.prepare(response), y_index)
    return loss.compute_losses(loss.prepare(response), y_index)


def _list_clusterings(
    groups: pd.Series | None, time: pd.Series | None, row_mask: Array
) -> Sequence[Ints | None]:
    """Return None for independent rows, and each way in which they may be correlated."""
    clusterings = [] if groups is None else [encode_values(groups[row_mask].to_numpy())]
    if time is not None and (times := as_numbers(time[row_mask].to_numpy())) is not None:
        is_long = len(np.unique(times)) > TIME_BLOCK_COUNT
        clusterings.append(assign_time_blocks(times) if is_long else encode_values(times))
    return [None, *(ids for ids in clusterings if ids.max() + 1 >= MIN_CLUSTER_COUNT)]


def _find_model_name(label: str, models: ModelFlags) -> str | None:
    """Return the value of --model that gives the candidate `label` alone, if there is one."""
    if models.vary:
        return None
    if len(models.names) == 1 and not models.has_curves:
        return models.names[0]
    return label if label in (models.names or BUILTIN_MODELS) else None


def _format_shift_command(sources: Sequence[str], flags: TableFlags, model_name: str | None) -> str:
    running = flags.running.to_keywords()
    values = {
        "target": flags.target,
        **{name: vars(flags.rows)[name] for name in _SHIFT_ROW_OPTIONS},
        "loss": running["loss"],
        "seed": None if running["seed"] == Options.seed else running["seed"],
        **vars(flags.reading),
    }
    words = ["biasvar shift", shlex.join(sources)]
    for name, value in values.items():
        items = value if isinstance(value, tuple) else [] if value is None else [value]
        words += [format_flag(name, item) for item in items]
    for name in ("features", "exclude"):
        if columns := parse_column_names(getattr(flags, name)):
            words.append(format_flag(name, *columns))
    if model_name is not None:
        words.append(format_flag("model", model_name))
    return " ".join(words)
