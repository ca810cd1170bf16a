"""A path over `n_neighbors`: one search for the largest value gives all the smaller ones."""

from functools import cache
from typing import Any

import numpy as np

from biasvar.data.containers import take_rows
from biasvar.data.dataset import Dataset, Sample
from biasvar.fitting.engines.base import TIE_TOLERANCE, Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.model_errors import wrap_model_errors
from biasvar.fitting.engines.estimators.model_factory import WEIGHTS_UNUSED
from biasvar.fitting.engines.shortcuts.base import NeedsRefit, Shortcut
from biasvar.fitting.engines.shortcuts.supported_parameters import (
    SupportedParameters,
    accept_any,
    accept_values,
    is_count,
    is_grid_supported,
)
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.utils.arrays import Floats, Table

TOO_MANY_NEIGHBORS = "n_neighbors of half the rows or more"
_PARAMETERS: SupportedParameters = {
    "n_neighbors": is_count,
    "weights": accept_values("uniform", "distance", None),
    "metric": accept_values(
        "minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "cosine",
        "hamming", "canberra",
    ),
    **accept_any("algorithm", "leaf_size", "p", "n_jobs"),
}  # fmt: skip
_SUPPORTED = dict.fromkeys(("KNeighborsRegressor", "KNeighborsClassifier"), _PARAMETERS)


def find_engine(
    grid: EstimatorGrid, output_spec: OutputSpec, data: Dataset | None
) -> Engine | None:
    if len(grid) < 2 or not is_grid_supported(grid, _SUPPORTED, ("n_neighbors",)):
        return None
    return NeighborsPath(grid, output_spec, "one search gives every n_neighbors")


class NeighborsPath(Shortcut):
    name = "neighbours path"
    supports_weights = True
    releases_gil = True

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        counts = np.array(self.grid.values)
        # From half the rows up, scikit-learn searches by brute force, which rounds differently.
        is_shared = counts < len(sample) // 2
        if not is_shared.any():
            raise NeedsRefit(TOO_MANY_NEIGHBORS)
        largest_index = int(np.where(is_shared, counts, 0).argmax())
        model = self.get_factory(largest_index).fit(sample, self.output_spec, seed, log)
        if sample.weights is not None:
            log.add_note(WEIGHTS_UNUSED, *self.grid.labels)
        refit = cache(lambda index: self.fit_candidate(index, sample, seed, log))

        def predict(X: Table) -> Floats:
            distances, averages = self._search(model, X, sample)
            predictions = self.allocate_predictions(X.shape[0])
            for index in np.flatnonzero(is_shared):
                count = counts[index]
                predictions[index], is_near_tie = self._convert_average(averages[count - 1])
                # Which of two equidistant rows is the last neighbor depends on the search.
                distance_margins = distances[count] - distances[count - 1]
                is_equidistant = distance_margins <= TIE_TOLERANCE * distances[count]
                if len(tied_rows := np.flatnonzero(is_near_tie | is_equidistant)):
                    predictions[index, tied_rows] = refit(index)(take_rows(X, tied_rows))
            return predictions

        fit = Fit(predict)
        if refit_indices := np.flatnonzero(~is_shared).tolist():
            return self.refit_candidates(fit, refit_indices, TOO_MANY_NEIGHBORS, sample, seed, log)
        return fit

    def _search(self, model: Any, X: Table, sample: Sample) -> tuple[Floats, Floats]:
        """Return the distances and cumulative averages, with the neighbor as the first axis.

        One more neighbor than `model.n_neighbors` is included, to detect tied distances.
        """
        with wrap_model_errors():
            distances, neighbor_indices = model.kneighbors(X, model.n_neighbors + 1)
        targets = sample.y[neighbor_indices.T]
        by_distance = model.weights == "distance"
        return distances.T, self._compute_cumulative_averages(distances.T, targets, by_distance)

    def _compute_cumulative_averages(
        self, distances: Floats, targets: Floats, by_distance: bool
    ) -> Floats:
        """Return the averages over the first 1, 2, ... neighbors, along the first axis."""
        weights = np.ones_like(distances)
        if by_distance:
            weights = np.where(distances[0] == 0, distances == 0, 1 / distances)
        if self.output_spec.labels is not None:
            weights = weights[..., None]
            targets = np.asarray(targets[..., None] == np.arange(len(self.output_spec.labels)))
        return np.asarray((weights * targets).cumsum(axis=0) / weights.cumsum(axis=0))

    def _convert_average(self, average: Floats) -> tuple[Floats, np.ndarray]:
        """Return the predictions, and a mask of the rows whose vote may depend on rounding."""
        labels = self.output_spec.labels
        if labels is None or self.output_spec.probabilities:
            return average, np.zeros(len(average), bool)
        order = np.argsort(labels)  # a tied vote goes to the first label
        margins = average.max(axis=1, keepdims=True) - average
        is_near_tie = ((margins > 0) & (margins < TIE_TOLERANCE)).any(axis=1)
        return np.eye(len(labels))[order[average[:, order].argmax(axis=1)]], is_near_tie
