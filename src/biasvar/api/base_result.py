"""The methods that every result has: printing, plotting, converting and saving."""

import csv
import io
import json
import os
from pathlib import Path

lazy import pandas as pd
lazy from matplotlib.axes import Axes

from biasvar.results.base import ResultRecord
from biasvar.utils.atomic_write import check_writable, write_atomically
from biasvar.utils.errors import InputError, format_list
from biasvar.utils.record import Record, to_json_value
lazy from biasvar.plotting import plot, render_sheet
lazy from biasvar.plotting.report import render_notebook, render_page
lazy from biasvar.results.text import build_text

SUFFIXES = (".json", ".csv", ".html", ".png", ".svg", ".pdf")


class Result[RowType: Record](ResultRecord[RowType]):
    """The base class of all results: a record that can print, plot and save itself."""

    def __str__(self) -> str:
        return build_text(self).format()

    __repr__ = __str__

    def to_json(self) -> str:
        """Convert the result to JSON.

        Returns
        -------
        text : str
            The contents of `to_dict()`, with a line for each key and for each row.
        """
        lines = (f'  "{key}": {_dump_value(value)}' for key, value in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def to_frame(self) -> pd.DataFrame:
        """Convert `rows` to a data frame.

        Returns
        -------
        frame : pandas.DataFrame
            A row for each entry of `rows`, with a column for each estimate and for each
            hyperparameter that varies.
        """
        return pd.DataFrame(self._flatten_rows())

    def plot(
        self, ax: Axes | None = None, *, view: str | None = None, model: str | None = None
    ) -> Axes:
        """Draw one figure of the result.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. If None, a new pyplot figure is created.
        view : str, default=None
            The name of the figure, such as "parts", "validation", "learning" or "fit". If None,
            the result's main figure is drawn. An unknown name raises an `InputError` that lists
            the available ones.
        model : str, default=None
            The label of the candidate to show, in views of a single candidate such as "fit",
            "fits" and "split". If None, it is the best candidate. Without `view`, the candidate's
            fit is drawn.

        Returns
        -------
        ax : matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot(self, ax, view, model)

    def save(self, path: str | os.PathLike[str], *, view: str | None = None) -> None:
        """Write the result to a file, atomically.

        Parameters
        ----------
        path : str or path-like
            The file to write. Its suffix selects the format: ".json" for the whole result, which
            `load` opens; ".csv" for `rows`; ".html" for the report; or ".png", ".svg" or ".pdf"
            for the figures.
        view : str, default=None
            The name of the only figure to write to a PNG, SVG or PDF file. If None, all figures
            are written on one sheet.
        """
        path = check_destination(path)
        suffix = path.suffix.lower()
        if suffix == ".json":
            content = self.to_json().encode()
        elif suffix == ".csv":
            content = self._to_csv().encode(errors="backslashreplace")
        elif suffix == ".html":
            content = render_page(self).encode(errors="backslashreplace")
        else:
            content = render_sheet(self, suffix[1:], view)
        write_atomically(path, content)

    def _flatten_rows(self) -> list[dict[str, object]]:
        """Expand `params` into a key for each hyperparameter, prefixed if its name is taken."""
        rows = to_json_value(self.rows)
        reserved_names = {key for row in rows for key in row}
        for row in rows:
            for name, value in row.pop("params", {}).items():
                row[f"param_{name}" if name in reserved_names else name] = value
        return list(rows)

    def _to_csv(self) -> str:
        rows = self._flatten_rows()
        buffer = io.StringIO()
        writer = csv.DictWriter(buffer, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        for row in rows:
            writer.writerow({key: escape_csv_formula(value) for key, value in row.items()})
        return buffer.getvalue()

    def _repr_html_(self) -> str:
        return render_notebook(self)


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Return `path` expanded, or raise `InputError` if a result cannot be saved there."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"Cannot tell the format of {path}. Its suffix must be one of: {format_list(SUFFIXES)}."
        )
    check_writable(path)
    return path


def escape_csv_formula(value: object) -> object:
    """Prefix an apostrophe to a string that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and (value.lstrip()[:1] in "=+-@" or value[:1] in "\t\r")
    return f"'{value}" if is_formula and value else value


def _dump_value(value: object) -> str:
    """Serialize `value` as JSON, with a line for each item if it is a list of dicts."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
    return json.dumps(value)
