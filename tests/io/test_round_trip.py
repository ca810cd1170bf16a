"""A generated table, saved in any dialect and layout, is read correctly or rejected."""

import csv
import io

import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st

from biasvar.io import read_table
from biasvar.utils.errors import InputError

CELLS = {
    "count": st.integers(-(10**7), 10**7),
    "price": st.integers(-(10**8), 10**8).map(lambda n: n / 1000),
    "exact": st.floats(-1e15, 1e15),
    "start day": st.dates(pd.Timestamp("1990-01-01").date(), pd.Timestamp("2030-01-01").date()),
    "label": st.sampled_from(["red", "São Paulo", "a, b", "c;d", 'say "hi"', "it's", "x|y"]),
}
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%m/%d/%y"]


@st.composite
def generate_saved_tables(draw):
    names = draw(st.lists(st.sampled_from(list(CELLS)), min_size=2, unique=True))
    rows = draw(st.lists(st.tuples(*(CELLS[name] for name in names)), min_size=2, max_size=8))
    delimiter = draw(st.sampled_from(",;\t|"))
    # Where nothing hints at decimal commas, 1.234 is taken at its word.
    decimal = draw(st.sampled_from(".,"))
    is_grouped = (decimal == "." or delimiter == ";") and draw(st.booleans())
    date_format = draw(st.sampled_from(DATE_FORMATS))

    def format_cell(cell):
        if isinstance(cell, int | float):
            text = f"{cell:,}" if is_grouped else repr(cell)
            return text.translate(str.maketrans(".,", ",.")) if decimal == "," else text
        return cell if isinstance(cell, str) else cell.strftime(date_format)

    lines = [names, *([format_cell(cell) for cell in row] for row in rows)]
    if draw(st.booleans()):
        lines.insert(draw(st.integers(2, len(rows))), draw(st.sampled_from([[], names])))
    lines = draw(st.sampled_from([[], [["Report"]], [["Sales, all towns"], []]])) + lines
    lines += draw(st.sampled_from([[], [["Source: our books"]], [[], ["End of report"]]]))
    if extra := draw(st.sampled_from([0, len(names), len(names) + 1])):
        lines = [line + [""] * (extra - len(line)) for line in lines]
    text = io.StringIO()
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    ending = draw(st.sampled_from(["\n", "\r\n"]))
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(lines)
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return names, rows, text.getvalue().encode(encoding)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@example(
    table=(["a", "b"], [(0.5, "red")] * 2, b"Sales, all\n\na\tb\n0,5\tred\n0,5\tred\n"),
    has_target=False,
)
@given(table=generate_saved_tables(), has_target=st.booleans())
def test_saved_table_is_never_misread(tmp_path_factory, table, has_target):
    names, rows, content = table
    file = tmp_path_factory.getbasetemp() / "form.csv"
    file.write_bytes(content)
    try:
        frame = read_table(file, target=names[-1] if has_target else None)
    except InputError as error:
        message = str(error)
    else:
        assert list(frame) == names
        for name, cells in zip(names, zip(*rows, strict=True), strict=True):
            expected = map(pd.Timestamp, cells) if name == "start day" else cells
            assert frame[name].tolist() == list(expected)
        return
    assert "could be" in message
