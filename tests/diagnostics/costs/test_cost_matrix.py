"""The forms of `costs` and `--costs`, and their validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import biasvar as bv
from biasvar.cli.cost_flag import parse_costs
from biasvar.diagnostics.costs.cost_matrix import CostMatrix
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.utils.options import Options

X = np.random.default_rng(0).normal(size=(60, 1))
BINARY, TERNARY = ["stay", "stay", "churn"] * 20, ["mid", "high", "low"] * 20
COSTS = {"false_negative": 10, "false_positive": 1}
MATRIX = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]
FRAME = pd.DataFrame(MATRIX, ["high", "low", "mid"], ["high", "low", "mid"])


def resolve_costs(costs, y):
    data = TableComparison.from_table(LogisticRegression(), X, y, Options()).data
    return CostMatrix.from_argument(costs, data)


def get_sorted_values(matrix):
    return matrix.values[np.ix_(matrix.sorted_indices, matrix.sorted_indices)].tolist()


@pytest.mark.parametrize(
    "costs",
    [MATRIX, FRAME.iloc[::-1], FRAME.to_dict("index"), parse_costs("0,1,2; 3,0,4; 5,6,0")],
)
def test_every_form_of_a_matrix_is_actual_by_predicted(costs):
    assert get_sorted_values(resolve_costs(costs, TERNARY)) == MATRIX


@pytest.mark.parametrize("has_labels", [True, False])
def test_flag_reads_a_matrix_file(tmp_path, has_labels):
    FRAME.to_csv(tmp_path / "costs.csv", header=has_labels, index=has_labels)
    costs = parse_costs(str(tmp_path / "costs.csv"))
    assert get_sorted_values(resolve_costs(costs, TERNARY)) == MATRIX


def test_positive_class_is_the_rarer_unless_it_is_named():
    assert get_sorted_values(resolve_costs(COSTS, BINARY)) == [[0, 10], [1, 0]]
    costs = parse_costs("false_negative=10, false_positive=1, true_positive=3, positive=stay")
    matrix = resolve_costs(costs, BINARY)
    assert get_sorted_values(matrix) == [[0, 1], [10, 3]]
    assert matrix.bayes_threshold == pytest.approx(1 / 8)


@pytest.mark.parametrize(
    ("costs", "y", "message"),
    [
        (COSTS | {"false_positive": -1}, BINARY, "false_positive must be a finite, non-negative"),
        (COSTS | {"false_positive": "1"}, BINARY, "non-negative number, not '1'"),
        (COSTS | {"false_positive": 0}, BINARY, "must cost more than the correct"),
        (COSTS | {"miss": 1}, BINARY, "unknown key 'miss'"),
        (COSTS | {"positive": "left"}, BINARY, "names the class 'left'"),
        ({"false_negative": 1}, BINARY, "lacks false_positive"),
        (COSTS, TERNARY, "need two classes"),
        (MATRIX, BINARY, "2 by 2, in the order churn"),
        (10, BINARY, "It is 10"),
        ({"stay": {"churn": 1}}, BINARY, "predicting stay for a row of the class churn"),
    ],
)
def test_invalid_costs_are_rejected(costs, y, message):
    with pytest.raises(bv.InputError, match=message):
        resolve_costs(costs, y)


def test_costs_exclude_regression_and_by():
    with pytest.raises(bv.InputError, match="costs applies to classification"):
        bv.diagnose(X, np.cos(9 * X[:, 0]), "linear", costs=COSTS, n_jobs=1)
    with pytest.raises(bv.InputError, match="costs and by"):
        bv.diagnose(X, BINARY, "linear", costs=COSTS, by="f1", n_jobs=1)
