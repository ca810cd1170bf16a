"""The index that pandas or R saves beside a table."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from biasvar.io import read_table
from biasvar.io.readers import delimited
from biasvar.utils.errors import InputError

TABLE = pd.DataFrame({"x": np.arange(12) / 8, "y": ["case", "control"] * 6})
INDEXES = {
    "plain": range(12),
    "sampled": [40, 3, 17, 99, 5, 8, 21, 0, 64, 2, 11, 7],
    "concatenated": [*range(6)] * 2,
    "names": [f"car {letter}" for letter in "abcdefghijkl"],
    "levels": pd.MultiIndex.from_product([["north", "south"], range(6)]),
}


@pytest.fixture(params=["csv", "bulk", "xlsx", "parquet"])
def save(request, tmp_path, monkeypatch):
    if request.param == "bulk":
        monkeypatch.setattr(delimited, "MIN_BULK_BYTES", 0)
        monkeypatch.delattr(delimited.body, "build_raw_table")

    def save(frame):
        file = tmp_path / f"table.{request.param}"
        writers = {"xlsx": frame.to_excel, "parquet": frame.to_parquet}
        writers.get(request.param, frame.to_csv)(file, index=True)
        return file

    return save


@pytest.mark.parametrize("target", [None, "y"])
@pytest.mark.parametrize("index", INDEXES)
def test_index_is_left_out(save, index, target):
    frame = read_table(save(TABLE.set_axis(INDEXES[index])), target=target)
    assert_frame_equal(frame, TABLE)
    assert [note["code"] for note in frame.attrs["notes"]] == ["saved_index"]


def test_file_saved_three_times(save):
    again = TABLE.assign(**{"Unnamed: 0.1": range(12), "Unnamed: 0": INDEXES["sampled"]})
    assert_frame_equal(read_table(save(again)), TABLE)


def test_row_numbers_inside_groups(save):
    index = pd.MultiIndex.from_arrays([["a"] * 6 + ["b"] * 6, range(12)], names=["site", None])
    assert sorted(read_table(save(TABLE.set_axis(index)))) == ["site", "x", "y"]


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=12),
        pd.Index(np.arange(12) / 4),
        pd.Index(range(12), name="id"),
    ],
)
def test_index_that_is_data_stays(save, index):
    frame = read_table(save(TABLE.set_axis(index)))
    assert frame.drop(columns=["x", "y"]).iloc[:, 0].tolist() == list(index)


def test_options_name_the_index(tmp_path):
    TABLE.to_csv(file := tmp_path / "t.csv")
    for option in ["target", "columns", "keep"]:
        assert read_table(file, **{option: "Column 1"})["column 1"].tolist() == list(range(12))
    frame = read_table(file, exclude=["column 1"])
    assert (list(frame), frame.attrs["notes"]) == (["x", "y"], [])


def test_repeated_labels_under_a_blank_header_stay(tmp_path):
    TABLE.set_axis(list("ab") * 6).to_csv(file := tmp_path / "t.csv")
    assert read_table(file)["column 1"].tolist() == list("ab") * 6


@pytest.mark.parametrize("bulk_bytes", [0, 10**6])
@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize("index", ["sampled", "names"])
def test_tables_from_r_have_one_name_fewer(tmp_path, monkeypatch, index, separator, bulk_bytes):
    monkeypatch.setattr(delimited, "MIN_BULK_BYTES", bulk_bytes)
    rows = [f'"{name}"|{x}|"{y}"' for name, x, y in TABLE.set_axis(INDEXES[index]).itertuples()]
    (file := tmp_path / "t.txt").write_text(
        "\n".join(['"x"|"y"', *rows, ""]).replace("|", separator)
    )
    assert_frame_equal(read_table(file), TABLE)


def test_decimal_commas_are_not_row_names(tmp_path):
    (file := tmp_path / "t.csv").write_text("town,rain\nBern,1,5\nOslo,2,25\n")
    with pytest.raises(InputError, match="Line 2 has 3 cells"):
        read_table(file)


@pytest.mark.parametrize(
    "names", [["0", "1", "2"], ["1990", "2000", "2010"], ["a", "1999", "2000"], ["a", "inf", "b"]]
)
@pytest.mark.parametrize("index", [True, False])
def test_names_that_resemble_numbers(tmp_path, names, index):
    table = pd.DataFrame(np.arange(12).reshape(4, 3) + 0.5, columns=names)
    table.to_csv(file := tmp_path / "t.csv", index=index)
    assert_frame_equal(read_table(file), table)


def test_cell_that_spells_the_target_is_no_header(save):
    table = pd.DataFrame({"age": [31, 45, 28], "married": ["single", "married", "married"]})
    assert_frame_equal(read_table(save(table), target="married"), table)


@pytest.mark.parametrize("units", ["-,-,-", ",[mm],[kg]"])
def test_units_under_a_header_with_an_index(tmp_path, units):
    (file := tmp_path / "t.csv").write_text(f",x,y\n{units}\n0,1.5,2\n1,2.5,3\n2,3.5,5\n")
    assert read_table(file).to_dict("list") == {"x": [1.5, 2.5, 3.5], "y": [2, 3, 5]}


def test_table_of_words_from_r(tmp_path):
    (file := tmp_path / "t.txt").write_text('"a" "b"\n"1" "x" "u"\n"2" "y" "u"\n"3" "x" "v"\n')
    assert read_table(file).to_dict("list") == {"a": list("xyx"), "b": list("uuv")}
