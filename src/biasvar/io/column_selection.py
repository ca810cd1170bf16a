"""Resolution of the options that name columns against a file's header."""

from collections.abc import Sequence

import pandas as pd

from biasvar.io.column_names import find_column, normalize_name
from biasvar.io.context import ReadContext
from biasvar.io.layout.saved_index import find_index_columns
from biasvar.io.messages import quote_value
from biasvar.utils.errors import InputError, format_list
from biasvar.utils.option_syntax import format_option


def select_columns(names: Sequence[str], context: ReadContext) -> list[str]:
    """Return the names of the columns to read, in the file's order.

    Also resolves `keep`, `labels`, `text` and `missing` in `context` to the file's column names.
    """

    def find_columns(requested: Sequence[str]) -> set[str]:
        try:
            return {find_column(names, name) for name in requested}
        except InputError as error:
            raise InputError(f"{error} {context.encoding_hint}".strip()) from None

    selected = set(names) if context.columns is None else find_columns(context.columns)
    selected -= find_columns(context.exclude)
    required = find_columns(
        context.keep if context.target is None else [context.target, *context.keep]
    )
    context.keep, context.labels = list(required), list(find_columns(context.labels))
    text_names = set(map(normalize_name, context.text))
    context.categorical_columns |= {name for name in names if normalize_name(name) in text_names}
    assign_missing_markers(names, context)
    if not (selected := selected | required):
        raise InputError("No column is left to read. Keep more columns, or exclude fewer.")
    return [name for name in names if name in selected]


def drop_saved_index(
    raw_table: pd.DataFrame, selected: list[str], context: ReadContext
) -> list[str]:
    """Return `selected` without the columns of a saved index, unless an option names them."""
    if context.columns is not None:
        return selected
    optional = set(selected).difference(context.keep, context.labels)
    index = [
        name for name in find_index_columns(raw_table, context.unnamed_columns) if name in optional
    ]
    if not index or len(index) == len(selected):
        return selected
    context.add_note(
        "saved_index",
        f"Left out {format_list(map(quote_value, index))}: row numbers or names, saved with the "
        "table. To use one, name it in --features (columns= or keep=).",
    )
    return [name for name in selected if name not in index]


def assign_missing_markers(names: Sequence[str], context: ReadContext) -> None:
    """Move each marker such as "Age=99" to `column_markers`, if its column exists."""
    normalized_names, global_markers = set(map(normalize_name, names)), []
    for marker in context.missing:
        name, equals, value = marker.rpartition("=")
        if equals and normalize_name(name) in normalized_names:
            column = find_column(names, name.strip())
            context.column_markers.setdefault(column, []).append(value.strip())
            continue
        global_markers.append(marker)
        if any(map(str.isalpha, name)):
            context.add_note(
                "missing_option",
                f"There is no column {quote_value(name)}, so {format_option('missing', marker)} "
                "matches only cells that hold all of that text.",
            )
    context.missing = global_markers
