"""The mechanism by which base estimators share work.

Whatever is fitted inside the blend is a `Step`: an encoder, a feature selection, a base estimator.
A step asks its context for the steps and outputs that it depends on, and the context computes each
once. So a set of base estimators costs only the steps that it needs, and each predicts the same
whichever others are fitted with it.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from biasvar.data.dataset import Sample
from biasvar.models.blend.transforms import LogTransform, TargetScaler, compute_std
from biasvar.models.compute_budget import ComputeBudget
from biasvar.models.preprocessing.column_encoder import FeatureLayout
from biasvar.utils.arrays import Array, Floats, Table

MIN_TRAIN_ROWS = 4


class Step[T](ABC):
    """A fitted computation whose output has type T.

    It keeps references to the steps that it predicts from, but none to a context or its outputs.
    """

    @classmethod
    def from_context(cls, context: FitContext) -> Self:
        """Return the unfitted step."""
        return cls()

    @abstractmethod
    def fit_step(self, context: FitContext) -> None:
        """Fit to the training rows."""

    @abstractmethod
    def compute_output(self, context: Context) -> T:
        """Compute the output for `context.X`. Callers use `Context.get_output`, which caches it."""


class Context:
    """One table, and a cache of the outputs of fitted steps for its rows."""

    def __init__(self, X: Table) -> None:
        self.X = X
        self._outputs: dict[Step[Any], Any] = {}

    def get_output[T](self, step: Step[T]) -> T:
        """Return the output of `step`. It is shared, so it must not be modified."""
        if step not in self._outputs:
            self._outputs[step] = step.compute_output(self)
        return cast(T, self._outputs[step])


class FitContext(Context):
    """One training set, and a cache of the steps that are fitted to it.

    In classification `sample.y` holds class indices below `class_count`, which is otherwise 0.
    """

    def __init__(
        self,
        sample: Sample,
        layout: FeatureLayout,
        class_count: int,
        budget: ComputeBudget,
        seed: int,
    ) -> None:
        # Some steps read only the first rows, and a time series arrives sorted.
        sample = sample.take(np.random.default_rng(seed).permutation(len(sample)))
        super().__init__(sample.X)
        self.y = sample.y
        self.sample_weight = sample.weights
        self.row_count = len(sample)
        self.layout = layout
        self.class_count = class_count
        self.budget = budget
        self.seed = seed
        self._steps: dict[type, Step[Any]] = {}

    def get_step[S: Step[Any]](self, step_class: type[S]) -> S:
        """Return the fitted instance of `step_class`. The first call fits it."""
        if step_class not in self._steps:
            step = step_class.from_context(self)
            step.fit_step(self)
            self._steps[step_class] = step
        return cast(S, self._steps[step_class])

    def set_output[T](self, step: Step[T], output: T) -> None:
        """Give later steps a cross-fitted `output` for the training rows, to avoid leakage."""
        self._outputs[step] = output

    @cached_property
    def targets(self) -> Floats:
        """Rows by outputs: the one-hot classes, or `y` as one column."""
        return np.eye(self.class_count)[self.y] if self.class_count else self.y[:, None]

    @cached_property
    def target_mean(self) -> Floats:
        return np.asarray(np.average(self.targets, axis=0, weights=self.sample_weight))

    @cached_property
    def y_scaler(self) -> TargetScaler:
        """For regression. Trees treat a target that is tiny, or far from 0, as a constant."""
        mean = float(self.target_mean[0])
        if self.layout.deviance:  # the target must stay positive
            return TargetScaler(0.0, mean)
        return TargetScaler(mean, compute_std(self.y))

    @cached_property
    def scaled_y(self) -> Array:
        """What scikit-learn's estimators are fitted to: class indices, or `y` after `y_scaler`."""
        return self.y if self.class_count else self.y_scaler.transform(self.y)

    @cached_property
    def log_transform(self) -> LogTransform | None:
        """None unless `y` is a skewed regression target."""
        return None if self.class_count else LogTransform.fit_if_skewed(self.y)

    @cached_property
    def is_degenerate(self) -> bool:
        """Whether only a constant can be fitted: too few rows, no feature or one target value."""
        columns = self.layout.columns
        has_features = not columns or any(column.is_used_by_builtin for column in columns)
        return not has_features or self.row_count < MIN_TRAIN_ROWS or not np.ptp(self.y)

    @property
    def table_row_count(self) -> int:
        """The size of the table that the training set was drawn from, as far as it is known."""
        return self.layout.columns[0].row_count if self.layout.columns else self.row_count
