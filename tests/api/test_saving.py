"""Saving, loading, pickling and converting results."""

import csv
import dataclasses
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.labs import tradeoff
from biasvar.plotting.catalog import build_views

pytestmark = pytest.mark.usefixtures("small_diagnosis")

X, Y = bv.PROBLEMS["cubic"].sample(60)
GRID = bv.polynomials([1, 3])
SAMPLES = sorted((Path(__file__).parents[1] / "formats").glob("*.json"))
FACTORIES = {
    "Decomposition": lambda: bv.simulate(GRID, "cubic", n_rounds=3, x_test=[-1, 0, 1]),
    "CrossValidation": lambda: bv.cross_validate(GRID, X, Y),
    "Selection": lambda: bv.select(GRID, X, Y, outer_cv=2),
    "LearningCurve": lambda: bv.learning_curve(GRID, X, Y, noise=0.01),
    "Diagnosis": lambda: bv.diagnose(X, Y, GRID, noise=0.01),
    "PredictionDiagnosis": lambda: bv.diagnose_predictions(X, Y, 0.5 * X[:, 0]),
    "ShiftDiagnosis": lambda: bv.diagnose_shift(X, Y, X, Y + 1, "linear", remedies=False),
    "Lab": lambda: tradeoff.report([1], 2),
}


@pytest.mark.parametrize("kind", FACTORIES)
def test_a_result_is_frozen_and_survives_saving(tmp_path, kind):
    result = FACTORIES[kind]()
    contents = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert contents["kind"] == kind
    assert {"format", "loss", "rows", "notes", "run"} <= set(contents)
    assert {"model", "value", "n_train", "error", "error_low"} <= set(contents["rows"][0])
    assert result.to_frame().error.tolist() == [row["error"] for row in contents["rows"]]
    result.save(tmp_path / "result.json")
    for copy in (bv.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert (copy, str(copy)) == (result, str(result))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.loss = "other"
    with pytest.raises(TypeError):
        result.rows[0]["error"] = 0


def test_there_is_a_sample_of_every_kind():
    assert {json.loads(path.read_text())["kind"] for path in SAMPLES} == set(FACTORIES)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_saved_formats_load_completely_and_can_be_drawn(path):
    result = bv.load(path)
    assert result.to_dict() == json.loads(path.read_text())
    for view in build_views(result).values():
        assert view.draw(Figure().add_subplot())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1", "not a whole"),
        ('{"kind": "Selection", "format": 1}', "not a whole"),
        ('{"kind": "Selection", "format": 99}', "newer"),
    ],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(bv.InputError, match=message):
        bv.load(tmp_path / "other.json")


def test_a_saved_selection_holds_no_model(tmp_path):
    FACTORIES["Selection"]().save(tmp_path / "result.json")
    with pytest.raises(bv.InputError, match="select"):
        bv.load(tmp_path / "result.json").model.predict(X)


@pytest.mark.parametrize(
    ("failure", "expected_type"),
    [(OSError(28, "No space left"), bv.InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, failure, expected_type):
    def raise_failure(_):
        raise failure

    path = tmp_path / "result.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", raise_failure)
    with pytest.raises(expected_type):
        FACTORIES["CrossValidation"]().save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_labels_stay_text_in_a_terminal_and_a_spreadsheet(tmp_path):
    result = bv.cross_validate({"=1+1": Ridge(), "\x1b[31m[red]\n": Ridge(2)}, X, Y)
    assert "\\x1b[31m[red]\\n" in str(result)
    assert "\x1b" not in str(result)
    result.save(tmp_path / "result.csv")
    with (tmp_path / "result.csv").open(newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["model"], float(first["error"])) == ("'=1+1", result.rows[0].error)


def test_any_parameter_value_fits_in_json():
    result = bv.cross_validate(bv.vary(Ridge(), tol=np.array([1e-4, 1.00001e-4])), X, Y)
    assert [row["model"] for row in json.loads(result.to_json())["rows"]] == [
        "tol=0.0001",
        "tol=0.000100001",
    ]
