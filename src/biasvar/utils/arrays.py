"""Array type aliases, and helpers for cache-efficient work on large arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
# A numpy array, a sparse matrix, or a pandas or polars frame.
type Table = Any

CHUNK_ELEMENTS = 2**17


def raise_mmap_threshold() -> None:
    """Allocate and free a 16 MiB block, after which glibc reuses the memory of smaller ones.

    Otherwise it maps each temporary array anew, and page faults take half of a simulation's time.
    """
    np.empty(2**24, np.uint8)


def iter_chunks(row_count: int, column_count: int) -> Iterator[slice]:
    """Yield slices of rows that fit in the CPU cache, but are long enough for matrix products."""
    step = max(CHUNK_ELEMENTS // max(column_count, 1), 1024)
    return (slice(start, min(start + step, row_count)) for start in range(0, row_count, step))
