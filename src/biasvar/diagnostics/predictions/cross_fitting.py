"""Cross-fitting the corrections, so that no row's target is used to correct its own prediction."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import take_rows
from biasvar.data.splitters.splits import FoldSplitter, Split, concatenate_rows
from biasvar.diagnostics.predictions.correction_models import CorrectionModels
from biasvar.fitting.execution.process_state import resolve_n_jobs
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.blend.ensemble_weights import combine_predictions, fit_ensemble_weights
from biasvar.utils.arrays import Array, Floats, Ints, Table
from biasvar.utils.options import Options
from biasvar.utils.seeds import derive_seed

# On fewer rows, the fits spend most of their time holding the GIL.
MIN_ROWS_FOR_THREADS = 10_000


@dataclass(frozen=True, eq=False)
class CorrectionData:
    """The rows that the corrections are fitted to."""

    X: Table
    columns: tuple[ColumnProfile, ...]
    predictions: PredictionSet
    loss: Loss
    seed: int

    def fit_models(self, rows: Ints) -> CorrectionModels:
        X, predictions = take_rows(self.X, rows), self.predictions.take(rows)
        seed = derive_seed(self.seed, "correction")
        return CorrectionModels.fit(X, self.columns, predictions, self.loss, seed)


@dataclass(frozen=True, eq=False)
class CrossFittedModels:
    """The out-of-fold responses of the `CorrectionModels`."""

    data: CorrectionData
    splitter: FoldSplitter
    # Of shape (n_models, n_rows[, n_classes]). NaN for a row that is in no test set.
    responses: Floats
    is_tested: Array

    @classmethod
    def compute(cls, data: CorrectionData, splitter: FoldSplitter, options: Options) -> Self:
        response, splits = data.predictions.response, splitter.splits
        controller = ThreadpoolController()

        def predict_fold(split: Split) -> Floats:
            with controller.limit(limits=1, user_api="openmp"):  # this limit is for each thread
                models = data.fit_models(np.sort(concatenate_rows(split.train)))
                return models.predict(take_rows(data.X, split.test), response[split.test])

        thread_count = (
            resolve_n_jobs(options.n_jobs) if len(response) >= MIN_ROWS_FOR_THREADS else 1
        )
        by_fold = []
        with limit_native_threads(controller), ThreadPoolExecutor(thread_count) as executor:
            for fold_responses in executor.map(predict_fold, splits):
                by_fold.append(fold_responses)
                options.meter.update(len(by_fold), len(splits), lambda: None)
        test_rows = np.concatenate([split.test for split in splits])
        responses = np.full((len(by_fold[0]), *response.shape), np.nan)
        responses[:, test_rows] = np.concatenate(by_fold, axis=1)
        return cls(data, splitter, responses, np.isin(np.arange(len(response)), test_rows))

    def get_original(self) -> PredictionSet:
        """Return the given predictions of the tested rows, with their folds."""
        fold_ids = np.zeros(len(self.is_tested), int)
        for fold_id, split in enumerate(self.splitter.splits):
            fold_ids[split.test] = fold_id
        return replace(self.data.predictions, fold_ids=fold_ids).take(self.is_tested)

    def combine_models(self, models: slice) -> PredictionSet:
        """Return the mean of `models`, with each fold's weights fitted to its training rows."""
        combined = np.zeros_like(self.responses[0])
        for split in self.splitter.splits:
            weights = self.fit_weights(models, concatenate_rows(split.train))
            combined[split.test] = combine_predictions(self.responses[models, split.test], weights)
        return self.get_original().with_response(combined[self.is_tested])

    def fit_weights(self, models: slice, rows: Ints) -> Floats:
        """Return the weights of `models` that are best on the tested ones among `rows`."""
        rows = rows[self.is_tested[rows]]
        responses = self.responses[models, rows]
        if not len(rows):  # the first fold of a time series
            return np.full(len(responses), 1 / len(responses))
        predictions, loss = self.data.predictions.take(rows), self.data.loss
        deviance = loss.name if loss.needs_positive else ""
        return fit_ensemble_weights(responses, predictions.y_true, predictions.weights, deviance)


@contextmanager
def limit_native_threads(controller: ThreadpoolController | None = None) -> Iterator[None]:
    """Fit on one native thread, so that rounding does not depend on the number of cores."""
    with (
        (controller or ThreadpoolController()).limit(limits=1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield
