"""Converting a table to a pandas frame that can be edited, and back to a model's input."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

lazy import pandas as pd

from biasvar.data.containers import as_pandas
from biasvar.data.schema.column_schema import ColumnSchema
from biasvar.data.schema.converted_table import ConvertedTable
from biasvar.data.schema.converters import LabelConverter
from biasvar.data.schema.table_schema import TableSchema


@dataclass(frozen=True, eq=False)
class FrameCodec:
    """Unlike a `TableSchema`, it keeps each label's spelling, as a deployed model would see it."""

    # Gives labels as objects, so that a categorical dtype does not lose the unseen ones.
    reader: TableSchema
    writer: TableSchema

    @classmethod
    def from_schema(cls, schema: TableSchema) -> Self:
        def convert(**changes: Any) -> TableSchema:
            columns = {name: _match_exactly(c, changes) for name, c in schema.columns.items()}
            return replace(schema, columns=columns)

        return cls(convert(dtype=object), convert())

    @property
    def columns(self) -> dict[str, ColumnSchema]:
        return dict(self.writer.columns)

    def to_frame(self, X: Any) -> pd.DataFrame:
        """Return `X` with the training table's column names and types, and a default index."""
        frame = as_pandas(self.reader.transform(X).frame)
        return frame.set_axis(list(self.reader.names), axis="columns").reset_index(drop=True)

    def to_table(self, frame: pd.DataFrame) -> ConvertedTable:
        return self.writer.transform(frame)


def _match_exactly(column: ColumnSchema, changes: dict[str, Any]) -> ColumnSchema:
    if not isinstance(converter := column.converter, LabelConverter):
        return column
    by_key = converter.categories_by_key
    if converter.are_strings:  # 1.0 must still match "1"
        by_key = {key: label for key, label in by_key.items() if isinstance(key, Decimal)}
    return replace(column, converter=replace(converter, categories_by_key=by_key, **changes))
