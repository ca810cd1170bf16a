"""The base estimators that depend on no other: baseline, linear, neighbours and forest."""

from typing import Any

import numpy as np

from biasvar.data.containers import is_sparse
from biasvar.models.blend.base import BaseLearner, TargetMean
from biasvar.models.blend.context import Context, FitContext, Step
from biasvar.models.blend.features import LinearDesignMatrix, RawInput, Screening
from biasvar.models.blend.packed_forest import fit_forest
from biasvar.models.deviance_models import FOREST_MIN_SAMPLES_LEAF
from biasvar.models.single_models import build_final_step
from biasvar.utils.arrays import Floats, Table


class WrappedLearner(BaseLearner):
    """A scikit-learn model, fitted to the scaled target and the output of one step."""

    def _fit_wrapped(self, context: FitContext, model: Any, features: Step[Any]) -> None:
        self.features_ = features
        self.y_scaler_ = None if context.class_count else context.y_scaler
        self.class_count_ = context.class_count
        if hasattr(model, "random_state"):
            model.set_params(random_state=context.seed)
        weight_arguments = self._get_weight_arguments(context.sample_weight)
        self.model_ = model.fit(context.get_output(features), context.scaled_y, **weight_arguments)

    def _get_weight_arguments(self, sample_weight: Floats | None) -> dict[str, Any]:
        return {"sample_weight": sample_weight}

    def _predict_model(self, context: Context) -> Floats:
        X = context.get_output(self.features_)
        if self.y_scaler_ is None:
            return predict_all_classes(self.model_, X, self.class_count_)
        return self.y_scaler_.inverse_transform(self.model_.predict(X)[:, None])


def predict_all_classes(model: Any, X: Table, class_count: int) -> Floats:
    """Return probabilities with a column of zeros for each class that training lacked."""
    return np.asarray(model.predict_proba(X) @ np.eye(class_count)[model.classes_])


def _get_sparse_or_screened(context: FitContext) -> Step[Any]:
    """Return the features for a model that can read all columns of a sparse table."""
    return context.get_step(RawInput) if is_sparse(context.X) else context.get_step(Screening)


class Baseline(BaseLearner):
    name = "baseline"
    description = "a constant"
    relative_cost = 0.0

    def _fit_model(self, context: FitContext) -> None:
        self.mean_ = context.get_step(TargetMean)

    def _predict_model(self, context: Context) -> Floats:
        return context.get_output(self.mean_)


class Linear(WrappedLearner):
    """It reads every column of a wide table."""

    name = "linear"
    description = "a linear model"
    relative_cost = 0.02

    def _fit_model(self, context: FitContext) -> None:
        model = build_final_step(self.name, self.layout, context.row_count)
        step_class = RawInput if is_sparse(context.X) else LinearDesignMatrix
        self._fit_wrapped(context, model, context.get_step(step_class))


class Neighbours(WrappedLearner):
    name = "neighbours"
    description = "neighbours"
    relative_cost = 0.04

    def _fit_model(self, context: FitContext) -> None:
        model = build_final_step(self.name, self.layout, context.row_count, self.budget)
        model.set_params(n_neighbors=min(model.n_neighbors, context.row_count))
        self._fit_wrapped(context, model, _get_sparse_or_screened(context))

    def _get_weight_arguments(self, sample_weight: Floats | None) -> dict[str, Any]:
        # scikit-learn's neighbours take no weights, but the version for a deviance does.
        return {"sample_weight": sample_weight} if self.layout.deviance else {}


class Forest(BaseLearner):
    """A small random forest. It also ranks the features for the second-stage estimators."""

    name = "forest"
    description = "a forest"
    relative_cost = 1.0

    def _fit_model(self, context: FitContext) -> None:
        self.features_ = _get_sparse_or_screened(context)
        self.y_scaler_ = None if context.class_count else context.y_scaler
        self.class_count_ = context.class_count
        self.fitted_classes_ = np.unique(context.y) if context.class_count else None
        X, budget = context.get_output(self.features_), self.budget
        tree = build_final_step("tree", self.layout, context.row_count).set_params(
            min_samples_leaf=FOREST_MIN_SAMPLES_LEAF if self.layout.deviance else 2,
            max_features=budget.get_forest_feature_count(X.shape[1]),
        )
        self.forest_, self.importances_ = fit_forest(
            tree,
            X,
            context.scaled_y,
            context.sample_weight,
            tree_count=budget.forest_tree_count,
            sample_count=budget.get_forest_sample_count(context.row_count),
            seed=context.seed,
        )

    def _predict_model(self, context: Context) -> Floats:
        output = self.forest_.predict(context.get_output(self.features_))
        if self.y_scaler_ is None:
            return np.asarray(output @ np.eye(self.class_count_)[self.fitted_classes_])
        return self.y_scaler_.inverse_transform(output)
