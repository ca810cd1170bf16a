"""The sources of the noise: the user, replicates and the blend."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_note_codes, get_note_text
from sklearn.neighbors import KNeighborsRegressor

import biasvar as bv

pytestmark = pytest.mark.usefixtures("small_ensembles")

COMPONENTS = ("bias_sq", "variance", "noise")


def assert_covers(row, truth):
    assert sum(row[name] for name in COMPONENTS) == pytest.approx(row.error)
    for name in COMPONENTS:
        tolerance = 0.005 * row.error
        assert row[f"{name}_low"] - tolerance <= truth[name] <= row[f"{name}_high"] + tolerance, (
            name
        )


def test_replicates_give_the_pooled_variance():
    x = np.repeat(np.arange(40.0), 3)
    y = np.sin(x) + np.random.default_rng(0).normal(size=120)
    result = bv.decompose(bv.polynomials(1), x, y)
    assert result.noise_source == "repeats"
    assert result.rows[0].noise == pytest.approx(y.reshape(40, 3).var(axis=1, ddof=1).mean())


def test_duplicate_rows_are_not_replicates():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(60, 2)), (3, 1)), np.tile(rng.normal(size=60), 3)
    result = bv.decompose(KNeighborsRegressor(1), X, y)
    assert result.noise_source == "estimated"
    assert_covers(result.rows[0], {"bias_sq": 0, "variance": 1, "noise": 1})


def test_given_noise_is_used_and_checked():
    X, y = bv.PROBLEMS["cubic"].sample(2000)
    row = bv.decompose(bv.polynomials(1), X, y, noise=0.01).rows[0]
    assert row.noise == row.noise_high == 0.01
    assert row.bias_sq == pytest.approx(4 / 175, rel=0.1)  # x³ less its best line
    assert "noise_too_high" in get_note_codes(bv.decompose(bv.polynomials(1), X, y, noise=0.1))


def test_categories_and_missing_values_inform_the_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=300), "arm": rng.choice(["a", "b", None], 300)})
    y = X.dose + 4.0 * (X.arm == "b") - 3.0 * X.arm.isna() + 0.5 * rng.normal(size=300)
    X["irrelevant"] = np.where(rng.random(300) < 0.3, np.nan, rng.normal(size=300))
    assert_covers(
        bv.decompose("linear", X, y).rows[0], {"bias_sq": 0, "variance": 0.005, "noise": 0.25}
    )


def test_steep_learning_curve_leaves_the_noise_without_a_lower_bound():
    rng = np.random.default_rng(0)
    shop = rng.integers(250, size=700)
    y = rng.normal(size=250)[shop] + 0.1 * rng.normal(size=700)
    X = pd.DataFrame({"shop": [f"s{i}" for i in shop], "irrelevant": rng.normal(size=700)})
    result = bv.diagnose(X, y)
    assert result.row(result.best).noise_low <= 0.01
    assert "noise_open" in get_note_codes(result)
    assert "Next, collect more rows." in " ".join(str(result).split())
    assert [advice.code for advice in result.advice if advice.code != "drop_features"] == [
        "more_rows"
    ]


def test_unusable_text_leaves_the_noise_without_a_lower_bound():
    rng = np.random.default_rng(0)
    genes = ["".join(letters) for letters in rng.choice(list("ACGT"), (150, 30))]
    X = pd.DataFrame({"gene": genes, "dose": rng.normal(size=150)})
    result = bv.diagnose(X, [gene.count("A") for gene in genes], "linear", task="regression")
    assert result.rows[0].noise_low == 0
    assert "gene" in get_note_text(result, "noise_open")
    assert "better_columns" not in [advice.code for advice in result.advice]


def test_rows_that_differ_in_text_are_not_replicates():
    rng = np.random.default_rng(0)
    is_good = rng.random(300) < 0.5
    remarks = [f"{'good' if good else 'poor'} stay in room {i}" for i, good in enumerate(is_good)]
    X = pd.DataFrame({"floor": rng.integers(3, size=300), "remark": remarks})
    result = bv.decompose("baseline", X, 4.0 * is_good + 0.5 * rng.normal(size=300))
    assert result.noise_source == "estimated"
    assert_covers(result.rows[0], {"bias_sq": 4, "variance": 0.014, "noise": 0.25})
