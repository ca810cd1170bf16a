"""Deduplication of column names, and lookup of the names that a user passes."""

import difflib
import unicodedata
from collections.abc import Iterable

from biasvar.io.messages import quote_value
from biasvar.utils.errors import InputError, format_list


def normalize_name(name: object) -> str:
    """Return `name` without differences of case, white space or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_column(names: Iterable[str], requested: str) -> str:
    """Return the name equal to `requested`, or else the only one equal after normalization."""
    names = list(names)
    if requested in names:
        return requested
    matches = [name for name in names if normalize_name(name) == normalize_name(requested)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"{quote_value(requested)} could be any of the columns "
            f"{format_list(map(quote_value, matches))}. Spell it exactly."
        )
    by_normalized = {normalize_name(name): name for name in names}
    suggestions = [
        by_normalized[name]
        for name in difflib.get_close_matches(normalize_name(requested), by_normalized)
    ]
    hint = f" Did you mean {' or '.join(map(quote_value, suggestions))}?" if suggestions else ""
    raise InputError(
        f"There is no column {quote_value(requested)}.{hint} "
        f"The columns are {format_list(map(quote_value, names), 30)}."
    )


def deduplicate_names(header: Iterable[str]) -> list[str]:
    """Return unique names: a blank one becomes "column N", and a second "x" becomes "x (2)"."""
    header_names = [" ".join(cell.split()) for cell in header]
    reserved = set(header_names)
    counts: dict[str, int] = {}
    names = []
    for position, cell in enumerate(header_names, 1):
        name = stem = cell or f"column {position}"
        while name in counts or (name != cell and name in reserved):
            counts[stem] = counts.get(stem, 1) + 1
            name = f"{stem} ({counts[stem]})"
        counts[name] = 1
        names.append(name)
    return names
