"""The ways in which a recipe edits a model. Each returns a statement for the model's structure."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from biasvar.diagnostics.remedies.recipes.expressions import (
    Call,
    Expression,
    Item,
    Literal,
    Symbol,
    Tuple,
    Variable,
)
from biasvar.models.inspection import get_sklearn_name, is_pipeline

MODEL, IMPROVED_MODEL = Variable("model"), Variable("improved_model")
MAKE_PIPELINE = Symbol("sklearn.pipeline", "make_pipeline")
# Meta-estimators, and the parameter that holds the estimator to tune.
_WRAPPED_ESTIMATOR_PARAMETERS = {
    "TransformedTargetRegressor": "regressor", "CalibratedClassifierCV": "estimator",
    "OneVsRestClassifier": "estimator", "BaggingRegressor": "estimator",
    "BaggingClassifier": "estimator", "OneVsOneClassifier": "estimator",
    "FixedThresholdClassifier": "estimator", "TunedThresholdClassifierCV": "estimator",
}  # fmt: skip


class Statement(NamedTuple):
    expression: Expression
    # Whether the value is assigned to `improved_model`. If not, the expression modifies it.
    is_assignment: bool = True


type Edit = Callable[[Any], Statement]


class Component(NamedTuple):
    """An estimator inside a model."""

    estimator: Any
    # The prefix of its parameters in the model's `set_params`, such as "ridge__".
    prefix: str
    expression: Expression


def iter_nested_estimators(model: Any) -> Iterator[Component]:
    """Yield `model`, and then the last step of each pipeline or the estimator of each wrapper."""
    component = Component(model, "", IMPROVED_MODEL)
    while True:
        yield component
        estimator, prefix, expression = component
        if is_pipeline(estimator):
            name, inner = estimator.steps[-1]
            component = Component(inner, f"{prefix}{name}__", Item(expression, -1))
        elif (name := _WRAPPED_ESTIMATOR_PARAMETERS.get(get_sklearn_name(estimator))) and (
            inner := getattr(estimator, name)
        ) is not None:
            component = Component(inner, f"{prefix}{name}__", expression.get_attribute(name))
        else:
            return


def find_final_estimator(model: Any) -> Component:
    *_, final = iter_nested_estimators(model)
    return final


def set_parameters(**values: object) -> Statement:
    return Statement(IMPROVED_MODEL.get_attribute("set_params").call(**values), False)


def wrap_model(wrapper: Symbol, **keywords: object) -> Edit:
    return lambda _: Statement(wrapper.call(IMPROVED_MODEL, **keywords))


def replace_final_estimator(build: Callable[[Expression], Call]) -> Edit:
    """Return the edit that puts `build(final_estimator)` where the final estimator was."""

    def write_statement(model: Any) -> Statement:
        _, prefix, expression = find_final_estimator(model)
        if not prefix:
            return Statement(build(expression))
        return set_parameters(**{prefix.removesuffix("__"): build(expression)})

    return write_statement


def insert_step(name: str, step: Call, *, is_first: bool = False) -> Edit:
    """Return the edit that adds a pipeline step: the first, or else the last transformer."""

    def write_statement(model: Any) -> Statement:
        pipelines = [one for one in iter_nested_estimators(model) if is_pipeline(one.estimator)]
        if not pipelines:
            return Statement(MAKE_PIPELINE.call(step, IMPROVED_MODEL))
        pipeline, _, expression = pipelines[0 if is_first else -1]
        unique_name = name
        while unique_name in dict(pipeline.steps):
            unique_name += "2"
        # Unlike a nested pipeline, a flat one lets a grid share the fits of its first steps.
        insert = expression.get_attribute("steps").get_attribute("insert")
        return Statement(
            insert.call(0 if is_first else -1, Tuple((Literal(unique_name), step))), False
        )

    return write_statement
