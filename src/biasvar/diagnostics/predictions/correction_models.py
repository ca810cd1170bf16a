"""The models that correct predictions. A correction is a weighted mean of their responses."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    RidgeCV,
)
from sklearn.preprocessing import StandardScaler

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import is_sparse
from biasvar.diagnostics.error_analysis.row_errors import add_corrections
from biasvar.metrics.losses.base import Loss
from biasvar.metrics.prediction_set import PredictionSet
from biasvar.models.blend.ensemble_weights import VARIANCE_POWERS
from biasvar.models.blend.screening import select_densest_columns, select_informative_features
from biasvar.models.blend.simple_estimators import predict_all_classes
from biasvar.models.blend.transforms import compute_std
from biasvar.models.compute_budget import DEFAULT_BUDGET
from biasvar.models.preprocessing.column_encoder import ColumnEncoder, FeatureLayout
from biasvar.utils.arrays import Floats, Ints, Table

# Slices of the responses of `CorrectionModels.predict`, which are: the given ones; the calibrated
# ones; those plus a linear and a boosted model of their residuals; and the same two models of the
# features alone.
RECALIBRATION, FULL_CORRECTION, REFERENCE = slice(0, 2), slice(0, 6), slice(4, 6)

MIN_CALIBRATED_PROBABILITY = 1e-12
# A deviance weights each row by its inverse variance, as if its mean were at least this fraction of
# the overall one.
MIN_RELATIVE_MEAN = 0.05
# The penalties of the linear model, for each row of standardized features.
RIDGE_ALPHAS = np.logspace(-4, 2, 7)
# Only so many of the largest classes have a booster of their own.
MAX_BOOSTED_CLASSES = 10
MAX_BOOSTING_ROUNDS = 60


class FeatureEncoder:
    """Encodes raw columns as the built-in models do. Of a sparse table, it keeps the densest."""

    def __init__(self, columns: tuple[ColumnProfile, ...]) -> None:
        self.columns = columns

    def fit_transform(self, X: Table, predictions: PredictionSet) -> Floats:
        if is_sparse(X):
            self.dense_columns_ = select_densest_columns(X)
            return self.transform(X)
        self.encoder_ = ColumnEncoder(FeatureLayout(self.columns, predictions.labels is not None))
        return np.asarray(self.encoder_.fit_transform(X, predictions.y_true))

    def transform(self, X: Table) -> Floats:
        if is_sparse(X):
            return np.asarray(X[:, self.dense_columns_].toarray(), float)
        return np.asarray(self.encoder_.transform(X))


class Calibrator:
    """A generalized linear model of the target, given only the predictions."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    def fit(self, predictions: PredictionSet) -> Self:
        y = predictions.y_true
        weights = predictions.effective_weights / predictions.effective_weights.mean()
        self.scaler_ = StandardScaler()
        inputs = self.scaler_.fit_transform(self._expand_response(predictions.response))
        self.model_: Any = None
        self.y_scale_ = float(y.mean()) if self.loss.needs_positive else 1.0
        if not np.ptp(y):
            return self
        if predictions.labels is not None:
            self.model_ = LogisticRegression(max_iter=200).fit(inputs, y, weights)
        else:
            deviance_models = {"poisson": PoissonRegressor, "gamma": GammaRegressor}
            model_class = deviance_models.get(self.loss.name)
            model = model_class(alpha=1 / len(y)) if model_class else LinearRegression()
            self.model_ = model.fit(inputs, y / self.y_scale_, weights)
        return self

    def predict(self, response: Floats) -> Floats:
        if self.model_ is None:
            return response
        inputs = self.scaler_.transform(self._expand_response(response))
        if response.ndim == 2:
            return predict_all_classes(self.model_, inputs, response.shape[1])
        return np.asarray(self.model_.predict(inputs) * self.y_scale_)

    def _expand_response(self, response: Floats) -> Floats:
        if response.ndim == 1:
            return self.loss.apply_link(response)[:, None]
        # The logarithms can keep a calibrated model as it is, and the probabilities suit one that
        # predicts 0 or 1.
        logarithms = np.log(response.clip(MIN_CALIBRATED_PROBABILITY))
        return np.hstack([logarithms - logarithms.mean(axis=1, keepdims=True), response])


class ResidualModels:
    """A ridge regression and a booster, each of the residuals of a base response."""

    def __init__(self, loss: Loss, seed: int) -> None:
        self.loss = loss
        self.seed = seed

    def fit(self, features: Floats, base: PredictionSet) -> Self:
        weights = base.effective_weights
        if self.loss.needs_positive:
            means = (base.response / base.response.mean()).clip(MIN_RELATIVE_MEAN)
            weights = weights / means ** VARIANCE_POWERS[self.loss.name]
        weights = weights / weights.mean()
        # Trees treat tiny residuals as constant.
        self.scale_ = compute_std(base.residuals.ravel()) or 1.0
        residuals = base.residuals / self.scale_

        self.bounds_ = features.min(axis=0), features.max(axis=0)
        self.scaler_ = StandardScaler().fit(features)
        standardized = self.scaler_.transform(features)
        self.ridge_ = RidgeCV(RIDGE_ALPHAS * len(features)).fit(standardized, residuals, weights)

        self.boosted_features_: Ints = np.arange(features.shape[1])
        if DEFAULT_BUDGET.needs_screening(features.shape[1]):
            self.boosted_features_ = select_informative_features(
                standardized, residuals, DEFAULT_BUDGET, self.seed
            )
        inputs = standardized[:, self.boosted_features_]
        outputs = _select_boosted_outputs(base)
        self.boosters_ = {
            int(output): self._build_booster(len(inputs), inputs.shape[1], len(outputs)).fit(
                inputs, residuals[:, output], None if np.ptp(weights) == 0 else weights
            )
            for output in outputs
        }
        return self

    def predict(self, features: Floats, base: Floats) -> list[Floats]:
        """Return `base` as the linear model corrects it, and as the booster does."""
        standardized = self.scaler_.transform(features.clip(*self.bounds_))
        linear = self.ridge_.predict(standardized).reshape(len(features), -1)
        boosted = np.zeros_like(linear)
        for output, booster in self.boosters_.items():
            boosted[:, output] = booster.predict(standardized[:, self.boosted_features_])
        if boosted.shape[1] == 2:
            boosted[:, 0] = -boosted[:, 1]
        return [add_corrections(base, self.scale_ * one, self.loss) for one in (linear, boosted)]

    def _build_booster(self, row_count: int, feature_count: int, output_count: int) -> Any:
        budget = DEFAULT_BUDGET
        round_count = min(budget.get_boosting_rounds(row_count, output_count), MAX_BOOSTING_ROUNDS)
        return HistGradientBoostingRegressor(
            max_iter=round_count,
            learning_rate=min(1 / round_count**0.5, 0.35),
            max_leaf_nodes=budget.get_boosting_leaves(row_count),
            max_bins=budget.get_boosting_bins(feature_count),
            min_samples_leaf=10,
            l2_regularization=1.0,
            max_features=0.7,
            early_stopping=False,
            random_state=self.seed,
        )


def _select_boosted_outputs(predictions: PredictionSet) -> Ints:
    """Return columns of the residuals. Those of two classes differ only in sign."""
    output_count = predictions.residuals.shape[1]
    if output_count <= 2:
        return np.array([output_count - 1])
    class_sizes = np.bincount(predictions.y_true)
    return np.argsort(-class_sizes, stable=True)[:MAX_BOOSTED_CLASSES]


@dataclass(frozen=True, eq=False)
class CorrectionModels:
    """All the models, fitted to one training set. They hold none of its rows."""

    loss: Loss
    encoder: FeatureEncoder
    calibrator: Calibrator
    residual_models: ResidualModels
    # The best constant prediction, of the shape of one row's response.
    constant: Floats
    reference_models: ResidualModels

    @classmethod
    def fit(
        cls,
        X: Table,
        columns: tuple[ColumnProfile, ...],
        predictions: PredictionSet,
        loss: Loss,
        seed: int,
    ) -> Self:
        encoder = FeatureEncoder(columns)
        features = _pad_features(encoder.fit_transform(X, predictions))
        response = prepare_response(predictions.response, loss)
        calibrator = Calibrator(loss).fit(predictions.with_response(response))
        calibrated = predictions.with_response(calibrator.predict(response))
        inputs = np.column_stack([features, calibrated.response])
        residual_models = ResidualModels(loss, seed).fit(inputs, calibrated)

        targets = predictions.residuals + predictions.response.reshape(len(predictions), -1)
        constant = np.average(targets, axis=0, weights=predictions.weights)
        constant = prepare_response(constant.reshape(1, *response.shape[1:]), loss)
        base = predictions.with_response(constant.repeat(len(predictions), axis=0))
        reference_models = ResidualModels(loss, seed).fit(features, base)
        return cls(loss, encoder, calibrator, residual_models, constant, reference_models)

    def predict(self, X: Table, response: Floats) -> Floats:
        """Return the models' responses, stacked on a first axis."""
        features = _pad_features(self.encoder.transform(X))
        response = prepare_response(response, self.loss)
        calibrated = self.calibrator.predict(response)
        constant = self.constant.repeat(len(response), axis=0)
        corrected = self.residual_models.predict(
            np.column_stack([features, calibrated]), calibrated
        )
        references = self.reference_models.predict(features, constant)
        return np.stack([response, calibrated, *corrected, *references])


def prepare_response(response: Floats, loss: Loss) -> Floats:
    """Make a deviance's predictions positive. Probabilities stay, even under the 0-1 loss."""
    return loss.prepare(response) if loss.needs_positive else response


def _pad_features(features: Floats) -> Floats:
    """Give a table without a usable feature one constant column, which the estimators need."""
    return features if features.shape[1] else np.zeros((len(features), 1))
