"""Validate a user's `X`, `y` and options, and build the `Dataset` that every entry point uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from biasvar.data.columns.profiles import ColumnProfile, profile_columns
from biasvar.data.columns.similar_labels import build_similar_label_notes
from biasvar.data.containers import (
    as_table,
    copy_snapshot,
    count_columns,
    is_categorical,
    is_sparse,
    take_rows,
)
from biasvar.data.dataset import Dataset
from biasvar.data.feature_filter import drop_saved_index, drop_unusable_columns
from biasvar.data.grouping.row_groups import assign_row_groups
from biasvar.data.model_requirements import ModelRequirements
from biasvar.data.row_values import RowValues, check_weights, drop_unusable_rows, parse_gap
from biasvar.data.schema.table_schema import NO_HINTS, SchemaHints
from biasvar.data.sigma import resolve_sigma
from biasvar.data.source_rows import SourceRows
from biasvar.data.target import (
    as_regression_target,
    build_rare_class_notes,
    encode_class_target,
    infer_task,
)
from biasvar.data.values.operations import as_times
from biasvar.utils.arrays import Array, Table
from biasvar.utils.errors import InputError, Note
from biasvar.utils.options import Options

type Profiles = tuple[ColumnProfile, ...]


@dataclass(frozen=True, eq=False)
class AnnotatedTable:
    """`X`, with metadata for `prepare_table`. Entry points accept it in place of `X`."""

    X: Table
    # Columns that must not be treated as IDs, whatever their names and values.
    non_id_names: frozenset[str]
    # Whether to drop IDs, constants and free text for every model, not only the built-in ones.
    drop_unused: bool = False
    # The user's rows that `X` holds, if it is a subset of them.
    source_rows: SourceRows | None = None
    # How `X` differs from the user's table, if columns were dropped or values masked.
    schema_hints: SchemaHints | None = None

    @classmethod
    def from_input(cls, X: Table) -> AnnotatedTable:
        """Wrap `X`, reading `non_id_names` from a pandas frame's `attrs["not_ids"]`."""
        if isinstance(X, cls):
            return X
        non_id_names = X.attrs.get("not_ids", ()) if hasattr(type(X), "attrs") else ()
        return cls(X, frozenset(map(str, non_id_names)))


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """A `Dataset`, with what relates it to the user's table."""

    data: Dataset
    target_name: str
    notes: tuple[Note, ...]
    non_id_names: frozenset[str]
    # Returns a profile for each column of `data.X`, computed on first use; () if it is sparse.
    get_profiles: Callable[[], Profiles]
    # A profile for each column of `unfiltered_X`; () unless `drop_unused` was set.
    unfiltered_profiles: Profiles
    # All the user's rows, with the columns that `drop_unused` removed.
    unfiltered_X: Table
    source_rows: SourceRows
    schema_hints: SchemaHints

    def restore_text_columns(self, data: Dataset) -> tuple[Dataset, Profiles]:
        """Return `data` and its profiles, with the dropped columns if any of them is free text."""
        if not any(profile.role == "text" for profile in self.unfiltered_profiles):
            return data, self.get_profiles()
        X = self.unfiltered_X
        if data.source_indices is not None:
            X = take_rows(X, data.source_indices)
        return replace(data, X=X), self.unfiltered_profiles


def prepare_table(
    X: Any, y: Any, options: Options, requirements: ModelRequirements, min_row_count: int
) -> PreparedTable:
    """Validate the input, drop unusable columns and rows, and find the rows that form groups.

    Feature values are not converted here. A fitted model converts new rows with a `TableSchema`.
    """
    annotated = AnnotatedTable.from_input(X)
    non_id_names = annotated.non_id_names
    # Results fit models on first use, by which time the user may have modified X.
    snapshot = copy_snapshot(as_table(annotated.X))
    row_values = RowValues.from_input(annotated.X, y, options, snapshot.shape[0])
    task, task_notes = _resolve_task(row_values, is_categorical(y), options, requirements)
    is_classification = task == "classification"

    unfiltered_X, notes = drop_saved_index(snapshot, requirements, non_id_names)
    table = unfiltered_X
    unfiltered_profiles: Profiles = ()
    if annotated.drop_unused:
        table, unfiltered_profiles, column_notes = drop_unusable_columns(
            table, row_values.target, is_classification, non_id_names
        )
        notes += column_notes

    table, row_values, row_notes = drop_unusable_rows(table, row_values, requirements.is_curve)
    _check_row_count(table, min_row_count, row_notes, requirements)
    notes += [*task_notes, *row_notes]

    data = _build_dataset(table, row_values, options, is_classification)
    if requirements.is_pairwise:
        _check_pairwise_shape(data)
    if data.labels is not None:
        notes += build_rare_class_notes(data.y, data.labels)

    get_profiles = _make_profile_getter(data, unfiltered_profiles, non_id_names)
    data, grouping_notes = assign_row_groups(data, requirements, get_profiles)
    notes += grouping_notes
    label_columns = {row_values.target_name: data.labels, "groups": data.groups}
    notes += build_similar_label_notes(table, label_columns)

    return PreparedTable(
        data=data,
        target_name=row_values.target_name,
        notes=tuple(notes),
        non_id_names=non_id_names,
        get_profiles=get_profiles,
        unfiltered_profiles=unfiltered_profiles,
        unfiltered_X=unfiltered_X,
        source_rows=annotated.source_rows or SourceRows.from_table(annotated.X, snapshot),
        schema_hints=_build_schema_hints(annotated, snapshot, table),
    )


def build_too_few_rows_error(
    row_count: int, min_row_count: int, notes: Sequence[Note], hint: str = ""
) -> InputError:
    """Build the error for a table that is too small. It quotes any `notes` on dropped rows."""
    dropped = [note.message for note in notes if note.code == "rows_left_out"]
    return InputError(
        f"Too few rows: {row_count}. This analysis needs at least {min_row_count} to tell models "
        f"apart from chance. {' '.join(dropped) or 'Collect more.'} {hint}".strip()
    )


def _resolve_task(
    row_values: RowValues,
    is_target_categorical: bool,
    options: Options,
    requirements: ModelRequirements,
) -> tuple[str, list[Note]]:
    """Return `options.task`, or else the inferred task with a note that explains it."""
    if options.task is not None:
        return options.task, []
    task, note = infer_task(
        row_values.select_usable_targets(),
        is_target_categorical,
        supports_any_task=requirements.all_builtin,
    )
    return task, [note]


def _check_row_count(
    X: Table, min_row_count: int, row_notes: list[Note], requirements: ModelRequirements
) -> None:
    if X.shape[0] >= min_row_count:
        return
    hint = "A polynomial or a law (--degrees, --law) needs only 3." if min_row_count > 3 else ""
    if requirements.is_curve and row_notes and count_columns(X) > 1:
        hint = "A curve uses every column: name those of x alone (--features)."
    raise build_too_few_rows_error(X.shape[0], min_row_count, row_notes, hint)


def _build_dataset(
    X: Table, row_values: RowValues, options: Options, is_classification: bool
) -> Dataset:
    """Validate and convert the target, `time`, `gap` and the weights."""
    row_values.check_no_missing()
    y: Array
    if is_classification:
        y, labels = encode_class_target(row_values.target)
    else:
        y, labels = as_regression_target(row_values.target), None
    time = None if row_values.time is None else as_times(row_values.time)

    sigma, weights = None, row_values.weights
    if options.sigma is not None:
        if is_classification or weights is not None:
            raise InputError("sigma weights a numeric target. Drop it, or any sample_weight.")
        sigma_spec = options.sigma if row_values.sigma is None else row_values.sigma
        sigma, weights = resolve_sigma(sigma_spec, X, y.astype(float, copy=False))

    return Dataset(
        X,
        y,
        weights=None if weights is None else check_weights(weights),
        labels=labels,
        groups=row_values.groups,
        gap=parse_gap(options.gap, time),
        time=time,
        source_indices=row_values.source_indices,
        sigma=sigma,
    )


def _check_pairwise_shape(data: Dataset) -> None:
    column_count = count_columns(data.X)
    if data.source_indices is None:
        is_valid = column_count == len(data)
    else:  # dropped rows still have their columns
        is_valid = column_count > data.source_indices[-1]
    if not is_valid:
        raise InputError(
            "A model with a precomputed kernel or distances needs X to have a column for each "
            f"row, but its shape is {data.X.shape}. Pass the square matrix of all pairs."
        )


def _make_profile_getter(
    data: Dataset, unfiltered_profiles: Profiles, non_id_names: frozenset[str]
) -> Callable[[], Profiles]:
    """Return a cached function that profiles `data.X`. Many calls never need the profiles."""

    @cache
    def get_profiles() -> Profiles:
        if unfiltered_profiles or is_sparse(data.X):
            return tuple(profile for profile in unfiltered_profiles if profile.is_usable)
        return profile_columns(
            data.X, data.y, is_classification=data.labels is not None, non_id_names=non_id_names
        )

    return get_profiles


def _build_schema_hints(annotated: AnnotatedTable, original: Table, filtered: Table) -> SchemaHints:
    """Record the original column names if any column was dropped, so that new rows may have it."""
    hints = annotated.schema_hints or NO_HINTS
    if count_columns(filtered) < count_columns(original) and not hints.input_names:
        return hints.with_input_names(original)
    return hints
