"""Type inference for codes, labels, times and missing markers, in each file format."""

from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from biasvar.io import read_table
from biasvar.io.readers import delimited
from biasvar.utils.errors import InputError


@pytest.fixture(params=["csv", "bulk", "xlsx"])
def read_cells(request, tmp_path, monkeypatch):
    if request.param == "bulk":
        monkeypatch.setattr(delimited, "MIN_BULK_BYTES", 0)
        monkeypatch.delattr(delimited.body, "build_raw_table")

    def read_cells(cells, **options):
        table = pd.DataFrame({"n": range(len(cells)), "x": cells})
        file = tmp_path / f"table.{request.param}"
        (table.to_excel if request.param == "xlsx" else table.to_csv)(file, index=False)
        return read_table(file, **options)

    return read_cells


def get_values(frame, name="x"):
    return ["" if pd.isna(cell) else cell for cell in frame[name]]


def get_note_codes(frame):
    return [note["code"] for note in frame.attrs["notes"]]


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "1234", ""],
        ["1234"] * 300 + ["01234"],
        ["10000000000000000001", "10000000000000000002"],
        ["1"] * 300 + ["123456789012345678901234"],
        ["9007199254740993", "9007199254740992"],
        ["9007199254740993", "", "5"],
        ["250.1", "250.10", "401.9"] * 5,
        sorted(["250.1", "250.10", "401.9"] * 5),
    ],
)
def test_codes_keep_their_digits(read_cells, cells):
    frame = read_cells(cells)
    assert (get_values(frame), get_note_codes(frame)) == (cells, ["codes"])


@pytest.mark.parametrize(
    "cells",
    [
        ["007.5", "012", "100.0"],
        ["007", "-05", "012"],
        ["1.2", "2.4", "3.6"] * 20 + ["1.20"] * 3,
        ["0.5", "1.5", "1.50", "2"] * 9,
        ["1.2", "2.45", "3.65"] * 5 + ["1.20", "2.45", "3.65"] * 5,
        ["1.1", "1.20", "1.3", "1.10", "1.2", "1.30"] * 5,
        ["1.2345678901234567e+160", "-3e160", str(10**160)],
    ],
)
def test_measurements_stay_numbers(read_cells, cells):
    assert get_values(read_cells(cells)) == list(map(float, cells))


def test_labels_are_text_only_if_they_would_merge(read_cells):
    assert get_values(read_cells(["1.5", "1.50", "", "2"], labels="X")) == ["1.5", "1.50", "", "2"]
    assert get_values(read_cells(["1", "1.0", "2.5"], labels=["x"])) == [1, 1, 2.5]
    assert get_values(read_cells(["1", "2", "other"], labels=["x"])) == ["1", "2", "other"]


@pytest.mark.parametrize(
    "cells",
    [
        ["4", "6", "8"] * 4 + ["rotary"],
        [*map(str, range(1, 17)), "C", "D"],
        [*(f"{n}.1" for n in range(250, 290)), "V45.8", "E880"],
        [*map(str, range(100, 140)), "c168", "c118"],
        ["50-", "55-", "60-"],
        ["1:20", "1:40", "1:160"],
        ["none", "unknown", "none"],
        ["true", "false", "unknown"],
        ["NAN", "LAX", "NAT", "Null"],
    ],
)
def test_categories_and_names_stay_as_written(read_cells, cells):
    assert get_values(read_cells(cells)) == cells


def test_mistyped_measurement_is_refused(read_cells):
    with pytest.raises(InputError, match="Line 42, column 'x'"):
        read_cells([*(str(n / 8) for n in range(40)), "1O.5"])


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["13:45", "", "0:05"], [49_500, "", 300]),
        (["1:02:03", "25:10:00", "-0:00:01.5"], [3723, 90_600, -1.5]),
        (["0 days 01:02:03", "-1 days +23:00:00", "2 days"], [3723, -3600, 172_800]),
        (["12:30 AM", "1:05 pm"], [1800, 47_100]),
        (["59:30", "1:02:03"], [3570, 3723]),
        (["13:45", "13:45:30"], [49_500, 49_530]),
        (["1:02.5", "0:59.25"], [62.5, 59.25]),
    ],
)
def test_times_become_seconds(read_cells, cells, seconds):
    frame = read_cells(cells)
    assert get_values(frame) == seconds
    assert "times" in get_note_codes(frame)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2020Q2", "2020-Q3", "Q4 2020"], "2020-04-01"),
        (["2020-W02", "2020-W03"], "2020-01-06"),
        (["2020-01-06/2020-01-12", "2020-01-13/2020-01-19"], "2020-01-06"),
        (["25/11/63", "29/10/68", "05/11/71"], "1963-11-25"),
    ],
)
def test_periods_and_short_years(read_cells, cells, first):
    assert read_cells(cells)["x"][0] == pd.Timestamp(first)


def test_marker_for_one_column(read_cells):
    frame = read_cells(list(range(100)), missing=["X=99", "n = 0.0"])
    assert (get_values(frame), get_values(frame, "n")) == ([*range(99), ""], ["", *range(1, 100)])
    frame = read_cells(["a=b", "c"], missing=["a=b"])
    assert (get_values(frame), get_note_codes(frame)) == (["", "c"], ["missing_option"])


def test_times_and_codes_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["took", "at", "zip", "past a day"])
    book.active.append([timedelta(hours=25, minutes=10), time(13, 45), "01234", 0.5])
    book.active.append([timedelta(seconds=90), time(0, 0), 1234, 1.25])
    book.active["D2"].number_format = book.active["D3"].number_format = "h:mm"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_dict("list") == {
        "took": [90_600, 90],
        "at": [49_500, 0],
        "zip": ["01234", "1234"],
        "past a day": [43_200, 108_000],
    }


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.to_timedelta(["25h", None, "1.5s"]), [90_000, "", 1.5]),
        (pd.to_timedelta(["25h"]).as_unit("s"), [90_000]),
        (pd.to_timedelta(["400D"]).as_unit("ns"), [34_560_000]),
        ([time(13, 45), None], [49_500, ""]),
        (pd.PeriodIndex(["2020Q2", None], freq="Q"), [pd.Timestamp("2020-04-01"), ""]),
        (pd.Categorical([10, None, 2]), ["10", "", "2"]),
        (["12", "7"], ["12", "7"]),
        (["1.5", "7"], [1.5, 7]),
        (pd.array([2**60 + 1, None], "Int64"), [str(2**60 + 1), ""]),
        (np.array([2**64 - 1, 2**64 - 2], np.uint64), [str(2**64 - 1), str(2**64 - 2)]),
        (np.array([3, 4], np.uint64), [3, 4]),
        ([Decimal(f"{10**19 + 1}.00"), Decimal(5)], [str(10**19 + 1), "5"]),
        ([1.5e160, -2e160], [1.5e160, -2e160]),
    ],
)
def test_parquet_from_pandas(tmp_path, cells, expected):
    pd.DataFrame({"x": cells}).to_parquet(tmp_path / "t")
    assert get_values(read_table(tmp_path / "t")) == expected


def test_nested_parquet_columns_become_text(tmp_path):
    columns = {
        "struct": [{"a": 1}, None, {"a": 2}],
        "list": [[1], None, [2]],
        "map": pa.array([[("k", 1)], None, [("k", 2)]], pa.map_(pa.string(), pa.int8())),
        "blob": [b"\xff", None, b"1"],
        "Blob": [None] * 3,
    }
    pq.write_table(pa.table(columns), tmp_path / "t")
    frame = read_table(tmp_path / "t")
    assert list(frame) == list(columns)
    assert frame.nunique().tolist() == [2, 2, 2, 2, 0]
    assert frame.iloc[1].isna().all()


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(100, 140)), "136A", "136A"],
        [f"3/{day}/1848" for day in range(1, 29)] * 3
        + [f"{month}/-9/1850" for month in range(1, 8)],
    ],
)
def test_variant_codes_and_partly_unknown_dates_are_text(tmp_path, cells):
    (tmp_path / "table.csv").write_text("a,b\n" + "".join(f"{cell},1\n" for cell in cells))
    frame = read_table(tmp_path / "table.csv")
    assert frame["a"].tolist() == cells
    assert [note["code"] for note in frame.attrs["notes"]] == ["mixed_column"]


def test_a_single_currency_sign_is_a_row_of_units(tmp_path):
    (tmp_path / "table.csv").write_text("size,price\n-,$\n1,10\n2,20\n3,35\n")
    assert read_table(tmp_path / "table.csv")["price"].tolist() == [10, 20, 35]
