"""Reproducing a model's predictions from the surrogate's components, on the scale of its loss.

The surrogate finds what a feature adds to the others. Regressing the model's out-of-fold
predictions on that keeps only what the model uses. No test row's own target enters the regression.
"""

import numpy as np

from biasvar.metrics.losses.base import Loss, normalize_probabilities
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.utils.arrays import Array, Floats

MAX_ITERATIONS, TOLERANCE = 12, 1e-2
# Relative to the mean curvature. It keeps the coefficients finite for hard class labels.
PENALTY = 1e-5
MIN_PROBABILITY = 1e-3
MAX_LINK = 30.0
# Under a deviance, the surrogate fits log(y + this fraction of the mean).
LOG_OFFSET = 0.25
# The classes beyond so many of the most frequent share one output.
MAX_OUTPUTS = 12
# A model is linear if a linear fit misses its predictions by this fraction of their squared error.
MAX_LINEAR_MISFIT, MIN_LINEARITY_DOF = 0.002, 10


class Emulator:
    """A generalized linear model of `predictions`. `y` holds all of the table's targets."""

    def __init__(self, predictions: PredictionSet, loss: Loss, y: Array) -> None:
        self.loss, self.y_true = loss, predictions.y_true
        self.weights = predictions.effective_weights / (predictions.effective_weights.mean() or 1.0)
        self.is_classification = predictions.labels is not None
        if predictions.labels is None:
            self.offset = 0.0 if loss.needs_positive else float(y.mean())
            self.scale = float(y.mean() if loss.needs_positive else y.std()) or 1.0
            response = (loss.prepare(predictions.response)[:, None] - self.offset) / self.scale
        else:
            counts = np.bincount(y, minlength=len(predictions.labels))
            ranks = np.argsort(np.argsort(-counts, kind="stable")).clip(max=MAX_OUTPUTS - 1)
            self.class_outputs = np.eye(ranks.max() + 1)[ranks]
            shares = self.class_outputs.T * (counts + 1e-9)
            self.class_shares = normalize_probabilities(shares)
            # One of two classes determines the other.
            self.class_outputs = self.class_outputs[:, int(len(counts) == 2) :]
            response = predictions.response @ self.class_outputs
        self.response = response.T[:, :, None]

    def encode_targets(self, y: Array) -> Floats:
        """Return what the surrogate is fitted to, with shape (n_rows, n_outputs)."""
        if self.is_classification:
            return np.asarray(self.class_outputs[y])
        scaled = (y[:, None] - self.offset) / self.scale
        return np.asarray(np.log(scaled + LOG_OFFSET) if self.loss.needs_positive else scaled)

    def compute_squared_error(self) -> float:
        """Return the predictions' mean squared error, on the scale of `response`."""
        targets = self.encode_targets(self.y_true)
        if self.loss.needs_positive:
            targets = np.exp(targets) - LOG_OFFSET
        return float(np.sum((targets.T[:, :, None] - self.response) ** 2) / len(targets))

    def compute_losses(self, components: Floats, ridge: float) -> Floats:
        """Return each row's loss. `components` has shape (n_rows, n_outputs, n_components)."""
        outputs = self._fit_predict(components.swapaxes(0, 1), ridge)[:, :, 0].T
        if not self.is_classification:
            outputs = outputs.clip(self.response.min(), self.response.max())
            response = outputs[:, 0] * self.scale + self.offset
        else:
            outputs = np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs
            response = normalize_probabilities(outputs.clip(MIN_PROBABILITY)) @ self.class_shares
        return self.loss.compute_losses(self.loss.prepare(response), self.y_true)

    def is_linear_in(self, columns: Floats) -> bool:
        """Return whether the predictions, all from one fit, are a linear model of `columns`."""
        row_count, column_count = columns.shape
        if (dof := row_count - column_count - 1) < MIN_LINEARITY_DOF:
            return False
        fitted = self._fit_predict(np.broadcast_to(columns, (len(self.response), *columns.shape)))
        error = self.compute_squared_error()
        return bool(np.sum((fitted - self.response) ** 2) / dof < MAX_LINEAR_MISFIT * error)

    def _fit_predict(self, components: Floats, ridge: float = 0.0) -> Floats:
        """Fit each output by IRLS. `ridge` penalizes the unscaled components' coefficients."""
        centered = components - components.mean(axis=1, keepdims=True)
        scales = np.sqrt((centered**2).mean(axis=1, keepdims=True)) + 1e-7
        design = np.concatenate([np.ones_like(self.response), centered / scales], axis=2)
        weights = self.weights[:, None]
        is_linear = not (self.is_classification or self.loss.needs_positive)
        penalty = np.concatenate([np.zeros((len(scales), 1, 1)), ridge / scales**2], axis=2)
        penalty += (1e-10 if is_linear else PENALTY) * len(weights)
        penalty = penalty * np.eye(design.shape[2])
        mean = (self.response + self.response.mean(axis=1, keepdims=True)) / 2
        if self.is_classification:
            mean = mean.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        link = mean if is_linear else np.log(mean / (1 - mean) if self.is_classification else mean)
        for _ in range(MAX_ITERATIONS):
            slope = 1.0 if is_linear else mean * (1 - mean) if self.is_classification else mean
            hessian = design.mT @ (design * (weights * slope)) + penalty
            gradient = design.mT @ (weights * (slope * link + self.response - mean))
            previous, link = mean, design @ np.linalg.solve(hessian, gradient)
            if is_linear:
                return np.asarray(link)
            mean = np.exp(link.clip(-MAX_LINK, MAX_LINK))
            mean = mean / (1 + mean) if self.is_classification else mean
            if np.abs(mean - previous).max() < TOLERANCE:
                break
        return np.asarray(mean)
