"""Outlier rows are reported, and only a live result names them."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_linear_data
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

import biasvar as bv
from biasvar.cli.main import main
from biasvar.diagnostics.error_analysis.analysis import analyze_errors
from biasvar.metrics.losses import SQUARED
from biasvar.metrics.prediction_set import PredictionSet

pytestmark = pytest.mark.usefixtures("small_ensembles")

X, Y = make_linear_data(n=300)
NAMES = pd.Index([f"patient {i}" for i in range(300)])
TWO_MODELS = {"linear": LinearRegression(), "near": KNeighborsRegressor()}


def format_result(result):
    return " ".join(str(result).split())


def test_a_recording_error_is_missed_by_every_model(tmp_path):
    y = Y + 30 * (np.arange(300) == 17) - 20 * (np.arange(300) == 203)
    result = bv.diagnose(pd.DataFrame(X, NAMES), y, TWO_MODELS, remedies=False, noise=0.25)
    losses = result.predictions().loss
    assert result.few_rows.count == result.few_rows.missed_by_all == 2
    assert result.few_rows.error_share == pytest.approx(
        losses.nlargest(2).sum() / losses.sum(), 0.02
    )
    assert "index labels patient 17, patient 203. Every model misses them" in format_result(result)
    for name in ("saved.json", "saved.html"):
        result.save(tmp_path / name)
        assert "patient" not in (tmp_path / name).read_text()
    assert "2 rows carry" in str(bv.load(tmp_path / "saved.json"))


@pytest.mark.slow
def test_extreme_feature_value_misleads_only_a_linear_model():
    X_outlier = X.copy()
    X_outlier[40, 0] = -40
    y = np.where(np.arange(300) == 40, -5, Y)
    result = bv.diagnose(X_outlier, y, LinearRegression(), remedies=False)
    assert "position 40. Other models predict it far better" in format_result(result)


@pytest.mark.parametrize("row_count", [25, 60, 300])
def test_normal_noise_has_no_outliers(row_count):
    for seed in range(5):
        X, y = make_linear_data(seed, row_count)
        predictions = PredictionSet.from_arrays(y, cross_val_predict(LinearRegression(), X, y))
        assert analyze_errors([], predictions, SQUARED).few_rows is None


@pytest.mark.parametrize("command", ["diagnose", "cv", "select", "decompose", "curve"])
def test_a_command_cites_and_writes_the_files_lines(command, tmp_path, capsys):
    table = pd.DataFrame({"x": X[:, 0], "loss": X[:, 1], "y": Y + 30 * (np.arange(300) == 17)})
    table.loc[3, "y"] = np.nan
    file, out = tmp_path / "table.csv", tmp_path / "out.csv"
    file.write_text("Readings\n\n" + table.to_csv(index=False))
    options = ["--noise", "0.25"] * (command in ("diagnose", "decompose", "curve"))
    options += ["--no-remedies"] * (command == "diagnose")
    arguments = [command, str(file), "--target", "y", "--model", "linear", *options]
    assert main([*arguments, "--predictions", str(out)]) == 0
    assert ("line 21." in capsys.readouterr().out) == (command == "diagnose")
    output = pd.read_csv(out)
    assert list(output)[:8] == [
        "line",
        "x",
        "loss (given)",
        "y",
        "predicted",
        "actual",
        "loss",
        "fold",
    ]
    assert output.line.tolist() == list(range(4, 304))
    assert output.line[output.loss.idxmax()] == 21
    assert output.index[output.predicted.isna()].tolist() == [3]
    assert main([*arguments, "--predictions", str(file)]) == 2
    assert "is an input file" in capsys.readouterr().err


@pytest.mark.slow
def test_rows_that_every_model_misses_are_not_bias():
    y = Y + 60 * (np.arange(300) == 17)
    result = bv.diagnose(pd.DataFrame(X, ["a", "b"] * 150), y, LinearRegression(), noise=0.25)
    assert result.fault is None
    assert "more_flexible" not in [advice.code for advice in result.advice]
    assert "position 17. Every model misses it" in format_result(result)


def test_model_without_error_has_no_findings():
    result = bv.diagnose(
        1.0 * (X > 0), X[:, 0] > 0, DecisionTreeClassifier(), remedies=False, noise=0.01
    )
    assert (result.segments, result.missed, result.few_rows) == ((), (), None)
