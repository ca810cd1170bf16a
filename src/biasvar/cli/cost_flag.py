"""Conversion of `--costs` to the `costs` argument."""

import csv
from pathlib import Path

from biasvar.cli.parsing import parse_literal
from biasvar.utils.errors import InputError

_SYNTAX = (
    '--costs takes false_negative=10,false_positive=1, a matrix such as "0,1,1;5,0,1;20,5,0", or '
    "a CSV file"
)


def parse_costs(text: str) -> object:
    """Read named costs, the rows of a matrix, or the file that `text` names."""
    if text.lower().endswith((".csv", ".tsv")):
        return _read_matrix_file(Path(text))
    if "=" in text:
        return _parse_named_costs(text)
    if ";" in text:
        return [list(map(parse_literal, row.split(","))) for row in text.strip("; ").split(";")]
    if isinstance(literal := parse_literal(text), dict | list):
        return literal
    raise InputError(f"{_SYNTAX}, not {text!r}.")


def _parse_named_costs(text: str) -> dict[str, object]:
    costs: dict[str, object] = {}
    for item in next(csv.reader([text], skipinitialspace=True)):
        name, separator, value = item.partition("=")
        if not separator:
            raise InputError(f"{_SYNTAX}. In {text!r}, {item!r} has no name.")
        if (name := name.strip().replace("-", "_")) in costs:
            raise InputError(f"--costs has {name} twice.")
        costs[name] = value.strip() if name == "positive" else parse_literal(value)
    return costs


def _read_matrix_file(path: Path) -> object:
    """Any labels are in the header for predicted classes, and the first column for actual ones."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read the --costs file {path}: {error}") from error
    delimiter = max(",;\t", key=lambda one: sum(line.count(one) for line in lines))
    rows = [row for row in csv.reader(lines, delimiter=delimiter) if "".join(row).strip()]
    if len({len(row) for row in rows}) != 1:
        raise InputError(f"The --costs file {path} must have rows of equal length.")
    header, *body = rows
    if not isinstance(parse_literal(header[0]), str):
        return [list(map(parse_literal, row)) for row in rows]
    if len(set(header[1:])) < len(header) - 1 or len({row[0] for row in body}) < len(body):
        raise InputError(f"The --costs file {path} has a duplicate row or column label.")
    return {row[0]: dict(zip(header[1:], map(parse_literal, row[1:]), strict=True)) for row in body}
