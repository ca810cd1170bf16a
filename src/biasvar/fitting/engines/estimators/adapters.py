"""Proxies that let any pipeline or meta-estimator clone and fit a nonstandard component."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from biasvar.data.containers import as_table
from biasvar.fitting.engines.estimators.early_stopping import (
    ValidationSplitter,
    fit_with_validation,
    has_early_stopping,
)
from biasvar.models.cloning import clone_estimator, is_rejected_by_clone
from biasvar.models.inspection import get_library, is_booster, replace_components
from biasvar.models.parameters import set_parameters
from biasvar.utils.arrays import Array
from biasvar.utils.errors import format_list


class EstimatorAdapter:
    """A proxy for `wrapped`, with the same parameter names, that `sklearn.base.clone` accepts."""

    wrapped: Any

    def __init__(self, wrapped: Any) -> None:
        vars(self)["wrapped"] = wrapped

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "wrapped":  # copy and pickle probe empty instances
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.wrapped, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.wrapped, name)

    def __repr__(self) -> str:
        return repr(self.wrapped)

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone_estimator(self.wrapped))

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.wrapped)

    def __sklearn_is_fitted__(self) -> bool:
        try:
            check_is_fitted(self.wrapped)
        except NotFittedError:
            return False
        return True

    def set_params(self, **parameters: object) -> Self:
        self.wrapped.set_params(**parameters)
        return self


class BoosterAdapter(EstimatorAdapter):
    """A proxy that gives a booster a validation set for early stopping, and encodes its labels."""

    splitter: ValidationSplitter

    def __init__(self, wrapped: Any, splitter: ValidationSplitter) -> None:
        vars(self).update(wrapped=wrapped, splitter=splitter)

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone_estimator(self.wrapped), self.splitter)

    @property
    def encodes_labels(self) -> bool:
        return "classes_" in vars(self)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_parameters: Any) -> Self:
        booster = self.wrapped
        y = np.asarray(y)
        has_validation_set = "eval_set" in fit_parameters or "eval_X" in fit_parameters
        needs_validation = has_early_stopping(booster) and not has_validation_set
        vars(self).pop("classes_", None)
        # LightGBM encodes its training labels, but not `eval_y`.
        needs_indices = needs_validation or get_library(booster) == "xgboost"
        if is_classifier(booster) and needs_indices and not is_label_encoded(y):
            vars(self)["classes_"], y = np.unique(y, return_inverse=True)
            if eval_set := fit_parameters.get("eval_set"):
                fit_parameters["eval_set"] = [
                    (rows, np.searchsorted(self.classes_, labels)) for rows, labels in eval_set
                ]
        with self._apply_encoded_class_weight():
            if needs_validation:
                mask = self.splitter.compute_mask(y, is_classifier(booster))
                weights = None if sample_weight is None else np.asarray(sample_weight)
                fit_with_validation(booster, as_table(X), y, weights, mask, **fit_parameters)
            elif sample_weight is None:
                booster.fit(X, y, **fit_parameters)
            else:
                booster.fit(X, y, sample_weight=sample_weight, **fit_parameters)
        return self

    @contextmanager
    def _apply_encoded_class_weight(self) -> Iterator[None]:
        """Key `class_weight` by class index during a fit. Clones need the user's labels again."""
        class_weight = getattr(self.wrapped, "class_weight", None)
        if not (self.encodes_labels and isinstance(class_weight, Mapping)):
            yield
            return
        encoded = _encode_class_weight(class_weight, self.classes_)
        set_parameters(self.wrapped, {"class_weight": encoded})
        try:
            yield
        finally:
            set_parameters(self.wrapped, {"class_weight": class_weight})

    def predict(self, X: Any, **options: Any) -> Any:
        predicted = self.wrapped.predict(X, **options)
        # Options such as `output_margin` return scores, which must not be decoded.
        is_encoded = self.encodes_labels and np.asarray(predicted).dtype.kind in "iu"
        return self.classes_[predicted] if is_encoded else predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        if self.encodes_labels:
            return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
        return float(self.wrapped.score(X, y, sample_weight=sample_weight))


def is_label_encoded(y: Array) -> bool:
    """Return whether the labels in `y` are exactly 0, ..., n_classes - 1."""
    labels = np.unique(y)
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))


def _encode_class_weight(class_weight: Any, classes: Array) -> dict[int, float]:
    """Return `class_weight` keyed by index in `classes`.

    As in scikit-learn, an absent class may have a weight only if every present class has one.
    """
    indices = {label: index for index, label in enumerate(classes.tolist())}
    weights = {indices[label]: value for label, value in class_weight.items() if label in indices}
    if len(weights) < min(len(class_weight), len(indices)):
        unknown = format_list(repr(label) for label in class_weight if label not in indices)
        raise ValueError(
            f"class_weight has the keys {unknown}, which are not in the training labels"
        )
    return weights


def add_adapters(model: Any, splitter: ValidationSplitter) -> Any:
    """Wrap each component of `model` that needs an adapter, in place, and return the model."""

    def adapt_component(component: Any) -> Any:
        if isinstance(component, EstimatorAdapter):
            return component
        if is_booster(component) and hasattr(component, "fit"):
            return BoosterAdapter(component, splitter)
        return EstimatorAdapter(component) if is_rejected_by_clone(component) else None

    return replace_components(model, adapt_component)


def remove_adapters(model: Any) -> Any:
    """Unwrap the components of the fitted `model`, except those whose labels need decoding."""

    def restore_component(component: Any) -> Any:
        if isinstance(component, BoosterAdapter) and component.encodes_labels:
            return component
        return component.wrapped if isinstance(component, EstimatorAdapter) else None

    return replace_components(model, restore_component)
