"""The options and accumulated state of one call to `read_table`."""

from dataclasses import dataclass, field

from biasvar.data.values.dates import DATE_ORDERS
from biasvar.io.column_formats import ColumnFormat
from biasvar.utils.errors import InputError, format_list


@dataclass
class ReadContext:
    """Shared by the readers and the conversion. The first fields are `read_table`'s options."""

    sheet: str | int | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    dates: str | None
    header_row: int | None
    missing: list[str]
    target: str | None = None
    columns: list[str] | None = None
    exclude: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    # From `like`: the training table's column names and categories.
    training_names: list[str] = field(default_factory=list)
    training_categories: set[str] = field(default_factory=set)
    # The entries of `missing` that apply to one column, by its name.
    column_markers: dict[str, list[str]] = field(default_factory=dict)
    # Set by the readers: columns with a blank header, and those stored as strings or categories.
    unnamed_columns: set[str] = field(default_factory=set)
    string_columns: set[str] = field(default_factory=set)
    categorical_columns: set[str] = field(default_factory=set)
    # Set by the conversion: digits kept as text, times read as seconds, periods read as dates.
    code_columns: list[str] = field(default_factory=list)
    time_columns: list[str] = field(default_factory=list)
    period_columns: list[str] = field(default_factory=list)
    column_formats: dict[str, ColumnFormat] = field(default_factory=dict)
    # Appended to the error for an unknown column, if the encoding was assumed.
    encoding_hint: str = ""
    notes: list[dict[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'The decimal mark must be "." or ",", not {self.decimal!r}.')
        if self.dates not in (None, *DATE_ORDERS):
            raise InputError(
                f"dates must be one of {format_list(DATE_ORDERS)}, not {self.dates!r}."
            )
        row = self.header_row
        if row is not None and (not isinstance(row, int) or row < 1):
            raise InputError(f"header_row must be an integer of at least 1, not {row!r}.")
        if self.delimiter is not None:
            aliases = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
            self.delimiter = aliases.get(self.delimiter, self.delimiter)
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise InputError(
                    f'The delimiter must be one character, "tab" or "space", '
                    f"not {self.delimiter!r}."
                )

    @property
    def header_name(self) -> str | None:
        """A column name that identifies the header row and the sheet, if one is known."""
        return self.target or next(iter(self.training_names), None)

    def get_missing_markers(self, name: str) -> list[str]:
        """Return the user's missing-value markers for the column `name`."""
        return [*self.missing, *self.column_markers.get(name, ())]

    def record_format(self, name: str, column_format: ColumnFormat) -> None:
        self.column_formats.setdefault(name, {}).update(column_format)

    def add_note(self, code: str, message: str, **extra: str) -> None:
        """Add a note. `message` is saved with results, so it must not quote a cell's value."""
        self.notes.append({"code": code, "message": message, **extra})
