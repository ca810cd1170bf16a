"""The old and the new table of a shift diagnosis, validated and converted to the same types."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from scipy.sparse import vstack

from biasvar.data.columns.missing_codes import find_missing_codes
from biasvar.data.containers import as_column, as_table, copy_snapshot, count_columns, is_sparse
from biasvar.data.dataset import Dataset
from biasvar.data.grouping.row_groups import assign_row_groups
from biasvar.data.model_requirements import ModelRequirements
from biasvar.data.prepare import AnnotatedTable, build_too_few_rows_error
from biasvar.data.row_values import RowValues, check_weights, drop_unusable_rows
from biasvar.data.schema.converters import normalize_label
from biasvar.data.schema.frame_codec import FrameCodec
from biasvar.data.schema.table_schema import TableSchema
from biasvar.data.target import as_finite_numbers, as_labels
from biasvar.data.values.operations import as_times, factorize, is_missing
from biasvar.diagnostics.shift.repeated_rows import drop_repeated_rows
from biasvar.evaluation.table_comparison import TableComparison
from biasvar.models.candidate_grid import CandidateGrid
from biasvar.models.model_resolution import vary
from biasvar.utils.arrays import Array, Floats, Ints, Table
from biasvar.utils.errors import InputError, Note, format_list
from biasvar.utils.option_syntax import format_flag
from biasvar.utils.options import Options

DEFAULT_MODEL = "boosting"
# On a wide table it gets fewer bins and rounds, since they multiply the time for each column.
MAX_NARROW_COLUMNS, WIDE_TABLE_BINS, WIDE_TABLE_ROUNDS = 30, 32, 40
MIN_ROW_COUNT = 20


@dataclass(frozen=True, eq=False)
class NewRows:
    """The arguments that describe the new table, as the user gave them."""

    X: Any
    y: Any
    groups: object = None
    time: object = None
    sample_weight: object = None


@dataclass(frozen=True, eq=False)
class ShiftTables:
    # The model, and the old table as it takes it.
    comparison: TableComparison
    # None for a sparse table or documents, whose columns cannot be edited.
    codec: FrameCodec | None
    # With a `codec`, `X` is a pandas frame in both. Without targets, `new.y` is all 0.
    old: Dataset
    new: Dataset
    has_new_targets: bool
    notes: tuple[Note, ...]

    @property
    def shares_groups(self) -> bool:
        """Whether most new rows are of groups that the old table has."""
        if self.old.groups is None or self.new.groups is None:
            return False
        return bool(pd.Series(self.new.groups).isin(self.old.groups).mean() > 0.5)

    @classmethod
    def from_input(
        cls, X: Any, y: Any, new_rows: NewRows, model: object, options: Options
    ) -> ShiftTables:
        model = _build_default_model(X) if model is None else model
        comparison = TableComparison.from_table(model, X, y, options, MIN_ROW_COUNT)
        _check_model(comparison)
        table, old = comparison.table, comparison.data
        schema = TableSchema.fit(old.X, table.schema_hints, table.get_profiles())
        codec = None if schema.template is None else FrameCodec.from_schema(schema)
        if new_rows.y is not None and is_missing(as_column(new_rows.y, "y_new")).all():
            new_rows = replace(new_rows, y=None)
        try:
            new, notes = _prepare_new_rows(new_rows, comparison, codec)
            if new_rows.y is not None:
                comparison.loss.check_target(new.y)
        except InputError as error:
            raise InputError(f"In the new table: {error}") from error
        if new.labels is not None and old.labels is not None and len(new.labels) > len(old.labels):
            message = (
                f"The old table lacks the classes {format_list(new.labels[len(old.labels) :])}."
            )
            notes.append(Note("rare_class", message))
            comparison = comparison.reduce_to(old := replace(old, labels=new.labels))
        notes += _build_option_notes(new_rows, options)
        old = replace(old, X=codec.to_frame(old.X)) if codec else old
        if new_rows.y is not None:
            notes += _build_target_notes(new, table.target_name)
            if codec:
                new, repeat_notes = drop_repeated_rows(old, new, MIN_ROW_COUNT)
                notes += repeat_notes
        return cls(comparison, codec, old, new, new_rows.y is not None, tuple(notes))


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Stack frames, CSR matrices or arrays."""
    if is_sparse(tables[0]):
        return vstack(tables, "csr")
    if isinstance(tables[0], np.ndarray):
        return np.concatenate(tables)
    return pd.concat(tables, ignore_index=True)


def stack_datasets(parts: Sequence[Dataset], X: Table) -> Dataset:
    """Return the rows of all `parts` as training data, with `X` as their features."""
    group_ids = None
    if any(part.group_ids is not None for part in parts):
        offsets = np.cumsum([0, *(part.n_groups for part in parts)])
        ids = (np.arange(len(p)) if p.group_ids is None else p.group_ids for p in parts)
        group_ids = np.concatenate(list(map(np.add, ids, offsets, strict=False)))
    weights = None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([get_weights(part) for part in parts])
    times = [part.time for part in parts if part.time is not None]
    has_time = len(times) == len(parts) and len({time.dtype.kind in "mM" for time in times}) == 1
    return Dataset(
        X,
        np.concatenate([part.y for part in parts]),
        weights,
        group_ids=group_ids,
        time=np.concatenate(times) if has_time else None,
        labels=parts[0].labels,
        has_relative_weights=parts[0].has_relative_weights,
    )


def get_weights(data: Dataset) -> Floats:
    return np.ones(len(data)) if data.weights is None else data.weights


def _build_default_model(X: Any) -> CandidateGrid | str:
    if count_columns(as_table(AnnotatedTable.from_input(X).X)) <= MAX_NARROW_COLUMNS:
        return DEFAULT_MODEL
    grid = vary(
        DEFAULT_MODEL, max_bins=[WIDE_TABLE_BINS], max_iter=[WIDE_TABLE_ROUNDS], learning_rate=[0.2]
    )
    return replace(grid, candidates=(replace(grid.candidates[0], label=DEFAULT_MODEL),))


def _check_model(comparison: TableComparison) -> None:
    candidates = comparison.candidates
    if len(candidates) > 1:
        raise InputError(
            f"A shift is diagnosed for one model, but there are {len(candidates)}: "
            f"{format_list(candidates.locations)}. Pass the one that was deployed."
        )
    if candidates.grids[0].requirements.is_pairwise:
        raise InputError("A precomputed kernel has no features to compare. Pass the raw features.")


def _prepare_new_rows(
    rows: NewRows, comparison: TableComparison, codec: FrameCodec | None
) -> tuple[Dataset, list[Note]]:
    old = comparison.data
    X = copy_snapshot(as_table(rows.X, "X_new"))
    options = Options(groups=rows.groups, time=rows.time, sample_weight=rows.sample_weight)
    y = np.zeros(X.shape[0], int) if rows.y is None else rows.y
    values = RowValues.from_input(rows.X, y, options, X.shape[0])
    values = replace(values, target_name=comparison.table.target_name)
    X, values, notes = drop_unusable_rows(X, values, require_complete=False)
    if X.shape[0] < MIN_ROW_COUNT:
        raise build_too_few_rows_error(X.shape[0], MIN_ROW_COUNT, notes)
    values.check_no_missing()
    X = codec.to_frame(X) if codec else _check_layout(X, old.X)

    y, labels = values.target, old.labels
    if rows.y is not None and labels is not None:
        y, labels = _encode_classes(y, labels)
    elif labels is None:
        y = as_finite_numbers(y, "y_new")
    new = Dataset(
        X,
        y,
        weights=None if values.weights is None else check_weights(values.weights),
        labels=labels,
        groups=values.groups,
        time=None if values.time is None else as_times(values.time),
    )
    if new.weights is None and old.weights is not None:  # on the same scale, for retraining
        new = replace(new, weights=np.full(len(new), old.weights.mean()))
    new, _ = assign_row_groups(new, ModelRequirements(), comparison.table.get_profiles)
    notes = [Note(note.code, note.message.replace(" rows ", " new rows ")) for note in notes]
    return replace(new, replicate_ids=None), notes


def _check_layout(X: Table, old_X: Table) -> Table:
    """Return `X`, which has no schema to convert it, if it is shaped and stored like `old_X`."""
    if X.shape[1:] != old_X.shape[1:] or is_sparse(X) != is_sparse(old_X):
        raise InputError(
            f"X_new is a {type(X).__name__} of shape {X.shape}, but X is a "
            f"{type(old_X).__name__} of shape {old_X.shape}. Give both the same type and columns."
        )
    return X


def _encode_classes(target: Array, labels: Array) -> tuple[Ints, Array]:
    """Return the class indices of `target`, and `labels` followed by any new classes."""
    codes, distinct = factorize(target)
    index_by_key = {normalize_label(label): index for index, label in enumerate(labels.tolist())}
    index_by_key |= {label: index for index, label in enumerate(labels.tolist())}
    indices = [index_by_key.get(v, index_by_key.get(normalize_label(v))) for v in distinct.tolist()]
    added = [
        value for value, index in zip(distinct.tolist(), indices, strict=True) if index is None
    ]
    if len(added) == len(distinct) or len(added) > len(labels):
        raise InputError(
            f"y_new has the classes {format_list(distinct)}, but y has {format_list(labels)}. "
            "Label both in the same way."
        )
    added_indices = iter(range(len(labels), len(labels) + len(added)))
    class_indices = np.array([next(added_indices) if i is None else i for i in indices])
    return class_indices[codes], as_labels([*labels.tolist(), *added]) if added else labels


def _build_target_notes(new: Dataset, target_name: str) -> list[Note]:
    y = new.y if new.labels is None else None
    return [
        Note(
            "missing_code",
            f"Likely a code for missing: {code.text} in {target_name} ({code.count:,} of the new "
            "rows). It distorts every estimate. If it means missing, replace it with NaN, or use "
            f"{format_flag('missing', code.text)}.",
        )
        for code in find_missing_codes(np.zeros((len(new), 1)), y, target_name, len(new))
    ]


def _build_option_notes(rows: NewRows, options: Options) -> list[Note]:
    """Note each option that describes only one of the tables."""
    consequences = {
        "sample_weight": "the other table's rows have equal weights",
        "groups": "the other table's rows count as independent",
        "time": "the other table's rows are shuffled into folds",
    }
    return [
        Note("shift_options", f"Only one of {name} and {name}_new was given, so {consequence}.")
        for name, consequence in consequences.items()
        if (getattr(options, name) is None) != (getattr(rows, name) is None)
    ]
