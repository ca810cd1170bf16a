"""A thread-safe cache of one value."""

import threading
from collections.abc import Callable


class LazyValue[T]:
    """A value that is computed by the first thread that needs it. Pickling discards the value."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._values: list[T] = []

    def get(self, compute: Callable[[], T]) -> T:
        with self.lock:
            if not self._values:
                self._values.append(compute())
            return self._values[0]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), ()
