"""The file of new rows that `--new` names, read with the training file's formats."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from biasvar.cli.flags import TableFlags
from biasvar.cli.streams import print_message
from biasvar.cli.table_input import TableInput
from biasvar.io.context import ReadContext
from biasvar.io.conversion.matching import convert_like, match_names
from biasvar.io.read import read_raw_table
from biasvar.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class NewFile:
    """It is read before fitting, but converted only once the model's features are known."""

    raw_table: pd.DataFrame
    context: ReadContext
    # Every column that was read from the training file, with its formats in `attrs`.
    training_frame: pd.DataFrame
    # How a message names the file.
    title: str

    @classmethod
    def read(
        cls, file: str, flags: TableFlags, table: TableInput, title: str = "--new file"
    ) -> Self:
        options: dict[str, Any] = vars(flags.reading) | {"sheet": None, "header_row": None}
        options["missing"] = []  # the training frame's format already includes them
        context = ReadContext(**options)
        # The first column identifies the header row, so it must be a feature.
        features = list(table.X.X.columns)
        like = table.frame[[*features, *table.frame.columns.difference(features)]]
        with _add_error_prefix(title):
            return cls(read_raw_table(file, context, like), context, table.frame, title)

    def convert(self, names: Iterable[str], *, quiet: bool = False) -> pd.DataFrame:
        """Return all columns. Those in `names` get their training types and names."""
        context = replace(self.context, notes=[]) if quiet else self.context
        with _add_error_prefix(self.title):
            frame = convert_like(self.raw_table, self.training_frame[list(names)], context)
        for note in () if quiet else context.notes:
            if note["code"] != "subtotals":  # a subtotal row is predicted like any other
                print_message(f"In the {self.title}: {note['message']}")
        return frame

    def read_column(self, name: str) -> pd.Series | None:
        """Return the column `name` with its training type, or None if the file lacks it."""
        if not (matches := match_names(list(self.raw_table.columns), [name])):
            return None
        raw_column, context = self.raw_table[list(matches)], replace(self.context, notes=[])
        return convert_like(raw_column, self.training_frame[[name]], context)[name]


@contextmanager
def _add_error_prefix(title: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the {title}: {error}") from None
