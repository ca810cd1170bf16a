"""Random number generators keyed by purpose and index, so that scheduling changes no result."""

import hashlib
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_global_rng_lock = threading.RLock()


def derive_seed(seed: int, *key: str | int) -> int:
    """Derive a 30-bit seed from `seed` and `key`, which any model's `random_state` accepts."""
    digest = hashlib.blake2b("/".join(map(str, (seed, *key))).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 2


def make_rng(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """Create an independent generator for this `purpose` and these `indices`."""
    key = (derive_seed(0, purpose), *indices)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@contextmanager
def seed_global_rngs(seed: int) -> Iterator[None]:
    """Seed `np.random` and `random` for user code, and restore their states on exit."""
    with _global_rng_lock:
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
