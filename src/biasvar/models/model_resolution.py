"""Converting whatever a user passes as `models` to candidate grids."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

lazy from sklearn.base import is_classifier
lazy from sklearn.linear_model import LogisticRegression, RidgeCV

from biasvar.models.builtin import BuiltinGrid
from biasvar.models.candidate_grid import Candidate, CandidateGrid, validate_values
from biasvar.models.cloning import clone_estimator
from biasvar.models.curves.base import CurveGrid
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import get_sklearn_name, is_pipeline, list_components
from biasvar.utils import limits
from biasvar.utils.checks import check_choice
from biasvar.utils.errors import InputError, format_list
from biasvar.utils.seeds import seed_global_rngs


def resolve_grids(models: object) -> list[CandidateGrid]:
    """Convert one model, one grid, a dict of either, or a list of curves to candidate grids."""
    if not isinstance(models, list | tuple | Mapping):
        return [_resolve_grid(models)]
    # Curves have their own labels, so they need no names.
    is_named = isinstance(models, Mapping) or all(isinstance(model, CurveGrid) for model in models)
    if not (models and is_named):
        raise InputError(
            "Pass one model, one grid from vary(), or a non-empty dict of name -> model. "
            "A list is not accepted, because it has no names."
        )
    limits.CANDIDATES.check(len(models))
    if isinstance(models, Mapping):
        grids = [_resolve_grid(model).with_name(str(name)) for name, model in models.items()]
    else:
        grids = list(models)
    labels = [label for grid in grids for label in grid.labels]
    limits.CANDIDATES.check(len(labels))
    if len(set(labels)) < len(labels):
        raise InputError(
            f"Some candidates share a label: {format_list(labels)}. Give each a unique name."
        )
    return grids


def vary(
    model: object,
    /,
    *,
    simpler: str | Mapping[str, str] | None = None,
    **parameters: Iterable[object],
) -> CandidateGrid:
    """Build a hyperparameter grid: one candidate for each combination of the given values.

    Pass the result wherever a model is accepted. For many estimators the candidates then share
    work, as along a regularization path, with the same results as separate fits.

    Parameters
    ----------
    model : estimator, str or callable
        An estimator or pipeline, the name of a built-in model such as ``"boosting"``, or a
        function without arguments that returns a new estimator.
    simpler : {"low", "high"} or dict, default=None
        Whether low or high values give the simpler model, which the one-standard-error rule
        prefers. With several hyperparameters, a dict from name to "low" or "high". It is not
        needed for common ones, such as depths, penalties and numbers of neighbors.
    **parameters : iterable
        The values of each hyperparameter. In a pipeline, ``step__name`` may be shortened to
        ``name`` if only one step has that parameter.

    Returns
    -------
    grid : CandidateGrid
        The unfitted candidates, labeled by their values. The last hyperparameter varies fastest.

    Raises
    ------
    InputError
        If no hyperparameter is given, its values are empty or repeated, or `model` is already a
        grid. An unknown hyperparameter name is reported when the grid is first used.

    See Also
    --------
    select : Choose among the candidates by cross-validation.
    polynomials : A grid of polynomial degrees.

    Examples
    --------
    >>> import biasvar as bv
    >>> from sklearn.linear_model import Ridge
    >>> grid = bv.vary(Ridge(), alpha=[0.01, 100])
    >>> X, y = bv.PROBLEMS["friedman1"].sample(100)
    >>> result = bv.cross_validate(grid, X, y)
    >>> [row.model for row in result.rows]
    ['alpha=0.01', 'alpha=100']
    >>> len(bv.vary("boosting", max_depth=[2, 4], max_iter=[50, 100, 200]))
    6
    """
    if not parameters:
        raise InputError("vary() needs a parameter, as in vary(model, alpha=[0.1, 1]).")
    simpler_ends = _validate_simpler(simpler, list(parameters))
    values_by_name = {name: validate_values(name, values) for name, values in parameters.items()}
    limits.CANDIDATES.check(math.prod(map(len, values_by_name.values())))
    grid = _resolve_grid(model)
    if not isinstance(grid, EstimatorGrid) or grid.parameters:
        raise InputError("vary() takes one model, not a grid. To compare grids, pass a dict.")
    return replace(grid, candidates=_build_candidates(values_by_name), simpler_ends=simpler_ends)


def _build_candidates(values_by_name: dict[str, tuple[object, ...]]) -> tuple[Candidate, ...]:
    """Return a candidate for each combination of values, labeled by the shortest unique names."""
    short_names = [name.rpartition("__")[2] for name in values_by_name]
    names = short_names if len(set(short_names)) == len(short_names) else list(values_by_name)
    assignments = [
        [f"{name}={text}" for text in _format_values(values)]
        for name, values in zip(names, values_by_name.values(), strict=True)
    ]
    labels = map(", ".join, product(*assignments))
    return tuple(
        Candidate(label, dict(zip(values_by_name, values, strict=True)))
        for label, values in zip(labels, product(*values_by_name.values()), strict=True)
    )


def _validate_simpler(simpler: str | Mapping[str, str] | None, names: list[str]) -> dict[str, str]:
    """Return `simpler` as a dict from parameter name to "low" or "high"."""
    if simpler is None:
        return {}
    if not isinstance(simpler, Mapping) and len(names) > 1:
        raise InputError(
            f"With several parameters, simpler is a dict, as in simpler={{{names[0]!r}: 'low'}}."
        )
    simpler_ends = dict(simpler) if isinstance(simpler, Mapping) else {names[0]: simpler}
    for name, end in simpler_ends.items():
        check_choice(name, "key of simpler", names)
        check_choice(end, "value of simpler", ("low", "high"))
    return simpler_ends


def _resolve_grid(model: Any) -> CandidateGrid:
    if isinstance(model, CandidateGrid):
        return model
    if isinstance(model, str):
        return BuiltinGrid((Candidate(model),), None, name=model)
    if isinstance(model, type):
        raise InputError(f"Pass an instance, {model.__name__}(), not the class itself.")
    if is_builder(model):
        return _resolve_builder(model)
    _check_estimator(model)
    # Results fit their models on first use, and the user may have modified `model` by then.
    return _build_single_grid(clone_estimator(model), builder=None)


def _resolve_builder(builder: Callable[[], Any]) -> CandidateGrid:
    """Return the grid for `builder`, which is kept only if its models cannot be cloned."""
    with seed_global_rngs(0):
        model = builder()
        if isinstance(model, str | CandidateGrid) or hasattr(model, "get_params"):
            return _resolve_grid(model)
        if model is builder():
            raise InputError(
                "The function returns the same object each time, so one fit would leak into the "
                "next. Build a new, unfitted model inside it."
            )
    _check_estimator(model)
    return _build_single_grid(model, builder)


def _check_estimator(model: Any) -> None:
    if callable(model) and not hasattr(model, "fit"):
        name = getattr(model, "__name__", "f").replace("<lambda>", "f")
        raise InputError(
            f"{name} is a function, not a model. To fit its parameters, pass "
            f"biasvar.law({name}, p0) with their starting values, or use --law."
        )
    # Some wrappers hide `predict` until they are fitted, but their class has it.
    has_predict = hasattr(model, "predict") or hasattr(type(model), "predict")
    if not (hasattr(model, "fit") and has_predict):
        raise InputError(
            f"A model needs fit and predict methods, and a {type(model).__name__} lacks them. "
            "Check the order of the arguments."
        )


def _build_single_grid(estimator: Any, builder: Callable[[], Any] | None) -> EstimatorGrid:
    _set_final_estimators(estimator)
    return EstimatorGrid((Candidate(_get_model_name(estimator)),), estimator, builder)


def _get_model_name(model: Any) -> str:
    if is_pipeline(model):
        return _get_model_name(model.steps[-1][1]) + " pipeline"
    return model if isinstance(model, str) else type(model).__name__


def is_builder(value: Any) -> bool:
    """Return whether `value` is a function that can be called without arguments."""
    if hasattr(value, "fit") or not callable(value):
        return False
    try:
        inspect.signature(value).bind()
    except TypeError, ValueError:
        return False
    return True


def _set_final_estimators(model: Any) -> None:
    """Set the default `final_estimator`, without which stacking hides its prediction methods."""
    for component in list_components(model):
        if get_sklearn_name(component).startswith("Stacking") and component.final_estimator is None:
            component.final_estimator = (
                LogisticRegression() if is_classifier(component) else RidgeCV()
            )


def _format_values(values: tuple[object, ...]) -> list[str]:
    """Format `values` with as few significant digits as distinguish them."""
    for digits in (4, 8, 17):
        texts = [f"{v:.{digits}g}" if isinstance(v, float) else str(v) for v in values]
        if len(set(texts)) == len(texts):
            return [" ".join(text.split()) for text in texts]
    return [repr(value) for value in values]
