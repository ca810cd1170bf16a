"""Every form of `y_pred` is read as the same probabilities, and a mismatch is refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import biasvar as bv
from biasvar.diagnostics.predictions.inputs import prepare_predictions
from biasvar.utils.options import Options

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=60)}, index=rng.permutation(60))
P = 1 / (1 + np.exp(1 - 3 * X.x.to_numpy()))
IS_EVENT = rng.random(60) < P
YES_NO, BAD_GOOD = np.where(IS_EVENT, "yes", "no"), np.where(IS_EVENT, "bad", "good")
MATRIX = rng.dirichlet([1, 1, 1], 60)
THREE_CLASSES = np.tile([30, 4, 200], 20)


def read_probabilities(y, y_pred, **options):
    predictions = prepare_predictions(X, y, y_pred, Options(**options)).predictions
    return pd.DataFrame(predictions.response, columns=predictions.labels.tolist())


@pytest.mark.parametrize(
    ("y", "y_pred", "label"),
    [
        (YES_NO, P, "yes"),
        (IS_EVENT, P.tolist(), True),
        (YES_NO, np.column_stack([1 - P, P]), "yes"),
        (YES_NO, pd.DataFrame({"P(yes)": P, "fold": 1, "P(no)": 1 - P}, X.index), "yes"),
        (YES_NO, pd.Series(1 - P, X.index, name="p_no"), "yes"),
        (IS_EVENT * 1, pd.Series(P, X.index, name="model_0"), 1),
        # The rarer class is the positive one, but predict_proba's second column is the other.
        (BAD_GOOD, P, "bad"),
        (BAD_GOOD, 1 - P, "bad"),
    ],
)
def test_binary_probabilities_are_assigned_to_their_class(y, y_pred, label):
    np.testing.assert_allclose(read_probabilities(y, y_pred)[label], P)


@pytest.mark.parametrize(
    "y_pred",
    [
        MATRIX,
        MATRIX.round(3),
        pd.DataFrame(MATRIX, X.index, ["proba_0", "proba_1", "proba_2"]),
        pd.DataFrame(MATRIX, X.index, [4, 30, 200])[[200, 4, 30]],
    ],
)
def test_class_columns_are_matched_by_name_or_in_sorted_order(y_pred):
    probabilities = read_probabilities(THREE_CLASSES, y_pred)
    np.testing.assert_allclose(probabilities[[4, 30, 200]], MATRIX, atol=2e-3)


def test_a_class_that_the_target_lacks_is_kept():
    y_pred = pd.DataFrame(MATRIX, X.index, ["p_no", "p_maybe", "p_yes"])
    np.testing.assert_allclose(read_probabilities(YES_NO, y_pred)["maybe"], MATRIX[:, 1])
    assert read_probabilities(YES_NO, ["maybe", *YES_NO[1:]])["maybe"].sum() == 1


def test_zeros_and_ones_are_labels_unless_the_loss_needs_probabilities():
    def get_loss_name(**options):
        table = prepare_predictions(X, IS_EVENT * 1, P.round(), Options(**options))
        return table.comparison.loss.name

    assert (get_loss_name(), get_loss_name(loss="brier")) == ("zero_one", "brier")


def test_rows_without_a_target_weight_or_prediction_are_left_out():
    y, y_pred, weights = X.x.to_numpy(copy=True), P.copy(), np.ones(60)
    y[0], y_pred[1], weights[2] = np.nan, np.nan, 0
    table = prepare_predictions(X, y, y_pred, Options(sample_weight=weights))
    np.testing.assert_array_equal(table.predictions.y_pred, P[3:])
    np.testing.assert_array_equal(table.predictions.y_true, y[3:])


@pytest.mark.parametrize(
    ("y", "y_pred", "options", "message"),
    [
        (X.x, P[:50], {}, "X has 60 rows but y_pred has 50"),
        (X.x, pd.Series(P), {}, "index labels in another order"),
        (X.x, "forecast", {}, "Pass the column"),
        (X.x, Ridge(), {}, "is a model"),
        (X.x, YES_NO, {}, "must hold numbers"),
        (X.x, [np.inf, *P[1:]], {}, "infinite"),
        (X.x, P * np.nan, {}, "Too few rows: 0.*without a prediction"),
        (X.x, MATRIX, {}, "y_pred has 3 columns"),
        (X.x, P, {"groups": np.ones(60)}, "one distinct value"),
        (YES_NO, 100 * P, {}, "neither the classes of y nor probabilities"),
        (YES_NO, np.char.title(YES_NO), {}, "not classes of y"),
        (YES_NO, YES_NO, {"loss": "log"}, "holds class labels"),
        (YES_NO, YES_NO, {"metrics": "roc_auc"}, "needs predict_proba"),
        (YES_NO, MATRIX, {}, "3 columns, but y has 2 classes"),
        (YES_NO, MATRIX[:, :2], {}, "must sum to 1"),
        (YES_NO, pd.DataFrame({"a": P, "b": 1 - P}, X.index), {}, r"\(a, b\) do not match"),
        (THREE_CLASSES, MATRIX.T, {}, "X has 60 rows but y_pred has 3"),
        (THREE_CLASSES, P, {"task": "classification"}, "not classes of y"),
    ],
)
def test_mismatched_input_is_refused(y, y_pred, options, message):
    with pytest.raises(bv.InputError, match=message):
        bv.diagnose_predictions(X, y, y_pred, **options)
