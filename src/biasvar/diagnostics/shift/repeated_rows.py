"""Old rows that occur again in the new table, and so would leak from training into testing."""

import numpy as np
lazy import pandas as pd

from biasvar.data.dataset import Dataset
from biasvar.utils.errors import Note

# By chance, new rows match old ones about as often as old rows match each other. Repeats are real
# if their fraction exceeds twice that rate by this much.
MIN_EXCESS_FRACTION = 0.03


def drop_repeated_rows(
    old: Dataset, new: Dataset, min_row_count: int
) -> tuple[Dataset, list[Note]]:
    """Return `new` without the rows, targets included, that it repeats from `old`, and a note.

    An edited copy of `old` keeps its rows, since which of them were edited is no random sample.
    """
    frame: pd.DataFrame = pd.concat([old.X, new.X], ignore_index=True)
    frame[len(frame.columns)] = np.concatenate([old.y, new.y])
    keys = pd.util.hash_pandas_object(frame, index=False, categorize=False)
    old_keys, new_keys = keys.iloc[: len(old)], keys.iloc[len(old) :]
    is_repeat = new_keys.isin(old_keys).to_numpy()
    if is_repeat.mean() <= 2 * old_keys.duplicated(keep=False).mean() + MIN_EXCESS_FRACTION:
        return new, []
    repeats = f"{is_repeat.sum():,} of the {len(new):,} new rows are copies of old rows"
    is_edited_copy = (
        len(old) == len(new) and (old_keys.to_numpy() == new_keys.to_numpy())[is_repeat].all()
    )
    if is_edited_copy or (~is_repeat).sum() < min_row_count:
        message = (
            f"{repeats}. The model was trained on them, so the new error is too low, and a shift "
            "may be hidden. Pass rows that the model has not seen."
        )
        return new, [Note("in_sample", message)]
    note = Note("rows_left_out", f"Left out: {repeats}, on which the model was trained.")
    return new.take_subset(np.flatnonzero(~is_repeat)), [note]
