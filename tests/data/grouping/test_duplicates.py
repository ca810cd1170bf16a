"""Duplicated rows are distinguished from rows that are equal by chance."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    compute_cv_error,
    get_note_codes,
    get_note_text,
)
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import biasvar as bv

pytestmark = pytest.mark.usefixtures("small_diagnosis")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))


def test_duplicated_noise_is_not_learned():
    result = bv.cross_validate(
        KNeighborsRegressor(1), np.tile(X, (3, 1)), np.tile(RNG.normal(size=120), 3)
    )
    assert result.rows[0].error > result.baseline
    assert "240 rows are duplicates" in get_note_text(result, "copies")


def test_duplicates_with_distinct_ids_are_found():
    table = pd.DataFrame(np.tile(X, (2, 1))).add_prefix("x").assign(order_id=RNG.permutation(240))
    result = bv.cross_validate("tree", table, np.tile(RNG.normal(size=120), 2))
    assert result.rows[0].error > result.baseline


@pytest.mark.parametrize(
    ("file", "target", "features", "has_duplicates"),
    [
        ("winequality-red.csv", "quality", None, True),
        ("TitanicSurvival.csv", "survived", None, False),
        ("TitanicSurvival.csv", "survived", ["sex", "passengerClass"], False),
        ("Auto.csv", "mpg", ["horsepower"], False),
        ("Auto.csv", "mpg", ["cylinders", "year", "origin"], False),
        ("mcycle.csv", "accel", ["times"], False),
    ],
)
def test_duplicates_are_distinguished_from_chance_in_real_tables(
    reference_data, file, target, features, has_duplicates
):
    table = bv.read_table(reference_data / file)
    inputs = table[features] if features else table.drop(columns=target)
    assert (
        "copies" in get_note_codes(bv.cross_validate("baseline", inputs, table[target]))
    ) == has_duplicates


@pytest.mark.parametrize(
    ("column_count", "level_count", "class_ratio"), [(10, 2, 9), (8, 2, 9), (5, 4, 3)]
)
def test_oversampled_class_is_kept_together(column_count, level_count, class_ratio):
    rng = np.random.default_rng(0)
    table, y = (
        rng.integers(level_count, size=(1000, column_count)),
        rng.random(1000) < 1 / (class_ratio + 1),
    )
    assert "copies" not in get_note_codes(bv.cross_validate("baseline", table, y))
    rows = np.r_[np.flatnonzero(~y), rng.choice(np.flatnonzero(y), (~y).sum())]
    # y is noise, so any accuracy above a half is leakage.
    assert bv.cross_validate("tree", table[rows], y[rows], n_jobs=1).rows[0].accuracy < 0.55


@pytest.mark.parametrize("is_classification", [False, True])
@pytest.mark.parametrize(
    "modify",
    [
        lambda table: table.assign(saved=pd.Timestamp("2024-02-01")),
        lambda table: table.assign(source="backup"),
        lambda table: table.assign(batch=20240201),
        lambda table: table.astype(dict.fromkeys("abcy", "float32")),
    ],
)
def test_duplicates_that_differ_in_metadata_or_dtype_are_kept_together(modify, is_classification):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 4)), columns=list("abcy"))
    table = table.assign(saved=pd.Timestamp("2024-01-01"), source="export", batch=20240101)
    combined = pd.concat([table, modify(table[:100])], ignore_index=True)
    y = combined.pop("y")
    result = bv.cross_validate("tree", combined, y > 0 if is_classification else y, n_jobs=1)
    assert get_note_text(result, "copies").startswith("100 rows")
    assert result.rows[0].error > result.baseline


@pytest.mark.parametrize("template", ["{:.6f}", "{:g}"])
def test_duplicates_rounded_in_an_export_are_kept_together(template):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 5)))
    table = pd.concat([noise, noise.map(lambda v: float(template.format(v)))]).to_numpy()
    assert compute_cv_error("tree", table[:, :4], table[:, 4]) > 1.5


def test_duplicates_are_found_in_a_long_table():
    x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    assert "copies" not in get_note_codes(bv.cross_validate(bv.polynomials(1), x, y))
    result = bv.cross_validate(bv.polynomials(1), np.r_[x, x[:5000]], np.r_[y, y[:5000]])
    assert get_note_text(result, "copies").startswith("5,000 rows")


@pytest.mark.parametrize("noise_std", [0.0003, 0.001, 0.008, 0.03])
def test_rounded_replicates_are_not_duplicates(noise_std):
    rng, x = np.random.default_rng(0), np.repeat(np.linspace(0, 50, 16), 3)
    tables = (np.round(0.031 * x + rng.normal(0, noise_std, 48), 3) for _ in range(40))
    assert not any(
        "copies" in get_note_codes(bv.cross_validate(bv.polynomials(1), x, y)) for y in tables
    )


def test_deterministic_target_of_discrete_features_makes_no_duplicates():
    table = np.random.default_rng(0).integers(2, size=(1000, 9))
    result = bv.cross_validate("tree", table, table[:, :3].all(axis=1), n_jobs=1)
    assert ("copies" not in get_note_codes(result), result.rows[0].error) == (True, 0)


def test_rows_that_differ_in_text_features_are_not_duplicates():
    rng = np.random.default_rng(0)
    product = rng.integers(30, size=200)
    table = pd.DataFrame({"price": rng.random(30)[product], "weight": rng.random(30)[product]})
    table["review"] = [f"word{i} is what I would call it" for i in range(200)]
    vectorizer = make_column_transformer((CountVectorizer(), "review"), remainder="passthrough")
    result = bv.cross_validate(make_pipeline(vectorizer, LinearRegression()), table, product % 5)
    assert "copies" not in get_note_codes(result)


def test_one_measurement_in_two_units_makes_no_duplicates():
    inches = np.random.default_rng(0).normal(79, 3.5, 400).round()
    assert "copies" not in get_note_codes(bv.cross_validate("linear", inches, inches * 0.0254))
