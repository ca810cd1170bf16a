"""The formats of a file's columns, stored in `attrs["format"]` for `read_table(like=...)`."""

from typing import TypedDict


class ColumnFormat(TypedDict, total=False):
    """Holds only strings, because pandas copies `attrs` often and saves it as JSON."""

    decimal: str
    # The unit in the values, such as "kg" or "%", and the unit in a row under the header.
    unit: str
    header_unit: str
    # Present for times: the meaning of two fields, as in 13:45, or "" if no value had only two.
    time_fields: str
    # Present if some dates did not determine the order of day, month and year by themselves.
    date_order: str
    date_separator: str
    # Present if times were converted from a time zone: "utc", or "offset" for any other.
    zone: str


class FileFormat(TypedDict, total=False):
    # The default for columns without a decimal mark of their own. Absent for xlsx and Parquet.
    decimal: str
    missing: list[str]
    columns: dict[str, ColumnFormat]
