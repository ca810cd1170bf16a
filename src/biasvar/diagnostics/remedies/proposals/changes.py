"""Changes to a model's preprocessing, target and structure, for faults that are known by name."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from biasvar.data.containers import (
    as_table,
    copy_for_model,
    count_columns,
    extract_columns,
    is_sparse,
)
from biasvar.data.dataset import Dataset
from biasvar.data.values.operations import encode_values
from biasvar.diagnostics.remedies.proposals.boosting import MAX_LEARNING_RATE, Booster
from biasvar.diagnostics.remedies.proposals.context import ProposalContext, is_from_modules
from biasvar.diagnostics.remedies.recipes.edits import (
    find_final_estimator,
    insert_step,
    iter_nested_estimators,
    replace_final_estimator,
    set_parameters,
    wrap_model,
)
from biasvar.diagnostics.remedies.recipes.expressions import Symbol
from biasvar.diagnostics.remedies.recipes.origin import STANDARD_SCALER
from biasvar.diagnostics.remedies.recipes.recipe import Change, Layer
from biasvar.fitting.engines.estimators.model_errors import ModelError, wrap_model_errors
from biasvar.models.blend.transforms import LogTransform, compute_std
from biasvar.models.cloning import clone_estimator
from biasvar.models.deviance_models import LogLinear
from biasvar.models.inspection import get_library, get_sklearn_name, is_pipeline, list_components
from biasvar.models.parameters import get_effective_parameters
from biasvar.utils.arrays import Table

MAX_FEATURE_COUNT, MAX_MATRIX_SIZE, PROBE_ROW_COUNT = 1000, 5 * 10**7, 500
# Standard deviations that differ by less than this factor need no scaling.
MAX_SCALE_RATIO = 3
KNOT_COUNT, BAGGED_TREE_COUNT = 5, 20
# Estimators whose defaults assume a target with a standard deviation near 1.
_TARGET_SENSITIVE_MODULES = ("sklearn.svm", "sklearn.neural_network")
_SCALE_SENSITIVE_MODULES = (*_TARGET_SENSITIVE_MODULES, "sklearn.neighbors", "sklearn.linear_model")
_TARGET_TRANSFORMER = Symbol("sklearn.compose", "TransformedTargetRegressor")
# The values that turn class weighting off.
_UNWEIGHTED = {"class_weight": None, "scale_pos_weight": 1, "is_unbalance": False}
# By library: the parameter, and its values for squared, Poisson and absolute error.
_OBJECTIVES = {
    "lightgbm": ("objective", (None, "regression"), "poisson", "l1"),
    "xgboost": ("objective", ("reg:squarederror",), "count:poisson", "reg:absoluteerror"),
    "sklearn": ("loss", ("squared_error",), "poisson", "absolute_error"),
}


def propose_corrections(model: Any, context: ProposalContext) -> Iterator[Change]:
    """Yield the changes that should precede tuning, as they move the best hyperparameters."""
    estimator, data = find_final_estimator(model).estimator, context.data
    current = get_effective_parameters(estimator) if hasattr(estimator, "get_params") else {}
    weighting = {k: v for k, v in _UNWEIGHTED.items() if current.get(k) not in (None, v)}
    if weighting and context.loss.needs_probabilities:
        cause = f"{next(iter(weighting))} distorts the predicted probabilities."
        yield Change(
            "recalibrate",
            "remove the class weights",
            Layer.ESTIMATOR,
            parameters=weighting,
            cause=cause,
        )
    names = [type(component).__name__ for component in list_components(model)]
    is_scaled = any(name.endswith(("Scaler", "Vectorizer", "TableEncoder")) for name in names)
    is_sensitive = (
        is_from_modules(estimator, *_SCALE_SENSITIVE_MODULES) and names[-1] != "LinearRegression"
    )
    if is_sensitive and not is_scaled and _has_unequal_scales(data.X):
        edit = insert_step("scaler", STANDARD_SCALER.call())
        cause = f"The features are unscaled, and {type(estimator).__name__} depends on their units."
        yield Change(
            "other_model", "scale the features", Layer.ENCODED_FEATURES, (edit,), cause=cause
        )
    is_sensitive = is_from_modules(estimator, *_TARGET_SENSITIVE_MODULES)
    if (
        is_sensitive
        and _has_raw_target(model, data)
        and not 1 / MAX_SCALE_RATIO < compute_std(data.y) < MAX_SCALE_RATIO
    ):
        edit = wrap_model(_TARGET_TRANSFORMER, transformer=STANDARD_SCALER.call())
        cause = f"The target is unscaled, and {type(estimator).__name__} depends on its unit."
        yield Change("transform_target", "scale the target", Layer.OUTPUT, (edit,), cause=cause)


def propose_structures(model: Any, context: ProposalContext) -> Iterator[Change]:
    """Yield changes of the features, the target and the estimator, the most promising first."""
    regularizers = list(_propose_regularizers(model, context))
    others = [*_propose_objective(model, context), *_propose_basis_expansions(model, context.data)]
    others[1:1] = _propose_log_target(model, context.data)
    yield from (regularizers + others) if context.is_overfitting else (others + regularizers)


def _has_unequal_scales(X: Table) -> bool:
    if is_sparse(X):
        return False
    numbers = (v.astype(float) for v in extract_columns(X) if v.dtype.kind in "biuf")
    finite = (values[np.isfinite(values)] for values in numbers)
    stds = [std for values in finite if len(values) and (std := compute_std(values))]
    return bool(stds) and max(stds) > MAX_SCALE_RATIO * min(stds)


def _has_raw_target(model: Any, data: Dataset) -> bool:
    return data.labels is None and "regressor__" not in find_final_estimator(model).prefix


def _propose_regularizers(model: Any, context: ProposalContext) -> Iterator[Change]:
    estimator = find_final_estimator(model).estimator
    degrees = {
        f"{name}__degree": max(component.degree // 2, 1)
        for name, component in model.get_params().items()
        if get_sklearn_name(component) == "PolynomialFeatures"
        if isinstance(component.degree, int) and component.degree > 1
    }
    if degrees and context.is_overfitting:
        # The changes of this layer precede any wrapper that would rename the parameters.
        statement = set_parameters(**degrees)
        action = "lower the polynomial degree"
        yield Change("simpler", action, Layer.ESTIMATOR, (lambda _: statement,))
    if get_sklearn_name(estimator) == "LinearRegression":
        alphas = Symbol("numpy", "logspace").call(-3, 4, 15)
        keywords = {} if estimator.fit_intercept else {"fit_intercept": False}
        ridge = Symbol("sklearn.linear_model", "RidgeCV").call(alphas, **keywords)
        scaler = STANDARD_SCALER.call(with_mean=False)
        edits = replace_final_estimator(lambda _: ridge), insert_step("scaler", scaler)
        yield Change("simpler", "add a ridge penalty", Layer.RAW_FEATURES, edits)
    is_bagged = any(
        "Bagging" in type(one.estimator).__name__ for one in iter_nested_estimators(model)
    )
    if is_from_modules(estimator, "sklearn.tree") and not is_bagged:
        name = "BaggingClassifier" if is_classifier(estimator) else "BaggingRegressor"
        options = {"n_estimators": BAGGED_TREE_COUNT, "random_state": 0}
        edit = replace_final_estimator(
            lambda tree: Symbol("sklearn.ensemble", name).call(tree, **options)
        )
        action = f"average {BAGGED_TREE_COUNT} trees (bagging)"
        yield Change("simpler", action, Layer.ESTIMATOR, (edit,), relative_cost=BAGGED_TREE_COUNT)


def _propose_objective(model: Any, context: ProposalContext) -> Iterator[Change]:
    """Yield a booster's objective that suits the metric, or a target that is skewed or a count."""
    estimator = find_final_estimator(model).estimator
    booster = Booster.from_estimator(estimator) if hasattr(estimator, "get_params") else None
    library = get_library(estimator)
    if booster is None or library not in _OBJECTIVES or not _has_raw_target(model, context.data):
        return
    name, squared, poisson, absolute = _OBJECTIVES[library]
    if booster.current.get(name) not in squared:
        return
    if context.metric_name == "mae" or "absolute_error" in context.metric_name:
        yield Change(
            "transform_target",
            "minimize the absolute error",
            Layer.ESTIMATOR,
            parameters={name: absolute},
        )
    has_poisson = get_sklearn_name(estimator) != "GradientBoostingRegressor"
    if has_poisson and (context.loss.needs_positive or LogTransform.fit_if_skewed(context.data.y)):
        parameters: dict[str, object] = {name: poisson}
        if library != "sklearn":  # these libraries halve each step of a Poisson fit
            parameters["learning_rate"] = min(
                2 * booster.current["learning_rate"], MAX_LEARNING_RATE
            )
        cause = "The target is skewed, and its effects are multiplicative."
        yield Change(
            "transform_target",
            "use the Poisson objective",
            Layer.ESTIMATOR,
            parameters=parameters,
            cause=cause,
        )


def _propose_log_target(model: Any, data: Dataset) -> Iterator[Change]:
    if not _has_raw_target(model, data) or not LogTransform.fit_if_skewed(data.y):
        return
    estimator = find_final_estimator(model).estimator
    loss, objective = getattr(estimator, "loss", ""), getattr(estimator, "objective", "")
    description = f"{type(estimator).__name__} {loss} {objective}".lower()
    if any(word in description for word in ("poisson", "gamma", "tweedie")):
        return
    names = ("log", "exp") if data.y.min() > 0 else ("log1p", "expm1")
    func, inverse_func = (Symbol("numpy", name) for name in names)
    edit = wrap_model(_TARGET_TRANSFORMER, func=func, inverse_func=inverse_func)
    cause = "The target is skewed, and its effects are multiplicative."
    yield Change(
        "transform_target", "fit the target's logarithm", Layer.OUTPUT, (edit,), cause=cause
    )


def _propose_basis_expansions(model: Any, data: Dataset) -> Iterator[Change]:
    """Yield splines, and interactions, for a linear model with enough rows."""
    estimator = find_final_estimator(model).estimator
    is_linear = is_from_modules(estimator, "sklearn.linear_model", "sklearn.discriminant_analysis")
    if not (is_linear or isinstance(estimator, LogLinear)):
        return
    if not (distinct_counts := _count_distinct_values(model, data)):
        return
    n_features = len(distinct_counts)
    max_feature_count = min(MAX_FEATURE_COUNT, MAX_MATRIX_SIZE / len(data))
    max_dof = len(data) / 3
    # The splines of an indicator add columns, but no degrees of freedom.
    spline_dof = sum(min(count - 1, KNOT_COUNT + 1) for count in distinct_counts)
    if n_features * (KNOT_COUNT + 1) <= max_feature_count and spline_dof <= max_dof:
        splines = Symbol("sklearn.preprocessing", "SplineTransformer").call(
            KNOT_COUNT, extrapolation="linear", include_bias=False
        )
        edit = insert_step("splines", splines)
        yield Change(
            "more_flexible", "add a spline for each feature", Layer.ENCODED_FEATURES, (edit,)
        )
    if n_features * (n_features + 3) / 2 <= min(max_feature_count, max_dof):
        powers = Symbol("sklearn.preprocessing", "PolynomialFeatures").call(2, include_bias=False)
        edits = insert_step("scaler", STANDARD_SCALER.call()), insert_step("interactions", powers)
        is_scaled = is_pipeline(model) and get_sklearn_name(model[-2:][0]) == "StandardScaler"
        yield Change(
            "more_flexible",
            "add squares and interactions",
            Layer.ENCODED_FEATURES,
            edits[is_scaled:],
        )


def _count_distinct_values(model: Any, data: Dataset) -> list[int]:
    """Count the distinct values of each input of the final estimator; [] if sparse or too wide."""
    sample = data.take(np.arange(0, len(data), len(data) // PROBE_ROW_COUNT + 1))
    X, y = sample.X, sample.y if data.labels is None else data.labels[sample.y]
    for pipeline, *_ in iter_nested_estimators(model):
        if is_pipeline(pipeline) and len(pipeline.steps) > 1:
            try:
                with wrap_model_errors(), warnings.catch_warnings(action="ignore"):
                    X = as_table(clone_estimator(pipeline[:-1]).fit_transform(copy_for_model(X), y))
            except ModelError:  # the transformers may fail on so small a sample
                return []
    if is_sparse(X) or count_columns(X) > MAX_FEATURE_COUNT:
        return []
    return [int(encode_values(column).max()) + 1 for column in extract_columns(X)]
