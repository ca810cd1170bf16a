"""Curves on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import biasvar as bv
from biasvar.cli.main import main

X = np.repeat([1.0, 2, 5, 10, 20, 40], 3)
TABLE = pd.DataFrame({"conc": X, "sd": 0.002 + X / 4000})
TABLE["signal"] = np.random.default_rng(0).normal(2 * X / (30 + X), TABLE.sd).round(4)
COMMAND = ["select", "table.csv", "--target", "signal", "--sigma", "sd"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)


def test_flags_give_the_same_result_as_python(capsys):
    flags = ["--law", "michaelis_menten", "--splines", "4", "--degrees", "1-2", "--no-intercept"]
    assert main([*COMMAND, *flags, "--json"]) == 0
    models = [bv.polynomials([1, 2], intercept=False), bv.splines(4), bv.law("michaelis_menten")]
    expected = bv.select(models, TABLE[["conc"]], TABLE.signal, sigma=TABLE.sd).to_dict()
    printed = json.loads(capsys.readouterr().out)
    assert printed["best"] == "michaelis_menten"
    assert all(printed[key] == expected[key] for key in ("rows", "equation", "lack_of_fit"))


def test_new_rows_are_predicted_or_inverted(tmp_path):
    (tmp_path / "new.csv").write_text("sample,Signal,conc\nA,0.5,\nB,,7\nC,1.5,\nD,,\n")
    files = ["--new", "new.csv", "--predictions", "out.csv"]
    assert main([*COMMAND, "--law", "michaelis_menten", *files]) == 0
    fit = bv.select(bv.law("michaelis_menten"), X, TABLE.signal, sigma=TABLE.sd).model
    written = pd.read_csv("out.csv", index_col="sample")
    assert_allclose(written.filter(like="read_back").loc["A"], fit.invert(0.5))
    expected = [fit.predict(7), *fit.predict_interval(7)]
    assert_allclose(written.filter(like="predicted").loc["B"], expected)
    remarks = ["", "", "outside the calibrated range", "nothing to work from"]
    assert written.remark.fillna("").tolist() == remarks


def test_one_figure_can_be_saved_alone(tmp_path):
    assert main([*COMMAND, "--degrees", "1-3", "--out", "fit.svg", "--view", "fit"]) == 0
    text = (tmp_path / "fit.svg").read_text()
    assert "residual" in text
    assert "Test and training error" not in text


def test_curve_grids_are_named_by_their_kind(capsys):
    flags = ["--degrees", "1-2", "--splines", "2-3", "--model", "baseline", "--json"]
    assert main([*COMMAND, *flags]) == 0
    labels = [row["model"] for row in json.loads(capsys.readouterr().out)["rows"]]
    assert {"polynomials, degree 1", "splines, df=2"} <= set(labels)
    result = bv.select([bv.polynomials([1, 2]), bv.splines([2, 3])], X, TABLE.signal)
    assert [grid.name for grid in result.run.families] == ["polynomials", "splines"]


def test_diagnosed_curve_predicts_new_rows(tmp_path):
    (tmp_path / "new.csv").write_text("conc\n7\n")
    flags = ["--degrees", "2", "--no-remedies", "--new", "new.csv", "--predictions", "out.csv"]
    assert main(["diagnose", *COMMAND[1:], *flags]) == 0
    model = bv.select(bv.polynomials(2), X, TABLE.signal, sigma=TABLE.sd).model
    assert_allclose(pd.read_csv("out.csv").predicted, model.predict(7))


def test_fix_applies_to_each_law_that_has_the_parameter(capsys):
    laws = ["--law", "exponential,michaelis_menten"]
    assert main([*COMMAND, *laws, "--fix", "vmax=2", "--json"]) == 0
    labels = [row["model"] for row in json.loads(capsys.readouterr().out)["rows"]]
    assert labels == ["exponential", "michaelis_menten (vmax=2)"]
    for flags, message in (
        ([*laws, "--fix", "top=2"], "Unknown parameter 'top'"),
        ([*laws, "--fix", "vmax"], "a name and a number"),
        ([*laws, "--fix", "km=1,km=2"], "names km twice"),
        (["--degrees", "1", "--fix", "km=1"], "Give --law too"),
    ):
        assert main([*COMMAND, *flags]) != 0
        assert message in capsys.readouterr().err


def test_unknowns_are_saved_listed_and_drawn():
    new = {"sample": ["<A>", "B", "control"], "signal": [0.5, 3, 0.5], "conc": [None, None, 10]}
    pd.DataFrame(new).to_csv("new.csv", index=False)
    flags = ["--law", "michaelis_menten", "--new", "new.csv", "--predictions", "read.csv"]
    assert main([*COMMAND, *flags, "--level", "0.9", "--out", "a.html", "--out", "a.json"]) == 0
    expected = pd.read_csv("read.csv").filter(like="read_back").iloc[0]
    result = bv.load("a.json")
    inside, outside = result.unknowns.rows
    assert_allclose([inside.x, inside.low, inside.high], expected, rtol=1e-9)
    assert (outside.name, outside.x) == ("B", None)
    html = Path("a.html").read_text(encoding="utf-8")
    for text in ("&lt;A&gt;</th>", "&lt;A&gt;</text>", "90% CI", "never gives it", "(1 of 2)"):
        assert text in html
    [markers] = [line for line in result.plot(view="fit").lines if line.get_label() == "unknowns"]
    assert_allclose(markers.get_xydata(), [[inside.x, 0.5]])
