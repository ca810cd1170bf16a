"""What the blend's base estimators have in common, and how several are fitted together."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from biasvar.data.containers import as_table
from biasvar.data.dataset import Sample
from biasvar.models.blend.context import Context, FitContext, Step
from biasvar.models.compute_budget import DEFAULT_BUDGET, ComputeBudget
from biasvar.models.markers import BuiltinComponent
from biasvar.models.preprocessing.column_encoder import FeatureLayout
from biasvar.utils.arrays import Array, Floats, Table
from biasvar.utils.threads import THREADS

MAX_SEED = 2**30
# On more rows, boosting gains from threads.
MAX_SINGLE_THREAD_ROWS = 20_000


class BaseLearner(BuiltinComponent, BaseEstimator, Step[Floats]):  # type: ignore[misc]
    """A base estimator of the blend: a regressor or a classifier of raw columns, as `layout` says.

    A subclass declares the class attributes and implements `_fit_model` and `_predict_model`.

    Parameters
    ----------
    layout : FeatureLayout
        The table's columns and the task.
    budget : ComputeBudget
        The limits on the model's size.
    random_state : int or None
        The seed for the order of the rows and for the model.
    """

    name: ClassVar[str]
    # The type of model, as the advice words it.
    description: ClassVar[str]
    # The approximate time to run it alone, with every step that it needs, relative to the forest.
    relative_cost: ClassVar[float]
    # Where `is_applicable` is false, it repeats the predictions of this estimator. So the blend has
    # the same inputs on every training set.
    fallback: ClassVar[type[BaseLearner]]
    # Under a deviance, this step gives a positive lower bound for the predictions.
    lower_bound: ClassVar[type[Step[float]] | None] = None

    def __init__(
        self,
        layout: FeatureLayout,
        budget: ComputeBudget = DEFAULT_BUDGET,
        random_state: int | None = None,
    ) -> None:
        self.layout = layout
        self.budget = budget
        self.random_state = random_state

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        """Return whether it has anything to add to its `fallback` on this training set."""
        return True

    @abstractmethod
    def _fit_model(self, context: FitContext) -> None: ...

    @abstractmethod
    def _predict_model(self, context: Context) -> Floats:
        """Return shape (rows, outputs): the target in its own units, or a score for each class."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        sample, classes = build_sample(X, y, sample_weight, self.layout)
        seed = self.random_state
        if seed is None:
            seed = int(np.random.default_rng().integers(MAX_SEED))
        with _limit_threads(len(sample)):
            self.fit_step(FitContext(sample, self.layout, len(classes), self.budget, seed))
        if self.layout.is_classification:
            self.classes_ = classes
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        predictions = self.predict_in_context(Context(as_table(X)))
        if self.layout.is_classification:
            class_indices = predictions.argmax(axis=1)
            return np.asarray(self.classes_[class_indices])
        return predictions

    @available_if(lambda self: self.layout.is_classification)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.predict_in_context(Context(as_table(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric = accuracy_score if self.layout.is_classification else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self.layout.is_classification:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    @classmethod
    def from_context(cls, context: FitContext) -> Self:
        return cls(context.layout, context.budget, context.seed)

    def fit_step(self, context: FitContext) -> None:
        if context.class_count:
            self.classes_ = np.arange(context.class_count)
        self.substitute_: Step[Floats] | None = None
        self.lower_bound_: Step[float] | None = None
        if context.is_degenerate:
            self.substitute_ = context.get_step(TargetMean)
            return
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if self.is_applicable(context):
                self._fit_model(context)
            else:
                self.substitute_ = context.get_step(self.fallback)
            if self.layout.deviance and self.lower_bound:
                self.lower_bound_ = context.get_step(self.lower_bound)

    def compute_output(self, context: Context) -> Floats:
        if self.substitute_ is None:
            return self._predict_model(context)
        return context.get_output(self.substitute_)

    def predict_in_context(self, context: Context) -> Floats:
        """Return the predicted values, or the probabilities with shape (rows, classes)."""
        output = context.get_output(self)
        if self.layout.is_classification:
            scores = output.clip(0) + 1e-300
            return np.asarray(scores / scores.sum(axis=1, keepdims=True))
        if self.lower_bound_ is not None:
            output = output.clip(context.get_output(self.lower_bound_))
        return output[:, 0]


class TargetMean(Step[Floats]):
    """Predicts the weighted mean of the target, or the class frequencies."""

    def fit_step(self, context: FitContext) -> None:
        self.mean = context.target_mean

    def compute_output(self, context: Context) -> Floats:
        return np.tile(self.mean, (context.X.shape[0], 1))


def build_sample(X: Any, y: Any, sample_weight: Any, layout: FeatureLayout) -> tuple[Sample, Array]:
    """Return the arguments of `fit` as a sample, and the sorted classes (none in regression)."""
    weights = None if sample_weight is None else np.asarray(sample_weight)
    if not layout.is_classification:
        return Sample(as_table(X), np.asarray(y, float), weights), np.empty(0)
    classes, class_indices = np.unique(np.asarray(y), return_inverse=True)
    return Sample(as_table(X), class_indices, weights), classes


def fit_together(
    estimator_classes: Iterable[type[BaseLearner]], context: FitContext
) -> list[BaseLearner]:
    """Fit one estimator of each class. The steps that they share are fitted once."""
    with _limit_threads(context.row_count):
        return [context.get_step(estimator_class) for estimator_class in estimator_classes]


def _limit_threads(row_count: int) -> AbstractContextManager[object]:
    """Use one thread where more would be slower, or would change the rounding of float32."""
    if THREADS.get() == 1:
        return nullcontext()
    limiter: AbstractContextManager[object]
    limiter = threadpool_limits(1, "blas" if row_count > MAX_SINGLE_THREAD_ROWS else None)
    return limiter


def predict_together(estimators: Iterable[BaseLearner], X: Table) -> Floats:
    """Return shape (estimators, rows), or (estimators, rows, classes) in classification."""
    context = Context(X)
    return np.stack([estimator.predict_in_context(context) for estimator in estimators])
