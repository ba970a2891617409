"""One process's cache of what is slow to compute."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

from cachetools import TTLCache

Value = TypeVar("Value")

_BYTES = 96 << 20
_TTL = 600  # seconds since an entry's last use


class Cache:
    def __init__(self, timer: Callable[[], float] = time.monotonic) -> None:
        self._entries: TTLCache[Hashable, tuple[Any, int]] = TTLCache(_BYTES, _TTL, timer, lambda entry: entry[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value], size: Callable[[Value], int]) -> Value:
        """`key` begins with a name for its kind of value, and `size` is in bytes. Nothing of size 0 is kept."""
        with self._lock:
            entry = self._entries.get(key)
        value, length = entry or ((made := compute()), size(made))  # outside the lock, so that no other key waits
        if length:
            with self._lock, suppress(ValueError):  # larger than the whole cache
                self._entries[key] = value, length
        return value

    def expire(self) -> None:
        """Free the expired entries, which an idle process would keep."""
        with self._lock:
            self._entries.expire()
