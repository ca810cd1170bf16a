"""Meta-estimators that convert new rows by the training table's schema before predicting."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from biasvar.data.containers import as_column, as_table, is_frame
from biasvar.data.dataset import Sample
from biasvar.data.schema.anomalies import Anomaly
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.data.schema.ranges import ValueRange
from biasvar.data.schema.table_schema import NO_HINTS, SchemaHints
from biasvar.evaluation.final_estimator.decision_rules import DecisionRule
from biasvar.evaluation.final_estimator.input_schema import fit_model_schema
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.model_errors import ModelError
from biasvar.fitting.engines.estimators.model_factory import ModelFactory
from biasvar.fitting.engines.relative_weights import prepare_weights
from biasvar.models.inspection import get_estimator_tags
from biasvar.models.model_resolution import resolve_grids
from biasvar.utils.arrays import Array, Floats, Table

# Predictions may always exceed the target's training range by this fraction of its width.
MIN_TARGET_MARGIN = 0.5


def _has_method(name: str) -> Any:
    return lambda self: hasattr(vars(self).get("estimator_", self.estimator), name)


def _try_method(method: Callable[[Table], Any], X: Table) -> Any:
    """Return the output, or None if the estimator rejects `X` or predicts NaN from it."""
    try:
        output = method(X)
    except TypeError, ValueError:
        return None
    is_float = isinstance(output, np.ndarray) and output.dtype.kind == "f"
    return None if is_float and np.isnan(output).any() else output


def find_rejected_anomalies(method: Callable[[Table], Any], table: ConvertedTable) -> list[Anomaly]:
    """Return the missing values and unseen categories of `table` that `method` cannot take."""
    anomalies = table.get_anomalies("missing", "unseen")
    imputed = table.replace_anomalies(anomalies)
    rows = (table.build_anomaly_row(anomaly, imputed) for anomaly in anomalies)
    return [*compress(anomalies, (_try_method(method, row) is None for row in rows))]


class _FinalModel(BaseEstimator):  # type: ignore[misc]
    estimator: Any
    hints: SchemaHints
    seed: int

    def fit_sample(self, sample: Sample, output_spec: OutputSpec, factory: ModelFactory) -> Self:
        """Fit as cross-validation did, with the groups and times that early stopping needs."""
        try:
            self.estimator_ = factory.fit(sample, output_spec, self.seed, BlockLog())
        except ModelError as error:
            raise error.__cause__ or error from None
        return self.fit_schema(sample)

    def fit_schema(self, sample: Sample) -> Self:
        """Learn from `sample` which values new rows may have. The estimator must be fitted."""
        self.schema_ = fit_model_schema(self.estimator_, sample, self.hints)
        if is_frame(sample.X):
            self.feature_names_in_ = np.array(self.schema_.names, object)
        return self

    def _fit(self, X: Any, y: Array, sample_weight: Any, labels: Array | None) -> Self:
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        [grid] = resolve_grids(self.estimator)
        sample = prepare_weights(grid, Sample(as_table(X), y, weights))
        return self.fit_sample(sample, OutputSpec(labels), ModelFactory.from_grid(grid, 0))

    def _transform(self, X: Any) -> ConvertedTable:
        check_is_fitted(self, "schema_")
        table = self.schema_.transform(X)
        table.warn_of_anomalies()
        return table.replace_implausible()

    def _call_method(self, name: str, table: ConvertedTable, **parameters: Any) -> Any:
        """Call the estimator, imputing only the missing values and categories that it rejects."""
        method = partial(getattr(self.estimator_, name), **parameters)
        if not table.get_anomalies("missing", "unseen"):
            return method(table.get_input())
        if (output := _try_method(method, table.get_input())) is not None:
            return output
        return method(table.replace_anomalies(find_rejected_anomalies(method, table)).get_input())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "estimator_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.estimator_, name)

    def __setattr__(self, name: str, value: object) -> None:
        """Forward parameters of the wrapped estimator, which a later fit would otherwise ignore."""
        if not name.endswith("_") and name in self._get_estimator_params(deep=False):
            self.estimator.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters. With `deep`, include the wrapped estimator's without a prefix."""
        return {**(self._get_estimator_params(deep) if deep else {}), **super().get_params(deep)}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            is_wrapper_parameter = name.partition("__")[0] in super().get_params(deep=False)
            super().set_params(**{name if is_wrapper_parameter else f"estimator__{name}": value})
        return self

    def _get_estimator_params(self, deep: bool) -> dict[str, Any]:
        estimator: Any = vars(self).get("estimator")
        parameters = estimator.get_params(deep) if hasattr(estimator, "get_params") else {}
        wrapper_parameters = inspect.signature(type(self)).parameters
        return {
            name: value
            for name, value in parameters.items()
            if name.partition("__")[0] not in wrapper_parameters
        }

    def __getitem__(self, key: Any) -> Any:
        """Return a step of the wrapped pipeline."""
        return vars(self).get("estimator_", self.estimator)[key]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if (inner_tags := get_estimator_tags(self.estimator)) is not None:
            tags.input_tags = inner_tags.input_tags
        return tags


class FinalRegressor(RegressorMixin, _FinalModel):  # type: ignore[misc]
    """A regressor that converts new rows by its training schema, and clips its predictions.

    Parameters
    ----------
    estimator : estimator
        The unfitted regressor.
    hints : SchemaHints, optional
        Facts about the schema that cannot be inferred from the training table.
    seed : int, default=0
        Sets any `random_state` that `estimator` leaves unset.

    Attributes
    ----------
    estimator_ : estimator
        The fitted estimator. Its attributes, such as `coef_`, can be read from this object too.
    schema_ : TableSchema
        The columns, types and ranges of the training table.
    target_range_ : ValueRange
        The range of the training target, from which the limits on predictions follow.
    """

    def __init__(self, estimator: Any, hints: SchemaHints = NO_HINTS, seed: int = 0) -> None:
        self.estimator = estimator
        self.hints = hints
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, as_column(y, "y").astype(float), sample_weight, None)

    def fit_schema(self, sample: Sample) -> Self:
        self.target_range_ = ValueRange.from_values(sample.y, MIN_TARGET_MARGIN)
        return super().fit_schema(sample)

    def predict(self, X: Any, **parameters: Any) -> Any:
        """Predict `X`. With `parameters`, such as `return_std`, the output is not clipped."""
        if parameters:
            return self._call_method("predict", self._transform(X), **parameters)
        predictions, table = self.predict_with_anomalies(X)
        table.warn_of_anomalies()
        return predictions

    def predict_with_anomalies(self, X: Any) -> tuple[Floats, ConvertedTable]:
        """Return the predictions and the converted table with its anomalies, without warning."""
        check_is_fitted(self, "schema_")
        table = self.schema_.transform(X)
        output = self._call_method("predict", table.replace_implausible())
        unclipped = np.ravel(output).astype(float)
        predictions = unclipped.clip(*self._compute_limits(table))
        # Within the training range, clipping a one-signed target at 0 is no anomaly.
        is_expected = (predictions == 0) & ~table.get_mask("outside", "implausible")
        if (is_clipped := (predictions != unclipped) & ~is_expected & ~np.isnan(unclipped)).any():
            anomaly = Anomaly("the prediction", "limited", is_clipped, None)
            table = replace(table, anomalies=[*table.anomalies, anomaly])
        return predictions, table

    def _compute_limits(self, table: ConvertedTable) -> tuple[Floats, Floats]:
        target = self.target_range_
        # A trend may add the width of the target's range for each training period of horizon.
        trend = table.horizons * target.width
        lower, upper = (tail.get_limit(table.scales) for tail in (target.lower, target.upper))
        return (
            np.maximum(lower - trend, 0 if target.minimum >= 0 else -np.inf),
            np.minimum(upper + trend, 0 if target.maximum <= 0 else np.inf),
        )


class FinalClassifier(ClassifierMixin, _FinalModel):  # type: ignore[misc]
    """A classifier that converts new rows by its training schema.

    Parameters
    ----------
    estimator : estimator
        The unfitted classifier.
    hints : SchemaHints, optional
        Facts about the schema that cannot be inferred from the training table.
    seed : int, default=0
        Sets any `random_state` that `estimator` leaves unset.
    decision_weights : mapping of label to float, optional
        If given, `predict` returns the class with the highest product of weight and probability,
        instead of the estimator's own prediction.
    decision_rule : DecisionRule, optional
        If given, `predict` applies it to the probabilities. It overrides `decision_weights`.

    Attributes
    ----------
    estimator_ : estimator
        The fitted estimator. Its attributes, such as `coef_`, can be read from this object too.
    schema_ : TableSchema
        The columns, types and ranges of the training table.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    """

    def __init__(
        self,
        estimator: Any,
        hints: SchemaHints = NO_HINTS,
        seed: int = 0,
        decision_weights: Mapping[Hashable, float] | None = None,
        decision_rule: DecisionRule | None = None,
    ) -> None:
        self.estimator = estimator
        self.hints = hints
        self.seed = seed
        self.decision_weights = decision_weights
        self.decision_rule = decision_rule

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        labels, class_indices = np.unique(as_column(y, "y"), return_inverse=True)
        return self._fit(X, class_indices, sample_weight, labels)

    def fit_sample(self, sample: Sample, output_spec: OutputSpec, factory: ModelFactory) -> Self:
        super().fit_sample(sample, output_spec, factory)
        assert output_spec.labels is not None
        self.classes_ = np.asarray(
            getattr(self.estimator_, "classes_", np.sort(output_spec.labels))
        )
        return self

    def predict(self, X: Any, **parameters: Any) -> Any:
        return self._predict_labels(self._transform(X), **parameters)

    def _predict_labels(self, table: ConvertedTable, **parameters: Any) -> Any:
        if self.decision_weights is None and self.decision_rule is None:
            return self._call_method("predict", table, **parameters)
        probabilities = self._call_method("predict_proba", table, **parameters)
        if self.decision_rule is not None:
            return self.decision_rule.predict_labels(probabilities, self.classes_)
        assert self.decision_weights is not None
        weights = [self.decision_weights.get(label, 1.0) for label in self.classes_.tolist()]
        return self.classes_[(probabilities * weights).argmax(axis=1)]

    def predict_with_anomalies(self, X: Any) -> tuple[Array, ConvertedTable]:
        """Return the predictions and the converted table with its anomalies, without warning."""
        check_is_fitted(self, "schema_")
        table = self.schema_.transform(X)
        return self._predict_labels(table.replace_implausible()), table

    def predict_proba_converted(self, table: ConvertedTable) -> Any:
        """Return the probabilities for the table that `predict_with_anomalies` returned."""
        return self._call_method("predict_proba", table.replace_implausible())

    @available_if(_has_method("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, **parameters: Any) -> Any:
        return self._call_method("predict_proba", self._transform(X), **parameters)

    @available_if(_has_method("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any, **parameters: Any) -> Any:
        return self._call_method("predict_log_proba", self._transform(X), **parameters)

    @available_if(_has_method("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, **parameters: Any) -> Any:
        return self._call_method("decision_function", self._transform(X), **parameters)
