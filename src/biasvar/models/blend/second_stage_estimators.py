"""The base estimators that use the forest's feature importances, and the derived features."""

from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeRegressor

from biasvar.models.blend.base import BaseLearner
from biasvar.models.blend.context import Context, FitContext
from biasvar.models.blend.packed_forest import fit_forest
from biasvar.models.blend.second_stage_steps import (
    LogProcessFit,
    LowerBound,
    ProcessFit,
    TreeFeatures,
)
from biasvar.models.blend.simple_estimators import WrappedLearner, predict_all_classes
from biasvar.utils.arrays import Floats

MAX_LEARNING_RATE = 0.35


class Boosting(WrappedLearner):
    name = "boosting"
    description = "boosting"
    relative_cost = 2.0

    def _fit_model(self, context: FitContext) -> None:
        if context.class_count:
            model = ensemble.HistGradientBoostingClassifier()
        else:
            model = ensemble.HistGradientBoostingRegressor(self.layout.deviance or "squared_error")
        self._fit_wrapped(
            context, _configure_boosting(model, context), context.get_step(TreeFeatures)
        )


class Process(BaseLearner):
    """A Gaussian process of the target, or of the one-hot classes."""

    name = "process"
    description = "a Gaussian process"
    relative_cost = 2.0
    lower_bound = LowerBound

    def _fit_model(self, context: FitContext) -> None:
        self.process_ = context.get_step(ProcessFit)

    def _predict_model(self, context: Context) -> Floats:
        return self.process_.inverse_transform(context.get_output(self.process_))


class TransformedProcess(BaseLearner):
    """A Gaussian process of a skewed target's logarithm, or calibrated for classes."""

    name = "transformed_process"
    description = "a Gaussian process"
    relative_cost = 2.0
    fallback = Process
    lower_bound = LowerBound

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return context.class_count > 0 or context.log_transform is not None

    def _fit_model(self, context: FitContext) -> None:
        self.process_ = _get_transformed_fit(context)
        self.class_count_ = context.class_count
        if context.class_count:
            leave_one_out = context.get_output(self.process_)
            self.calibrator_ = LogisticRegression(max_iter=200, random_state=context.seed)
            self.calibrator_.fit(leave_one_out, context.y, context.sample_weight)

    def _predict_model(self, context: Context) -> Floats:
        output = context.get_output(self.process_)
        if self.class_count_:
            return predict_all_classes(self.calibrator_, output, self.class_count_)
        return self.process_.inverse_transform(output)


class ResidualLearner(BaseLearner):
    """A Gaussian process plus a model of its residuals, which fits the steps that it smooths."""

    description = "a Gaussian process"
    lower_bound = LowerBound

    @abstractmethod
    def _fit_residuals(self, context: FitContext, X: Floats, residuals: Floats) -> Any:
        """Return a model that is fitted to `residuals`, of shape (rows, outputs)."""

    def _fit_model(self, context: FitContext) -> None:
        self.process_ = _get_transformed_fit(context)
        self.features_ = context.get_step(TreeFeatures)
        residuals = self.process_.get_scaled_targets(context) - context.get_output(self.process_)
        self.model_ = self._fit_residuals(context, self._stack_inputs(context), residuals)

    def _predict_model(self, context: Context) -> Floats:
        output = context.get_output(self.process_)
        residuals = self.model_.predict(self._stack_inputs(context)).reshape(output.shape)
        return self.process_.inverse_transform(output + residuals)

    def _stack_inputs(self, context: Context) -> Floats:
        return np.hstack([context.get_output(self.features_), context.get_output(self.process_)])


class ResidualTrees(ResidualLearner):
    name = "residual_trees"
    relative_cost = 4.0

    def _fit_residuals(self, context: FitContext, X: Floats, residuals: Floats) -> Any:
        budget = self.budget
        forest, _ = fit_forest(
            ExtraTreeRegressor(min_samples_leaf=3, max_features=0.6),
            X,
            residuals,
            context.sample_weight,
            tree_count=budget.get_residual_tree_count(
                context.table_row_count, X.shape[1], residuals.shape[1]
            ),
            sample_count=budget.max_residual_samples,
            seed=context.seed,
        )
        return forest


class ResidualBoosting(ResidualLearner):
    """For regression on a large table, where inducing points miss the fine structure."""

    name = "residual_boosting"
    relative_cost = 4.0
    fallback = Boosting

    @classmethod
    def is_applicable(cls, context: FitContext) -> bool:
        return not context.class_count and context.row_count > context.budget.max_exact_rows

    def _fit_residuals(self, context: FitContext, X: Floats, residuals: Floats) -> Any:
        model = _configure_boosting(ensemble.HistGradientBoostingRegressor(), context)
        return model.fit(X, residuals[:, 0], context.sample_weight)


def _get_transformed_fit(context: FitContext) -> ProcessFit:
    return context.get_step(ProcessFit if context.log_transform is None else LogProcessFit)


def _configure_boosting(model: Any, context: FitContext) -> Any:
    round_count = context.budget.get_boosting_rounds(context.row_count, context.class_count)
    features = context.get_output(context.get_step(TreeFeatures))
    # Fewer rounds need longer steps. Under a link function, long steps overshoot.
    has_link = context.class_count or context.layout.deviance
    return model.set_params(
        max_iter=round_count,
        learning_rate=min((1.0 if has_link else 1.3) / round_count**0.5, MAX_LEARNING_RATE),
        max_leaf_nodes=context.budget.get_boosting_leaves(context.row_count),
        max_bins=context.budget.get_boosting_bins(features.shape[1]),
        min_samples_leaf=7,
        l2_regularization=1.0,
        max_features=0.7,
        early_stopping=False,
        random_state=context.seed,
    )
