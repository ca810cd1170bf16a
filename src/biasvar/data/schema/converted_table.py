"""The output of `TableSchema.transform`: new rows in the training types, with their anomalies."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import narwhals
lazy import pandas as pd

from biasvar.data.containers import is_pandas
from biasvar.data.schema.anomalies import Anomaly, AnomalyKind, describe_anomalies
from biasvar.data.schema.column_schema import ColumnSchema
from biasvar.utils.arrays import Array, Floats, Table
from biasvar.utils.errors import ExtrapolationWarning

_PACKAGE_DIRECTORY = str(Path(__file__).parents[2])


@dataclass(frozen=True, eq=False)
class ConvertedTable:
    # A pandas frame; or the input itself, if `template` is None.
    frame: Any
    # As in `TableSchema`.
    columns: Mapping[str, ColumnSchema]
    template: Table
    anomalies: Sequence[Anomaly]
    # For each row, the factor that widens the plausible limits of heavy tails.
    scales: Floats
    # For each row, its distance from the training period, in lengths of that period.
    horizons: Floats

    @classmethod
    def from_unconverted(cls, X: Any) -> Self:
        """Wrap rows that the model can take as they are."""
        return cls(X, {}, None, [], np.ones(()), np.zeros(()))

    def get_input(self) -> Table:
        """Return the rows in the container type that the model was fitted on."""
        if self.template is None:
            return self.frame
        return _restore_container(self.frame, self.template)

    def get_anomalies(self, *kinds: AnomalyKind) -> list[Anomaly]:
        return [anomaly for anomaly in self.anomalies if anomaly.kind in kinds]

    def get_mask(self, *kinds: AnomalyKind) -> Array:
        """Return a mask of the rows that have an anomaly of any of these kinds."""
        return np.asarray(np.any([anomaly.mask for anomaly in self.get_anomalies(*kinds)], axis=0))

    def replace_anomalies(self, anomalies: Sequence[Anomaly]) -> ConvertedTable:
        """Return a copy with each of these anomalies' values set to its `replacement`."""
        if not anomalies:
            return self
        frame = self.frame.copy(deep=False)
        for anomaly in anomalies:
            series = frame[anomaly.column].mask(anomaly.mask, anomaly.replacement)
            column = self.columns[anomaly.column]
            frame[anomaly.column] = column.cast_labels(column.convert(series))
        remaining = [anomaly for anomaly in self.anomalies if anomaly not in anomalies]
        return replace(self, frame=frame, anomalies=remaining)

    def replace_implausible(self) -> ConvertedTable:
        return self.replace_anomalies(self.get_anomalies("implausible"))

    def build_anomaly_row(self, anomaly: Anomaly, imputed: ConvertedTable) -> Table:
        """Build a one-row model input from `imputed`, with only this anomalous value restored."""
        rows = [anomaly.mask.argmax()]
        row = imputed.frame.iloc[rows]
        row[anomaly.column] = self.frame[anomaly.column].iloc[rows]
        return _restore_container(row, self.template)

    def get_remarks(self) -> list[str]:
        """Return, for each row, a description of its anomalies, or ""."""
        remarks = np.full(np.shape(self.frame)[0], "", object)
        for anomaly in self.anomalies:
            remarks[anomaly.mask] += f"; {anomaly.description}"
        return [remark.removeprefix("; ") for remark in remarks]

    def summarize_anomalies(self) -> list[str]:
        return describe_anomalies(self.anomalies)

    def warn_of_anomalies(self) -> None:
        """Issue one `ExtrapolationWarning`, attributed to the caller outside this package."""
        if sentences := self.summarize_anomalies():
            warnings.warn(
                " ".join(sentences), ExtrapolationWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,)
            )


def _restore_container(frame: pd.DataFrame, template: Table) -> Table:
    """Convert `frame` to the container type and the column labels of `template`."""
    if isinstance(template, np.ndarray):
        if template.dtype.kind not in "biuf":
            return frame.to_numpy(object, copy=True)
        is_unchanged = set(frame.dtypes) == {template.dtype}
        # A view would be read-only, and an estimator may write to its input.
        return frame.to_numpy(template.dtype if is_unchanged else float, copy=True)
    if is_pandas(template):
        return frame.set_axis(template.columns, axis="columns")
    native = narwhals.get_native_namespace(template).from_pandas(frame)
    # Numbers are not cast, as a cast to integers would truncate a fraction.
    dtypes = {name: template.schema[name] for name in frame.columns}
    return native.cast({name: dtype for name, dtype in dtypes.items() if not dtype.is_numeric()})
