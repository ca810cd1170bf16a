"""Delimited text: its layout, its cells, and what is refused."""

import io
import os
import sys
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from biasvar.io import find_column, read_table
from biasvar.io.readers import bulk, delimited
from biasvar.utils import limits
from biasvar.utils.errors import InputError

CLEAN = "town,rain,crop\nKöln,1.5,10\nOslo,2.25,21\nNew York,0.5,33\nBern,4.75,47\n"
SEMICOLONS = CLEAN.replace(",", ";")
EXPECTED = pd.DataFrame(
    {
        "town": ["Köln", "Oslo", "New York", "Bern"],
        "rain": [1.5, 2.25, 0.5, 4.75],
        "crop": [10, 21, 33, 47],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "table.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(file, **options)

    return read


@pytest.fixture
def read_cells(read):
    def read_cells(cells, **options):
        return read("n,x\n" + "".join(f'{i},"{c}"\n' for i, c in enumerate(cells)), **options)["x"]

    return read_cells


def get_note_codes(frame):
    return {note["code"] for note in frame.attrs["notes"]}


LAYOUTS = {
    "clean": (CLEAN, ""),
    "semicolons": (SEMICOLONS, ""),
    "declared separator": ("sep=^\n" + CLEAN.replace(",", "^"), ""),
    "white space": (CLEAN.replace("New York", '"New York"').replace(",", " \t "), ""),
    "padded": (CLEAN.replace(",", " , "), ""),
    "trailing separators": (CLEAN.replace("\n", ",\n"), ""),
    "trailing separators under the header": (CLEAN.replace("\n", ",\n").replace("p,", "p"), ""),
    "carriage returns": (CLEAN.replace("\n", "\r"), ""),
    "empty rows": (CLEAN.replace("Oslo", "\n,,\nOslo"), ""),
    "UTF-16": (CLEAN.encode("utf-16"), ""),
    "decimal commas": (SEMICOLONS.replace(".", ","), "decimal_comma"),
    "titles": ("Harvest, by town\nYear: 2020\n\n" + SEMICOLONS, "title_rows"),
    "title that is the target": ("Crop,,\nBy,Ann,\n" + CLEAN, "title_rows"),
    "comments": ("# rain, crop, and town, 2020\n" + CLEAN, "title_rows"),
    "footer": (CLEAN + "\nSource: the ministry, 2021\n", "footer"),
    "total": (CLEAN + "Total,9,111\n", "footer"),
    "total without a label": (CLEAN + ",9,111\n", "footer"),
    "units": (CLEAN.replace("Köln", ",mm,t\nKöln"), "units_row"),
    "repeated header": (CLEAN.replace("Bern", "town,rain,crop\nBern"), "repeated_header"),
}


@pytest.mark.parametrize("target", [None, " CROP"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_frame(read, layout, target):
    content, note = LAYOUTS[layout]
    frame = read(content, target=target)
    assert_frame_equal(frame, EXPECTED, check_exact=True)
    assert get_note_codes(frame) == set(note.split())


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234.5", "1,000", "12,34,567"], {}, [1234.5, 1000, 1234567]),
        (["1.234,5", "1.000", "2\xa0000"], {}, [1234.5, 1000, 2000]),
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1.234", "5"], {"decimal": ","}, [1234, 5]),
        (["$1.50", "-$2", "($3.25)", "4"], {}, [1.5, -2, -3.25, 4]),
        (["1.1%", "57 %", "0"], {}, [0.011, 0.57, 0]),
        (["−1.5", "2e−3", "3-", "+4"], {}, [-1.5, 0.002, -3, 4]),
        (["3 kg", "4.5 kg"], {}, [3, 4.5]),
        (["1", "?", "NA", "None", "-", ""], {}, [1] + [np.nan] * 5),
        (["1", "-999.0", "lost"], {"missing": [-999, "lost"]}, [1, np.nan, np.nan]),
        (["9007199254740993", "1"], {}, [9007199254740993, 1]),
    ],
)
def test_numbers(read_cells, cells, options, expected):
    column = read_cells(cells, **options)
    np.testing.assert_array_equal(column.to_numpy(), np.array(expected), strict=True)


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["01-02-2011", "13-02-2011"], {}, "2011-02-01"),
        (["1/2/2011", "1/13/2011", "NA"], {}, "2011-01-02"),
        (["01.02.2011", "02.02.2011"], {"dates": "dmy"}, "2011-02-01"),
        (["11/02/01", "11/02/03"], {"dates": "ymd"}, "2011-02-01"),
        (["Feb 1st, 2011", "2 March 2011", "2011/03/04"], {}, "2011-02-01"),
        (["1/13/2011 12:05 AM", "1/14/2011 1:05 PM"], {}, "2011-01-13 00:05"),
        (["2011-02-01T10:00+02:00", "2011-02-02T10:00Z"], {}, "2011-02-01 08:00"),
        (["2011-02", "2011-03"], {}, "2011-02-01"),
    ],
)
def test_dates(read_cells, cells, options, first):
    assert read_cells(cells, **options)[0] == pd.Timestamp(first)


@pytest.mark.parametrize(
    "labels",
    [
        ["None", "Mild", "Severe"],
        ["EU", "NA", "AS"],
        ["1.2.10", "1.3.11"],
        ["0", "1", "2", "3+"] * 2,
        ["1 bed", "2 beds"],
        ["<script>", "=1+1", "$x^$"],
    ],
)
def test_labels_stay_as_written(read_cells, labels):
    assert read_cells(labels).tolist() == labels


def test_booleans_and_missing_labels(read_cells):
    assert read_cells(["TRUE", "false"]).dtype == bool
    assert read_cells(["TRUE", "", "false"]).dropna().tolist() == ["True", "False"]
    assert read_cells(["male", "NA", "?", "female"]).dropna().tolist() == ["male", "female"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "5"], r"'x', '1,234'.*--decimal , \(decimal=\",\"\)"),
        (["01-02-2011", "02-02-2011"], "'x', '01-02-2011'.*--dates dmy.*--dates mdy"),
        (["1", "2", "oops", "4"], "Line 4, column 'x': 'oops'.*--missing oops"),
        (["1.5", "2,5"], "mixes decimal marks"),
        (["$1", "€2"], "same unit"),
        (["5%", "7"], "same unit"),
        (["2011-02-28", "2011-02-30"], "Line 3.*not a date"),
        (["13/01/2011", "01/14/2011"], "not a date"),
    ],
)
def test_ambiguous_cells_are_refused(read_cells, cells, message):
    with pytest.raises(InputError, match=message):
        read_cells(cells)


def test_other_columns_determine_the_decimal_mark(read):
    assert read("a;b\n1,234;0,5\n2,345;1\n")["a"].tolist() == [1.234, 2.345]
    assert read("a;b\n1.234;0.5\n2.345;1\n")["a"].tolist() == [1.234, 2.345]
    with pytest.raises(InputError, match="--decimal"):
        read("a;b\n1.234;0,5\n2.345;1\n")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (" \n\n", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (bytes(range(256)), {}, "not text"),
        ('{"a":1,"b":2}\n{"a":3,"b":4}\n', {}, "JSON"),
        (CLEAN, {"encoding": "klingon"}, "unknown"),
        (CLEAN, {"encoding": "ascii"}, "not valid ascii"),
        (CLEAN, {"header_row": 9}, "past the end"),
        (CLEAN, {"dates": "dym"}, "dmy"),
        (CLEAN, {"sheet": 1}, "not a workbook"),
        (CLEAN, {"target": "crops"}, "Did you mean 'crop'.*'town', 'rain'"),
        (CLEAN, {"target": "Oslo"}, "no column 'Oslo'"),
        ("1.5,2\n3.5,4\n", {}, "looks like data.*--header-row"),
        (CLEAN.replace("2.25", "2,25"), {}, "Line 3 has 4 cells"),
        ("a,b,c\n1,2,\n4,6\n7,8,9\n", {}, "Line 3 has 2 cells"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n1 2 3\n", {}, "Line 3 has 2 cells"),
        (CLEAN.replace("Oslo", '"Oslo'), {}, "Line 3.*quote"),
    ],
)
def test_bad_input_is_refused(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_bad_paths_are_refused(tmp_path):
    with pytest.raises(InputError, match="directory"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("limit", ["FILE_BYTES", "TABLE_VALUES"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, replace(getattr(limits, limit), maximum=11))
    with pytest.raises(InputError, match="Too many"):
        read(CLEAN)


def test_rows_without_their_trailing_blanks_are_noted(read):
    frame = read("a,b,c\n1,2,3\n4,5\n7,8,9\n")
    assert frame["c"].isna().tolist() == [False, True, False]
    assert get_note_codes(frame) == {"ragged_rows"}


def test_labelled_block_above_a_table_of_two_columns(read):
    frame = read("Author,Ann\nDate,2020-01-01\n\nx,y\n1,2\n3,4\n")
    assert frame.to_dict("list") == {"x": [1, 3], "y": [2, 4]}


def test_unused_columns_do_not_block(read):
    content = 'a,b,Sale  Price\n"1,234",1,2\n"2,345",3,4\n'
    assert list(read(content, exclude=["A"])) == ["b", "Sale Price"]
    assert list(read(content, columns="b", target="sale price")) == ["b", "Sale Price"]


def test_names_are_made_distinct_and_found(read):
    assert list(read(",x,x,x (2)\n1.5,2,3,4\n5,6,7,8\n")) == ["column 1", "x", "x (3)", "x (2)"]
    assert find_column(["Age", "age"], "age") == "age"
    with pytest.raises(InputError, match="exactly"):
        find_column(["Age", "age"], "AGE")


def test_options_override_the_inference(read):
    content = "a:b\n2019:2020\n1:Łódź\n".encode("cp1250")
    frame = read(content, delimiter=":", header_row=2, encoding="cp1250")
    assert frame.to_dict("list") == {"2019": [1], "2020": ["Łódź"]}


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("cp1252"))))
    assert_frame_equal(read_table("-"), EXPECTED)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert_frame_equal(read_table(pipe), EXPECTED)


@pytest.mark.parametrize(
    "last_rows",
    [
        "",
        "b,NA,1\n",
        "b,1.5,\n\n,,\nb,2.5,3\n",
        "b,oops,1\n",
        "b,1,2,3\n",
        "b,1\nb,1,2\n",
        '"b,1,2\n"c,3,4\n',
        "name,x,n\nb,1,2\n",
        "Total,1,2\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_bulk_reading_agrees_with_row_by_row(read, monkeypatch, last_rows, encoding):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=300) * 10.0 ** rng.integers(-30, 30, 300)).tolist()
    rows = "".join(f"a,{x!r},{i}\n" for i, x in enumerate(values))
    content = f"Title\nname,x,n\n{rows}é,1,2\n{last_rows}".encode(encoding)

    def read_or_get_error():
        try:
            frame = read(content)
        except InputError as error:
            return str(error)
        assert frame["x"][:300].tolist() == values
        return frame.to_csv(), list(frame.dtypes), frame.attrs

    row_by_row = read_or_get_error()
    monkeypatch.setattr(delimited, "MIN_BULK_BYTES", 0)
    monkeypatch.setattr(bulk, "SAMPLE_CHARACTERS", 2000)
    if not last_rows:
        monkeypatch.delattr(delimited.body, "build_raw_table")
    assert read_or_get_error() == row_by_row


def test_auto_data_is_auto_csv_with_five_missing_values(reference_data):
    spaced = read_table(reference_data / "Auto.data", target="mpg")
    assert spaced["horsepower"].isna().sum() == 5
    complete = spaced.dropna().reset_index(drop=True)
    assert_frame_equal(complete, read_table(reference_data / "Auto.csv"), check_dtype=False)


def test_reference_tables(reference_data):
    penguins = read_table(reference_data / "penguins_raw.csv")
    assert penguins["Body Mass (g)"].count() == 342
    assert penguins["Sex"].nunique() == 2
    bikes = read_table(reference_data / "bike_day.csv")
    assert bikes["dteday"].tolist() == list(pd.date_range("2011-01-01", "2012-12-31"))
    assert read_table(reference_data / "winequality-red.csv").shape == (1599, 12)
    assert read_table(reference_data / "TitanicSurvival.csv")["age"].isna().sum() == 263
