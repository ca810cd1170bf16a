"""Find the rows that must stay on one side of a split: groups, duplicates and replicates."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from biasvar.data.columns.profiles import ColumnProfile
from biasvar.data.containers import take_columns
from biasvar.data.dataset import Dataset
from biasvar.data.grouping.duplicates import find_duplicates
from biasvar.data.grouping.replicates import can_be_design_with_extra_columns, find_replicates
from biasvar.data.model_requirements import ModelRequirements
from biasvar.data.values.operations import encode_values
from biasvar.utils.arrays import Ints
from biasvar.utils.errors import Note

type ProfileGetter = Callable[[], tuple[ColumnProfile, ...]]

MIN_MERGED_GROUP_COUNT = 10


def assign_row_groups(
    data: Dataset, requirements: ModelRequirements, get_profiles: ProfileGetter
) -> tuple[Dataset, list[Note]]:
    """Return `data` with `group_ids` and `replicate_ids` set, and a note on any duplicates."""
    duplicate_ids = _find_duplicate_ids(data, requirements, get_profiles)
    group_ids = duplicate_ids
    if data.groups is not None:
        group_ids = _merge_groups_by_duplicates(encode_values(data.groups), duplicate_ids)
    replicate_ids = _find_replicate_ids(data, requirements, get_profiles)
    notes = [] if duplicate_ids is None else [_build_duplicate_note(duplicate_ids)]
    return replace(data, group_ids=group_ids, replicate_ids=replicate_ids), notes


def _find_duplicate_ids(
    data: Dataset, requirements: ModelRequirements, get_profiles: ProfileGetter
) -> Ints | None:
    if data.time is not None:  # equal rows at different times are separate observations
        return None
    # A model that selects its own columns may read free text.
    ignored_roles = ("id", "date") if requirements.selects_columns else ("id", "date", "text")

    def get_ignored_indices() -> list[int]:
        return [
            index
            for index, profile in enumerate(get_profiles())
            if profile.role in ignored_roles or profile.is_ambiguous
        ]

    return find_duplicates(data.X, data.y, data.labels is not None, get_ignored_indices)


def _find_replicate_ids(
    data: Dataset, requirements: ModelRequirements, get_profiles: ProfileGetter
) -> Ints | None:
    if data.labels is not None or data.groups is not None or data.time is not None:
        return None
    if requirements.may_treat_numbers_as_codes and not requirements.is_curve:
        return None
    X = data.X
    if can_be_design_with_extra_columns(X):
        usable_indices = [i for i, profile in enumerate(get_profiles()) if profile.is_usable]
        X = take_columns(X, usable_indices) if usable_indices else X
    return find_replicates(X, data.y, is_curve=requirements.is_curve)


def _merge_groups_by_duplicates(group_ids: Ints, duplicate_ids: Ints | None) -> Ints:
    """Merge the groups that share a duplicated row, unless too few groups would remain."""
    if duplicate_ids is None:
        return group_ids
    group_count = int(group_ids.max()) + 1
    first_rows = np.unique(duplicate_ids, return_index=True)[1]
    edges = group_ids, group_ids[first_rows][duplicate_ids]
    adjacency = coo_array((np.ones(len(group_ids)), edges), shape=(group_count, group_count))
    component_count, component_ids = connected_components(adjacency, directed=False)
    if component_count < min(group_count, MIN_MERGED_GROUP_COUNT):
        return group_ids
    return np.asarray(component_ids[group_ids])


def _build_duplicate_note(duplicate_ids: Ints) -> Note:
    duplicate_count = len(duplicate_ids) - duplicate_ids.max() - 1
    message = (
        f"{duplicate_count:,} rows are duplicates of other rows, more than chance explains. "
        "Default folds keep duplicates together, and they do not count as repeated measurements."
    )
    return Note("copies", message)
