"""How many fits the search may make, and on which folds."""

import math
from dataclasses import dataclass, replace
from typing import Any

from biasvar.data.containers import count_columns, is_sparse
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import DEFAULT_FOLD_COUNT
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.splits import FoldSplitter, Split
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.models.inspection import list_components

# For a model that may be slow: the total fit time for each fold, in fits of the original model.
FIT_BUDGET = 4.0
SMALL_TABLE_ROW_COUNT, SMALL_TABLE_FIT_BUDGET = 1000, 7.0
# Where each subset serves one fold only, the decomposition has saved just its overlapping fits.
UNSHARED_FIT_BUDGET = 1.6
# A large table uses only enough folds to test MIN_TEST_ROW_COUNT rows.
LARGE_TABLE_ROW_COUNT, LARGE_TABLE_FIT_BUDGET, MIN_TEST_ROW_COUNT = 5000, 3.0, 2000
# A model that is known to be fast gets so many trials, whatever their relative cost.
FAST_TRIAL_COUNT, FAST_FINALIST_COUNT = 12, 3
MAX_FAST_VALUES, MAX_FAST_ROUNDS = 400_000, 300
_FAST_MODULES = (
    "sklearn.pipeline", "sklearn.compose", "sklearn.preprocessing", "sklearn.impute._base",
    "sklearn.tree", "sklearn.linear_model", "sklearn.neighbors", "sklearn.naive_bayes",
    "sklearn.discriminant_analysis", "sklearn.ensemble._hist", "lightgbm", "xgboost", "biasvar",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class SearchBudget:
    """Every trial is fitted to the `screening` folds, and only finalists to the others."""

    screening: FoldSplitter
    # It may have no splits.
    confirmation: FoldSplitter
    # In fits of the original model, for the screening and the confirmation together.
    fit_count: float
    finalist_count: int
    is_fast: bool

    @classmethod
    def from_splitter(
        cls, splitter: SharedSubsetSplitter, model: Any, output_count: int
    ) -> SearchBudget:
        row_count, is_fast = len(splitter.data), _is_fast(model, splitter.data)
        splits = splitter.folds.splits
        if not splitter.is_cyclic:
            # The last of a time series' folds have the most training rows.
            splits, fits_per_fold = splits[::-1], UNSHARED_FIT_BUDGET
        elif row_count > LARGE_TABLE_ROW_COUNT:
            fold_count = math.ceil(MIN_TEST_ROW_COUNT * DEFAULT_FOLD_COUNT / row_count)
            splits, fits_per_fold = splits[: max(fold_count, 2 * is_fast)], LARGE_TABLE_FIT_BUDGET
        else:
            is_small = row_count < SMALL_TABLE_ROW_COUNT
            splits = splits[:DEFAULT_FOLD_COUNT]
            fits_per_fold = SMALL_TABLE_FIT_BUDGET if is_small else FIT_BUDGET
        fit_count = fits_per_fold * len(splits)
        has_many_fits = len(splits) > 2 and (is_fast or fits_per_fold >= FIT_BUDGET)
        screening_count = finalist_count = 1 + has_many_fits
        if is_fast:
            finalist_count = FAST_FINALIST_COUNT
            fit_count = FAST_TRIAL_COUNT * screening_count
            fit_count += finalist_count * (len(splits) - screening_count)
        # Every trial's predictions are retained, so their number is limited.
        max_test_rows = DEFAULT_BUDGET.get_max_test_rows(output_count)
        stride = math.ceil(sum(len(split.test) for split in splits) / max_test_rows)
        splits = tuple(Split(split.train, split.test[::stride]) for split in splits)
        return cls(
            replace(splitter.folds, splits=splits[:screening_count]),
            replace(splitter.folds, splits=splits[screening_count:]),
            fit_count,
            finalist_count,
            is_fast,
        )

    @property
    def trial_allowance(self) -> float:
        """The total cost of the trials that can be screened, beside finalists of unit cost."""
        reserved = self.finalist_count * len(self.confirmation.splits)
        return (self.fit_count - reserved) / len(self.screening.splits)

    def compute_cost(self, relative_cost: float) -> float:
        """Return what one fit counts for. A quick one still counts, since fits have an overhead."""
        return 1.0 if self.is_fast else max(relative_cost, 1.0)


def _is_fast(model: Any, data: Dataset) -> bool:
    """Judge by the model's classes and sizes, since a result must not depend on the clock."""
    if is_sparse(data.X) or len(data) * count_columns(data.X) > MAX_FAST_VALUES:
        return False
    return all(
        type(component).__module__.startswith(_FAST_MODULES)
        and not type(component).__name__.endswith("CV")
        and _count_rounds(component) <= MAX_FAST_ROUNDS
        for component in list_components(model)
        if hasattr(component, "fit")
    )


def _count_rounds(component: Any) -> int:
    if not hasattr(component, "learning_rate") or not hasattr(component, "max_depth"):
        return 0
    return int(getattr(component, "n_estimators", getattr(component, "max_iter", 0)) or 0)
