"""The base class of shortcuts, which falls back to refitting and records why."""

from abc import abstractmethod
from dataclasses import replace
from functools import cache
from typing import ClassVar

from biasvar.data.dataset import Sample
from biasvar.fitting.engines.base import Fit
from biasvar.fitting.engines.block_log import FALLBACK_CODE, BlockLog
from biasvar.fitting.engines.estimators.model_errors import ModelError
from biasvar.fitting.engines.refit import Refit
from biasvar.utils.arrays import Floats, Table
from biasvar.utils.errors import Note


class NeedsRefit(Exception):
    """A shortcut would not equal refitting on this input. The message gives the cause."""


class Shortcut(Refit):
    """Base class for an engine that shares work between the candidates of an estimator grid.

    A subclass sets `name` and implements `fit_shared`. Its predictions must equal those of `Refit`
    to a relative 1e-8, or to the solver's tolerance if that is iterative. Each fallback to
    refitting appears in `result.run.fallbacks`.
    """

    # Whether `fit_shared` treats `sample.weights` as refitting does. If not, they force a refit.
    supports_weights: ClassVar[bool] = False

    @abstractmethod
    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        """Fit all the candidates at once. The parameters and the result are those of `Engine.fit`.

        This method, or the `predict` that it returns, raises `NeedsRefit` where the result could
        differ from refitting. That exception, or a `ModelError`, makes `fit` refit every candidate.
        """

    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        @cache
        def refit(cause: str) -> Fit:
            """Refit each candidate, which also attributes a `ModelError` to the right ones."""
            self.record_fallback(cause, log)
            return Refit.fit(self, sample, seed, log)

        if sample.weights is not None and not self.supports_weights:
            return refit("weights")
        try:
            shared_fit = self.fit_shared(sample, seed, log)
        except (NeedsRefit, ModelError) as cause:
            return refit(str(cause))

        def predict(X: Table) -> Floats:
            try:
                return shared_fit.predict(X)
            except (NeedsRefit, ModelError) as cause:
                return refit(str(cause)).predict(X)

        return replace(shared_fit, predict=predict)

    def record_fallback(self, cause: str, log: BlockLog) -> None:
        log.add_note(Note(FALLBACK_CODE, f"{self.name}: {cause}"))

    def refit_candidates(
        self,
        fit: Fit,
        candidate_indices: list[int],
        cause: str,
        sample: Sample,
        seed: int,
        log: BlockLog,
    ) -> Fit:
        """Return `fit` with the candidates at `candidate_indices` refitted, and record `cause`."""
        self.record_fallback(cause, log)
        refits = {
            index: self.fit_candidate(index, sample, seed, log) for index in candidate_indices
        }

        def predict(X: Table) -> Floats:
            predictions = fit.predict(X)
            for index, predict_candidate in refits.items():
                predictions[index] = predict_candidate(X)
            return predictions

        return Fit(predict)
