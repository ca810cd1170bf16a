"""A meta-estimator that predicts the class with the lowest expected cost."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from biasvar.utils.errors import InputError


class MinimumCostClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that predicts the class with the lowest expected cost.

    It is the counterpart of scikit-learn's `FixedThresholdClassifier` for any number of classes.

    Parameters
    ----------
    estimator : estimator
        An unfitted classifier with `predict_proba`, whose probabilities should be calibrated.
    costs : array-like of shape (n_classes, n_classes)
        `costs[i][j]` is the cost of predicting class j for a row of class i, in the order of
        `classes_`.

    Attributes
    ----------
    estimator_ : estimator
        The fitted classifier.
    classes_ : ndarray of shape (n_classes,)
        The class labels.

    Examples
    --------
    >>> import biasvar as bv
    >>> from sklearn.dummy import DummyClassifier
    >>> costs = [[0, 1, 1], [1, 0, 1], [9, 9, 0]]
    >>> model = bv.MinimumCostClassifier(DummyClassifier(), costs)
    >>> model.fit([[0]] * 4, ["a", "a", "b", "c"]).predict([[0]]).tolist()
    ['c']
    """

    def __init__(self, estimator: Any, costs: Any) -> None:
        self.estimator = estimator
        self.costs = costs

    def fit(self, X: Any, y: Any, **parameters: Any) -> Self:
        """Fit a clone of `estimator`, to whose `fit` the `parameters` are passed."""
        self.estimator_ = clone(self.estimator).fit(X, y, **parameters)
        self.classes_ = np.asarray(self.estimator_.classes_)
        if (shape := np.shape(self.costs)) != (expected := (len(self.classes_),) * 2):
            raise InputError(f"costs must have the shape {expected} for y, not {shape}.")
        return self

    def predict_proba(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def predict(self, X: Any) -> Any:
        expected_costs = self.predict_proba(X) @ np.asarray(self.costs, float)
        return self.classes_[expected_costs.argmin(axis=1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
