"""Gram matrices of a table's partitions, computed once and summed for each training set."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from biasvar.data.dataset import Dataset, Sample
from biasvar.data.splitters.splits import Partition, TrainingSet
from biasvar.fitting.engines.lazy_value import LazyValue
from biasvar.utils.arrays import Floats, iter_chunks


class GramCache:
    """Caches the weighted Gram matrix of each partition of `data`. Pickling discards the cache.

    `build_design` maps a sample to a new array of `width` columns: the design matrix, then the
    target.
    """

    def __init__(self, data: Dataset, build_design: Callable[[Sample], Floats], width: int) -> None:
        self.data, self.build_design, self.width = data, build_design, width
        self._grams: WeakKeyDictionary[Partition, LazyValue[Floats]] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[object, ...]:
        return GramCache, (self.data, self.build_design, self.width)

    def compute_gram(self, partitions: TrainingSet) -> Floats:
        """Sum over `partitions`. Subtracting a fold from the total would lose precision."""
        entries = [self._get_entry(partition) for partition in partitions]
        grams: dict[int, Floats] = {}
        # Leave the partitions that another thread is computing until last.
        for wait in (False, True):
            for index, (partition, entry) in enumerate(zip(partitions, entries, strict=True)):
                if index not in grams and (wait or not entry.lock.locked()):
                    grams[index] = entry.get(lambda: self._compute_partition_gram(partition))  # noqa: B023
        return sum((grams[index] for index in range(1, len(partitions))), grams[0].copy())

    def _get_entry(self, partition: Partition) -> LazyValue[Floats]:
        # Do not cache a Gram matrix that is much larger than its partition's rows.
        is_small = 4 * len(partition.rows) < self.width and self.width > 100
        return LazyValue() if is_small else self._grams.setdefault(partition, LazyValue())

    def _compute_partition_gram(self, partition: Partition) -> Floats:
        gram = np.zeros((self.width, self.width))
        for chunk in iter_chunks(len(partition.rows), self.width):
            sample = self.data.take(partition.rows[chunk])
            design = self.build_design(sample)
            if sample.weights is not None:
                design *= np.sqrt(sample.weights)[:, None]
            gram += design.T @ design
        return gram


def compute_train_error(rss: Floats, gram: Floats) -> Floats | None:
    """Return the mean squared training errors, or None if cancellation has made `rss` imprecise."""
    return rss / gram[0, 0] if rss.min() > 1e-5 * gram[-1, -1] else None
