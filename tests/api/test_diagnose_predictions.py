"""`diagnose_predictions` and `diagnose --predicted`, against known faults and scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import get_note_codes
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar as bv
from biasvar.cli.main import main
from biasvar.diagnostics.predictions import cross_fitting, workflow

pytestmark = [
    pytest.mark.usefixtures("small_ensembles"),
    pytest.mark.filterwarnings("ignore::biasvar.ExtrapolationWarning"),
]


def draw_table(seed, row_count=400):
    """Return features, targets and the true mean, of which `2 * X.a` lacks the term in `town`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    X["town"] = rng.choice(["north", "south"], row_count)
    mean = 2 * X.a + np.where(X.town == "north", 1, -1)
    return X, mean + rng.normal(size=row_count), mean


X, Y, MEAN = draw_table(0)
X_NEW, Y_NEW, MEAN_NEW = draw_table(1, 2000)


@pytest.fixture(scope="module")
def result(small_ensembles):
    return bv.diagnose_predictions(X, Y, 2 * X.a, metrics=["mae"])


def test_a_missed_term_is_found_and_its_correction_holds_on_new_rows(result):
    assert result.error == pytest.approx(metrics.mean_squared_error(Y, 2 * X.a))
    assert result.rows[0].mae == pytest.approx(metrics.mean_absolute_error(Y, 2 * X.a))
    assert result.reducible_low < 0.5 < result.reducible_high
    assert (result.advice[0].code, result.missed[0].columns) == ("correct", ("town",))
    corrected = pickle.loads(pickle.dumps(result.corrector)).correct(X_NEW, 2 * X_NEW.a)
    assert metrics.mean_squared_error(Y_NEW, corrected) < 1.15
    out_of_fold_error = metrics.mean_squared_error(Y, result.predictions().corrected)
    assert 1 - out_of_fold_error / result.error == pytest.approx(result.reducible)


def test_variance_is_unknown_in_every_output(result, tmp_path):
    assert result.variance is None
    assert result.to_dict()["variance"] is None
    assert set(result.to_dict()["along"][0]["variance"]) == {None}
    result.save(tmp_path / "result.json")
    loaded = bv.load(tmp_path / "result.json")
    loaded.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "variance is unknown" in page
    assert ">correctable<" in page
    assert 'data-view="steps"' in page.partition('id="main-figure"')[2].partition("</figure>")[0]
    with pytest.raises(bv.InputError, match="holds no correction"):
        loaded.correct(X, MEAN)


def test_the_true_mean_has_nothing_reducible_and_no_warning():
    result = bv.diagnose_predictions(X, Y, MEAN)
    assert result.reducible < 0.01
    assert "Little of this error is reducible" in str(result)
    assert not {"in_sample", "misaligned"} & set(get_note_codes(result))
    pd.testing.assert_series_equal(result.correct(X_NEW, MEAN_NEW), MEAN_NEW)


def test_overconfident_probabilities_are_recalibrated_with_weights():
    rng = np.random.default_rng(2)
    truth, y_pred = (1 / (1 + np.exp(-scale * MEAN)) for scale in (0.4, 4))
    y, weights = np.where(rng.random(400) < truth, "yes", "no"), rng.uniform(0.5, 2, 400)
    result = bv.diagnose_predictions(X, y, y_pred, sample_weight=weights)
    arguments = {"y_true": y == "yes", "y_score": y_pred, "sample_weight": weights}
    assert result.rows[0].roc_auc == pytest.approx(metrics.roc_auc_score(**arguments))
    assert result.error == pytest.approx(np.average((y_pred - (y == "yes")) ** 2, weights=weights))
    assert result.advice[0].code == "recalibrate"
    assert "overconfident" in result.advice[0].message
    assert np.abs(result.correct(X, y_pred) - truth).mean() < np.abs(y_pred - truth).mean() / 2


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), RandomForestRegressor(10)])
def test_in_sample_predictions_get_a_warning_and_no_correction(model):
    numeric = pd.get_dummies(X)
    y_pred = model.set_params(random_state=0).fit(numeric, Y).predict(numeric)
    result = bv.diagnose_predictions(X, Y, y_pred)
    assert (result.notes[0].code, result.advice[0].code) == ("in_sample", "check_in_sample")
    assert result.correction is None


def test_a_far_better_honest_model_is_not_called_in_sample():
    signal = 5 * np.sin(3 * X.a * X.b)
    result = bv.diagnose_predictions(X, signal + 0.1 * (Y - MEAN), signal)
    assert "in_sample" not in get_note_codes(result)


def test_shuffled_predictions_get_a_warning():
    result = bv.diagnose_predictions(X, Y, MEAN.to_numpy()[::-1])
    assert result.advice[0].code == "check_alignment"


def test_an_offset_of_each_group_is_not_reducible_for_new_groups():
    groups = np.arange(400) // 20
    y = Y + np.random.default_rng(3).normal(0, 2, 20)[groups]
    features = X.assign(patient=[f"p{group}" for group in groups])
    ungrouped = bv.diagnose_predictions(features, y, MEAN)
    assert ungrouped.reducible > 0.5
    assert "likely_groups" in get_note_codes(ungrouped)
    assert bv.diagnose_predictions(features, y, MEAN, groups=groups).reducible_low == 0


def test_a_correction_in_time_never_reads_later_targets():
    time = pd.date_range("2024-01-01", periods=400)
    first, second = (
        bv.diagnose_predictions(X, y, 2 * X.a, time=time).predictions().corrected
        for y in (Y, Y + (X.index >= 340))
    )
    assert first[:60].isna().all()
    pd.testing.assert_series_equal(first, second)


def test_a_large_table_is_sampled_but_scored_in_full_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(workflow, "MAX_SAMPLE_ROWS", 100)
    monkeypatch.setattr(cross_fitting, "MIN_ROWS_FOR_THREADS", 0)
    y = Y + 100 * (X.index == 7)
    serial, threaded = (bv.diagnose_predictions(X, y, MEAN, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert serial == threaded
    assert "subsample" in get_note_codes(serial)
    assert serial.error == pytest.approx(metrics.mean_squared_error(y, MEAN))
    assert "index label 7." in str(serial)


def test_command_line_corrects_the_class_probabilities_of_new_rows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = X.assign(size=np.array(["s", "m", "l"])[np.digitize(Y, [-1, 1])], p_s=0.6, p_l=0.3)
    table.assign(p_m=0.1).to_csv("old.csv", index=False)
    table.assign(p_m=0.1).drop(columns="size").to_csv("new.csv", index=False)
    command = ["diagnose", "old.csv", "--target", "size", "--predicted", "p_l,p_m", "--predicted"]
    assert main([*command, "p_s", "--new", "new.csv", "--predictions", "out.csv"]) == 0
    assert "These predictions can be improved" in capsys.readouterr().out
    written = pd.read_csv("out.csv")
    assert (written.corrected == table["size"]).mean() > 0.65
    np.testing.assert_allclose(written.filter(like="corrected_p_").sum(axis=1), 1)
    assert main([*command, "p_s", "--model", "tree", "--noise", "0"]) == 2
    assert "drop --model, --noise" in capsys.readouterr().err


def test_the_text_on_low_probabilities_is_consistent(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1))
    probabilities = 1 / (1 + np.exp(-2 * X[:, 0]))
    y = np.where(rng.random(300) < probabilities, "yes", "no")
    result = bv.diagnose_predictions(X, y, probabilities**4)
    result.save(tmp_path / "result.json")
    text = " ".join(str(bv.load(tmp_path / "result.json")).split())
    assert "too low for class yes" in text
    assert "too high" not in text
    assert "is not saved with it" in text
    assert "compared within the folds" in text


def test_the_headline_gives_the_gain_of_the_recommended_correction():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + 0.7 * X[:, 1] + rng.normal(0, 0.5, 300)
    result = bv.diagnose_predictions(X, y, X[:, 0] + 2)
    text = " ".join(str(result).split())
    assert f"The recommended correction removes {result.correction.gain:.0%}" in text
    assert f"Another removes {result.reducible:.0%}" in text
