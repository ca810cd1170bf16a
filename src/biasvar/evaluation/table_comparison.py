"""A prepared table and the candidates to compare on it: the input of every table evaluation."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from operator import or_

from biasvar.data.columns.missing_codes import MissingCode, find_missing_codes
from biasvar.data.columns.profiles import ColumnProfile, resize_profiles
from biasvar.data.containers import count_columns
from biasvar.data.dataset import Dataset
from biasvar.data.prepare import PreparedTable, prepare_table
from biasvar.data.source_rows import SourceRows
from biasvar.evaluation.baseline import compute_default_baseline
from biasvar.evaluation.candidate_set import CandidateSet, has_builtin, resolve_task
from biasvar.fitting.engines.relative_weights import is_user_estimator
from biasvar.metrics.losses.base import Loss
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.model_resolution import resolve_grids
from biasvar.utils import limits
from biasvar.utils.arrays import Table
from biasvar.utils.options import Options
from biasvar.utils.timing.progress import ProgressMeter

MIN_ROW_COUNT = 8
MIN_CURVE_POINT_COUNT = 3
# Screening more values for missing-value codes would take as long as shortcut engines' fits.
MAX_SCREENED_VALUES_WITH_SHORTCUTS = 200_000


@dataclass(frozen=True, eq=False)
class TableComparison:
    table: PreparedTable
    # The table's rows, or a subset of them.
    data: Dataset
    candidates: CandidateSet
    # If a time limit left out rows or candidates, the comparison that has them all.
    unreduced: TableComparison | None = None

    @classmethod
    def from_table(
        cls, models: object, X: Table, y: object, options: Options, min_row_count: int | None = None
    ) -> TableComparison:
        """Validate an entry point's arguments, and prepare the table and the candidates."""
        grids = resolve_grids(models)
        options = replace(options, task=resolve_task(grids, options.loss, options.task))
        requirements = reduce(or_, (grid.requirements for grid in grids))
        if min_row_count is None:
            min_row_count = MIN_CURVE_POINT_COUNT if requirements.is_curve else MIN_ROW_COUNT
        table = prepare_table(X, y, options, requirements, min_row_count)
        data = _drop_untestable_replicate_ids(grids, table.data)
        if data.weights is not None and not any(map(is_user_estimator, grids)):
            # Recorded on the data, since on a sparse table nothing identifies a remedy for a
            # built-in model as built-in.
            data = replace(data, has_relative_weights=True)
        return cls._from_grids(table, data, grids, options)

    @classmethod
    def _from_grids(
        cls, table: PreparedTable, data: Dataset, grids: list[CandidateGrid], options: Options
    ) -> TableComparison:
        columns = (table.get_profiles() or None) if has_builtin(grids) else None
        return cls(table, data, CandidateSet.from_grids(grids, data, columns, options))

    def with_models(self, models: object) -> TableComparison:
        """Return other candidates on the same rows, seed and loss, for a paired comparison."""
        grids = resolve_grids(models)
        resolve_task(grids, self.loss.name, None)
        options = replace(self.candidates.options, loss=self.loss.name)
        return self._from_grids(self.table, self.data, grids, options)

    def reduce_to(self, sample: Dataset, excluded_labels: Collection[str] = ()) -> TableComparison:
        """Return the comparison on `sample`, which is all or part of `data`, less some labels."""
        if sample is self.data and not excluded_labels:
            return self
        table = replace(
            self.table,
            get_profiles=cache(lambda: resize_profiles(self.table.get_profiles(), len(sample))),
            unfiltered_profiles=resize_profiles(self.table.unfiltered_profiles, len(sample)),
        )
        grids = []
        for grid in self.candidates.grids:
            retained = tuple(c for c in grid.candidates if c.label not in excluded_labels)
            if retained:
                grids.append(replace(grid, candidates=retained))
        options = replace(self.candidates.options, loss=self.loss.name)
        return replace(self._from_grids(table, sample, grids, options), unreduced=self)

    @property
    def original(self) -> TableComparison:
        return self.unreduced or self

    @property
    def is_sample(self) -> bool:
        """Whether a time limit left out rows."""
        return len(self.data) < len(self.original.data)

    def select_candidate(self, label: str) -> TableComparison:
        """Return one candidate, to fit after the call: without checkpoint, client or progress."""
        candidates = self.candidates.select_candidate(label, self.data)
        options = replace(candidates.options, checkpoint=None, client=None, meter=ProgressMeter())
        return replace(self, candidates=replace(candidates, options=options))

    @property
    def loss(self) -> Loss:
        return self.candidates.loss

    @property
    def seed(self) -> int:
        return self.candidates.options.seed

    @property
    def user_rows(self) -> SourceRows:
        """Where the rows of `data` are in the user's table."""
        return self.table.source_rows.take(self.data.source_indices)

    @property
    def columns(self) -> tuple[ColumnProfile, ...]:
        """How built-in models use each feature. Empty if no candidate is built-in."""
        return self.table.get_profiles() if has_builtin(self.candidates.grids) else ()

    @property
    def ambiguous_columns(self) -> list[ColumnProfile]:
        """The columns that could be either measurements or row numbers."""
        columns = self.table.unfiltered_profiles or self.columns
        return [column for column in columns if column.is_ambiguous]

    @cached_property
    def missing_codes(self) -> list[MissingCode]:
        """Values such as -999 that probably mean missing."""
        max_value_count = limits.TABLE_VALUES.maximum
        if self.candidates.uses_only_shortcuts:
            max_value_count = MAX_SCREENED_VALUES_WITH_SHORTCUTS
        y = self.data.y if self.data.labels is None else None
        return find_missing_codes(self.data.X, y, self.table.target_name, max_value_count)

    @cached_property
    def baseline(self) -> float:
        """The error of the best constant prediction."""
        return compute_default_baseline(self.data, self.loss, self.seed)


def _drop_untestable_replicate_ids(grids: list[CandidateGrid], data: Dataset) -> Dataset:
    """Stop folds from holding out whole levels, if every candidate needs them all to be fitted."""
    if data.replicate_ids is None:
        return data
    needs_all_levels = all(
        (grid.count_coefficients(index, count_columns(data.X)) or 0) >= data.n_levels
        for grid in grids
        for index in range(len(grid))
    )
    return replace(data, replicate_ids=None) if needs_all_levels else data
