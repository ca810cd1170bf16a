"""The reference ensemble under a compute budget, without a comparison around it."""

import numpy as np
from helpers import make_linear_data

import biasvar as bv
from biasvar.data.columns.profiles import profile_columns
from biasvar.data.dataset import Dataset
from biasvar.data.splitters.shared_subset_splitter import SharedSubsetSplitter
from biasvar.evaluation.noise.reference_ensemble import ReferenceJob, find_reference_candidates
from biasvar.fitting.execution.job import FIRST_STAGE
from biasvar.fitting.execution.runner import Runner
from biasvar.metrics.losses import SQUARED
from biasvar.models.builtin import build_blend_candidates
from biasvar.models.compute_budget import ComputeBudget
from biasvar.models.model_resolution import resolve_grids
from biasvar.utils.options import Options

X, Y = make_linear_data(n=100)
COLUMNS = profile_columns(X, Y, is_classification=False)


def fit_ensemble(budget):
    data = Dataset(X, Y)
    splitter = SharedSubsetSplitter.from_dataset(data, 0, 1)
    job = ReferenceJob(data, COLUMNS, splitter, SQUARED, 0, budget=budget)
    [outcome] = Runner(Options(n_jobs=1)).run([job], FIRST_STAGE, dict)
    return job.build_ensemble(outcome.summary)


def test_budget_skips_base_estimators_without_changing_the_others():
    larger = fit_ensemble(ComputeBudget(max_relative_cost=0.05))
    smaller = fit_ensemble(ComputeBudget(max_relative_cost=0.05, excluded_estimators=("linear",)))
    assert list(larger.scores) == ["baseline", "linear", "neighbours", "blend"]
    assert list(smaller.scores) == ["baseline", "neighbours", "blend"]
    np.testing.assert_array_equal(
        *(ensemble.get_predictions("neighbours").subset_levels[0] for ensemble in (larger, smaller))
    )
    noise = larger.estimate_noise().estimate
    assert noise.low < 0.25 < noise.high
    blend = smaller.build_blend().fit(X, Y)
    assert blend.weights_.tolist() == [weight for weight in smaller.weights.values() if weight]


def test_only_the_blend_and_its_base_estimators_share_its_fits():
    models = build_blend_candidates() | {"a": "forest", "b": bv.vary("boosting", max_iter=[5])}
    shared = find_reference_candidates(resolve_grids(models), ComputeBudget())
    assert list(shared) == ["baseline", "linear", "neighbours", "forest", "boosting", "blend"]
    budget = ComputeBudget(excluded_estimators=("forest",))
    assert shared.keys() - find_reference_candidates(resolve_grids(models), budget) == {"forest"}
    del models["blend"]
    assert find_reference_candidates(resolve_grids(models)) == {}
