"""`diagnose(time_limit=)`, on a fake clock."""

import html
import json
import math

import numpy as np
import pytest
from fake_clock import CLOCK, TimedRidge
from helpers import get_note_text

import biasvar as bv
from biasvar.cli.main import main
from biasvar.diagnostics import subset_findings
from biasvar.fitting.engines.blend import BaseEstimatorEngine

pytestmark = pytest.mark.usefixtures("small_ensembles")
WITHOUT_BLEND = {"noise": 1.0, "remedies": False}


def make_table(row_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 3))
    return X, X[:, 0] + X[:, 1] + rng.normal(size=row_count)


def diagnose_within(seconds, X, y, models, **options):
    """Return the result and its note, after checking the elapsed time."""
    result = bv.diagnose(X, y, models, time_limit=CLOCK.start_deadline(seconds), **options)
    assert CLOCK.time <= 1.05 * seconds
    return result, get_note_text(result, "time_limit")


@pytest.fixture
def timed_blend(monkeypatch):
    """Each base estimator takes 10 ms, and as much again for each 100 rows."""

    def fit(engine, sample, *arguments, original=BaseEstimatorEngine.fit):
        CLOCK.advance(0.01 * len(engine.grid) * (1 + len(sample) / 100))
        return original(engine, sample, *arguments)

    monkeypatch.setattr(BaseEstimatorEngine, "fit", fit)


@pytest.mark.parametrize("time_limit", [0, -1, math.nan, "5", True])
def test_an_invalid_limit_is_refused(time_limit):
    with pytest.raises(bv.InputError, match="time_limit must be a number of seconds above 0"):
        bv.diagnose(*make_table(50), time_limit=time_limit)


def test_twice_the_unlimited_time_gives_the_unlimited_result():
    table, model = make_table(250), TimedRidge(fixed=0.1, scale=1)
    CLOCK.start_deadline(None)
    expected = bv.diagnose(*table, model)
    assert diagnose_within(2 * CLOCK.time, *table, model)[0] == expected


@pytest.mark.parametrize("power", [1, 2])
def test_a_large_table_is_sampled_to_use_over_half_of_the_time(power):
    X, y = make_table(30_000)
    model = TimedRidge(fixed=0.01, scale=1, power=power)
    result, note = diagnose_within(30, X, y, model, **WITHOUT_BLEND)
    assert CLOCK.time > 15
    assert f"sample of {result.run.rows:,} of the 30,000 rows" in note
    assert result.rows[0].n_train == result.run.rows
    assert "Collect more rows" not in str(result)
    assert result.model.estimator_.coef_ == pytest.approx(TimedRidge().fit(X, y).coef_)


def test_finished_folds_equal_those_of_the_unlimited_run():
    table, model = make_table(150), TimedRidge(fixed=1)
    result, note = diagnose_within(19, *table, model, **WITHOUT_BLEND)
    expected = bv.diagnose(*table, model, **WITHOUT_BLEND)
    assert "fitted 2 of 20 splits" in note
    assert result.run.splitting.startswith("the first 2 of 5 shuffled folds")
    frame = expected.predictions()
    [row], [full_row] = result.rows, expected.rows
    assert row.error == pytest.approx(frame.loss[frame.fold < 2].mean(), rel=0.05)
    for name in ("error", "variance"):
        width, full_width = (r[f"{name}_high"] / r[f"{name}_low"] for r in (row, full_row))
        assert width > full_width
    assert result.predictions().predicted.equals(frame.predicted)


@pytest.mark.parametrize(
    ("seconds", "expected_text"), [(1.5, "variance was not measured"), (4, "Only some subsets")]
)
def test_a_few_fits_give_a_result(seconds, expected_text):
    result, note = diagnose_within(seconds, *make_table(150), TimedRidge(fixed=1), **WITHOUT_BLEND)
    assert expected_text in note
    # The variance of least squares is the noise times the coefficients per row.
    assert result.rows[0].variance_low <= 4 / 150 <= result.rows[0].variance_high


def test_a_slow_grid_loses_candidates_across_its_range():
    grid = bv.vary(TimedRidge(fixed=0.1), alpha=range(1, 9))
    result, note = diagnose_within(6, *make_table(150), grid, **WITHOUT_BLEND)
    assert [row.value for row in result.rows] == [1, 5]
    assert "leaves out alpha=2, alpha=3" in note


@pytest.mark.usefixtures("timed_blend")
def test_a_reduced_blend_bounds_the_noise_only_from_above():
    result, note = diagnose_within(3, *make_table(400), None)
    assert "The blend lacks" in note
    assert result.row("blend").noise_low == 0


@pytest.mark.usefixtures("timed_blend")
def test_a_fast_model_keeps_its_rows_when_the_blend_cannot():
    result, note = diagnose_within(8, *make_table(3000), TimedRidge(), remedies=False)
    assert result.run.rows == 3000
    assert "The blend was fitted to at most" in note
    assert 0 < result.rows[0].noise_low < 1 < result.rows[0].noise_high


@pytest.mark.parametrize("seconds", [2.5, 12])
@pytest.mark.parametrize("option", ["groups", "time"])
def test_dependent_rows_give_finite_intervals(option, seconds):
    X, y = make_table(160)
    values = np.arange(160) // 20
    options = {option: values, **WITHOUT_BLEND}
    result, note = diagnose_within(seconds, X, y + values, TimedRidge(fixed=1), **options)
    assert note
    assert 0 < result.rows[0].error_low < result.rows[0].error_high < math.inf


def test_a_built_in_grid_is_rebuilt_for_a_sample_of_a_scaled_target():
    X, y = make_table(300)
    grid = bv.vary("tree", max_depth=[2, 4])
    result = bv.diagnose(X, 1e-5 * y, grid, time_limit=1e-6, noise=0.0, remedies=False)
    assert (result.run.rows, result.rows[0].params) == (100, {"max_depth": 2})


def test_a_sample_retains_a_rare_class():
    X, y = make_table(20_000)
    result = bv.diagnose(X, y > 4.4, "linear", time_limit=1e-6, noise=0.0, remedies=False)
    assert result.run.rows < 5000
    assert (result.predictions().actual == True).sum() >= 9  # noqa: E712


def test_a_small_design_with_a_slow_model_uses_subsets():
    x = np.repeat(np.arange(10.0), 4)
    y = x + np.random.default_rng(0).normal(size=40)
    assert not diagnose_within(30, x, y, TimedRidge(fixed=1), remedies=False)[1]
    assert "not each level" in diagnose_within(12, x, y, TimedRidge(fixed=1), remedies=False)[1]


def test_both_diagnoses_of_a_leaking_table_share_the_limit():
    X, y = make_table(150)
    X[:, 2] = y
    result, note = diagnose_within(30, X, y, TimedRidge(fixed=1), remedies=False)
    assert "cleaned data was reduced" in note
    assert get_note_text(result.leak_free(), "time_limit")
    result, note = diagnose_within(1.2, X, y, TimedRidge(fixed=1), remedies=False)
    assert "no second result" in note
    assert result.leak_free() is None
    assert "also shown" not in get_note_text(result, "leak")


def test_skipped_work_does_not_read_as_a_finding(monkeypatch, tmp_path):
    monkeypatch.setattr(subset_findings, "MIN_ANALYSIS_SECONDS_PER_COLUMN", 1)
    result, note = diagnose_within(1.5, *make_table(150), TimedRidge(fixed=1))
    assert "outliers was skipped" in note
    assert "remedies were not evaluated" in note
    assert (result.segments, result.missed) == (None, None)
    result.save(tmp_path / "result.json")
    loaded = bv.load(tmp_path / "result.json")
    assert loaded == result
    assert "time limit of 1.5 s" in str(loaded)
    assert "uniform" not in str(loaded)
    loaded.save(tmp_path / "report.html")
    assert note in html.unescape((tmp_path / "report.html").read_text())


@pytest.mark.parametrize(("row_count", "expected_codes"), [(150, {"resumed"}), (3000, set())])
def test_a_checkpoint_serves_runs_with_any_limit(row_count, expected_codes, tmp_path):
    table, model = make_table(row_count), TimedRidge(fixed=0.2, scale=1)
    options = {"checkpoint": tmp_path, **WITHOUT_BLEND}
    for seconds in (6, 8, 6):
        assert not get_note_text(diagnose_within(seconds, *table, model, **options)[0], "redone")
    resumed = bv.diagnose(*table, model, **options)
    assert {note.code for note in resumed.notes} & {"resumed", "redone"} == expected_codes
    assert resumed.rows == bv.diagnose(*table, model, **WITHOUT_BLEND).rows


def test_a_progress_function_reaches_its_total():
    calls = []
    options = {"progress": lambda *counts: calls.append(counts), **WITHOUT_BLEND}
    diagnose_within(19, *make_table(150), TimedRidge(fixed=1), **options)
    assert (calls[0], calls[-1]) == ((1, 80), (14, 14))


def test_progress_names_each_stage_and_the_time_left(capsys):
    diagnose_within(10_000, *make_table(100), TimedRidge(fixed=1), progress=True)
    lines = capsys.readouterr().err.splitlines()
    titles = dict.fromkeys(line.partition(":")[0] for line in lines)
    assert [*titles] == ["Fitting the models", "Analyzing the errors", "Evaluating remedies"]
    # The second line is printed after 12 s.
    assert int(lines[1].split()[-3]) == pytest.approx(CLOCK.time - 12, rel=0.4)


def test_the_command_has_the_flag(capsys):
    command = ["diagnose", "example:diabetes", "--target", "progression", "--model", "ridge"]
    assert main([*command, "--time-limit", "0"]) == 2
    assert main([*command, "--time-limit", "1e-6", "--json"]) == 0
    notes = json.loads(capsys.readouterr().out)["notes"]
    assert "time_limit" in [note["code"] for note in notes]


def test_a_reduced_search_does_not_show_that_little_is_reducible():
    result, note = diagnose_within(3, *make_table(30_000), TimedRidge(fixed=0.01, scale=1, power=1))
    assert "sample of" in note
    assert result.verdict == "unclear"
