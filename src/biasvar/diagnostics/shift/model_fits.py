"""Fitting the user's model: to the whole old table, and to folds of edited or pooled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.fold_splitter import build_default_splitter
from biasvar.data.splitters.splits import FoldSplitter, PartialFoldSplitter, Split
from biasvar.diagnostics.shift.tables import ShiftTables
from biasvar.evaluation.final_estimator.meta_estimators import find_rejected_anomalies
from biasvar.evaluation.job_runner import run_jobs
from biasvar.evaluation.outcomes import convert_log_to_notes
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.model_errors import ModelError
from biasvar.fitting.engines.estimators.model_factory import ModelFactory
from biasvar.fitting.engines.refit import Refit
from biasvar.fitting.engines.relative_weights import prepare_weights
from biasvar.fitting.jobs.fold_job import FoldJob
from biasvar.fitting.jobs.out_of_fold import RowRetention
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import InputError, Note, format_list
from biasvar.utils.seeds import derive_seed

# With fewer groups, folds could not keep them whole, so the rows are treated as independent.
MIN_GROUP_COUNT = 3


class _PredictionJob(FoldJob):
    max_train_error_rows = 2  # nothing reads it


@dataclass(frozen=True, eq=False)
class DeployedModel:
    """The model fitted to all old rows. Unlike a result's `model`, it clips no input or output."""

    tables: ShiftTables
    factory: ModelFactory
    estimator: Any
    log: BlockLog
    # The columns with missing values or unseen categories on which the estimator fails.
    rejected_columns: dict[str, None] = field(default_factory=dict)

    @classmethod
    def fit(cls, tables: ShiftTables, log: BlockLog) -> DeployedModel:
        comparison = tables.comparison
        [grid] = comparison.candidates.grids
        factory = ModelFactory.from_grid(grid, 0)
        sample, spec = prepare_weights(grid, comparison.data), comparison.candidates.output_spec
        try:
            estimator = factory.fit(sample, spec, derive_seed(comparison.seed, "whole"), log)
        except ModelError as error:
            log.record_failure(factory.label, str(error))
            convert_log_to_notes(log, has_successes=False)  # raises, with any remedy
        return cls(tables, factory, estimator, log)

    def to_input(self, frame: Table) -> Table:
        """Convert `frame` to the model's input, imputing the values that the model rejects."""
        if self.tables.codec is None:
            return frame
        table = self.tables.codec.to_table(frame)
        rejected = find_rejected_anomalies(self.estimator.predict, table)
        self.rejected_columns.update(dict.fromkeys(anomaly.column for anomaly in rejected))
        return table.replace_anomalies(rejected).get_input()

    def predict(self, frame: Table, output_spec: OutputSpec | None = None) -> Floats:
        """Return what the loss scores: values, or a probability or vote for each class."""
        comparison = self.tables.comparison
        spec, X = output_spec or comparison.candidates.output_spec, self.to_input(frame)
        try:
            response = self.factory.predict(self.estimator, X, comparison.data, spec, 0)
        except ModelError as error:
            raise InputError(
                f"{self.factory.label} cannot predict the new rows: {error}. Correct those values."
            ) from error
        return comparison.loss.prepare(response)

    def predict_folds(
        self, runs: Mapping[str, tuple[Dataset, Sequence[Split]]], stage: str
    ) -> dict[str, PredictionSet]:
        """Refit the model to the splits of each dataset, and return the test rows' predictions.

        A run on which the model fails is left out, and `log` records the cause.
        """
        candidates = self.tables.comparison.candidates
        engine = Refit(candidates.grids[0], candidates.output_spec, "")
        build_job = partial(
            _PredictionJob, engine, loss=candidates.loss, seed=candidates.options.seed
        )
        jobs = [
            build_job(
                data=data,
                folds=PartialFoldSplitter.from_splits(list(splits), "", None),
                retention=RowRetention.from_row_count(len(data)),
            )
            for data, splits in runs.values()
        ]
        predictions = {}
        results = run_jobs(candidates, jobs, stage, dict)
        for name, job, result in zip(runs, jobs, results, strict=True):
            failures = list(result.log.failures.values())
            result.log.failures.clear()
            self.log.merge(result.log)
            if failures:
                self.log.failures[name] = failures[0]
            else:
                [scores] = job.finish(result.summary)
                predictions[name] = scores.out_of_fold.get_predictions().select_first_repeat()
        return predictions

    def build_notes(self) -> list[Note]:
        notes = convert_log_to_notes(self.log, has_successes=True)
        if self.rejected_columns:
            message = (
                "The model fails on missing values or unseen categories in "
                f"{format_list(self.rejected_columns)}, so those were replaced by the old median "
                "or the most frequent category."
            )
            notes.append(Note("rejected_values", message))
        return notes


def build_folds(
    tables: ShiftTables, data: Dataset, fold_count: int, max_test_rows: int
) -> FoldSplitter:
    """Return the last of `fold_count` folds: as many as it takes to test `max_test_rows` rows.

    If the new rows are of the old groups, the error that matters is that on groups already seen.
    """
    cluster_ids = data.group_ids if data.n_groups >= MIN_GROUP_COUNT else None
    if cluster_ids is None or tables.shares_groups:
        data = replace(data, group_ids=None)
    if data.time is not None and (time_count := len(np.unique(data.time))) > MIN_GROUP_COUNT:
        fold_count = min(fold_count, time_count - 1)
    else:
        data, fold_count = replace(data, time=None), min(fold_count, data.n_groups)
    folds = build_default_splitter(
        replace(data, replicate_ids=None), fold_count, tables.comparison.seed
    )
    if folds.cluster_ids is None:
        folds = replace(folds, cluster_ids=cluster_ids)
    test_counts = np.cumsum([len(split.test) for split in reversed(folds.splits)])
    count = int(np.searchsorted(test_counts, max_test_rows)) + 1
    if count >= fold_count:
        return folds
    return replace(
        folds, splits=folds.splits[-count:], description=f"{count} of {folds.description}"
    )
