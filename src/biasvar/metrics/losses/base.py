"""The interface of a loss that has a bias-variance decomposition.

Predictions have shape (..., points) for regression and (..., points, classes) for classification.
The central prediction of several fits is `apply_inverse_link(mean(apply_link(predictions)))`. Bias²
is its expected loss above the noise, and variance is the individual fits' further loss. So the
components always sum to the error.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from biasvar.utils.arrays import Array, Floats


class Loss(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    task: ClassVar[str]
    needs_probabilities: ClassVar[bool] = False
    # Predictions must be above 0.
    needs_positive: ClassVar[bool] = False
    # Whether variance can be negative: single fits may beat a majority vote.
    variance_is_signed: ClassVar[bool] = False
    # Whether the loss is a sum of squares, which replicates and least squares estimate directly.
    is_quadratic: ClassVar[bool] = False
    # Predicted probabilities are clipped below at this value.
    min_probability: ClassVar[float] = 0.0
    # The approximate loss of one confident misclassification; 0 for regression.
    misclassification_cost: ClassVar[float] = 0.0

    def prepare(self, predictions: Floats) -> Floats:
        """Clip or normalize raw predictions, as the other methods require."""
        return predictions

    def apply_link(self, predictions: Floats) -> Floats:
        """Map predictions to the scale on which they are averaged: a deviance's canonical link."""
        return predictions

    def apply_inverse_link(self, mean: Floats) -> Floats:
        """Map a mean on the link scale back to a prediction."""
        return mean

    def bind_target(self, y: Array) -> Self:
        """Validate `y`, and return this loss with any parameters that depend on it."""
        self.check_target(y)
        return self

    def check_target(self, y: Array) -> None:
        """Raise `InputError` for values that cannot be scored."""
        return

    @abstractmethod
    def compute_excess(self, predictions: Floats, truth: Floats) -> Floats:
        """Compute the expected loss of `predictions` minus that of `truth`, at each point."""

    @abstractmethod
    def compute_noise(self, truth: Floats, std: Floats | float = 0.0) -> Floats:
        """Compute the irreducible error at each point. `std` is a regression target's noise."""

    @abstractmethod
    def compute_losses(self, predictions: Floats, y: Array) -> Floats:
        """Compute the loss at each point for the observed `y`: values, or class indices."""

    @abstractmethod
    def fit_constant(self, y: Array, weights: Floats | None, n_classes: int) -> Floats:
        """Return the best constant prediction, with the shape of a prediction for one point."""

    def compute_baseline(self, truth: Floats, noise: float = 0.0) -> float:
        """Compute the best constant's expected loss. `noise` is added only for regression."""
        center = truth.mean(axis=0)
        if self.task == "classification":
            return float(self.compute_noise(center))
        return float(self.compute_excess(np.full_like(truth, center), truth).mean()) + noise

    def compute_disagreement(self, first: Floats, second: Floats) -> Floats:
        """Compute two fits' disagreement at each point. If `is_quadratic`, its mean is the
        variance.
        """
        center = self.apply_inverse_link((self.apply_link(first) + self.apply_link(second)) / 2)
        return self.compute_excess(first, center) + self.compute_excess(second, center)


class RegressionLoss(Loss):
    """A deviance: 0 for a perfect prediction, and minimized in expectation by the mean."""

    task = "regression"

    # Abstract again, so that no deviance inherits the identity link by accident.
    @abstractmethod
    def apply_link(self, predictions: Floats) -> Floats: ...

    @abstractmethod
    def apply_inverse_link(self, mean: Floats) -> Floats: ...

    def compute_losses(self, predictions: Floats, y: Array) -> Floats:
        return self.compute_excess(predictions, y)

    def fit_constant(self, y: Array, weights: Floats | None, n_classes: int) -> Floats:
        return np.array([np.average(y, weights=weights)])


class ClassificationLoss(Loss):
    task = "classification"
    needs_probabilities = True
    misclassification_cost = 1.0

    def compute_losses(self, predictions: Floats, y: Array) -> Floats:
        return self.compute_excess(predictions, np.eye(predictions.shape[-1])[y])

    def fit_constant(self, y: Array, weights: Floats | None, n_classes: int) -> Floats:
        return self.prepare(normalize_probabilities(np.bincount(y, weights, n_classes)[None] * 1.0))


def compute_class_dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...k,...k->...", first, second))


def normalize_probabilities(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
