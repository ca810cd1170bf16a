"""Delimited text: quoting, escapes, rows that resemble footers, and the contents of notes."""

import json
import shlex

import openpyxl
import pytest

from biasvar.io import read_table
from biasvar.io.readers import bulk, delimited
from biasvar.utils.errors import InputError

ROWS = "name,a,b\nAnn,1.5,10\nBob,2.5,20\nCy,4.25,35\nDi,3,41\n"


@pytest.fixture(params=[0, 10**6], ids=["bulk", "rows"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MIN_BULK_BYTES", request.param)
    monkeypatch.setattr(bulk, "SAMPLE_CHARACTERS", 2000)

    def read(text, file_encoding="utf-8", **options):
        (file := tmp_path / "t.csv").write_bytes(text.encode(file_encoding))
        return read_table(file, **options)

    return read


def test_bytes_that_cp1252_lacks_are_refused(read):
    with pytest.raises(InputError, match="--encoding"):
        read("a,b\nťava,1\nŤ,2\n", "cp1250")


@pytest.mark.parametrize("padding_count", [0, 400])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([r'"C:\new\"x\""', r"a\b", r'"\\host\d"'], ['C:\\new"x"', r"a\b", r"\\host\d"]),
        ([r'"say \"a, b\""', r'"C:\dir\"'], ['say "a, b"', "C:\\dir\\"]),
        ([r'"C:\\new \"x\""', r'"D:\\"'], [r'C:\new "x"', "D:\\"]),
        ([r'"C:\dir\"', r'"5"" nail"'], ["C:\\dir\\", '5" nail']),
        ([r'"a \""b\"" c"', r"d\e"], [r"a \"b\" c", r"d\e"]),
    ],
)
def test_backslashes(read, cells, expected, padding_count):
    text = "path,n\n" + "".join(f"{cell},1\n" for cell in ["plain"] * padding_count + cells)
    assert read(text)["path"].tolist()[padding_count:] == expected


def test_single_quotes_and_apostrophes(read):
    assert read("a,b\n'x, y',1\n'z',2\n")["a"].tolist() == ["x, y", "z"]
    assert read("a,b\n's-Gravenhage,1\n't Zand,2\n")["a"].tolist() == ["'s-Gravenhage", "'t Zand"]


@pytest.mark.parametrize(
    "last",
    ["Sum,2,30", "Mean,2.5,12", "Total,6.5,7", "Notebook,,3", "Alien: Covenant,3,", "(none),,1"],
)
def test_last_row_of_data_stays(read, last):
    assert read(f"{ROWS}{last}\n")["name"].tolist()[4:] == [last.partition(",")[0]]


@pytest.mark.parametrize(
    "last", ["Sum,11.25,106", "Mean,2.81,26.5", "Total,2.8,106", "Total,,106\nAverage,,26.5"]
)
def test_true_summary_is_skipped(read, last):
    assert read(f"{ROWS}{last}\n")["b"].tolist() == [10, 20, 35, 41]


def test_scores_near_their_mean_are_data(read):
    assert len(read("name,a,b\nAnn,1,0\nBo,0,1\nCy,1,1\nMean,1,1\n")) == 4


def test_total_of_many_rows(read):
    rows = "name,n\n" + "".join(f"r{i},{i}\n" for i in range(400))
    assert (len(read(rows + "Total,79800\n")), len(read(rows + "Total,12\n"))) == (400, 401)


def test_first_row_of_data_is_no_header_or_units(read):
    assert read("a,b\nlost,lost\n1,2\n3,4\n", missing="lost")["a"].isna().sum() == 1
    assert read(",a,b\nAnn,NA,NA\nBob,1,2\nCy,3,4\n")["a"].isna().tolist() == [True, False, False]
    assert read("a,b\nK,K\n" + "1,2\n2,1\n" * 4 + "K,K2\n")["a"][0] == "K"


def test_notes_hold_no_cell(read):
    rows = "".join(f"{i % 2},{i},{i} secret\n" for i in range(8))
    frame = read(
        f"A secret\n\na,b,c\nsecret1,secret2,\n{rows}secret,9,9 secret\n\nNote: a secret\n"
    )
    notes = {note["code"]: note["message"] for note in frame.attrs["notes"]}
    assert set(notes) == {"title_rows", "footer", "units_row", "mixed_column", "unit"}
    assert "secret" not in json.dumps(notes)
    for code, line in [("title_rows", 1), ("units_row", 4), ("mixed_column", 13), ("footer", 15)]:
        assert f"line {line}." in notes[code]


def test_advice_can_be_pasted(read):
    with pytest.raises(InputError) as error:
        read("n,Total $ Paid\n1,1.5\n2,oops\n3,2.5\n")
    advice = str(error.value).partition("out with ")[2].partition(" (exclude")[0]
    assert advice == shlex.join(["--exclude", "Total $ Paid"])


def test_end_of_file_mark(read):
    assert read(ROWS + "\x1a")["b"].tolist() == [10, 20, 35, 41]


def test_merged_label_beside_zeros(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["a", "b"], ["x", 1], [None, 0], ["y", 3]]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    workbook.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["a"].tolist() == ["x", "x", "y"]
