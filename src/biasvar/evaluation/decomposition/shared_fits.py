"""What was measured by fitting the candidates and the reference ensemble to shared subsets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from biasvar.data.dataset import Dataset
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.data.splitters.splits import FoldSplitter
from biasvar.evaluation.noise.drift import Drift
from biasvar.evaluation.noise.estimation import NoiseEstimate
from biasvar.evaluation.noise.reference_ensemble import ReferenceEnsemble
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.jobs.out_of_fold import OutOfFoldLosses
from biasvar.fitting.jobs.shared_subset_job import SubsetPredictions
from biasvar.fitting.jobs.subset_accumulator import SubsetScores
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.stats import moments
from biasvar.results.decomposition_record import NoiseSource
from biasvar.utils.arrays import Floats, Ints
from biasvar.utils.errors import Note

# The blend is comparable with the candidates if it trained on this fraction of their rows.
MIN_BLEND_TRAIN_FRACTION = 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedFits:
    """Scores and out-of-fold predictions. Nothing here is extrapolated."""

    splitter: SharedSubsetSplitter
    loss: Loss
    output_spec: OutputSpec
    # By label, of the candidates that never failed on a full training fold.
    scores: dict[str, SubsetScores]
    # For a learning curve: each candidate's training error at each subset level.
    level_train_errors: Mapping[str, Floats]
    # Before the best candidate's error limits it.
    measured_noise: NoiseEstimate
    noise_source: NoiseSource
    drift: Drift | None
    # None if it was fitted neither for the noise nor on request.
    reference_ensemble: ReferenceEnsemble | None
    # Under drift, the ensemble with time as a feature, if it estimated the noise.
    drift_ensemble: ReferenceEnsemble | None
    # The candidates that are in the reference ensemble: by label, their names there.
    reference_names: dict[str, str]
    # For each other candidate, a function that returns its predictions at all subset levels.
    prediction_loaders: Mapping[str, Callable[[], SubsetPredictions]]
    # Predicts every row with one candidate. None if `scores` already cover every row.
    predict_all_rows: Callable[[str], OutOfFoldLosses] | None
    log: BlockLog
    # On failures and warnings in the fits, and on the source of the noise.
    notes: Sequence[Note]
    # Under a deadline, the mean time of one candidate's fit to the first fold.
    fit_seconds: float = 0.0

    @property
    def data(self) -> Dataset:
        return self.splitter.data

    @property
    def folds(self) -> FoldSplitter:
        return self.splitter.folds

    @property
    def is_reference_truncated(self) -> bool:
        ensembles = filter(None, [self.reference_ensemble, self.drift_ensemble])
        return any(ensemble.splitter.untruncated for ensemble in ensembles)

    def get_subset_predictions(self, label: str) -> SubsetPredictions:
        if label not in self.reference_names:
            return self.prediction_loaders[label]()
        assert self.reference_ensemble is not None
        return self.reference_ensemble.get_predictions(self.reference_names[label])

    def get_comparable_blend_scores(self) -> SubsetScores | None:
        """Return the blend's scores, if it trained on about as many rows as the candidates."""
        ensemble = self.reference_ensemble
        if ensemble is None or not ensemble.blend_scores.is_finite:
            return None
        train_size = ensemble.splitter.folds.n_train
        is_comparable = train_size >= MIN_BLEND_TRAIN_FRACTION * self.folds.n_train
        return ensemble.blend_scores if is_comparable else None

    def compute_means(self, rows: Ints, values: Floats) -> moments.MeanEstimate:
        """Average `values`, whose last axis is `rows`, with those rows' weights and clusters."""
        weights = None if self.data.weights is None else self.data.weights[rows]
        cluster_ids = None if self.folds.cluster_ids is None else self.folds.cluster_ids[rows]
        return moments.estimate_mean(values, weights, cluster_ids)

    def with_drift_ensemble(self) -> SharedFits:
        """Return the fits with `drift_ensemble`, if any, as the reference ensemble.

        In error analysis, drift that the reference ensemble misses would count as noise.
        """
        if self.drift_ensemble is None:
            return self
        loaders = {label: partial(self.get_subset_predictions, label) for label in self.scores}
        return replace(
            self,
            reference_ensemble=self.drift_ensemble,
            reference_names={},
            prediction_loaders=loaders,
        )
