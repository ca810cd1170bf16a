"""`--new` for a curve: prediction of the target from x, and inverse prediction of x."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from biasvar.api.result_types import Selection
from biasvar.cli.flags import TableFlags
from biasvar.cli.new_file import NewFile
from biasvar.cli.prediction_files import write_predictions
from biasvar.cli.streams import print_message
from biasvar.evaluation.row_predictions import predict_curve_rows
from biasvar.io import find_column
from biasvar.models.curves.inference.inversion import OUT_OF_RANGE, Inverter
from biasvar.models.curves.timescale import convert_days
from biasvar.results.curve_fit import Unknown, Unknowns
from biasvar.utils.arrays import Array, Floats
from biasvar.utils.errors import InputError, format_list

# A result holds at most this many unknowns: the wells of a large microplate.
MAX_SAVED_UNKNOWNS = 384


def attach_unknowns(
    result: Selection, new_file: NewFile, *, flags: TableFlags, level: float
) -> Selection:
    """Add the inverse predictions of the new rows that have the target and no x, for the report."""
    if result.fit is None or result.fit.band is None:
        return result
    # `write_curve_predictions` reports an invalid file, after the result is saved.
    with suppress(InputError):
        return replace(result, unknowns=_invert_unknowns(result.model, new_file, flags, level))
    return result


def _invert_unknowns(
    model: Any, new_file: NewFile, flags: TableFlags, level: float
) -> Unknowns | None:
    [feature] = model.schema_.columns
    target, sigma_name = _find_role_columns(new_file, flags)
    role_names = list(filter(None, [feature, target, sigma_name]))
    frame = new_file.convert(role_names, quiet=True)
    y = _get_numbers(frame, target)
    [indices] = np.nonzero(np.isfinite(y) & ~_has_features(frame.reindex(columns=[feature])))
    if not (count := len(indices)):
        return None
    indices = indices[:MAX_SAVED_UNKNOWNS]
    sigma = _get_numbers(frame, sigma_name)[indices] if sigma_name in frame else None
    inverse = Inverter(model.fit_, level=level).invert(y[indices], sigma)
    estimates = np.column_stack([inverse.x, inverse.low, inverse.high])
    names = _get_row_names(frame.drop(columns=role_names, errors="ignore")).iloc[indices]
    rows = tuple(
        Unknown(name, reading, remark, *(value if np.isfinite(value) else None for value in values))
        for name, reading, remark, values in zip(
            names, y[indices], inverse.remarks, estimates, strict=True
        )
    )
    return Unknowns(str(names.name), level, count, rows)


def _get_row_names(other_columns: pd.DataFrame) -> pd.Series:
    """Return the first column that has a value in every row, or else the row numbers from 1."""
    table = other_columns.reset_index(drop=not other_columns.index.name)
    for _, column in table.items():
        if column.notna().all() and (names := column.astype(str)).str.strip().all():
            return names
    return pd.Series(range(1, len(table) + 1), name="row").astype(str)


def _find_role_columns(new_file: NewFile, flags: TableFlags) -> tuple[str, str | None]:
    """Return the names of the target, and of any column of standard deviations."""
    columns = list(new_file.training_frame.columns)
    sigma = flags.rows.get_column_names().get("sigma")
    return find_column(columns, flags.target), sigma and find_column(columns, sigma)


def _has_features(X: pd.DataFrame) -> Array:
    return np.asarray((X.notna() & ~X.isin([np.inf, -np.inf])).all(axis=1))


def write_curve_predictions(
    new_file: NewFile, model: Any, flags: TableFlags, path: Path, level: float
) -> Floats:
    """Write the predictions, and return those of the target."""
    target, sigma_name = _find_role_columns(new_file, flags)
    features = list(model.schema_.columns)
    # Only a curve of one feature can be inverted.
    inverse_target = target if len(features) == 1 else None
    frame = new_file.convert(filter(None, [*features, inverse_target, sigma_name]))
    X = frame.reindex(columns=features)
    y = _get_numbers(frame, inverse_target)
    sigma = _get_numbers(frame, sigma_name)
    has_x = _has_features(X)
    has_y = np.isfinite(y)
    if not (has_x | has_y).any():
        hint = f", or {target} for inverse prediction" if inverse_target else ""
        raise InputError(f"The --new file needs {format_list(features)} to predict from{hint}.")

    results = pd.DataFrame(index=frame.index)
    remarks = np.where(has_x | has_y, "", "nothing to work from").astype(object)
    if has_x.any():
        columns, remarks[has_x] = _predict_target(model, X[has_x], sigma[has_x], level)
        results[_get_interval_names("predicted")] = _expand_to_rows(has_x, *columns)
    if has_y.any():
        inverse = Inverter(model.fit_, level=level).invert(
            y[has_y], sigma[has_y] if sigma_name in frame else None
        )
        names = _get_interval_names(f"{features[0]}_read_back")
        values = _expand_to_rows(has_y, inverse.x, inverse.low, inverse.high)
        for name, column in zip(names, values.T, strict=True):
            results[name] = convert_days(column, model.time_kind_)
        has_remark = inverse.remarks != ""
        earlier_remarks = remarks[has_y]
        merged_remarks = np.where(has_remark, inverse.remarks, earlier_remarks)
        remarks[has_y] = merged_remarks
    write_predictions(path, frame, results.assign(remark=remarks))
    for remark, count in pd.Series(remarks[remarks != ""]).value_counts().items():
        print_message(f"{count:,} of the new rows: {remark}.")
    return _get_numbers(results, "predicted")


def _predict_target(
    model: Any, X: pd.DataFrame, sigma: Floats, level: float
) -> tuple[list[Floats], list[str]]:
    """Return the predictions with the bounds of their intervals, and a remark for each row."""
    frame, _ = predict_curve_rows(model, X, level, sigma)
    is_univariate = X.shape[1] == 1
    remarks = [OUT_OF_RANGE if text and is_univariate else text for text in frame["remark"]]
    return [frame[name].to_numpy() for name in _get_interval_names("predicted")], remarks


def _get_numbers(frame: pd.DataFrame, name: str | None) -> Floats:
    """Return the column `name`, or NaN for every row if it is absent."""
    return frame[name].to_numpy(float) if name in frame else np.full(len(frame), np.nan)


def _get_interval_names(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]


def _expand_to_rows(mask: Array, *columns: Floats) -> Floats:
    values = np.full((len(mask), len(columns)), np.nan)
    values[mask] = np.column_stack(columns)
    return values
