"""One budget for the memory that a process spends on long recordings."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from app.errors import Unavailable
from models.sound.streams import decoding_bytes, is_short

_TIMEOUT = 60.0  # seconds
_ANALYSIS = 2  # resampled copies and spectrograms take about as much again as the samples


class Budget:
    def __init__(self, megabytes: int) -> None:
        self._limit, self._used = megabytes << 20, 0
        self._freed = threading.Condition()

    @contextmanager
    def decoding(self, file: BinaryIO) -> Iterator[None]:
        """Wait for room to decode and analyse a file. One that needs more than the whole budget goes alone."""
        if is_short(file):
            yield
            return
        need = min(self._limit, _ANALYSIS * decoding_bytes(file))
        with self._freed:
            if not self._freed.wait_for(lambda: self._used + need <= self._limit, _TIMEOUT):
                raise Unavailable("The server is busy with other long recordings. Try again in a moment.")
            self._used += need
        try:
            yield
        finally:
            with self._freed:
                self._used -= need
                self._freed.notify_all()
