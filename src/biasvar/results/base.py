"""The fields that every result has, and their conversion to a dict."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

from biasvar.metrics.losses import LOSSES
from biasvar.metrics.losses.base import Loss
from biasvar.results.rows import ComponentsRow, LearningCurveRow, Row, find_unresolved_models
from biasvar.results.run_info import RunInfo
from biasvar.utils.errors import InputError, Note, format_list
from biasvar.utils.record import Record, to_json_value

FORMAT_VERSION = 1
TIME_LIMIT_CODE = "time_limit"
# Notes with these codes are warnings, which are shown before the findings and in this order.
ALERT_CODES = (
    "in_sample", "misaligned", "missing_code", "leak", "frozen", "doubtful_column", "likely_groups",
    "time_order", "id_column", "unsettled_fit", "no_overlap", TIME_LIMIT_CODE,
)  # fmt: skip
# The metadata of an optional field that is saved as null when it is None, instead of omitted.
ALWAYS_SAVED = {"always_saved": True}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResultRecord[RowType: Record]:
    """The saved contents of a result. Fields that start with an underscore are not saved."""

    kind: ClassVar[str]
    format: ClassVar[int] = FORMAT_VERSION
    # An error below this fraction of `baseline` is rounding error.
    EXACT_FIT_TOLERANCE: ClassVar[float] = 1e-12

    loss: str
    rows: tuple[RowType, ...]
    notes: tuple[Note, ...]
    run: RunInfo
    # The loss of the best constant prediction, which R² is measured against.
    baseline: float | None = field(default=None, metadata=ALWAYS_SAVED)

    def __getitem__(self, key: str) -> Any:
        if key not in self._list_keys(include_unset=True):
            raise KeyError(key)
        return to_json_value(getattr(self, key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResultRecord) and self.to_dict() == other.to_dict()

    def row(self, model: str) -> RowType:
        """Return the row of one candidate.

        Parameters
        ----------
        model : str
            The candidate's label, as in the `model` key of `rows`.

        Returns
        -------
        row : Row
            The candidate's estimates, which read as `row.error` or `row["error"]`. For a learning
            curve, this is the row of the largest training set size.
        """
        matches = [row for row in self.rows if row.get("model") == model]
        if not matches:
            labels = format_list(dict.fromkeys(row.get("model") for row in self.rows))
            raise InputError(f"No candidate is labelled {model!r}. The labels are: {labels}.")
        return matches[-1]

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to plain Python values.

        Returns
        -------
        contents : dict
            The saved attributes as nested dicts, lists, strings and numbers. An optional key that
            does not apply, such as `lack_of_fit`, is left out.
        """
        return {key: self[key] for key in self._list_keys(include_unset=False)}

    def get_rows_of_type[Narrow: Record](self, row_type: type[Narrow]) -> list[Narrow]:
        return [row for row in self.rows if isinstance(row, row_type)]

    def is_exact(self, row: Record) -> bool:
        """Return whether the error in `row` is only rounding error."""
        return bool(row["error"] <= self.EXACT_FIT_TOLERANCE * (self.baseline or 0))

    @property
    def primary_model(self) -> str:
        """The label of the candidate that the text and figures describe."""
        last_rows = {row.model: row for row in self.get_rows_of_type(Row)}
        return min(last_rows.values(), key=lambda row: row.error).model

    @property
    def loss_function(self) -> Loss:
        return LOSSES[self.loss]

    @cached_property
    def unresolved_models(self) -> list[str]:
        """The labels of the simulated candidates that need more rounds to estimate their bias²."""
        rows = self.get_rows_of_type(ComponentsRow)
        rows = [row for row in rows if not isinstance(row, LearningCurveRow)]
        return find_unresolved_models(rows, self.baseline)

    def _list_keys(self, *, include_unset: bool) -> list[str]:
        names = [
            f.name
            for f in fields(self)
            if include_unset or f.metadata == ALWAYS_SAVED or getattr(self, f.name) is not None
        ]
        return ["kind", "format", *(name for name in names if not name.startswith("_"))]


def sort_alerts_first(notes: Iterable[Note]) -> tuple[Note, ...]:
    return tuple(sorted(notes, key=lambda note: (*ALERT_CODES, note.code).index(note.code)))


type AnyResult = ResultRecord[Record]
