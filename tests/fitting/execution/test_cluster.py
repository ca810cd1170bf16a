"""Runs on a Dask cluster give the same results as local ones."""

import json
import threading

import pytest
from helpers import get_note_text
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from slow_models import (
    Slow,
    make_importable,
    read_fit_pids,
    require_workers,
    start_cluster,
    wait_until,
)

import biasvar as bv
from biasvar.cli.main import main
from biasvar.fitting.execution import cluster as cluster_module

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("payload")]
X, Y = bv.PROBLEMS["friedman1"].sample(40)
MODELS = {
    "forest": bv.vary(RandomForestRegressor(n_jobs=-1), n_estimators=[1, 2]),
    "ridge": bv.vary(Ridge(), alpha=[0.1, 1]),
    "lambda": make_pipeline(FunctionTransformer(lambda X: X**2), Ridge()),
    "curves": bv.polynomials([1, 2]),
}
CALLS = {
    "simulate": lambda **options: bv.simulate(MODELS, "friedman1", 100, 4, **options),
    "select": lambda **options: bv.select(MODELS, X, Y, cv=2, outer_cv=2, **options),
    "loo": lambda **options: bv.cross_validate(MODELS["ridge"], X, Y, "loo", **options),
    "curve": lambda **options: bv.learning_curve(MODELS["curves"], X, Y, noise=1, **options),
    "diagnose": lambda **options: bv.diagnose(X, Y, Ridge(), noise=1, remedies=False, **options),
    "time_limit": lambda **options: CALLS["diagnose"](time_limit=1e6, **options),
}


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(2) as client_and_workers:
        yield client_and_workers


def test_a_killed_worker_changes_nothing(cluster, tmp_path, monkeypatch):
    client, (victim, survivor) = cluster
    fit_log = tmp_path
    monkeypatch.setenv("FIT_LOG", str(fit_log))

    def kill_worker():
        wait_until(lambda: read_fit_pids(fit_log).count(victim.pid) >= 2)
        victim.kill()

    def simulate(seconds, **options):
        return bv.simulate({"slow": Slow(seconds)}, "sine", n_rounds=40, **options)

    # Neither worker may finish the run while the other is still importing.
    client.run(exec, "import biasvar.fitting.jobs.round_job, sklearn.base")
    killer = threading.Thread(target=kill_worker)
    killer.start()
    result = simulate(0.04, client=client.scheduler.address)
    killer.join()
    assert set(read_fit_pids(fit_log)) >= {victim.pid, survivor.pid}
    assert read_fit_pids(fit_log).count(victim.pid) < 20
    assert "this took a while" in get_note_text(result, "warning")
    assert result.rows == simulate(0, n_jobs=1).rows


@pytest.mark.parametrize("name", CALLS)
def test_results_are_identical_serially_on_local_workers_and_on_a_cluster(cluster, name):
    expected = CALLS[name](n_jobs=1)
    assert CALLS[name](client=cluster[0]) == expected
    with require_workers():
        assert CALLS[name](n_jobs=2) == expected


def test_a_cluster_gets_the_module_that_the_command_names(cluster, tmp_path, capsys):
    with make_importable(tmp_path) as write_module:
        write_module("my_level", "LEVEL = 3")
        write_module(
            "my_file",
            "import numpy\nclass Model:\n def fit(self, X, y): pass\n def predict(self, X):\n"
            "  import my_level\n  return numpy.full(len(X), my_level.LEVEL)\n"
            "import biasvar\nzero = biasvar.Problem(lambda x: 0 * x, 1.0, (0, 1))",
        )
        command = ["simulate", "my_file:zero", "--model", "my_file:Model", "--n-rounds", "4"]
        assert main([*command, "--json", "--scheduler", cluster[0].scheduler.address]) == 0
    output = json.loads(capsys.readouterr().out)
    assert (output["rows"][0]["error"], output["notes"]) == (pytest.approx(10), [])


def test_an_adaptive_cluster_scales_up_from_no_workers():
    fit = Slow.fit
    with start_cluster() as (client, _):
        client.cluster.adapt(minimum=0, maximum=2, interval="50ms")
        assert bv.cross_validate(Slow(), X, Y, client=client) == bv.cross_validate(Slow(), X, Y)
    # These workers share this process, and must not overwrite its classes with copies.
    assert Slow.fit is fit


@pytest.mark.falls_back("no workers")
def test_a_time_limit_ends_the_wait_for_workers():
    with start_cluster() as (client, _):
        result = CALLS["diagnose"](time_limit=0.5, client=client)
    assert "no workers" in get_note_text(result, "worker_fallback")


def test_a_scheduler_without_workers_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster_module, "WORKER_TIMEOUT", 0.1)
    with start_cluster() as (client, _), pytest.raises(bv.InputError, match="has no workers"):
        bv.cross_validate(Ridge(), X, Y, client=client)
