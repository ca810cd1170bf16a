"""The labs' functions, against published values and direct computations."""

import subprocess
import sys

import numpy as np
import pytest
from helpers import predict_exact_polynomial

import biasvar as bv
from biasvar.labs import kfold, slope, tradeoff


def test_decompose_matches_a_worked_example():
    predictions, truth = [[1, 2, 3], [3, 2, 1]], [1.5, 2, 2]
    assert tradeoff.decompose(predictions, truth) == pytest.approx((1 / 12, 2 / 3), rel=1e-12)
    assert tradeoff.expected_test_error(predictions, truth, 0.5) == pytest.approx(1.0, rel=1e-12)
    assert tradeoff.decompose([[1, 2]], [1, 1]) == (0.5, 0.0)


def test_sweep_and_answers_are_the_published_values():
    cubic = tradeoff.sweep_degrees([1, 3], n_rounds=5, n_train=20)[3]
    assert list(cubic.values()) == pytest.approx([0.0617970493, 0.0524994002, 0.3642964495])
    answers = tradeoff.answers()
    assert list(answers.values()) == pytest.approx([5, 0.3015680686, 4, 0.4345399476, 14.404997003])
    assert all(type(value) is float for value in answers.values())


def test_sweep_equals_a_polyfit_loop_across_blocks():
    fits = []
    for seed in range(7, 307):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-3, 3, 25)
        y = np.sin(1.5 * x) + 0.5 * x + rng.normal(0, 0.3, 25)
        fits.append(np.polyval(np.polyfit(x, y, 4), tradeoff.X_TEST))
    actual = tradeoff.sweep_degrees([4], 300, 25, 0.3, seed=7)[4]
    assert actual["variance"] == pytest.approx(np.var(fits, axis=0).mean(), rel=1e-9)
    np.testing.assert_allclose(tradeoff.generate_data(25, 0.3, seed), (x, y), rtol=1e-14)
    np.testing.assert_allclose(tradeoff.true_function([0, 2]), [0, np.sin(3) + 1])


def test_fit_equals_high_precision_and_does_not_modify_its_input():
    x, y = tradeoff.generate_data(15, 0.5, 3)
    x.flags.writeable = y.flags.writeable = False
    actual = tradeoff.predict_polynomial(tradeoff.fit_polynomial(x, y, 12), tradeoff.X_TEST)
    np.testing.assert_allclose(
        actual, predict_exact_polynomial(x, y, 12, tradeoff.X_TEST), rtol=1e-8
    )


def test_ties_go_to_the_lower_degree():
    row = {"bias_sq": 2.0, "variance": 1.0, "test_error": 3.0}
    assert tradeoff.best_degree({5: row, 2: row}) == 2
    assert tradeoff.crossover_degree({5: row}) is None
    assert tradeoff.crossover_degree({5: row, 7: row | {"variance": 2.0}}) == 7


def test_the_report_says_that_one_round_carries_the_last_variance():
    assert "one round of 200 gave 84%" in tradeoff.report().notes[0].message


def test_kfold_equals_its_steps_called_one_by_one():
    X, Y = kfold.sample(53, seed=2)
    order, losses = np.random.default_rng(4).permutation(53), []
    for k in range(5):
        X_train, Y_train, X_test, Y_test = kfold.split_data(X[order], Y[order], 5, k)
        assert list(X_test) == list(X[order][k * 53 // 5 : (k + 1) * 53 // 5])
        coefficients = kfold.optimise_loss(kfold.features(X_train, 4), Y_train)
        np.testing.assert_allclose(coefficients, np.polyfit(X_train, Y_train, 4)[::-1])
        losses.append(np.mean((kfold.features(X_test, 4) @ coefficients - Y_test) ** 2))
    assert kfold.cv(X, Y, 5, 4, seed=4) == pytest.approx(np.mean(losses), rel=1e-10)


def test_kfold_loss_tends_to_the_noise():
    rows = kfold.report(sizes=[3000], n_rounds=2).rows
    assert [row.error for row in rows[3:]] == pytest.approx([0.01] * 6, rel=0.1)
    assert [row.value for row in rows if row.best] == [3]


def test_slope_meets_its_closed_forms():
    actual = slope.simulate(1.5, 12, 2.0, 40_000, seed=1)
    exact = {"mean_theta": 1.5, "var_theta": 0.4, "bias_loss": 4.0, "variance_loss": 0.4}
    for name, value in exact.items():
        assert abs(actual[name] - value) < 4 * actual[f"{name}_error"] < 0.05 * value


@pytest.mark.parametrize(
    "call",
    [
        lambda: tradeoff.sweep_degrees([12], 5, 10),
        lambda: tradeoff.decompose([[1, 2]], [1, 2, 3]),
        lambda: kfold.split_data([1, 2], [1, 2], 5, 0),
        lambda: slope.simulate(1, 0, 1, 100),
    ],
)
def test_impossible_settings_are_refused(call):
    with pytest.raises(bv.InputError):
        call()


def test_labs_load_only_numpy_and_the_standard_library():
    script = """
import sys, numpy.random
before = set(sys.modules)
from biasvar.labs import kfold
from biasvar.labs import slope
from biasvar.labs import tradeoff
tradeoff.answers(), kfold.cv(*kfold.sample(30), 5, 3), slope.simulate(1, 5, 1, 10)
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"numpy"} == {"biasvar"}
