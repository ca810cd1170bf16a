"""Reader for CSV and other delimited text."""

from pathlib import Path

import pandas as pd

from biasvar.io.context import ReadContext
from biasvar.io.layout import body
from biasvar.io.readers.bulk import read_in_bulk
from biasvar.io.readers.dialect import detect_dialect, is_markup
from biasvar.io.readers.text_file import TextFile, add_encoding_note
from biasvar.utils import limits
from biasvar.utils.errors import InputError

MIN_BULK_BYTES = 2**20


def read_delimited(path: Path, context: ReadContext) -> pd.DataFrame:
    """Return the raw table: in bulk if the file is large and regular, otherwise row by row."""
    file = TextFile.from_path(path, context.encoding)
    table = read_in_bulk(file, context) if path.stat().st_size > MIN_BULK_BYTES else None
    if table is None:
        table = _read_row_by_row(file.read_text(), context)
    add_encoding_note(file, table.columns, context)
    return table


def _read_row_by_row(text: str, context: ReadContext) -> pd.DataFrame:
    if is_markup(text):
        raise InputError("The file is JSON, XML or HTML, not a table. Save it as CSV or xlsx.")
    dialect = detect_dialect(text, context)
    context.delimiter = dialect.delimiter
    limits.TABLE_VALUES.check(text.count(dialect.delimiter if dialect.delimiter != " " else "\n"))
    uncommented = dialect.read_rows(text, context)
    body.add_comment_note(uncommented, context)
    return body.build_raw_table(uncommented.rows, uncommented.find_header(context), context)
