"""Fitting seeded copies of a model, and predicting with them."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any

import numpy as np
import sklearn

from biasvar.data.containers import copy_for_model, take_columns
from biasvar.data.dataset import Sample
from biasvar.fitting.engines.base import OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.adapters import (
    add_adapters,
    is_label_encoded,
    remove_adapters,
)
from biasvar.fitting.engines.estimators.early_stopping import (
    ValidationSplitter,
    has_early_stopping,
    has_early_stopping_in_search,
)
from biasvar.fitting.engines.estimators.model_errors import wrap_model_errors
from biasvar.fitting.engines.estimators.model_output import (
    align_predictions,
    compute_decision_scores,
)
from biasvar.fitting.engines.estimators.seeding import (
    can_use_global_rng,
    disable_parallel_shuffling,
    find_unseeded,
    set_seed,
)
from biasvar.fitting.engines.estimators.weight_routing import WeightRouting, resolve_weight_routing
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.cloning import is_rejected_by_clone
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import (
    get_final_step,
    get_library,
    is_booster,
    is_pairwise,
    is_user_code,
    list_components,
)
from biasvar.utils.arrays import Array, Floats, Table
from biasvar.utils.errors import Note
from biasvar.utils.seeds import seed_global_rngs
from biasvar.utils.threads import THREADS

WEIGHTS_UNUSED = Note(
    "weights_unused",
    "The model's fit does not accept sample_weight, so the weights are used only for scoring.",
)
RANK_DEFICIENT = Note(
    "lost_rank",
    "The linear fit treated its features as collinear although they are not, because they differ "
    "greatly in scale or lie far from 0. The errors are those of the model as given. Standardise x "
    "before taking powers, or use polynomials().",
)


class ModelFactory:
    """Fits seeded copies of an unfitted model, which is inspected only once to keep fits cheap.

    Parameters
    ----------
    model : estimator
        The unfitted model. It is never fitted itself.
    label : str
        The candidate's label, for notes.
    first_seed : int, default=0
        The offset from a fit's seed at which the seeds of the model's components start.
    build : callable, default=None
        Returns a new model for each fit, for a model that cannot be copied.
    """

    def __init__(
        self, model: Any, label: str, first_seed: int = 0, build: Callable[[], Any] | None = None
    ) -> None:
        self.model = model
        self.label = label
        self.first_seed = first_seed
        self.build = build

        components = list_components(model)
        self.unseeded = find_unseeded(components)
        self.boosters = [component for component in components if is_booster(component)]
        self.uses_global_rng = any(map(can_use_global_rng, components))
        # If a fit can mutate none of the attribute values, a faster shallow copy is enough.
        self.is_flat = not any(map(is_user_code, components)) and all(
            value is None or isinstance(value, str | int | float) for value in vars(model).values()
        )
        self.is_pairwise = is_pairwise(model)
        self.needs_validation_set = bool(self.boosters) and any(
            has_early_stopping(component) or has_early_stopping_in_search(component)
            for component in components
        )
        self.has_unclonable_component = any(map(is_rejected_by_clone, components[1:]))
        self.config = sklearn.get_config()
        # After one successful fit, scikit-learn's parameter validation is skipped.
        self.is_validated = False

    @classmethod
    def from_grid(cls, grid: CandidateGrid, candidate_index: int) -> ModelFactory:
        label = grid.labels[candidate_index]
        build = partial(grid.build_estimator, candidate_index)
        if not isinstance(grid, EstimatorGrid) or grid.builder is None:
            return cls(build(), label)
        with seed_global_rngs(0):
            return cls(build(), label, build=build)

    @cached_property
    def weight_routing(self) -> WeightRouting:
        with sklearn.config_context(**self.config):
            return resolve_weight_routing(self.model)

    def create_model(self, seed: int) -> Any:
        """Return a new unfitted model, with its unset seeds derived from `seed`."""
        model, unseeded, boosters = self._copy_model()
        # Counting from the end gives a step the same seed with or without the steps before it.
        for offset, component in enumerate(reversed(unseeded), self.first_seed):
            with wrap_model_errors():  # the seed attribute may be read-only
                set_seed(component, seed + offset)
        if self.uses_global_rng:
            disable_parallel_shuffling(model)
        _limit_threads(boosters)
        return model

    @contextmanager
    def apply_config(self, seed: int, **config_overrides: bool) -> Iterator[None]:
        """Apply the user's scikit-learn configuration, which workers lack, and seed global RNGs."""
        config = self.config | {"skip_parameter_validation": self.is_validated} | config_overrides
        rng_context = seed_global_rngs(seed) if self.uses_global_rng else nullcontext()
        with sklearn.config_context(**config), rng_context:
            yield

    def fit(
        self,
        sample: Sample,
        output_spec: OutputSpec,
        seed: int,
        log: BlockLog,
        **fit_parameters: Any,
    ) -> Any:
        """Return a new model fitted to `sample`. `fit_parameters` are passed to its `fit`.

        Raises `ModelError` if the model fails.
        """
        if self.needs_validation_set and sample.time is not None:
            sample = sample.take(np.argsort(sample.time, kind="stable"))
        config_overrides = {}
        if sample.weights is not None:
            config_overrides["enable_metadata_routing"] = self.weight_routing.uses_metadata_routing
            fit_parameters |= self._build_weight_parameters(sample.weights, log)
        X = self._prepare_input(sample.X, sample)
        y = decode_targets(sample, output_spec)
        needs_adapters = self._needs_adapters(y, output_spec)
        with self.apply_config(seed, **config_overrides):
            model = self.create_model(seed)
            if needs_adapters:
                model = add_adapters(model, ValidationSplitter(seed, sample.time, sample.group_ids))
            with wrap_model_errors():
                model.fit(X, y, **fit_parameters)
            if needs_adapters:
                model = remove_adapters(model)
        self.is_validated = True
        if _has_truncated_rank(model):
            log.add_note(RANK_DEFICIENT, self.label)
        return model

    def predict(
        self, model: Any, X: Table, sample: Sample, output_spec: OutputSpec, seed: int
    ) -> Floats:
        """Predict `X` with `model`, which `fit` returned for `sample` and `seed`.

        The result has shape (n_samples, *output_spec.shape). Raises `ModelError` if the model
        fails.
        """
        if output_spec.scores and not output_spec.decisions and hasattr(model, "predict_proba"):
            output_spec = OutputSpec(output_spec.labels, probabilities=True)
        model_input = self._prepare_input(X, sample)
        if output_spec.scores:
            assert output_spec.labels is not None
            with self.apply_config(seed + 1), wrap_model_errors():
                return compute_decision_scores(model, model_input, sample, output_spec.labels)
        with self.apply_config(seed + 1), wrap_model_errors():
            method = model.predict_proba if output_spec.probabilities else model.predict
            output = method(model_input)
        return align_predictions(output, model, X.shape[0], sample, output_spec)

    def _copy_model(self) -> tuple[Any, list[Any], list[Any]]:
        """Return a new model, with the unseeded components and the boosters inside it."""
        if self.build is not None:
            with wrap_model_errors():
                model = self.build()
            components = list_components(model)
            return model, find_unseeded(components), list(filter(is_booster, components))
        if self.is_flat:
            model = copy.copy(self.model)
            return model, [model] * len(self.unseeded), [model] * len(self.boosters)
        with wrap_model_errors():
            return copy.deepcopy((self.model, self.unseeded, self.boosters))

    def _build_weight_parameters(self, weights: Floats, log: BlockLog) -> dict[str, Floats]:
        if keyword := self.weight_routing.keyword:
            return {keyword: weights.copy()}
        log.add_note(WEIGHTS_UNUSED, self.label)
        return {}

    def _prepare_input(self, X: Table, training: Sample) -> Table:
        if self.is_pairwise and training.source_indices is not None:
            return take_columns(X, training.source_indices)
        # The model may overwrite its input, which other candidates share.
        return copy_for_model(X)

    def _needs_adapters(self, y: Array, output_spec: OutputSpec) -> bool:
        if self.needs_validation_set or self.has_unclonable_component:
            return True
        # XGBoost accepts only the labels 0, ..., n_classes - 1.
        has_xgboost = any(get_library(booster) == "xgboost" for booster in self.boosters)
        return has_xgboost and output_spec.labels is not None and not is_label_encoded(y)


def decode_targets(sample: Sample, output_spec: OutputSpec) -> Any:
    """Return a copy of the targets of `sample`, with class indices replaced by their labels."""
    return sample.y.copy() if output_spec.labels is None else output_spec.labels[sample.y]


def _limit_threads(boosters: list[Any]) -> None:
    """Cap each booster's `n_jobs` at the current thread limit, if there is one."""
    if not (max_threads := THREADS.get()):
        return
    for booster in boosters:
        if hasattr(booster, "n_jobs") and not 0 < (booster.n_jobs or 0) <= max_threads:
            booster.n_jobs = max_threads


def _has_truncated_rank(model: Any) -> bool:
    """Return whether a linear fit discarded a singular value larger than rounding error."""
    final_step = get_final_step(model)
    if not (hasattr(final_step, "singular_") and hasattr(final_step, "rank_")):
        return False
    discarded = final_step.singular_[final_step.rank_ :]
    return bool((discarded > 1e-14 * final_step.singular_[0]).any())
