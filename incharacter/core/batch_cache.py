"""An LRU cache for functions that are cheaper to compute in batches."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from threading import Lock

from cachetools import LRUCache


class BatchCache[K: Hashable, V]:
    """Holds up to `size` results of `compute`, which maps a batch of keys to their values."""

    def __init__(self, compute: Callable[[Sequence[K]], Iterable[V]], size: int) -> None:
        self._compute = compute
        self._values: LRUCache[K, V] = LRUCache(size)
        self._lock = Lock()

    def get(self, keys: Sequence[K]) -> list[V]:
        """Return the value of each of `keys`. All cache misses are computed in one call."""
        with self._lock:
            values = {key: self._values[key] for key in keys if key in self._values}
        if missing_keys := [key for key in dict.fromkeys(keys) if key not in values]:
            computed = dict(zip(missing_keys, self._compute(missing_keys), strict=True))
            with self._lock:
                self._values.update(computed)
            values |= computed
        return [values[key] for key in keys]

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
