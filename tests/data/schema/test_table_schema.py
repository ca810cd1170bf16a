"""New rows, whatever their types and column order, are converted to the training table's."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import biasvar as bv
from biasvar.data.schema.table_schema import SchemaHints, TableSchema

RNG = np.random.default_rng(0)
DAYS = pd.Timestamp("1958-01-01") + pd.to_timedelta(RNG.integers(0, 9000, 60), "D")
TRAINING = pd.DataFrame(
    {
        "length": RNG.uniform(1, 9, 60).round(3),
        "count": RNG.integers(0, 30, 60),
        "store_id": RNG.integers(1, 5, 60),
        "flag": RNG.random(60) < 0.5,
        "optional_flag": pd.array(RNG.choice([True, False, None], 60), "boolean"),
        "plan": pd.Categorical(RNG.choice(["basic", "pro"], 60)),
        "zip": RNG.choice(["01234", "90210"], 60),
        "day": DAYS,
        "instant": DAYS.tz_localize("Asia/Tokyo"),
        "month": DAYS.to_period("M"),
        "written_day": DAYS.strftime("%d.%m.%Y"),
        "wait": pd.to_timedelta(RNG.integers(1, 900, 60), "s"),
    }
)
SCHEMA = TableSchema.fit(TRAINING)


def get_remarks(**columns):
    row_count = len(next(iter(columns.values())))
    return SCHEMA.transform(TRAINING[:row_count].assign(**columns)).get_remarks()


@pytest.mark.parametrize(
    "changes",
    [
        {name: TRAINING[name].astype(object) for name in TRAINING},
        {name: TRAINING[name].astype(str) for name in TRAINING},
        {name: TRAINING[name].astype("category") for name in TRAINING},
        {"count": TRAINING["count"].astype(float), "zip": TRAINING["zip"].astype(int)},
        {"flag": TRAINING["flag"].map({True: "Yes", False: "no"})},
        {"flag": TRAINING["flag"].astype(int), "plan": TRAINING["plan"].str.upper() + ". "},
        {"day": DAYS.strftime("%d-%b-%y"), "written_day": DAYS, "month": DAYS},
        {"day": DAYS.strftime("%m/%d/%Y"), "written_day": DAYS.strftime("%Y-%m-%d")},
        {"day": DAYS.date, "instant": TRAINING["instant"].dt.tz_convert("UTC")},
        {"instant": DAYS},
    ],
)
def test_other_types_and_order_give_the_training_table(changes):
    table = SCHEMA.transform(TRAINING.assign(extra=1, **changes).iloc[:, ::-1])
    pd.testing.assert_frame_equal(table.get_input(), TRAINING)
    assert table.anomalies == []


def test_arrays_records_and_a_single_row_give_the_training_rows():
    rows = TRAINING[:1]
    for X in (rows.to_numpy(), rows.to_dict("records"), rows.to_dict("list"), rows.iloc[0]):
        pd.testing.assert_frame_equal(SCHEMA.transform(X).get_input(), rows)


def test_each_single_row_as_text_gives_the_training_row():
    for index in range(0, 60, 7):
        row = TRAINING.iloc[[index]]
        pd.testing.assert_frame_equal(SCHEMA.transform(row.astype(str)).get_input(), row)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("length", "large"),
        ("length", "3 kg"),
        ("length", datetime.datetime(2020, 1, 1)),
        ("flag", "maybe"),
        ("flag", 2),
        ("plan", 0.37),
        ("day", "03/04/1961"),
        ("day", 19610403),
        ("day", "soon"),
        ("wait", 90),
    ],
)
def test_unconvertible_column_is_rejected_by_name(name, value):
    with pytest.raises(bv.InputError, match=f"Column {name} holds"):
        SCHEMA.transform(TRAINING.assign(**{name: value}))


def test_absent_and_repeated_columns_are_rejected_by_name():
    with pytest.raises(bv.InputError, match=r"lacks.*: count, plan"):
        SCHEMA.transform(TRAINING.drop(columns=["plan", "count"]))
    with pytest.raises(bv.InputError, match="share a name: zip"):
        SCHEMA.transform(pd.concat([TRAINING, TRAINING["zip"]], axis=1))


def test_text_dates_keep_the_training_order():
    converted = SCHEMA.transform(TRAINING[:1].assign(written_day="3/4/1961")).get_input()
    assert converted["written_day"].tolist() == ["03.04.1961"]


def test_remarks_name_the_column_and_the_anomaly():
    assert get_remarks(length=[5, 10, 1e6, np.nan], store_id=[1, 1, 1, 77]) == [
        "",
        "length is outside the training range",
        "length is far outside the training range",
        "length is missing; store_id is a category that the training table lacks",
    ]


def test_fraction_in_an_integer_column_is_not_truncated():
    assert SCHEMA.transform(TRAINING[:1].assign(count=2.5)).get_input()["count"][0] == 2.5


def test_implausible_values_become_the_nearest_training_values():
    rows = TRAINING[:2].assign(length=[-np.inf, 1e9], day=pd.to_datetime(["1001", "2961"]))
    bounded = SCHEMA.transform(rows).replace_implausible().get_input()
    for name in ("length", "day"):
        assert bounded[name].tolist() == [TRAINING[name].min(), TRAINING[name].max()]


def test_polars_training_table_gets_polars_rows():
    training = pl.from_pandas(TRAINING[["length", "flag", "plan", "day"]])
    training = training.cast({"day": pl.Date, "plan": pl.Enum(["basic", "pro"])})
    converted = TableSchema.fit(training).transform(TRAINING.astype(str)).get_input()
    assert converted.schema == training.schema
    assert converted.equals(training)


def test_array_may_hold_the_columns_of_the_original_table():
    X = RNG.normal(size=(20, 3))
    hints = SchemaHints().with_input_names(X)
    schema = TableSchema.fit(pd.DataFrame({"x0": X[:, 0], "x2": X[:, 2]}), hints)
    for rows in (X, X[:, [0, 2]], pd.DataFrame(X, columns=list("abc"))):
        np.testing.assert_array_equal(schema.transform(rows).get_input(), X[:, [0, 2]])
    with pytest.raises(bv.InputError, match="has 1 features"):
        schema.transform(X[:, :1])


def test_pickled_schema_holds_no_free_text():
    frame = pd.DataFrame({"name": [f"patient {index}" for index in range(50)], "x": range(50)})
    assert b"patient" not in pickle.dumps(TableSchema.fit(frame))


def test_extrapolation_warning_is_attributed_to_the_caller():
    model = bv.select(bv.polynomials(1), TRAINING[["length"]], TRAINING["count"]).model
    with pytest.warns(bv.ExtrapolationWarning) as caught:
        model.predict(pd.DataFrame({"length": [10.0]}))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("dtype", [object, "str"])
@pytest.mark.parametrize(
    ("town", "size", "is_converted"),
    [
        ("Leeds", 2.0, False),
        ("leeds", 2.0, True),
        ("Hull", 2.0, True),
        (None, 2.0, True),
        ("Leeds", 9.0, True),
        ("Leeds", np.nan, True),
    ],
)
def test_only_rows_like_the_training_rows_skip_conversion(dtype, town, size, is_converted):
    training = pd.DataFrame({"town": ["Leeds", "York"] * 10, "size": np.linspace(1, 3, 20)})
    row = pd.DataFrame({"town": [town], "size": [size]}).astype({"town": dtype})
    schema = TableSchema.fit(training.astype({"town": dtype}))
    assert (schema.transform(row).get_input() is not row) == is_converted
    reordered = schema.transform(row[["size", "town"]])
    pd.testing.assert_frame_equal(schema.transform(row).get_input(), reordered.get_input())
    assert bool(reordered.anomalies) == (is_converted and town != "leeds")
