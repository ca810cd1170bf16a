"""A search for sums, differences, products and ratios of features that an additive model lacks.

A candidate is scored by the chi-squared statistic of the best single split of the model's residuals
along it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, compress, product

import numpy as np

from biasvar.utils.arrays import Floats, Ints

# All pairs are formed from the first number of features. The best are extended from the second.
MAX_OPERAND_FEATURES, MAX_PARTNER_FEATURES = 12, 48
MAX_DERIVED_FEATURES = 4
MAX_SUM_LENGTH = 6
# The best of a few hundred candidates seldom reaches this statistic by chance.
MIN_CHI_SQUARED = 18.0
# A feature is added to a sum if it multiplies the statistic by this factor.
MIN_EXTENSION_GAIN = 1.03
# On each side of a split.
MIN_SPLIT_ROWS = 5
MAX_OUTPUTS = 6
_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


@dataclass(frozen=True)
class Formula:
    """One operation on some columns. Only a sum has more than two."""

    operation: str
    columns: tuple[int, ...]

    def evaluate(self, X: Floats) -> Floats:
        """Return a value for each row, with NaN where it is not finite."""
        first, *others = (X[:, column] for column in self.columns)
        with np.errstate(all="ignore"):
            values = reduce(_OPERATIONS[self.operation], others, first)
        return np.where(np.isfinite(values), values, np.nan)


class DerivedFeatures:
    """Evaluates formulas, imputes the training median, and maps the training range to [0, 1]."""

    def __init__(self, formulas: Sequence[Formula], X: Floats) -> None:
        self.formulas = formulas
        quantiles = [np.nanquantile(formula.evaluate(X), [0, 0.5, 1]) for formula in formulas]
        self.low, self.median, self.high = np.reshape(quantiles, (-1, 3)).T

    def transform(self, X: Floats) -> Floats:
        values = np.column_stack([X[:, :0], *(formula.evaluate(X) for formula in self.formulas)])
        values = np.where(np.isnan(values), self.median, values).clip(self.low, self.high)
        # Halving keeps the differences from overflowing.
        return np.asarray((values / 2 - self.low / 2) / (self.high / 2 - self.low / 2))


def find_derived_features(X: Floats, ranked_columns: Ints, residuals: Floats) -> list[Formula]:
    """Select formulas greedily, removing the trend along each from `residuals` before the next.

    `ranked_columns` lists the columns of `X` to try, the most important first. `residuals` are an
    additive model's, with shape (rows, outputs).
    """
    columns = [int(column) for column in ranked_columns if len(np.unique(X[:200, column])) > 2]
    pairs: Iterable[tuple[int, ...]] = combinations(columns[:MAX_OPERAND_FEATURES], 2)
    X = np.asfortranarray(X)
    candidates, row_orders = _sort_rows(X, [Formula(op, p) for p in pairs for op in _OPERATIONS])
    if not candidates or len(X) < 4 * MIN_SPLIT_ROWS:
        return []
    residuals = _prepare_residuals(residuals)
    statistics = _compute_split_statistics(row_orders, residuals)
    # A divisor may be unimportant by itself, so the best formula's operands meet the other features
    # too, until it has no untried pair.
    while statistics.max() >= MIN_CHI_SQUARED:
        tried = {frozenset(candidate.columns) for candidate in candidates}
        pairs = product(candidates[statistics.argmax()].columns, columns[:MAX_PARTNER_FEATURES])
        pairs = [(a, b) for a, b in pairs if a != b and frozenset((a, b)) not in tried]
        others, other_orders = _sort_rows(X, [Formula(op, p) for p in pairs for op in _OPERATIONS])
        if not others:
            break
        candidates, row_orders = candidates + others, np.vstack([row_orders, other_orders])
        statistics = np.append(statistics, _compute_split_statistics(other_orders, residuals))
    formulas: list[Formula] = []
    while len(formulas) < MAX_DERIVED_FEATURES:
        if formulas:
            statistics = _compute_split_statistics(row_orders, residuals)
        finalists = [(float(statistics.max()), candidates[statistics.argmax()])]
        best_sums = [i for i in np.argsort(-statistics) if candidates[i].operation == "+"][:2]
        finalists += [
            _extend_sum(candidates[i], statistics[i], X, columns, residuals) for i in best_sums
        ]
        statistic, formula = max(finalists, key=lambda finalist: finalist[0])
        if statistic < MIN_CHI_SQUARED or formula in formulas:
            break
        formulas.append(formula)
        residuals = _remove_trend(residuals, np.argsort(formula.evaluate(X)))
    return formulas


def _prepare_residuals(residuals: Floats) -> Floats:
    """Keep the outputs with the most variance, winsorized so that outliers do not decide."""
    residuals = residuals[:, np.sort(np.argsort(-residuals.var(axis=0))[:MAX_OUTPUTS])]
    return residuals.clip(*np.quantile(residuals, [0.005, 0.995], axis=0))


def _extend_sum(
    formula: Formula, statistic: float, X: Floats, columns: list[int], residuals: Floats
) -> tuple[float, Formula]:
    """Add one of `columns` at a time while `statistic` rises, and return it with the final sum."""
    while len(formula.columns) < MAX_SUM_LENGTH and statistic > MIN_CHI_SQUARED:
        unused = [c for c in columns[:MAX_PARTNER_FEATURES] if c not in formula.columns]
        extensions, row_orders = _sort_rows(
            X, [Formula("+", (*formula.columns, c)) for c in unused]
        )
        if not extensions:
            break
        statistics = _compute_split_statistics(row_orders, residuals)
        if statistics.max() < MIN_EXTENSION_GAIN * statistic:
            break
        formula, statistic = extensions[statistics.argmax()], statistics.max()
    return statistic, formula


def _sort_rows(X: Floats, formulas: list[Formula]) -> tuple[list[Formula], Ints]:
    """Return the formulas that are not constant, and for each the rows in order of its values."""
    values = np.reshape([formula.evaluate(X) for formula in formulas], (len(formulas), len(X)))
    is_varying = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    # NaN would disable numpy's vectorized sort.
    values = np.nan_to_num(values[is_varying], nan=np.inf, copy=False)
    return list(compress(formulas, is_varying)), np.argsort(values, axis=1)


def _compute_split_statistics(row_orders: Ints, residuals: Floats) -> Floats:
    """Return the chi-squared statistic of the best split of `residuals` along each row order."""
    row_count = len(residuals)
    left_counts = np.arange(MIN_SPLIT_ROWS, row_count - MIN_SPLIT_ROWS + 1)
    squared_sums = np.zeros((len(row_orders), len(left_counts)), np.float32)
    for output in (residuals - residuals.mean(axis=0)).T.astype(np.float32, order="C"):
        sums = output[row_orders].cumsum(axis=1)[:, MIN_SPLIT_ROWS - 1 : -MIN_SPLIT_ROWS]
        squared_sums += sums**2
    squared_sums *= (row_count / (left_counts * (row_count - left_counts))).astype(np.float32)
    return np.asarray(squared_sums.max(axis=1) / (residuals.var(axis=0).sum() or 1))


def _remove_trend(residuals: Floats, row_order: Ints) -> Floats:
    """Subtract the mean within bins of rows that are consecutive in `row_order`."""
    residuals = residuals.copy()
    for rows in np.array_split(row_order, int(len(row_order) ** 0.45)):
        residuals[rows] -= residuals[rows].mean(axis=0)
    return residuals
