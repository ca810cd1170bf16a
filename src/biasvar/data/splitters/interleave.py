"""Order a time series' rows so that its halves and quarters all cover the same period."""

import numpy as np

from biasvar.data.splitters.row_order import RowOrder
from biasvar.data.values.operations import encode_values
from biasvar.utils.arrays import Array, Ints

# A cycle assigns 8 consecutive blocks to the quarters as ABCDDCBA, which cancels a trend.
CYCLE_LENGTH = 8
# With fewer distinct times, keeping each time in one block would not balance a drift.
MIN_TIMES_UNDER_DRIFT = 32


def interleave_blocks(
    rng: np.random.Generator, time: Array, group_ids: Ints | None, block_length: int | None
) -> RowOrder:
    """Concatenate four quarters, each made of blocks of about `block_length` consecutive rows.

    Autocorrelated rows stay in one block, so the quarters are nearly independent. `None` gives the
    longest blocks, for a stationary series. A group is never divided.
    """
    ranks = np.unique(time, return_inverse=True)[1]
    if group_ids is not None:
        unit_ids = encode_values(group_ids)
    elif ranks.max() + 1 >= (MIN_TIMES_UNDER_DRIFT if block_length else CYCLE_LENGTH):
        unit_ids = ranks
    else:
        unit_ids = np.arange(len(time))
    sizes = np.bincount(unit_ids)
    by_time = np.lexsort((rng.random(len(sizes)), np.bincount(unit_ids, ranks) / sizes))

    max_blocks = min(len(time) // block_length, len(sizes)) if block_length else 0
    cycle_count = max(max_blocks // CYCLE_LENGTH, 1)
    midpoints = (sizes[by_time].cumsum() - sizes[by_time] / 2) / len(time)
    cycles, slots = np.divmod((midpoints * cycle_count * CYCLE_LENGTH).astype(int), CYCLE_LENGTH)
    # Random swaps of the halves, and within them, keep a seasonal pattern from matching the cycle.
    quarters = (
        np.minimum(slots, CYCLE_LENGTH - 1 - slots) ^ rng.integers(4, size=cycle_count)[cycles]
    )
    # Cycles are in random order, so that a subset of a quarter spans the period too.
    ordered = by_time[np.lexsort((rng.permutation(cycle_count)[cycles], quarters))]
    rows = np.argsort(np.argsort(ordered)[unit_ids], kind="stable")
    return RowOrder(rows, np.concatenate([[0], sizes[ordered].cumsum()]))
