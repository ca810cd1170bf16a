"""Sharing a pipeline's early steps between the candidates of a grid.

The head is the steps before the varied one, and is fitted once for each training set. The tail is
the remaining steps, and may have a shortcut of its own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from biasvar.data.containers import as_table, copy_for_model
from biasvar.data.dataset import Dataset, Sample
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.model_errors import wrap_model_errors, wrap_output_errors
from biasvar.fitting.engines.estimators.model_factory import ModelFactory, decode_targets
from biasvar.fitting.engines.refit import Refit
from biasvar.fitting.engines.shortcuts.base import Shortcut
from biasvar.fitting.engines.shortcuts.linear_path import LinearPath
from biasvar.fitting.engines.shortcuts.scaled_path import ScaledPath
from biasvar.fitting.engines.shortcuts.supported_parameters import (
    accept_any,
    accept_values,
    is_boolean,
    is_supported,
)
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.cloning import clone_estimator
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import get_sklearn_name
from biasvar.utils.arrays import Floats, Table

# The assumed fraction of a pipeline's fit time that its tail takes.
TAIL_COST_FRACTION = 0.8
_PIPELINE_PARAMETERS = accept_any("steps", "verbose")
# `with_mean` does not affect a linear model, whose intercept absorbs the feature means.
_SCALER_PARAMETERS = {"with_std": accept_values(True), "with_mean": is_boolean, "copy": is_boolean}


def find_pipeline_engine(
    grid: EstimatorGrid,
    output_spec: OutputSpec,
    data: Dataset,
    find_tail_shortcut: Callable[[CandidateGrid], Engine | None],
) -> Engine | None:
    """Return an engine that shares the head of the pipeline in `grid`, or None."""
    if (tail_start := _find_tail_start(grid)) is None:
        return None
    pipeline = grid.estimator
    tail_grid = _build_tail_grid(grid, tail_start)
    tail = find_tail_shortcut(tail_grid)
    is_standardized = tail_start == 1 and _is_supported_scaler(pipeline[0])
    is_standardized = is_standardized and data.is_dense_float64
    # A single candidate shares no head with another, and can gain only from the tail's shortcut.
    if len(grid) == 1 and not (is_standardized and tail):
        return None
    tail_engine = tail if isinstance(tail, Refit) else Refit(tail_grid, output_spec, "")
    engine = SharedSteps(grid, clone_estimator(pipeline[:tail_start]), tail_engine)
    if not engine.has_same_seeds_as_refit():
        return None
    return ScaledPath(engine, tail) if is_standardized and isinstance(tail, LinearPath) else engine


def _find_tail_start(grid: EstimatorGrid) -> int | None:
    """Return the index of the varied step (the last, if none varies), or None to share nothing."""
    pipeline = grid.estimator
    if get_sklearn_name(pipeline) != "Pipeline" or not is_supported(pipeline, _PIPELINE_PARAMETERS):
        return None
    step_names: list[str] = [name for name, _ in pipeline.steps]
    varied_step = (grid.parameter or step_names[-1]).partition("__")[0]
    varies_estimators = any(hasattr(value, "get_params") for value in grid.values)
    if varied_step not in step_names[1:] or varies_estimators:
        return None
    return step_names.index(varied_step)


def _build_tail_grid(grid: EstimatorGrid, tail_start: int) -> EstimatorGrid:
    """Return the grid of the steps from `tail_start` on, unwrapped if only the last one is left."""
    pipeline = grid.estimator
    step_parameter = (grid.parameter or "").partition("__")[2]
    replaces_step = grid.parameter is not None and not step_parameter
    if tail_start < len(pipeline) - 1 or replaces_step:
        return replace(grid, estimator=pipeline[tail_start:])
    candidates = tuple(
        replace(candidate, params={step_parameter: candidate.value} if step_parameter else {})
        for candidate in grid.candidates
    )
    return replace(grid, estimator=pipeline[-1], candidates=candidates)


def _is_supported_scaler(step: Any) -> bool:
    return get_sklearn_name(step) == "StandardScaler" and is_supported(step, _SCALER_PARAMETERS)


class SharedSteps(Shortcut):
    """Fits the `head` pipeline once for each training set, and the `tail` engine to its output."""

    name = "shared steps"
    supports_weights = True

    def __init__(self, grid: CandidateGrid, head: Any, tail: Refit) -> None:
        reason = "earlier steps are fitted once"
        if isinstance(tail, Shortcut):
            reason += f", then the {tail.name}: {tail.reason}"
        super().__init__(grid, tail.output_spec, reason)
        self.head = ModelFactory(head, "", first_seed=len(tail.get_factory(0).unseeded))
        self.tail = tail

    @property
    def fit_cost(self) -> float:
        if isinstance(self.tail, Shortcut):
            return self.tail.fit_cost
        return TAIL_COST_FRACTION * len(self.grid)

    def has_same_seeds_as_refit(self) -> bool:
        """Return whether every step draws the same random numbers as in the whole pipeline."""
        # A shortcut varies a numeric parameter, which adds no source of randomness.
        count = 1 if isinstance(self.tail, Shortcut) else len(self.grid)
        factories = [self.tail.get_factory(index) for index in range(count)]
        # The head's seeds follow the tail's, so every tail must need the same number of seeds.
        if len({len(factory.unseeded) for factory in factories}) > 1:
            return False
        # In the whole pipeline, the tail would continue the head's stream of the global RNG.
        return not (
            self.head.uses_global_rng and any(factory.uses_global_rng for factory in factories)
        )

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        y = decode_targets(sample, self.output_spec)
        with self.head.apply_config(seed):
            head = self.head.create_model(seed)
            X = _call_transformer(head, "fit_transform", sample.X, y)
        fit = self.tail.fit(sample.with_features(X), seed, log)

        def predict_transformed(predict: Callable[[Table], Floats], X: Table) -> Floats:
            with self.head.apply_config(seed + 1):
                X = _call_transformer(head, "transform", X)
            return predict(X)

        # The tail's training error is dropped, since `fit_transform` may differ from `transform`.
        vote = None if fit.vote is None else partial(predict_transformed, fit.vote)
        return Fit(partial(predict_transformed, fit.predict), vote=vote)


def _call_transformer(head: Any, method: str, X: Table, *targets: Any) -> Table:
    model_input = copy_for_model(X)
    with wrap_model_errors():
        # `getattr` itself raises if a step lacks the method.
        output = getattr(head, method)(model_input, *targets)
    with wrap_output_errors():
        return as_table(output)
