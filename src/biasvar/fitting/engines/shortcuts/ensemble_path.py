"""A path over the size of a scikit-learn ensemble: the largest contains all the smaller ones."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from biasvar.data.containers import take_rows
from biasvar.data.dataset import Dataset, Sample
from biasvar.fitting.engines.base import TIE_TOLERANCE, Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.model_errors import wrap_model_errors
from biasvar.fitting.engines.estimators.model_output import align_predictions
from biasvar.fitting.engines.shortcuts.base import NeedsRefit, Shortcut
from biasvar.fitting.engines.shortcuts.supported_parameters import (
    SupportedParameters,
    accept_any,
    accept_values,
    is_boolean,
    is_count,
    is_grid_supported,
)
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import is_user_code, list_components
from biasvar.utils.arrays import Floats, Table

# Above this many rows, histogram boosting stops early by default.
AUTO_EARLY_STOPPING_ROW_COUNT = 10_000
_COMMON = accept_any("random_state", "verbose", "warm_start", "max_features")
_TREE = accept_any(
    "criterion", "max_depth", "max_leaf_nodes", "min_samples_split", "min_samples_leaf",
    "min_weight_fraction_leaf", "min_impurity_decrease", "ccp_alpha",
)  # fmt: skip
_RESAMPLED: SupportedParameters = {
    **_COMMON,
    "n_estimators": is_count,
    "oob_score": is_boolean,
    **accept_any("bootstrap", "max_samples", "n_jobs"),
}
_FOREST: SupportedParameters = {
    **_RESAMPLED,
    **_TREE,
    **accept_any("class_weight", "monotonic_cst", "categorical_features"),
}
_BAGGING: SupportedParameters = {
    **_RESAMPLED,
    "estimator": lambda estimator: not any(map(is_user_code, list_components(estimator))),
    "bootstrap_features": is_boolean,
}
_BOOSTING: SupportedParameters = {
    **_COMMON,
    **_TREE,
    "n_estimators": is_count,
    "init": accept_values(None, "zero"),
    "n_iter_no_change": accept_values(None),
    **accept_any("loss", "learning_rate", "subsample", "alpha", "validation_fraction", "tol"),
}
_HISTOGRAM_BOOSTING: SupportedParameters = {
    **_COMMON,
    "max_iter": is_count,
    "early_stopping": accept_values(False, "auto"),
    **accept_any(
        "loss", "quantile", "learning_rate", "max_leaf_nodes", "max_depth", "min_samples_leaf",
        "l2_regularization", "max_bins", "categorical_features", "monotonic_cst",
        "interaction_cst", "class_weight", "scoring", "validation_fraction", "n_iter_no_change",
        "tol",
    ),
}  # fmt: skip


def _map_class_names(**by_prefix: SupportedParameters) -> dict[str, SupportedParameters]:
    return {
        prefix + suffix: supported
        for prefix, supported in by_prefix.items()
        for suffix in ("Regressor", "Classifier")
    }


_AVERAGED = _map_class_names(RandomForest=_FOREST, ExtraTrees=_FOREST, Bagging=_BAGGING)
_BOOSTED = _map_class_names(GradientBoosting=_BOOSTING, HistGradientBoosting=_HISTOGRAM_BOOSTING)


def find_engine(
    grid: EstimatorGrid, output_spec: OutputSpec, data: Dataset | None
) -> Engine | None:
    if len(grid) < 2:
        return None
    if is_grid_supported(grid, _AVERAGED, ("n_estimators",)):
        return AveragedPath(grid, output_spec, "the largest ensemble contains the smaller ones")
    if is_grid_supported(grid, _BOOSTED, ("n_estimators", "max_iter")):
        return BoostedPath(grid, output_spec, "the longest run contains the shorter ones")
    return None


class AveragedPath(Shortcut):
    """Forests and bagging seed their base estimators in order, whatever `n_estimators` is."""

    name = "ensemble path"
    supports_weights = True

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        factory = self.get_factory(int(np.argmax(self.grid.values)))
        model = factory.fit(sample, self.output_spec, seed, log)

        def predict_slice(X: Table, start: int, stop: int, output_spec: OutputSpec) -> Floats:
            sliced = _slice_ensemble(model, start, stop)
            return factory.predict(sliced, X, sample, output_spec, seed)

        return Fit(lambda X: self._predict(predict_slice, X))

    def _predict(
        self, predict_slice: Callable[[Table, int, int, OutputSpec], Floats], X: Table
    ) -> Floats:
        """Predict from running sums over the base estimators, so that each predicts only once."""
        labels = self.output_spec.labels
        average_spec = OutputSpec(labels, probabilities=labels is not None)
        predictions = self.allocate_predictions(X.shape[0])
        total = np.zeros_like(predictions[0])
        previous_size = 0
        for index in np.argsort(self.grid.values):
            size = self.grid.values[index]
            total += predict_slice(X, previous_size, size, average_spec) * (size - previous_size)
            previous_size = size
            if labels is None or self.output_spec.probabilities:
                predictions[index] = total / size
                continue
            votes = total > total.max(axis=1, keepdims=True) - TIE_TOLERANCE
            predictions[index] = votes
            # Rounding decides a tie, so those rows need the ensemble's own `predict`.
            if len(tied_rows := np.flatnonzero(votes.sum(axis=1) > 1)):
                X_tied = take_rows(X, tied_rows)
                predictions[index, tied_rows] = predict_slice(X_tied, 0, size, self.output_spec)
        return predictions


def _slice_ensemble(ensemble: Any, start: int, stop: int) -> Any:
    """Return a shallow copy of the fitted `ensemble` with the base estimators `start:stop`."""
    sliced = copy.copy(ensemble)
    sliced.estimators_ = ensemble.estimators_[start:stop]
    sliced.n_estimators = stop - start
    if hasattr(ensemble, "estimators_features_"):
        sliced.estimators_features_ = ensemble.estimators_features_[start:stop]
    return sliced


class BoostedPath(Shortcut):
    """Reads the shorter runs of scikit-learn's gradient boosting from `staged_predict`."""

    name = "boosting path"
    supports_weights = True

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        round_counts = self.grid.values
        output_spec = self.output_spec
        factory = self.get_factory(int(np.argmax(round_counts)))
        if output_spec.labels is not None and sample.y.min() == sample.y.max():
            raise NeedsRefit("a single class")
        has_auto_stopping = getattr(factory.model, "early_stopping", False) == "auto"
        if has_auto_stopping and len(sample) > AUTO_EARLY_STOPPING_ROW_COUNT:
            raise NeedsRefit("early stopping")
        model = factory.fit(sample, output_spec, seed, log)
        method = "staged_predict_proba" if output_spec.probabilities else "staged_predict"
        requested_counts = set(round_counts)

        def predict(X: Table) -> Floats:
            with wrap_model_errors():
                stages = enumerate(getattr(model, method)(X), 1)
                outputs = {count: output for count, output in stages if count in requested_counts}
            predictions = [
                align_predictions(outputs[count], model, X.shape[0], sample, output_spec)
                for count in round_counts
            ]
            return np.stack(predictions)

        return Fit(predict)
