"""A path over `n_estimators` for LightGBM and XGBoost: one fit, and one pass over its trees."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from biasvar.data.dataset import Dataset, Sample
from biasvar.fitting.engines.base import Engine, Fit, OutputSpec
from biasvar.fitting.engines.block_log import BlockLog
from biasvar.fitting.engines.estimators.adapters import BoosterAdapter
from biasvar.fitting.engines.estimators.model_errors import wrap_model_errors
from biasvar.fitting.engines.estimators.model_output import align_predictions
from biasvar.fitting.engines.shortcuts.base import NeedsRefit, Shortcut
from biasvar.fitting.engines.shortcuts.supported_parameters import (
    SupportedParameters,
    accept_any,
    accept_values,
    is_count,
    is_grid_supported,
    is_positive,
)
from biasvar.models.estimator_grid import EstimatorGrid
from biasvar.models.inspection import get_library
from biasvar.utils.arrays import Array, Floats, Table

_TREE_BOOSTER: SupportedParameters = {
    "n_estimators": is_count,
    **accept_any(
        "learning_rate", "max_depth", "min_child_weight", "max_delta_step", "max_bin", "subsample",
        "colsample_bytree", "reg_alpha", "reg_lambda", "scale_pos_weight", "monotone_constraints",
        "interaction_constraints", "max_cat_threshold", "max_cat_to_onehot",
        "tweedie_variance_power", "importance_type", "random_state", "n_jobs", "verbosity",
    ),
}  # fmt: skip
_LIGHTGBM: SupportedParameters = {
    **_TREE_BOOSTER,
    "boosting_type": accept_values("gbdt", "gbrt", "goss"),
    **accept_any(
        "num_leaves", "min_child_samples", "min_split_gain", "subsample_freq", "subsample_for_bin",
        "feature_fraction_bynode", "extra_trees", "path_smooth", "min_data_in_bin", "class_weight",
        "is_unbalance", "alpha", "fair_c", "data_sample_strategy", "top_rate", "other_rate",
        "cat_l2", "cat_smooth", "min_data_per_group", "categorical_feature", "use_missing",
        "zero_as_missing", "boost_from_average", "bagging_seed", "feature_fraction_seed", "metric",
        "deterministic", "force_col_wise", "force_row_wise",
    ),
}  # fmt: skip
_XGBOOST: SupportedParameters = {
    **_TREE_BOOSTER,
    "booster": accept_values(None, "gbtree"),
    "device": accept_values(None, "cpu"),
    "tree_method": accept_values(None, "auto", "hist", "approx", "exact"),
    "quantile_alpha": is_positive,
    **accept_any(
        "gamma", "max_leaves", "grow_policy", "colsample_bylevel", "colsample_bynode",
        "num_parallel_tree", "base_score", "huber_slope", "missing", "enable_categorical",
        "feature_types", "feature_weights", "eval_metric", "validate_parameters",
    ),
}  # fmt: skip
_OBJECTIVES = {
    "LGBMRegressor": (
        None, "regression", "regression_l2", "l2", "mse", "rmse", "regression_l1", "l1", "mae",
        "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie",
    ),
    "LGBMClassifier": (None, "binary", "multiclass"),
    "XGBRegressor": (
        "reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:quantileerror",
        "reg:squaredlogerror", "reg:logistic", "reg:gamma", "reg:tweedie", "count:poisson",
    ),
    "XGBClassifier": ("binary:logistic", "multi:softprob"),
}  # fmt: skip
_SUPPORTED = {
    name: {
        **(_XGBOOST if name.startswith("XGB") else _LIGHTGBM),
        "objective": accept_values(*names),
    }
    for name, names in _OBJECTIVES.items()
}
# Maps from LightGBM's raw scores to its output. The one that reproduces `predict` is used.
_INVERSE_LINKS: tuple[Callable[[Floats], Floats], ...] = (
    np.asarray,
    np.exp,
    lambda raw: expit(np.column_stack([-raw, raw])),
    partial(softmax, axis=-1),
)
PROBE_ROW_COUNT = 8


def find_engine(
    grid: EstimatorGrid, output_spec: OutputSpec, data: Dataset | None
) -> Engine | None:
    if len(grid) < 2 or not is_grid_supported(grid, _SUPPORTED, ("n_estimators",)):
        return None
    return BoosterPath(grid, output_spec, "the longest run contains the shorter ones")


class BoosterPath(Shortcut):
    name = "boosting path"
    supports_weights = True
    releases_gil = True

    def fit_shared(self, sample: Sample, seed: int, log: BlockLog) -> Fit:
        round_counts = self.grid.values
        labels = self.output_spec.labels
        if labels is not None and sample.y.min() == sample.y.max():
            raise NeedsRefit("a single class")
        model, iter_stages = self._fit_longest_run(sample, seed, log)
        sorted_counts = sorted(round_counts)
        stage_spec = OutputSpec(labels, probabilities=labels is not None)

        def predict(X: Table) -> Floats:
            with wrap_model_errors():
                outputs = dict(zip(sorted_counts, iter_stages(X, sorted_counts), strict=False))
            if len(outputs) < len(round_counts):
                raise NeedsRefit("an unknown objective")
            stages = [
                align_predictions(outputs[count], model, X.shape[0], sample, stage_spec)
                for count in round_counts
            ]
            if labels is None or self.output_spec.probabilities:
                return np.stack(stages)
            return self.output_spec.to_votes(np.stack(stages))

        return Fit(predict)

    def _fit_longest_run(
        self, sample: Sample, seed: int, log: BlockLog
    ) -> tuple[Any, Callable[[Table, list[int]], Iterator[Array]]]:
        """Return the fitted model, and a function that yields its output after given rounds."""
        factory = self.get_factory(int(np.argmax(self.grid.values)))
        if get_library(factory.model) == "xgboost":
            model = factory.fit(sample, self.output_spec, seed, log)
            return model, partial(_iter_xgboost_stages, _unwrap(model))
        # A LightGBM round without a split adds no tree, and a later round may add one again.
        tree_counts = [0]
        callbacks = [lambda env: tree_counts.append(env.model.current_iteration())]
        model = factory.fit(sample, self.output_spec, seed, log, callbacks=callbacks)
        return model, partial(_iter_lightgbm_stages, tree_counts, _unwrap(model))


def _unwrap(model: Any) -> Any:
    return model.wrapped if isinstance(model, BoosterAdapter) else model


def _iter_lightgbm_stages(
    tree_counts: list[int], model: Any, X: Table, round_counts: list[int]
) -> Iterator[Array]:
    """Yield the output after each of the sorted `round_counts`, or nothing for an unknown link.

    `tree_counts[n]` is the number of iterations that the model contains after `n` rounds.
    """
    expected = getattr(model, "predict_proba", model.predict)(X[:PROBE_ROW_COUNT])
    boundaries = [tree_counts[count] for count in (0, *round_counts)]
    if not boundaries[-1]:
        return
    # The scikit-learn wrapper would validate X again for each range of iterations.
    predict_raw = partial(model.booster_.predict, raw_score=True, num_threads=model.n_jobs or 0)
    raw_scores: list[Floats] = []
    for start, end in pairwise(boundaries):
        count = end - start
        increment = predict_raw(X, start_iteration=start, num_iteration=count) if count else 0.0
        raw_scores.append(raw_scores[-1] + increment if raw_scores else np.asarray(increment))
    for inverse_link in _INVERSE_LINKS:
        actual = inverse_link(raw_scores[-1][:PROBE_ROW_COUNT])
        if actual.shape == expected.shape and np.allclose(actual, expected, 1e-10, 1e-14):
            yield from map(inverse_link, raw_scores)
            return


def _iter_xgboost_stages(model: Any, X: Table, round_counts: list[int]) -> Iterator[Array]:
    """Yield the output after each of the sorted `round_counts`.

    XGBoost sums in float32. To round as a refit does, it continues each sum from `base_margin`.
    """
    method = getattr(model, "predict_proba", model.predict)
    margins: Any = None
    for iteration_range in pairwise([0, *round_counts]):
        options = {"iteration_range": iteration_range, "base_margin": margins}
        margins = model.predict(X, output_margin=True, **options)
        yield margins if model.objective == "reg:squarederror" else method(X, **options)
