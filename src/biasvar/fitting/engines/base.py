"""The engine interface. A subclass must implement `fit`; the other methods are optimizations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from biasvar.data.containers import as_matrix, take_rows
from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.round_sampler import RoundBatch
from biasvar.data.splitters.splits import Partition, TrainingSet, concatenate_rows
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.relative_weights import normalize_weights, prepare_weights
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.utils.arrays import Array, Floats, Table
from biasvar.utils.seeds import derive_seed

# Probabilities, or relative distances, that differ by less than this count as tied.
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class OutputSpec:
    """The kind of prediction that an engine returns.

    For classification the last axis follows `labels`. It holds votes (the one-hot encoding of the
    predicted class) unless `probabilities` or `scores` is set.

    Parameters
    ----------
    labels : ndarray of shape (n_classes,), default=None
        The class labels, or None for regression.
    probabilities : bool, default=False
        Whether to return the output of `predict_proba`.
    scores : bool, default=False
        Whether to return ranking scores: the output of `predict_proba`, or else of
        `decision_function`, or NaN if the model has neither.
    decisions : bool, default=False
        With `scores`, whether to use `decision_function` even if the model has `predict_proba`.
    """

    labels: Array | None = None
    probabilities: bool = False
    scores: bool = False
    decisions: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one candidate's prediction for one row."""
        return () if self.labels is None else (len(self.labels),)

    def to_votes(self, probabilities: Floats) -> Floats:
        """One-hot encode the most probable class. NaN probabilities give NaN votes.

        As in scikit-learn, a tie goes to the first label in sorted order.
        """
        assert self.labels is not None
        order = np.argsort(self.labels)
        if len(order) == 2:  # numpy's reductions are slow along so short an axis
            margin = probabilities[..., order[1]] - probabilities[..., order[0]]
            votes = np.empty_like(probabilities)
            votes[..., order[1]] = (margin >= TIE_TOLERANCE) + 0 * margin
            votes[..., order[0]] = 1 - votes[..., order[1]]
            return votes
        max_probability = probabilities.max(axis=-1, keepdims=True)
        is_maximal = probabilities[..., order] > max_probability - TIE_TOLERANCE
        is_predicted = order[is_maximal.argmax(axis=-1)][..., None] == np.arange(len(order))
        return np.where(np.isnan(max_probability), np.nan, is_predicted)


@dataclass(frozen=True)
class Fit:
    """All the candidates of a grid, fitted to one training set.

    Parameters
    ----------
    predict : callable
        Maps X to an array of shape (n_candidates, n_samples, *output_spec.shape), with NaN for a
        candidate that failed.
    squared_train_error : ndarray of shape (n_candidates,), default=None
        The mean squared training errors, if they are a by-product of the fit.
    vote : callable, default=None
        Maps X to votes. It is needed only if `predict` returns probabilities and a candidate may
        predict another class than the most probable one.
    rank : callable, default=None
        Maps X to ranking scores, for a metric that needs them while `predict` returns votes.
    """

    predict: Callable[[Table], Floats]
    squared_train_error: Floats | None = None
    vote: Callable[[Table], Floats] | None = None
    rank: Callable[[Table], Floats] | None = None


@dataclass(frozen=True, eq=False)
class RoundPredictions:
    """The output of a `BatchPredictor` for a batch of simulation rounds."""

    # Shape (n_rounds, n_candidates, n_terms). Without `terms`, these are the predictions.
    coefficients: Floats
    # The basis at the test points, of shape (n_terms, n_test).
    terms: Floats | None
    # Shape (n_rounds, n_candidates).
    squared_train_errors: Floats

    def compute_predictions(self) -> Floats:
        """Return the predictions, of shape (n_rounds, n_candidates, n_test)."""
        if self.terms is None:
            return self.coefficients
        return np.tensordot(self.coefficients, self.terms, axes=1)


BatchPredictor = Callable[[RoundBatch, BlockLog], RoundPredictions]


class Engine(ABC):
    """Base class for a method of fitting all the candidates of one grid.

    An engine holds no data, so one instance serves every table and simulation round. State that
    depends on a table belongs in the `PreparedEngine` that `prepare` returns.

    To add an engine for a scikit-learn estimator, subclass `Shortcut`, which can fall back to
    refitting, and register it in `dispatch.SHORTCUTS`.

    Parameters
    ----------
    grid : CandidateGrid
        The candidates to fit.
    output_spec : OutputSpec
        The kind of prediction to return.
    reason : str
        Why this engine was selected. Users see it as `result.run.engine_reason`.

    Attributes
    ----------
    name : str
        The name that users see as `result.run.engine`.
    needs_numeric_input : bool
        Whether X must be a float matrix. A table is converted once for all such engines.
    releases_gil : bool
        Whether most time is spent in compiled code without the GIL, so that threads speed it up.
    """

    name: str
    needs_numeric_input: ClassVar[bool] = False
    releases_gil: ClassVar[bool] = False

    def __init__(self, grid: CandidateGrid, output_spec: OutputSpec, reason: str) -> None:
        self.grid = grid
        self.output_spec = output_spec
        self.reason = reason

    @abstractmethod
    def fit(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        """Fit every candidate to one training set.

        Parameters
        ----------
        sample : Sample
            The training rows. For classification, `sample.y` holds indices into
            `output_spec.labels`. Other engines share these arrays, so they must not be modified.
        seed : int
            The seed of all randomness in the fit. The result may depend only on it and `sample`.
        log : BlockLog
            Receives notes, and the cause of each candidate's failure. A failed candidate predicts
            NaN, and raises no exception.

        Returns
        -------
        fit : Fit
            The fitted candidates.
        """

    @property
    def fit_cost(self) -> float:
        """The approximate cost of `fit`, in fits of a single candidate."""
        return 1.0

    def prepare(self, data: Dataset) -> PreparedEngine[Self]:
        """Bind the engine to a table. Override this to share work between its training sets.

        Parameters
        ----------
        data : Dataset
            The full table, from which the training sets are taken.

        Returns
        -------
        prepared : PreparedEngine
            An object that fits training sets given as row indices into `data`.
        """
        return PreparedEngine(self, data)

    def get_rounds_per_block(self, n_rounds: int) -> int:
        """Return the number of simulation rounds in a block of work, out of `n_rounds` in all."""
        return 1 + n_rounds // 500

    def fit_draws(
        self, draws: RoundBatch, seed: int, log: BlockLog
    ) -> Iterator[tuple[Sample, Fit]]:
        """Yield the training sample and the fit of each simulation round in `draws`."""
        for index, X, y in zip(draws.rounds, draws.X, draws.y, strict=True):
            log.location = f"round {index + 1} of {len(y):,} rows"
            sample = Sample(as_matrix(X, self.name) if self.needs_numeric_input else X, y)
            yield sample, self.fit(sample, derive_seed(seed, "fit", index), log)

    def make_batch_predictor(self, X_test: Table) -> BatchPredictor | None:
        """Return a vectorized replacement for `fit_draws`, if the engine has one.

        Parameters
        ----------
        X_test : array-like of shape (n_test, n_features)
            The rows to predict in every simulation round.

        Returns
        -------
        predictor : callable or None
            Maps a `RoundBatch` and a `BlockLog` to `RoundPredictions`.
        """
        return None

    def predict_votes(self, fit: Fit, X: Table, predictions: Floats) -> Floats:
        """Return the candidates' predicted classes as votes, given `fit.predict(X)`."""
        return self.output_spec.to_votes(predictions) if fit.vote is None else fit.vote(X)

    def allocate_predictions(self, n_points: int) -> Floats:
        """Return an array of NaN with the shape of `Fit.predict`'s output for `n_points` rows."""
        return np.full((len(self.grid), n_points, *self.output_spec.shape), np.nan)


class PreparedEngine[E: Engine]:
    """An engine bound to one table. A subclass caches what the table's training sets share.

    Several threads may use one instance, and it is pickled for worker processes, so expensive
    cached values belong in a `LazyValue`.

    Parameters
    ----------
    engine : Engine
        The engine whose `fit` is called by default.
    data : Dataset
        The full table.
    """

    def __init__(self, engine: E, data: Dataset) -> None:
        self.engine = engine
        self.data = data.numeric if engine.needs_numeric_input else data

    def fit(self, training: TrainingSet, seed: int, log: BlockLog) -> Fit:
        """Fit every candidate to the rows in `training`. See `Engine.fit`."""
        return self.engine.fit(self.take_sample(training), seed, log)

    def take_sample(self, training: TrainingSet) -> Sample:
        """Return the rows in `training`, in time order if any, with the weights for fitting."""
        rows = concatenate_rows(training)
        if self.data.time is not None:
            rows = rows[np.argsort(self.data.time[rows], kind="stable")]
        sample = self.data.take(rows)
        if self.data.has_relative_weights:
            return normalize_weights(sample)
        return prepare_weights(self.engine.grid, sample)

    @property
    def rows_per_block(self) -> int:
        """The number of leave-one-out folds in a block of work."""
        return 1 + len(self.data) // 500

    def fit_leave_one_out(
        self, rows: range, seed: int, log: BlockLog
    ) -> Iterator[tuple[Table, Fit]]:
        """Yield the features of each of `rows`, and the fit to all the other rows of the table."""
        for row in rows:
            log.location = f"the fold that leaves out row {row}"
            sample = self.take_sample((Partition(np.delete(np.arange(len(self.data)), row)),))
            fit = self.engine.fit(sample, derive_seed(seed, "fit", row), log)
            yield take_rows(self.data.X, np.array([row])), fit

    def predict_leave_one_out(self, rows: range, seed: int, log: BlockLog) -> Floats:
        """Return the leave-one-out predictions of `rows`, in the shape of `Fit.predict`'s."""
        fits = self.fit_leave_one_out(rows, seed, log)
        return np.concatenate([fit.predict(X) for X, fit in fits], axis=1)
