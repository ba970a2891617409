"""One budget for the memory that a process spends on long recordings."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from app.errors import Unavailable
from models.sound.records.formats import is_record
from models.sound.streams import decoding_bytes, is_short

_TIMEOUT = 60.0  # seconds
_ANALYSIS = 2  # resampled copies and spectrograms take about as much again as the samples
_SMALL_RECORD = 1 << 21  # bytes
_RECORD = 12  # times its size: a table is held as bytes, as text and as numbers, and a MAT file may be compressed


class Budget:
    def __init__(self, megabytes: int) -> None:
        self._limit, self._used = megabytes << 20, 0
        self._freed = threading.Condition()

    @contextmanager
    def decoding(self, file: BinaryIO) -> Iterator[None]:
        """Wait for room to decode and analyse a file. One that needs more than the whole budget goes alone."""
        size = file.seek(0, io.SEEK_END) if is_record(file) else None
        if is_short(file) if size is None else size < _SMALL_RECORD:
            yield
            return
        need = min(self._limit, _ANALYSIS * decoding_bytes(file) if size is None else _RECORD * size)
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
