"""Find sentinel numbers, such as -999, that encode missing values."""

from dataclasses import dataclass

import numpy as np

from biasvar.data.containers import (
    count_columns,
    extract_columns,
    get_column_names,
    is_sparse,
    take_rows,
)
from biasvar.utils.arrays import Array, Floats, Table

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_SYMMETRIC_CODES = [
    *(nines - offset for nines in _NINES for offset in (0, 1, 2)),
    *(nines // 9 * digit for nines in _NINES[1:] for digit in (6, 7, 8)),
    *(round(nines + fraction, 3) for nines in _NINES for fraction in (0.9, 0.99, 0.999)),
    *(32767.0, 32768.0, 65535.0, 2.0**31 - 1, 2.0**31, 1e20, 1e30, 1e36),
]
_NEGATIVE_CODES = [1.0, 7.0, 8.0, 9.0, 9.9, 9.99, 77.0, 88.0, 999.25, 1111.0]
_NEGATIVE_CODES += [digit * 10.0**zeros for digit in range(1, 10) for zeros in range(2, 7)]
_FLOAT64_CODES = np.array(
    [*_SYMMETRIC_CODES, *(-value for value in _SYMMETRIC_CODES + _NEGATIVE_CODES)]
)
# In a float32 column, long runs of nines become round numbers, which are not codes.
_FLOAT32_CODES = _FLOAT64_CODES.astype(np.float32).astype(float)
_CODES = np.union1d(_FLOAT64_CODES, _FLOAT32_CODES[_FLOAT32_CODES % 1000 != 0])
MAX_CODES_PER_TAIL = 3


@dataclass(frozen=True)
class MissingCode:
    # None for the target.
    column_index: int | None
    column: str
    value: float
    count: int

    @property
    def text(self) -> str:
        return format_missing_code(self.value)


def format_missing_code(value: float) -> str:
    """Format a code as it was typed, even if it was later stored as float32."""
    return f"{value:.7g}" if value % 1 and value not in _FLOAT64_CODES else f"{value:.10g}"


def find_missing_codes(
    X: Table, y: Floats | None, target_name: str, max_value_count: int
) -> list[MissingCode]:
    """Find the codes in a numeric `y` and in `X`, of which about `max_value_count` are screened."""
    missing_codes = []
    if y is not None and _has_extreme_code(y):
        missing_codes += [MissingCode(None, target_name, *code) for code in _find_column_codes(y)]
    columns = {} if is_sparse(X) else _screen_columns(X, max_value_count)
    names = get_column_names(X) if columns else []
    for index, column in columns.items():
        codes = _find_column_codes(column)
        missing_codes += [MissingCode(index, names[index], *code) for code in codes]
    return missing_codes


def _screen_columns(X: Table, max_value_count: int) -> dict[int, Array]:
    """Return, by index, the columns whose minimum or maximum in a sample of rows is a code."""
    stride = min(X.shape[0] * count_columns(X) // max_value_count, X.shape[0] // 100) + 1
    if isinstance(X, np.ndarray) and X.dtype.kind in "if":
        matrix = X.reshape(len(X), -1)
        indices = np.flatnonzero(_has_extreme_code(matrix[::stride])).tolist()
        return {index: matrix[:, index] for index in indices}
    sample = X if stride == 1 else take_rows(X, np.arange(0, X.shape[0], stride))
    columns = extract_columns(sample)
    indices = [i for i, c in enumerate(columns) if c.dtype.kind in "iuf" and _has_extreme_code(c)]
    if indices and stride > 1:
        columns = extract_columns(X)
    return {index: columns[index] for index in indices}


def _is_code(values: Array) -> Array:
    return np.asarray(_CODES[np.searchsorted(_CODES[:-1], values)] == values)


def _has_extreme_code(values: Array) -> Array:
    extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    return np.asarray(_is_code(extremes).any(axis=0))


def _find_column_codes(column: Array) -> list[tuple[float, int]]:
    """Return each code at either end of the column's range, with its number of rows."""
    values, counts = np.unique(column[np.isfinite(column)].astype(float), return_counts=True)
    low_count = _count_codes(values, counts, -1)
    high_count = _count_codes(values[low_count:][::-1], counts[low_count:][::-1], 1)
    # Count the low codes again, as high codes made the range of valid values look wider.
    stop = len(values) - high_count
    low_count = _count_codes(values[:stop], counts[:stop], -1)
    code_indices = [*range(low_count), *range(stop, len(values))]
    return [(float(values[index]), int(counts[index])) for index in code_indices]


def _count_codes(values: Floats, counts: Array, sign: int) -> int:
    """Count the leading sorted `values` that are common codes of this `sign`, and are isolated."""
    leading = values[:MAX_CODES_PER_TAIL]
    is_common_code = _is_code(leading) & (leading * sign > 0)
    for count in range(min(int(np.cumprod(is_common_code).sum()), len(values) - 2), 0, -1):
        if _is_isolated(values[count - 1], counts[:count].sum(), values[count:], counts[count:]):
            return count
    return 0


def _is_isolated(code: float, code_count: int, other_values: Floats, counts: Array) -> bool:
    """Return whether `code` is far from `other_values`, which are sorted from the nearest."""
    gap = abs(code - other_values[0])
    distances = np.abs(other_values - other_values[0])
    if np.mean(np.abs(other_values) % 10 >= 9) > 0.5:  # prices
        return False
    if code_count > 1 and code < 0 <= other_values[0] and len(other_values) >= 5:
        # The only negative value is a code, however wide the range. But -1 or a round number could
        # continue the steps of the other values.
        is_irregular = code != -1 and code % 100 != 0
        if is_irregular or (gap >= 2 * distances[1] and (code != -1 or other_values[0] > 0)):
            return True
    if code_count == 1 or len(other_values) < 5:
        return bool(gap > 3 * distances[-1] and counts.sum() >= 10)
    tail_width = distances[max(int(np.searchsorted(counts.cumsum(), 0.05 * counts.sum())), 2)]
    is_spike = code_count >= 5 * counts[:5].mean()
    return bool(
        gap > 0.1 * distances[-1] and gap > 2 * distances[1] and (is_spike or gap > 3 * tail_width)
    )
