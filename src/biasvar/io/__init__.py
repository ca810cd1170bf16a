"""Reading tables from CSV, xlsx and Parquet files.

`read.read_table` works in two stages. A reader in `readers` returns a raw table, whose text is not
yet interpreted, using `layout` to find the header and the rows of data. `conversion` then gives
each column a type, using the parsers in `values`. A `ReadContext` carries the options and notes.
"""

from biasvar.io.column_names import find_column
from biasvar.io.read import read_table

__all__ = ["find_column", "read_table"]
