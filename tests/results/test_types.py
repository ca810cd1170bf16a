"""Results are typed for editors and checkers, and still read as dicts."""

import json
import pickle
import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import make_linear_data

import biasvar as bv
from biasvar.results.rows import ComponentsRow, Forecast

PROGRAM = """
import biasvar as bv
result = bv.select("linear", [1], [1])
total: float = result.rows[0].error_high + result.row("linear")["error"]
seed: int | None = result.run.seed
result.rows[0].eror
result.run.engin
result.rows[0].bias_sq
bv.diagnose([1], [1]).forecast[0].ratio = 1
bv.selekt
"""


@pytest.mark.slow
def test_mypy_rejects_a_misspelt_field(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(__file__).parents[2])
    (tmp_path / "program.py").write_text(PROGRAM)
    report = api.run([str(tmp_path / "program.py")])[0]
    assert re.findall(r"program.py:(\d+): error", report) == ["6", "7", "8", "9", "10"]


def test_a_row_has_attributes_and_reads_as_a_dict():
    result = bv.cross_validate(bv.polynomials([1, 2]), *make_linear_data())
    row = result.rows[0]
    assert {"error", "error_low", "train_error"} <= set(dir(row))
    assert {"seed", "engine", "splitting"} <= set(dir(result.run))
    assert row == json.loads(json.dumps(row)) == result.to_dict()["rows"][0]
    assert (row.accuracy, "accuracy" in row) == (None, False)
    assert pd.DataFrame(result.rows).error.tolist() == [row["error"] for row in result.rows]
    assert type(pickle.loads(pickle.dumps(row))) is type(row)
    with pytest.raises(AttributeError):
        row.eror  # noqa: B018
    with pytest.raises(TypeError):
        row.error = 0


@pytest.mark.usefixtures("small_diagnosis")
def test_a_loaded_result_has_the_same_types(tmp_path):
    X, y = make_linear_data()
    result = bv.diagnose(
        pd.DataFrame({"a": X[:, 0], "b": 2 * y}), y, "linear", remedies=False, noise=0.25
    )
    result.save(tmp_path / "result.json")
    for copy in (result, bv.load(tmp_path / "result.json")):
        assert (type(copy.rows[0]), type(copy.forecast[0])) == (ComponentsRow, Forecast)
        assert copy.without_leak["diagnosis"]["rows"][0]["error"] == copy.leak_free().rows[0].error
        assert type(copy.leak_free()) is bv.Diagnosis
        assert str(copy.without_leak.diagnosis) == str(copy.leak_free())
