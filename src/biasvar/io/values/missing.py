"""The strings that represent a missing value."""

import re
from collections.abc import Collection

# These are never the name of a category.
_UNAMBIGUOUS_MARKERS = {
    "",
    "?",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "<na>",
    "nat",
    "\\n",
    "#n/a",
    "#na",
    "#null!",
}
_UNAMBIGUOUS_MARKERS |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!"}
# Missing in a column of numbers or dates, but valid labels in a column of text.
_NUMERIC_MARKERS = {
    "na",
    "none",
    "nil",
    "missing",
    "unknown",
    "-",
    "--",
    "---",
    "–",
    "—",
    ".",
    "..",
}
MISSING_MARKERS = frozenset(_UNAMBIGUOUS_MARKERS | _NUMERIC_MARKERS)
# Placeholders for a measurement that was not taken, or was out of range.
NO_MEASUREMENT = re.compile(
    r"[<>≤≥].*|n\.?d\.?|bdl|-?inf|absent|lost|refused|pending|not .*", re.IGNORECASE
)
# Personal names and an abbreviation that differ from a marker only in case.
_PROPER_NAMES = {"Nan", "Nat", "nat", "NAT", "Null"}
# In a column with codes such as LAX, NAN is an airport.
_THREE_LETTERS = re.compile(r"(?!NAN|YES)[A-Z]{3}")
_REGION_CODE = re.compile(r"(?!NA|NO|OK)[A-Z]{2}|EMEA|APAC|LATAM")


def find_text_markers(labels: Collection[str]) -> set[str]:
    """Return the `labels` of a text column that mean missing. With EU or US, NA is a region."""
    markers = {label for label in labels if label.lower() in _UNAMBIGUOUS_MARKERS} - _PROPER_NAMES
    if "NAN" in markers and any(map(_THREE_LETTERS.fullmatch, labels)):
        markers.remove("NAN")
    if "NA" in labels and not any(map(_REGION_CODE.fullmatch, labels)):
        markers.add("NA")
    return markers
