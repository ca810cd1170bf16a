"""A file of new rows is read with the training file's formats, or rejected."""

import re

import numpy as np
import pandas as pd
import pytest

import biasvar as bv
from biasvar.io.readers import delimited

GERMAN = "x;y\n1.234,5;1\n650,0;2\n4.800,25;3\n"
ENGLISH = 'x,y\n"1,234.5",1\n650.0,2\n"4,800.25",3\n'
DAY_FIRST = "x,y\n13/02/1951,1\n01/06/1990,2\n"
LAPS = "x,y\n1:02:03,1\n15:30,2\n48:10,3\n"
PERCENTAGES = "x,y\n5%,1\n12%,2\n40%,3\n"


@pytest.fixture
def read_like(tmp_path):
    def read_like(training, new, **options):
        (tmp_path / "train.csv").write_text(training)
        (tmp_path / "new.csv").write_text(new)
        like = bv.read_table(tmp_path / "train.csv", target="y", **options)
        return bv.read_table(tmp_path / "new.csv", like=like)

    return read_like


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (GERMAN, "x\n1.250\n2.500\n", [1250, 2500]),
        (GERMAN, "x\n1250,5\n900\n", [1250.5, 900]),
        (GERMAN, "X,other\n1250.5,a\n900,b\n", [1250.5, 900]),
        (ENGLISH, 'x,other\n"1,250",a\n', [1250]),
        (ENGLISH, "x;y\n1.250;0,5\n", [1250]),
        ("x;y\n1,25;1\n3,5;2\n", "x\n1,250\n", [1.25]),
        (LAPS, "x\n20:30\n1:00:01\n", [1230, 3601]),
        (LAPS, "x\n1230\n", [1230]),
        ("x,y\n0:15:30,1\n0:48:10,2\n", "x\n20:30\n", [1230]),
        ("x,y\n08:15,1\n17:40,2\n", "x\n09:30\n10:00:30\n", [34200, 36030]),
        ("x,y\n2 kg,1\n3.5 kg,2\n", "x\n2.5 kg\n3\n", [2.5, 3]),
        ("x,y\n20,1\n35,2\n", "x\n$25\n", [25]),
        (PERCENTAGES, "x\n20%\n", [0.2]),
        (PERCENTAGES, "x\n20\n7\n", [0.2, 0.07]),
        (PERCENTAGES, "x\n0.2\n", [0.2]),
        ("x,y\n5,1\n40,2\n", "x\n20%\n", [20]),
        ("x,y\nNA,1\nEU,2\n", "x\nNA\n", ["NA"]),
        ("x,y\n1.50,1\nloft,2\nhall,3\n", "x\n1.50\n2\n", ["1.50", "2"]),
        ("x,y\nA,1\nTotal,2\nB,9\n", "x,y\nA,1\nB,2\nTotal,3\n", ["A", "B", "Total"]),
        ("x,y\nA,1\nB,9\n", "x,y\nA,1\nB,2\nTotal,3\n", ["A", "B"]),
    ],
)
def test_values_are_read_in_the_training_format(read_like, training, new, expected):
    assert read_like(training, new)["x"].tolist() == expected


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (DAY_FIRST, "x\n03/04/1960\n", "1960-04-03"),
        (DAY_FIRST, "x\n03/04/60\n", "1960-04-03"),
        (DAY_FIRST, "x\n15-Jun-60\n", "1960-06-15"),
        (DAY_FIRST, "x\n03/04/1960\n12/25/1960\n", "1960-03-04"),
        ("x,y\n2040-01-01,1\n2075-01-01,2\n", "x\n15-Jun-72\n", "2072-06-15"),
        ("x,y\n2020Q1,1\n2020Q2,2\n", "x\n2021Q3\n", "2021-07-01"),
    ],
)
def test_dates_get_the_training_order_and_century(read_like, training, new, expected):
    assert read_like(training, new)["x"][0] == pd.Timestamp(expected)


@pytest.mark.parametrize(
    ("training", "new", "cause"),
    [
        ("x,y\n2 kg,1\n3.5 kg,2\n", "x\n2000 g\n", "is in 'g', but in 'kg'"),
        ("x,y\n$2,1\n$3,2\n", "x\n€2\n", "is in '€', but in '$'"),
        ("x,y\n2,1\n3,2\n", "x\n2 lb\n", "is in 'lb', but without a unit"),
        ("x,y\nkg,s\n2,1\n3,2\n4,4\n", "x,y\ng,s\n20,1\n30,2\n40,3\n", "is in 'g', but in 'kg'"),
        (ENGLISH, "x\n1.250\n", "more than one way"),
        (LAPS, "x\n0.0142\n", "more than one way"),
        ("x,y\n15:30,1\n48:10,2\n", "x\n0:20:30\n", "more than one way"),
        ("x,y\n13.02.1951,1\n01.06.1990,2\n", "x\n3/4/1960\n", "day first or month first"),
        ("x,y\n1951-02-13,1\n1990-06-01,2\n", "x\n03/04/1960\n", "day first or month first"),
        (
            DAY_FIRST,
            "x\n" + "".join(f"{d:02}/03/1960\n" for d in range(1, 9)) + "03/13/1960",
            "Line 10",
        ),
        ("x,y\n2021-01-01T10:00-05:00,1\n", "x\n2021-01-01 11:00\n", "have no UTC offset"),
        ("x,y\n2021-01-01 10:00,1\n", "x\n2021-01-01T11:00+02:00\n", "have a UTC offset"),
        (GERMAN, "x,y\n5,0\n6,0\n7,0\n12o,\n", "Line 5, column 'x'"),
        (GERMAN, "x,y\ntbd,tbd\n6,0\n7,0\n8,0\n", "Line 2, column 'x'"),
        (DAY_FIRST, "x\n22009\n", "Line 2, column 'x': '22009' is not a date"),
        (GERMAN, "x\n1\nlarge\n", "Line 3, column 'x': 'large' is not a number"),
    ],
)
def test_other_units_and_ambiguous_values_are_refused(read_like, training, new, cause):
    with pytest.raises(bv.InputError, match=re.escape(cause)):
        read_like(training, new)


def test_other_columns_stay_text_and_markers_carry_over(read_like):
    frame = read_like(GERMAN, "x;ordered\n-999;03/04/2021\n", missing=["x=-999"])
    assert np.isnan(frame["x"][0])
    assert frame["ordered"][0] == "03/04/2021"


def test_bulk_parser_gives_the_same_values(read_like, monkeypatch):
    monkeypatch.setattr(delimited, "MIN_BULK_BYTES", 0)
    frame = read_like("x;code;y\n1.234,5;007;1\n650;010;2\n", "x,code\n" + "1.250,7\n" * 300)
    assert frame.drop_duplicates().to_dict("records") == [{"x": 1250, "code": "7"}]
