"""`--new` with a target: the error on the new rows, against scikit-learn's metrics."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, mean_squared_error

from biasvar.cli.main import main

pytestmark = pytest.mark.usefixtures("one_thread", "small_diagnosis")


def draw_table(seed, shift=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=120), "weight": rng.uniform(0.2, 3, 120)})
    return table.assign(price=table.x + shift + rng.normal(size=120))


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_command(old, new, *flags, command="select"):
        old.to_csv("old rows.csv", index=False)
        new.to_csv("new.csv", index=False)
        files = ["old rows.csv", "--new", "new.csv", "--predictions", "out.csv"]
        assert main([command, *files, "--target", "price", "--features", "x", *flags]) == 0
        return capsys.readouterr().err, pd.read_csv("out.csv")

    return run_command


def parse_error(messages):
    return pytest.approx(
        float(re.search(r"with a target, .*? is ([\d.]+)", messages)[1]), rel=0.006
    )


def test_a_worse_error_comes_with_the_shift_command(run_command):
    new = draw_table(1, shift=2)
    new.loc[:9, "price"] = np.nan
    flags = ["--model", "linear", "--sample-weight", "weight", "--noise", "1", "--no-remedies"]
    messages, rows = run_command(draw_table(0), new, *flags, command="diagnose")
    rows = rows.dropna(subset="price")
    expected = mean_squared_error(rows.price, rows.predicted, sample_weight=rows.weight)
    assert expected == parse_error(messages)
    assert "On the 110 new rows" in messages
    assert "is significantly worse" in messages
    assert messages.splitlines()[-1] == (
        "  biasvar shift 'old rows.csv' new.csv --target price --sample-weight weight "
        "--features x --model linear"
    )


def test_a_curve_is_scored_and_not_worse_on_rows_of_the_same_kind(run_command):
    messages, rows = run_command(draw_table(0), draw_table(1), "--degrees", "1")
    assert mean_squared_error(rows.price, rows.predicted) == parse_error(messages)
    assert "not significantly worse" in messages
    assert "biasvar shift" not in messages


def test_a_new_class_has_a_probability_of_zero(run_command):
    old, new = (
        t.assign(price=np.where(t.price > 0, "up", "down")) for t in map(draw_table, (0, 1))
    )
    messages, rows = run_command(old, new, "--model", "linear")
    assert brier_score_loss(rows.price == "up", rows.p_up) == parse_error(messages)
    new.loc[:29, "price"] = "flat"
    messages, rows = run_command(old, new, "--model", "linear")
    probabilities = rows.assign(p_flat=0.0)[["p_down", "p_flat", "p_up"]]
    assert brier_score_loss(rows.price, probabilities, scale_by_half=True) == parse_error(messages)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (draw_table(1).drop(columns="price"), None),
        (draw_table(1).assign(price=np.nan), None),
        (draw_table(1, shift=9)[:3], "too few to test"),
        (draw_table(1).assign(price="on request"), "not scored"),
    ],
)
def test_an_unusable_target_does_not_prevent_predictions(run_command, new, expected):
    messages, rows = run_command(draw_table(0), new, "--model", "linear")
    assert rows.predicted.notna().all()
    assert expected in messages if expected else "new row" not in messages


@pytest.mark.parametrize(
    ("flags", "ending"),
    [
        ([], "--model linear"),
        (["--model", "tree,linear"], "--model linear"),
        (["--degrees", "2"], "--features x"),
    ],
)
def test_the_shift_command_names_the_best_model_if_it_can(run_command, flags, ending):
    messages, _ = run_command(draw_table(0), draw_table(1, shift=3), *flags)
    assert messages.splitlines()[-1].endswith(ending)
    assert ("--model cannot name" in messages) == ("--degrees" in flags)


def test_the_shift_command_leaves_out_leaking_features(run_command):
    old, new = (t.assign(copy=2 * t.price) for t in (draw_table(0), draw_table(1, shift=3)))
    flags = ["--features", "copy", "--model", "linear", "--noise", "1", "--no-remedies"]
    messages, _ = run_command(old, new, *flags, command="diagnose")
    assert messages.splitlines()[-1].endswith("--features x --model linear")


def test_the_coverage_of_the_intervals_is_printed(run_command):
    flags = ["--model", "linear", "--level", "0.8"]
    messages, rows = run_command(draw_table(0), draw_table(1), *flags)
    coverage = rows.price.between(rows.predicted_low, rows.predicted_high).mean()
    assert coverage == pytest.approx(0.8, abs=0.1)
    assert "The 80% prediction intervals covered" in messages
    assert f"They cover {coverage:.1%} of the 120 new targets." in messages
    messages, _ = run_command(draw_table(0)[:12], draw_table(1), "--model", "linear")
    assert "Use --level 0.923 or lower." in messages


def test_the_level_sets_both_intervals_of_a_curve(run_command):
    _, wide = run_command(draw_table(0), draw_table(1), "--degrees", "1")
    _, narrow = run_command(draw_table(0), draw_table(1), "--degrees", "1", "--level", "0.5")
    for name in ("predicted_low", "x_read_back_low"):
        assert (narrow[name] > wide[name]).all()


def test_the_level_needs_new_rows(capsys):
    assert main(["select", "example:diabetes", "--target", "progression", "--level", "0.9"]) == 2
    assert "needs --new" in capsys.readouterr().err
