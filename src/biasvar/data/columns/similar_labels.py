"""Find category labels that are probably variant spellings of one label."""

import unicodedata
from collections.abc import Mapping

import numpy as np

from biasvar.data.containers import (
    extract_columns,
    get_column_names,
    is_frame,
    is_pandas,
    is_sparse,
    take_columns,
)
from biasvar.data.values.operations import factorize
from biasvar.utils.arrays import Array, Table
from biasvar.utils.errors import Note, format_list

# A column is free text if its distinct values exceed both this count and half of the rows.
MIN_TEXT_COUNT = 20
MAX_NAMED_COLUMNS = 10
MAX_NAMED_GROUPS = 5


def build_similar_label_notes(X: Table, extra_columns: Mapping[str, Array | None]) -> list[Note]:
    """Report labels in `X` or `extra_columns` that differ only in case, spacing or a full stop."""
    columns = _get_text_columns(X) | {n: c for n, c in extra_columns.items() if c is not None}
    descriptions = [
        f"{format_list(groups, MAX_NAMED_GROUPS)} in {name}"
        for name, values in columns.items()
        if values.dtype.kind in "OU" and (groups := _group_similar_labels(values))
    ]
    if not descriptions:
        return []
    message = (
        "Categories that differ only in case, spacing or a trailing full stop are kept apart: "
        f"{format_list(descriptions, MAX_NAMED_COLUMNS)}. If they mean the same, spell them alike."
    )
    return [Note("similar_categories", message)]


def normalize_label_text(label: object) -> str:
    """Casefold `label`, collapse its whitespace, and remove a trailing full stop."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    return " ".join(text.split()).removesuffix(".").rstrip()


def _get_text_columns(X: Table) -> dict[str, Array]:
    if is_sparse(X) or len(X.shape) != 2 or (not is_frame(X) and X.dtype.kind not in "OU"):
        return {}
    if is_pandas(X):
        X = take_columns(X, np.flatnonzero([dtype.kind in "OU" for dtype in X.dtypes]))
    return dict(zip(get_column_names(X), extract_columns(X), strict=True))


def _group_similar_labels(values: Array) -> list[str]:
    labels = [str(label) for label in factorize(values)[1] if isinstance(label, str)]
    if len(labels) > max(len(values) / 2, MIN_TEXT_COUNT):
        return []
    groups: dict[str, list[str]] = {}
    for label in sorted(labels):
        groups.setdefault(normalize_label_text(label), []).append(label[:60])
    return [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]
