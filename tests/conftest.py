"""Fixtures for the whole test suite."""

import gc
import os
from functools import cache
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from biasvar.fitting.execution import process_state
from biasvar.fitting.execution.runner import Runner

# Tests run in parallel, where a busy-waiting OpenMP thread would take another test's core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(scope="session", autouse=True)
def reduce_overhead():
    """Speed up the thousands of tiny fits that most tests make, whose time is mostly overhead."""
    import numpy as np
    import sklearn.ensemble  # noqa: F401 (it loads the OpenMP thread pool)
    from sklearn.base import BaseEstimator
    from sklearn.utils import validation

    def is_frame_or_series(value, original=validation._nw_is_into_df_or_series):
        return type(value) is not np.ndarray and original(value)

    gc.set_threshold(50_000)
    # pytest-xdist already uses every core, so only a test that passes `n_jobs` runs in parallel.
    with threadpool_limits(1), pytest.MonkeyPatch.context() as patch:
        patch.setattr(process_state, "_count_quota_cores", lambda: 1)
        # scikit-learn asks narwhals whether each array is a data frame, which is slow.
        patch.setattr(validation, "_nw_is_into_df_or_series", is_frame_or_series)
        # scikit-learn inspects a class's signature again for every tree of a forest.
        get_names = cache(BaseEstimator._get_param_names.__func__)
        patch.setattr(BaseEstimator, "_get_param_names", classmethod(lambda cls: [*get_names(cls)]))
        yield


@pytest.fixture(scope="session")
def reference_data():
    """The directory of public tables with published results, which is not in the repository."""
    directory = os.environ.get("BIASVAR_DATA")
    if not directory:
        pytest.skip("BIASVAR_DATA does not name the directory of reference tables")
    return Path(directory)


@pytest.fixture(autouse=True)
def no_unexpected_fallback(request, monkeypatch):
    """Fail on a fallback that no `falls_back` mark names: it would hide a broken shortcut."""
    messages = set()
    run = Runner.run

    def run_and_record(*arguments):
        outcomes = run(*arguments)
        if "-search-" in arguments[2]:  # a search tries penalties at which refitting is expected
            return outcomes
        notes = (note for outcome in outcomes for note in outcome.log.notes)
        messages.update(note.message for note in notes if note.code.endswith("fallback"))
        return outcomes

    monkeypatch.setattr(Runner, "run", run_and_record)
    yield
    expected = [cause for mark in request.node.iter_markers("falls_back") for cause in mark.args]
    assert [text for text in messages if not any(cause in text for cause in expected)] == []


@pytest.fixture
def one_thread():
    """Limit native thread pools. A final fit uses all cores, and is slow if they are busy."""
    import sklearn.ensemble  # noqa: F401 (it loads the thread pool)

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def small_ensembles():
    """Give the built-in models few trees, steps and repeats, where their accuracy is not tested.

    Worker processes do not see the patches.
    """
    from biasvar.evaluation.decomposition import subset_splits
    from biasvar.evaluation.prediction_intervals import quantile_forest
    from biasvar.models import single_models
    from biasvar.models.compute_budget import DEFAULT_BUDGET

    def count_repeats(row_count, is_builtin, original=subset_splits.count_repeats):
        return 1 if is_builtin else original(row_count, is_builtin)

    def wrap_builder(build):
        def build_small(*arguments):
            model = build(*arguments)
            if hasattr(model, "n_estimators"):
                model.set_params(n_estimators=5)
            if hasattr(model, "max_leaf_nodes") and hasattr(model, "max_iter"):
                model.set_params(max_iter=12, learning_rate=0.35)
            return model

        return build_small

    budget = {
        "forest_tree_count": 5,
        "min_residual_trees": 5,
        "max_residual_trees": 5,
        "min_boosting_rounds": 12,
        "max_boosting_rounds": 12,
        "min_coarse_steps": 2,
        "max_coarse_steps": 2,
        "max_fine_steps": 2,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_build_regressor", "_build_classifier"):
            patch.setattr(single_models, name, wrap_builder(getattr(single_models, name)))
        for name, value in budget.items():
            patch.setitem(vars(DEFAULT_BUDGET), name, value)
        patch.setattr(subset_splits, "count_repeats", count_repeats)
        patch.setattr(quantile_forest, "TREE_COUNT", 10)
        yield


@pytest.fixture
def small_diagnosis(small_ensembles, monkeypatch):
    """Shrink a diagnosis further, where the blend, the search and the precision are not tested.

    The blend has only its first stage, the folds are not repeated, and the search is short.
    """
    from biasvar.diagnostics.remedies.proposals import boosting, changes
    from biasvar.diagnostics.remedies.search import budget
    from biasvar.evaluation.decomposition import subset_splits
    from biasvar.models.compute_budget import DEFAULT_BUDGET

    monkeypatch.setitem(vars(DEFAULT_BUDGET), "max_relative_cost", 1.0)
    monkeypatch.setattr(subset_splits, "count_repeats", lambda *_: 1)
    monkeypatch.setattr(budget, "FAST_TRIAL_COUNT", 5)
    monkeypatch.setattr(budget, "FAST_FINALIST_COUNT", 2)
    monkeypatch.setattr(boosting, "FAST_ROUND_COUNT", 20)
    monkeypatch.setattr(changes, "BAGGED_TREE_COUNT", 3)
