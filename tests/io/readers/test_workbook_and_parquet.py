"""Workbooks and Parquet."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from time import tzset

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from pandas.testing import assert_frame_equal

from biasvar.io import read_table
from biasvar.utils import limits
from biasvar.utils.errors import InputError

ROWS = [
    ["day", 'the "town"; --', "rain", "open", "visits", "crop"],
    [date(2020, 1, 2), "Köln", 1.234, True, 3, 10],
    [None, None, None, False, None, 21],
    [date(2020, 3, 4), "Oslo", 2.345, True, 5, 33],
]


@pytest.fixture
def expected(tmp_path):
    file = tmp_path / "table.csv"
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_csv(file, index=False)
    return read_table(file)


def write_workbook(directory, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(directory / "book.xlsx")
    return directory / "book.xlsx"


def write_parquet(file, rows=ROWS):
    pl.DataFrame(rows[1:], schema=rows[0], orient="row").write_parquet(file)
    return file


def test_workbook_equals_csv(tmp_path, expected):
    rows = [["Harvest"], [], *([None, *row] for row in ROWS), [None, "Total", *[None] * 4, 64]]
    frame = read_table(write_workbook(tmp_path, cover=[["About"]], data=rows))
    assert_frame_equal(frame, expected)
    assert [note["code"] for note in frame.attrs["notes"]] == ["sheet", "title_rows", "footer"]


def test_choice_of_sheet(tmp_path, expected):
    file = write_workbook(tmp_path, other=[["a", "b"], [1, 2]], data=ROWS)
    for options in [{"sheet": 2}, {"sheet": "2"}, {"sheet": "Data"}, {"target": "crop"}]:
        assert_frame_equal(read_table(file, **options), expected)
    for options in [{}, {"sheet": 0}, {"sheet": "absent"}]:
        with pytest.raises(InputError, match="'other', 'data'"):
            read_table(file, **options)


def test_stored_numbers_ignore_the_decimal_mark_of_text(tmp_path):
    file = write_workbook(tmp_path, data=[["a", "b"], [1.234, 7], ["2,5", "A7"], ["#N/A", "B8"]])
    frame = read_table(file, decimal=",")
    assert frame["a"].dropna().tolist() == [1.234, 2.5]
    assert frame["b"].tolist() == ["7", "A7", "B8"]


def test_merged_label_fills_its_rows(tmp_path):
    file = write_workbook(tmp_path, data=[["a", "b"], ["x", 1], [None, 2], ["y", 3]])
    book = openpyxl.load_workbook(file)
    book.active.merge_cells("A2:A3")
    book.save(file)
    assert read_table(file)["a"].tolist() == ["x", "x", "y"]


@pytest.mark.parametrize(("cell", "message"), [("XFD1048576", "Too many"), ("ZZ99999", "stray")])
def test_far_cell_is_refused_before_loading(tmp_path, cell, message):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[cell] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "far.xlsx")


@pytest.mark.parametrize("name", ["t.parquet", "t[12].parquet", "it's; --.csv", "year=1/t.parquet"])
def test_parquet_equals_csv_under_any_name(tmp_path, expected, name):
    (tmp_path / "year=1").mkdir()
    write_parquet(tmp_path / "t1.parquet", [["decoy"], [1]])
    file = write_parquet(tmp_path / "saved").rename(tmp_path / name)
    assert_frame_equal(read_table(file), expected)


def test_parquet_types(tmp_path):
    row = [Decimal("0.10"), datetime(2020, 1, 2, 3, tzinfo=UTC), [1, 2], 2**60 + 1]
    frame = read_table(write_parquet(tmp_path / "t", [list("abcd"), row]))
    assert frame.iloc[0].tolist() == [0.1, pd.Timestamp("2020-01-02 03:00"), "[1, 2]", 2**60 + 1]


def test_parquet_limit_counts_the_selected_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_VALUES", replace(limits.TABLE_VALUES, maximum=6))
    file = write_parquet(tmp_path / "t")
    assert read_table(file, columns=["rain"], target="crop").shape == (3, 2)
    with pytest.raises(InputError, match="Too many cells"):
        read_table(file)


def test_truncated_files_are_refused(tmp_path):
    for file in write_workbook(tmp_path, data=ROWS), write_parquet(tmp_path / "t"):
        file.write_bytes(file.read_bytes()[:-40])
        with pytest.raises(InputError, match="again"):
            read_table(file)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_parquet_instants_ignore_the_local_zone(tmp_path, monkeypatch, unit, zone):
    instants = pa.array([86_400, None], pa.timestamp("s", zone)).cast(pa.timestamp(unit, zone))
    pq.write_table(pa.table({"at": instants}), tmp_path / "t")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Denver")
        tzset()
        frame = read_table(tmp_path / "t")
    tzset()
    assert frame["at"].tolist() == [pd.Timestamp("1970-01-02"), pd.NaT]
    assert frame["at"].dtype == "datetime64[us]"


def test_parquet_keeps_nanoseconds(tmp_path):
    pq.write_table(pa.table({"at": pa.array([1, 2], pa.timestamp("ns"))}), tmp_path / "t")
    assert read_table(tmp_path / "t")["at"].astype("int64").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("values", "dtype", "expected_values"),
    [
        *(([timedelta(days=2, seconds=0.5)], pl.Duration(u), [172_800.5]) for u in ("ms", "ns")),
        ([time(1, 2, 3, 500_000)], pl.Time, [3723.5]),
        (["1.5", "2020-01-01"], pl.Categorical, ["1.5", "2020-01-01"]),
        (["2.5", "1.5"], pl.Enum(["1.5", "2.5"]), ["2.5", "1.5"]),
        ([Decimal("1.15"), Decimal("-0.07")], pl.Decimal(30, 20), [1.15, -0.07]),
        ([date(1500, 3, 4)], pl.Date, [pd.Timestamp("1500-03-04")]),
    ],
)
def test_polars_types_are_read_as_stored(tmp_path, values, dtype, expected_values):
    pl.DataFrame({"x": pl.Series([*values, None], dtype=dtype)}).write_parquet(tmp_path / "t")
    *actual, last = read_table(tmp_path / "t")["x"].tolist()
    assert actual == expected_values
    assert pd.isna(last)


def test_parquet_intervals_are_seconds():
    """The file holds "1 day 2 hours", a null and "1 month 1.5 seconds"."""
    column = read_table(Path(__file__).with_name("intervals.parquet"))["x"]
    assert column.fillna(-1).tolist() == [26 * 3600, -1, 30 * 86_400 + 1.5]


def test_parquet_names_may_repeat_or_hold_dots(tmp_path):
    columns = [[1], [2], [{"b": 3}], [4]]
    pq.write_table(pa.table(columns, names=["x", "x", "a", "a.b"]), tmp_path / "t")
    frame = read_table(tmp_path / "t", exclude=["a"])
    assert frame.to_dict("list") == {"x": [1], "x (2)": [2], "a.b": [4]}


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
@pytest.mark.parametrize(
    "number_format", ["h:mm", "hh:mm:ss", "[h]:mm", 'h" hrs a day"', "mm:ss.0"]
)
def test_workbook_times_are_read_as_stored(tmp_path, epoch, number_format):
    days = {"mixed": [0.25, 1, -0.5], "long": [1, 2, 60], "stamp": [40_000.5, 40_001, 40_002]}
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(list(days))
    for values in zip(*days.values(), strict=True):
        book.active.append(values)
        for cell in book.active[book.active.max_row]:
            cell.number_format = number_format
    book.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx")
    for name in ("mixed", "long"):
        assert frame[name].tolist() == [86_400 * value for value in days[name]]
    assert frame["stamp"].tolist() == [from_excel(value, epoch) for value in days["stamp"]]
