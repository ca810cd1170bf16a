"""Headers inside comments, and the padding and sections that instruments write below a table."""

import io

import numpy as np
import openpyxl
import pytest

from biasvar.io import read_table
from biasvar.io.readers import delimited
from biasvar.utils.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(6, 2)).round(4)
METADATA = (
    "Software Version\t3.11\n\nPlate Number\tPlate 1\nDate\t05/14/2025\nReading Type\tReader\n\n"
)
KINETIC_TABLE = "Time\tT° 600\tA1\tA2\n" + "".join(
    f"0:{minute:02}:10\t30.1\t{minute / 50:.3f}\t0.105\n" for minute in range(12)
)
PLATE_GRID = "\t" + "\t".join(map(str, range(1, 13))) + "\n"
PLATE_GRID += "".join(letter + "\t1.5" * 12 + "\tMax V\n" for letter in "ABCDEFGH" * 8)
WELL_LIST = "Well\tMax V\tR2\tLag\nA1\t2.5\t0.99\t0:04:00\nA2\t1.5\t0.98\t0:05:00\n"


@pytest.fixture(params=[0, 10**6], ids=["bulk", "rows"])
def read_text(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MIN_BULK_BYTES", request.param)

    def read_text(text, **options):
        (tmp_path / "t").write_text(text)
        return read_table(tmp_path / "t", **options)

    return read_text


def format_matrix(values=VALUES, **options):
    np.savetxt(stream := io.StringIO(), values, **options)
    return stream.getvalue()


def get_notes(frame):
    return {note["code"]: note["message"] for note in frame.attrs["notes"]}


@pytest.mark.parametrize(
    "options",
    [
        {"header": "t y"},
        {"header": "t,y", "delimiter": ","},
        {"header": "t y", "delimiter": ";", "fmt": "%g"},
        {"header": "t, y", "fmt": "%9.4f"},
        {"header": "t\ty", "delimiter": "\t", "comments": "#"},
        {"header": "t y", "comments": "% ", "footer": "end of scan"},
        {"header": "t,y", "delimiter": ",", "comments": "% "},
        {"header": "y against t\ngain: 3\n\nColumns: t y\n--- ---"},
        {"header": "t y\ns mV"},
        {"header": "first scan\nt y\n[s] [V]", "delimiter": "\t"},
    ],
)
@pytest.mark.parametrize("target", [None, "y"])
def test_savetxt_header(read_text, options, target):
    frame = read_text(format_matrix(**options), target=target)
    assert frame.to_dict("list") == {"t": VALUES[:, 0].tolist(), "y": VALUES[:, 1].tolist()}
    assert "commented_header" in get_notes(frame)


@pytest.mark.parametrize(
    ("header", "expected"),
    [("t (s) y (V)", ["t (s)", "y (V)"]), ("wave number   counts", ["wave number", "counts"])],
)
def test_commented_names_may_hold_spaces(read_text, header, expected):
    assert list(read_text(format_matrix(header=header))) == expected


def test_first_row_of_nan_is_data(read_text):
    frame = read_text(format_matrix(np.vstack([[np.nan, np.nan], VALUES]), header="t y"))
    np.testing.assert_array_equal(frame["y"], [np.nan, *VALUES[:, 1]])


@pytest.mark.parametrize("above", ["% three word comment\n% more\nt y\n", "Scan five\n\n# t y\n"])
def test_lines_above_the_header_are_skipped(read_text, above):
    assert read_text(above + format_matrix())["t"].tolist() == VALUES[:, 0].tolist()


def test_resaved_file_with_a_blank_first_cell(read_text):
    frame = read_text('"# scan",""\n"# t","y"\n"","2"\n"3","4"\n')
    assert frame.fillna(0).to_dict("list") == {"t": [0, 3], "y": [2, 4]}


def test_appended_scans_keep_every_row(read_text):
    scan = format_matrix(np.tile(VALUES, (40, 1)), header="t,y", delimiter=",")
    frame = read_text(scan + scan + "#N/A,1\n")
    assert frame["y"].tolist() == [*VALUES[:, 1].tolist() * 80, 1]
    assert "line 242." in get_notes(frame)["commented_header"]


@pytest.mark.parametrize("name", ["#", "# of rooms", "% fat"])
def test_marker_may_be_part_of_a_name(read_text, name):
    frame = read_text(f"{name},y\n1,2.5\n2,3.5\n3,4.5\n")
    assert (list(frame), get_notes(frame)) == ([name, "y"], {})


def test_option_may_name_a_marked_column(read_text):
    assert list(read_text("# rooms,y\n1,2\n3,4\n", target="# rooms")) == ["# rooms", "y"]


def test_comment_of_another_width_is_no_header(read_text):
    with pytest.raises(InputError, match="Line 2 looks like data"):
        read_text(format_matrix(header="gain: 3", delimiter=","), target="y")


@pytest.mark.parametrize("padding", ["", "0:00:00\n", "0:00:00\t\t\t\n" * 60])
@pytest.mark.parametrize("results", ["", f"\nResults\n{PLATE_GRID}", f"\nResults\n\n{WELL_LIST}"])
@pytest.mark.parametrize("target", [None, "A1"])
def test_plate_reader_export(read_text, padding, results, target):
    frame = read_text(METADATA + KINETIC_TABLE + padding + results, target=target)
    assert frame["Time"].tolist() == [60 * minute + 10 for minute in range(12)]
    assert frame["A1"].tolist() == [minute / 50 for minute in range(12)]
    notes = get_notes(frame)
    assert ("padding_rows" in notes, "other_section" in notes) == (bool(padding), bool(results))


def test_plate_reader_workbook(tmp_path):
    book = openpyxl.Workbook()
    for line in f"{METADATA}{KINETIC_TABLE}0:00:00\n\nResults\n{PLATE_GRID}".splitlines():
        book.active.append(line.split("\t"))
    book.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx", target="A1")
    assert frame.shape == (12, 4)
    assert "lines 22 to 87" in get_notes(frame)["other_section"]


@pytest.mark.parametrize("between", ["\n", "\nBo,absent,absent\n", "Zed,,\n", "\nZed,,\n"])
def test_rows_after_a_blank_line_stay(read_text, between):
    rows = "Al,1,2\nCy,3,4\nDi,5,6\n"
    frame = read_text(f"name,a,b\n{rows}{between}{rows}", missing="absent")
    assert frame["a"].dropna().tolist() == [1, 3, 5] * 2


def test_table_that_resumes_under_a_heading_is_not_truncated(read_text):
    with pytest.raises(InputError, match="Line 15"):
        read_text(f"{KINETIC_TABLE}\nSecond read\n{KINETIC_TABLE}")
