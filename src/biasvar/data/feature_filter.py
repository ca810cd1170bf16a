"""Drop the columns that a user's model should not receive: indexes, IDs, constants, free text."""

import numpy as np

from biasvar.data.columns.identifiers import is_saved_index
from biasvar.data.columns.profiles import ColumnProfile, profile_columns
from biasvar.data.containers import (
    drop_columns,
    extract_columns,
    get_column_names,
    is_frame,
    take_columns,
    take_rows,
)
from biasvar.data.model_requirements import ModelRequirements
from biasvar.data.values.operations import (
    as_numbers,
    encode_values,
    infer_objects,
    is_integer_valued,
    is_missing,
)
from biasvar.utils.arrays import Array, Table
from biasvar.utils.errors import InputError, Note, format_list
from biasvar.utils.option_syntax import format_flag


def drop_saved_index(
    X: Table, requirements: ModelRequirements, non_id_names: frozenset[str]
) -> tuple[Table, list[Note]]:
    """Drop integer columns such as "Unnamed: 0", which leak the row order.

    Built-in models ignore them anyway. A model that selects columns by name or position may
    depend on their presence, so it gets a note instead.
    """
    if requirements.all_builtin or not is_frame(X) or X.shape[1] == 1:
        return X, []
    names = [
        name
        for index, name in enumerate(get_column_names(X))
        if is_saved_index(name)
        and name not in non_id_names
        and is_integer_valued(extract_columns(take_columns(X, [index]))[0])
    ]
    if not names:
        return X, []
    if requirements.selects_columns:
        message = (
            f"Your model is given {format_list(names)}, which is a saved index. Unless the model "
            f"drops it, the errors here may be too low: use {format_flag('exclude', *names)}."
        )
        return X, [Note("id_column", message)]
    message = f"Left out the saved index: {format_list(names)}."
    return drop_columns(X, names), [Note("saved_index", message)]


def drop_unusable_columns(
    X: Table, y: Array, is_classification: bool, non_id_names: frozenset[str]
) -> tuple[Table, tuple[ColumnProfile, ...], list[Note]]:
    """Drop IDs, free text, and constant or empty columns.

    Return the remaining table, the profiles of all columns of `X`, and a note on those dropped.
    """
    profiles = _profile_labeled_rows(X, y, is_classification, non_id_names)
    unusable = [profile for profile in profiles if not profile.is_usable]
    notes = []
    if unusable:
        descriptions = format_list(map(_describe_unusable, unusable), 40)
        message = f"Unused columns: {descriptions}. To use one, name it in --features."
        if len(unusable) == len(profiles):
            raise InputError(message)
        notes.append(Note("columns_left_out", message))
    return drop_columns(X, [profile.name for profile in unusable]), profiles, notes


def _profile_labeled_rows(
    X: Table, y: Array, is_classification: bool, non_id_names: frozenset[str]
) -> tuple[ColumnProfile, ...]:
    """Profile the rows that have a target. `y` has not been validated yet."""
    rows = np.flatnonzero(~is_missing(y))
    values = infer_objects(y[rows])
    numbers = None if is_classification else as_numbers(values)
    return profile_columns(
        take_rows(X, rows),
        encode_values(values) if numbers is None else numbers,
        is_classification=numbers is None,
        non_id_names=non_id_names,
    )


def _describe_unusable(profile: ColumnProfile) -> str:
    reason = "left out: free text" if profile.role == "text" else profile.treatment
    return f"{profile.name} ({reason})"
