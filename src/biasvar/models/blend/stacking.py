"""The blend as a scikit-learn estimator: a weighted mean of its base estimators."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from biasvar.data.columns.profiles import profile_columns
from biasvar.data.containers import as_table, get_column_names, is_frame, is_sparse
from biasvar.data.dataset import Sample
from biasvar.models.blend.base import (
    MAX_SEED,
    BaseLearner,
    build_sample,
    fit_together,
    predict_together,
)
from biasvar.models.blend.context import FitContext
from biasvar.models.blend.ensemble_weights import combine_predictions, fit_ensemble_weights
from biasvar.models.blend.second_stage_estimators import (
    Boosting,
    Process,
    ResidualBoosting,
    ResidualTrees,
    TransformedProcess,
)
from biasvar.models.blend.simple_estimators import Baseline, Forest, Linear, Neighbours
from biasvar.models.compute_budget import DEFAULT_BUDGET, ComputeBudget
from biasvar.models.markers import BuiltinComponent
from biasvar.models.preprocessing.column_encoder import FeatureLayout
from biasvar.utils.arrays import Array, Floats

BASE_ESTIMATORS: tuple[type[BaseLearner], ...] = (
    Baseline,
    Linear,
    Neighbours,
    Forest,
    Boosting,
    Process,
    TransformedProcess,
    ResidualTrees,
    ResidualBoosting,
)
INNER_FOLD_COUNT = 3


def select_base_estimators(budget: ComputeBudget) -> list[type[BaseLearner]]:
    """Return those that `budget` allows. The baseline is always first, as the weights require."""
    return [
        estimator_class
        for estimator_class in BASE_ESTIMATORS
        if estimator_class is Baseline
        or budget.can_run(estimator_class.name, estimator_class.relative_cost)
    ]


class BaseBlend(BuiltinComponent, BaseEstimator):  # type: ignore[misc]
    """A stacking ensemble of raw columns, with non-negative weights that sum to 1.

    Parameters
    ----------
    layout : FeatureLayout
        The table's columns and the task. If `fit` gets other columns, it profiles them.
    weights : mapping of str to float, or None
        The weight of each base estimator, by name. They are estimated by cross-validation within
        the training rows if this is None, or is for other columns or other base estimators.
    budget : ComputeBudget
        Which base estimators run, and their sizes.
    random_state : int or None
        The seed for the inner folds and the base estimators.

    Attributes
    ----------
    estimators_ : list of BaseLearner
        The base estimators with a positive weight; the others are not fitted. In classification
        they predict indices into `classes_`.
    weights_ : ndarray
        The weight of each.
    """

    def __init__(
        self,
        layout: FeatureLayout,
        weights: Mapping[str, float] | None = None,
        budget: ComputeBudget = DEFAULT_BUDGET,
        random_state: int | None = None,
    ) -> None:
        self.layout = layout
        self.weights = weights
        self.budget = budget
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        sample, classes = build_sample(X, y, sample_weight, self.layout)
        if self.layout.is_classification:
            self.classes_ = classes
        rng = np.random.default_rng(self.random_state)
        seed = int(rng.integers(MAX_SEED))
        sample = sample.take(rng.permutation(len(sample))[: self.budget.max_rows])
        layout = self._resolve_layout(sample)
        estimator_classes = select_base_estimators(self.budget)

        def fit_estimators(
            training: Sample, selected: Iterable[type[BaseLearner]] = estimator_classes
        ) -> list[BaseLearner]:
            context = FitContext(training, layout, len(classes), self.budget, seed)
            return fit_together(selected, context)

        names = [estimator_class.name for estimator_class in estimator_classes]
        if self.weights is not None and set(self.weights) == set(names) and layout is self.layout:
            weights = np.array([self.weights[name] for name in names])
        else:
            out_of_fold = _predict_out_of_fold(fit_estimators, sample)
            weights = fit_ensemble_weights(out_of_fold, sample.y, sample.weights, layout.deviance)
        self.estimators_ = fit_estimators(sample, compress(estimator_classes, weights))
        self.weights_ = weights[weights > 0]
        return self

    def _resolve_layout(self, sample: Sample) -> FeatureLayout:
        """Return `self.layout` itself if it describes `sample.X`, and otherwise a new layout."""
        if is_sparse(sample.X):
            return replace(self.layout, columns=()) if self.layout.columns else self.layout
        profiles = {column.name: column for column in self.layout.columns}
        names = get_column_names(sample.X)
        if len(names) == len(profiles) and (set(names) == set(profiles) or not is_frame(sample.X)):
            return self.layout
        columns = profile_columns(
            sample.X, sample.y, is_classification=self.layout.is_classification
        )
        return replace(self.layout, columns=tuple(profiles.get(c.name, c) for c in columns))

    def _predict_weighted(self, X: Any) -> Floats:
        check_is_fitted(self)
        return combine_predictions(predict_together(self.estimators_, as_table(X)), self.weights_)


class BlendRegressor(RegressorMixin, BaseBlend):  # type: ignore[misc]
    """The blend for regression. See `BaseBlend` for its parameters."""

    def predict(self, X: Any) -> Floats:
        return self._predict_weighted(X)


class BlendClassifier(ClassifierMixin, BaseBlend):  # type: ignore[misc]
    """The blend for classification. See `BaseBlend` for its parameters."""

    def predict_proba(self, X: Any) -> Floats:
        return self._predict_weighted(X)

    def predict(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        class_indices = probabilities.argmax(axis=1)
        return np.asarray(self.classes_[class_indices])


def build_blend(
    layout: FeatureLayout,
    weights: Mapping[str, float] | None = None,
    budget: ComputeBudget = DEFAULT_BUDGET,
) -> BaseBlend:
    blend_class = BlendClassifier if layout.is_classification else BlendRegressor
    return blend_class(layout, weights, budget)


def _predict_out_of_fold(
    fit_estimators: Callable[[Sample], list[BaseLearner]], sample: Sample
) -> Floats:
    """Cross-validate on consecutive folds of `sample`, which is already shuffled."""
    rows = np.arange(len(sample))
    predictions = [
        predict_together(fit_estimators(sample.take(np.delete(rows, fold))), sample.take(fold).X)
        for fold in np.array_split(rows, min(INNER_FOLD_COUNT, len(rows)))
    ]
    return np.concatenate(predictions, axis=1)
