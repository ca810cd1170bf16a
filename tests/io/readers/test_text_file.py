"""Encodings of delimited files, on both the bulk and the row-by-row path."""

import pytest

from biasvar.io import read_table
from biasvar.io.readers import bulk, delimited, text_file
from biasvar.utils.errors import InputError

ASCII_ROWS = "town,code\n" + "Oslo,12\n" * 400


@pytest.fixture(params=["bulk", "rows"])
def read_text(request, tmp_path, monkeypatch):
    """Use small blocks, so that `ASCII_ROWS` spans many."""
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 256)
    if request.param == "bulk":
        monkeypatch.setattr(delimited, "MIN_BULK_BYTES", 0)
        monkeypatch.setattr(bulk, "SAMPLE_CHARACTERS", 256)
        monkeypatch.delattr(delimited, "_read_row_by_row")

    def read_text(text, file_encoding, **options):
        (file := tmp_path / "table.csv").write_bytes(text.encode(file_encoding))
        return read_table(file, **options)

    return read_text


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "latin-1"]
)
def test_first_non_ascii_character_can_be_in_the_last_row(read_text, encoding):
    frame = read_text(ASCII_ROWS + "Köln,007\n", encoding)
    assert frame.to_dict("list") == {
        "town": ["Oslo"] * 400 + ["Köln"],
        "code": ["12"] * 400 + ["007"],
    }


def test_character_can_span_two_blocks(read_text):
    town = "x" * (-len(ASCII_ROWS) % 256 + 255) + "€"
    assert read_text(f"{ASCII_ROWS}{town},1\n", "utf-8")["town"].iloc[-1] == town


def test_assumed_encoding_is_reported_with_a_column_name(read_text):
    text = "рост,цена\n1,2\n3,4\n"
    [note] = read_text(text, "cp1251").attrs["notes"]
    assert (note["code"], set(note)) == ("encoding", {"code", "message"})
    assert all(word in note["message"] for word in ["cp1252", "ðîñò", "--encoding"])
    for option in ["target", "columns", "exclude", "keep", "labels"]:
        with pytest.raises(InputError, match=r"no column 'цена'.*cp1252.*ðîñò.*--encoding"):
            read_text(text, "cp1251", **{option: "цена"})
    assert read_text(text, "cp1251", encoding="cp1251").attrs["notes"] == []


def test_example_from_a_cell_is_not_in_the_message(read_text):
    [note] = read_text(ASCII_ROWS + "Münster,1\n", "cp1252").attrs["notes"]
    assert note["example"] == "Münster"
    assert note["message"].isascii()
