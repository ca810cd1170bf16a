"""The CSV file that `--predictions` writes."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from biasvar.api.base_result import escape_csv_formula
from biasvar.cli.output import is_same_file
from biasvar.cli.streams import print_message
from biasvar.utils.atomic_write import check_writable, write_atomically
from biasvar.utils.errors import InputError

_NEGATIVE_NUMBER = re.compile(r"-[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


def check_predictions_path(
    predictions: Path | None, sources: Sequence[str], output_paths: Sequence[Path]
) -> Path:
    """Return the path for --predictions, which must not be an input or another output."""
    if predictions is None:
        raise InputError(
            "--new needs --predictions, the .csv file to write, as in --new rows.csv "
            "--predictions predicted.csv."
        )
    path = predictions.expanduser()
    if path.suffix.lower() != ".csv":
        raise InputError(f"Predictions are saved as CSV. End {path} in .csv.")
    if any(is_same_file(path, source) for source in sources):
        raise InputError(f"{path} is an input file. Give --predictions another name.")
    check_standard_input(sources)
    reserved = {path.resolve(), *(Path(source).expanduser().resolve() for source in sources[1:])}
    for output_path in output_paths:
        if output_path.expanduser().resolve() in reserved:
            raise InputError(f"{output_path} is named twice. Give --out another name.")
    check_writable(path)
    return path


def _escape_cell(value: object) -> object:
    """Escape a formula, but not a negative number in a column that was copied as text."""
    is_number = isinstance(value, str) and _NEGATIVE_NUMBER.fullmatch(value)
    return value if is_number else escape_csv_formula(value)


def check_standard_input(sources: Sequence[str]) -> None:
    if sources.count("-") > 1:
        raise InputError("Only one of the tables can come from standard input.")


def write_predictions(path: Path, input_rows: pd.DataFrame, predictions: pd.DataFrame) -> None:
    """Write the input columns, then the predictions. A named index is the first column."""
    reserved = [*predictions.columns, input_rows.index.name]
    frame = pd.concat(
        [input_rows.rename(columns={n: f"{n} (given)" for n in reserved}), predictions], axis=1
    )
    frame = frame.reset_index() if input_rows.index.name else frame
    for name in frame.columns:
        if frame[name].dtype.kind == "O":
            frame[name] = frame[name].map(_escape_cell)
    header = [str(escape_csv_formula(name)) for name in frame.columns]
    text = frame.to_csv(index=False, header=header)
    write_atomically(path, text.encode(errors="backslashreplace"))
    count = int(
        predictions.filter(regex="^(predicted|corrected)$|_read_back$").notna().any(axis=1).sum()
    )
    print_message(f"Saved {count:,} prediction{'s' * (count != 1)} in {path}")
