"""The arguments that have one value per row: `y`, `groups`, `time`, `sample_weight`, `sigma`."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from biasvar.data.containers import (
    as_column,
    extract_columns,
    get_column_names,
    is_frame,
    is_pandas,
    is_sparse,
    take_rows,
)
from biasvar.data.target import as_finite_numbers, check_no_missing
from biasvar.data.values.operations import as_numbers, infer_objects, is_missing
from biasvar.utils.arrays import Array, Floats, Ints, Table
from biasvar.utils.checks import check_integer
from biasvar.utils.errors import InputError, Note, format_list
from biasvar.utils.options import Options


@dataclass(frozen=True, eq=False)
class RowValues:
    """Copies of the per-row arguments, aligned with `X`. Their values are not yet validated."""

    target_name: str
    target: Array
    groups: Array | None
    time: Array | None
    weights: Array | None
    # None unless `sigma` is a column.
    sigma: Array | None
    # Each row's index in `X`; None if no row was dropped.
    source_indices: Ints | None = None

    @classmethod
    def from_input(cls, X: Any, y: Any, options: Options, row_count: int) -> Self:
        def extract(values: Any, name: str) -> Array | None:
            return None if values is None else _extract_column(values, name, X, row_count)

        target = _extract_column(y, "y", X, row_count)
        is_sigma_scalar = isinstance(options.sigma, str | Real)
        return cls(
            target_name=_get_target_name(y),
            target=target,
            groups=extract(options.groups, "groups"),
            time=extract(options.time, "time"),
            weights=extract(options.sample_weight, "sample_weight"),
            sigma=None if is_sigma_scalar else extract(options.sigma, "sigma"),
        )

    def take(self, rows: Ints) -> RowValues:
        """Return these rows. An object column that loses its missing values may become numeric."""
        return RowValues(
            target_name=self.target_name,
            target=infer_objects(self.target[rows]),
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
            weights=None if self.weights is None else self.weights[rows],
            sigma=None if self.sigma is None else infer_objects(self.sigma[rows]),
            source_indices=rows if self.source_indices is None else self.source_indices[rows],
        )

    def find_unusable_rows(self) -> dict[str, Array]:
        """Return masks of the rows with zero weight or no target, keyed by that reason."""
        masks = {}
        if self.weights is not None and (weights := as_numbers(self.weights)) is not None:
            masks["of weight 0"] = weights == 0
        masks[f"without a target ({self.target_name})"] = is_missing(self.target)
        return masks

    def select_usable_targets(self) -> Array:
        is_unusable = np.any([*self.find_unusable_rows().values()], axis=0)
        return infer_objects(self.target[~is_unusable]) if is_unusable.any() else self.target

    def check_no_missing(self) -> None:
        columns = {
            "The target y": self.target,
            "groups": self.groups,
            "time": self.time,
            "sigma": self.sigma,
        }
        for name, column in columns.items():
            if column is not None:
                check_no_missing(column, name, self.source_indices)


def drop_unusable_rows(
    X: Table, row_values: RowValues, require_complete: bool
) -> tuple[Table, RowValues, list[Note]]:
    """Drop rows with zero weight, no target or, if `require_complete`, a missing feature value.

    Return the remaining rows, and a note for each reason that dropped any.
    """
    masks = row_values.find_unusable_rows()
    if require_complete and not is_sparse(X):
        masks |= _find_incomplete_rows(X)
    is_dropped = np.zeros(X.shape[0], bool)
    notes = []
    for reason, mask in masks.items():
        if mask.any() and (count := np.count_nonzero(mask & ~is_dropped)):
            total = len(mask) - np.count_nonzero(is_dropped)
            notes.append(Note("rows_left_out", f"Left out: {count:,} of {total:,} rows {reason}."))
            is_dropped |= mask
    if not notes:
        return X, row_values, notes
    rows = np.flatnonzero(~is_dropped)
    return take_rows(X, rows), row_values.take(rows), notes


def check_weights(column: Array) -> Floats | None:
    """Return the weights as positive floats, or None if all of them are 1."""
    weights = as_finite_numbers(column, "sample_weight")
    if weights.min() <= 0:
        raise InputError("sample_weight must not be negative. A weight of 0 leaves a row out.")
    return None if (weights == 1).all() else weights


def parse_gap(gap: Any, time: Array | None) -> int | np.timedelta64:
    """Return `gap` as a number of distinct values of `time`, or as a duration."""
    if gap is None:
        return 0
    if time is None:
        raise InputError("A gap lies between earlier and later rows. Give time too.")
    gap = int(gap) if isinstance(gap, str) and gap.isdecimal() else gap
    if not isinstance(gap, str | timedelta | np.timedelta64):
        return check_integer(gap, "gap", 0)
    if time.dtype.kind not in "mM":
        raise InputError(f"time holds no dates, so gap must count times, and not be {gap!r}.")
    with suppress(ValueError):
        if (duration := pd.Timedelta(gap)) >= timedelta(0):
            return duration.to_timedelta64()
    raise InputError(f'gap must count times, or be a duration such as "7D", not {gap!r}.')


def _get_target_name(y: Any) -> str:
    name = get_column_names(y)[0] if is_frame(y) else getattr(y, "name", None)
    return name if isinstance(name, str) and name not in ("", "0") else "y"


def _extract_column(values: Any, name: str, X: Any, row_count: int) -> Array:
    if isinstance(values, str):
        raise InputError(f"{name} takes a value for each row. Pass the column, not its name.")
    column = as_column(values, name, row_count)
    check_index_order(values, name, X)
    return column.copy()


def check_index_order(values: Any, name: str, other: Any, other_name: str = "X") -> None:
    """Raise `InputError` if two pandas objects have the same index labels in different orders."""
    if is_pandas(other) and is_pandas(values) and _is_permutation(values.index, other.index):
        raise InputError(
            f"{name} has {other_name}'s index labels in another order, so its rows could be paired "
            f"with {other_name}'s in two ways. To pair them by label, pass "
            f"{name}.loc[{other_name}.index]; to pair them by position, pass {name}.to_numpy()."
        )


def _is_permutation(first: pd.Index[Any], second: pd.Index[Any]) -> bool:
    """Return whether two indexes have the same labels in a different order."""
    return not first.equals(second) and bool(first.isin(second).all() and second.isin(first).all())


def _find_incomplete_rows(X: Table) -> dict[str, Array]:
    masks = dict(zip(get_column_names(X), map(is_missing, extract_columns(X)), strict=True))
    names = [name for name, mask in masks.items() if mask.any()]
    if not names:
        return {}
    reason = f"with a missing value, which a curve cannot use ({format_list(names)})"
    return {reason: np.asarray(np.any([masks[name] for name in names], axis=0))}
