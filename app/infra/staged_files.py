"""Uploads' files go to storage on threads of their own, so that the wait for the disk passes while they are judged."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from io import SEEK_END, BytesIO
from typing import BinaryIO

from app.errors import Unavailable
from app.infra.storage import IN_MEMORY, Storage

_AT_ONCE = 64  # files; a bucket takes many at a time, and a disk's journal flushes them together


class FileWriter:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._threads = storage, ThreadPoolExecutor(_AT_ONCE)
        self.failed = threading.Event()  # until the health check has written to storage

    def start(self, key: str, file: BinaryIO) -> Future[None]:
        return self._threads.submit(self._write, key, file)

    def _write(self, key: str, file: BinaryIO) -> None:
        try:
            self._storage.add(key, file)
        except Exception:
            self.failed.set()
            raise

    def discard(self, *files: "StagedFile") -> None:
        if keys := [file.key for file in files if file.is_stored()]:
            with suppress(Unavailable, FileNotFoundError):  # the sweep finds what is left
                self._storage.delete(*keys)


@dataclass
class StagedFile:
    """One that no row names yet. It is stored only if it is kept."""

    writer: FileWriter
    key: str
    file: BinaryIO
    is_kept: bool = False
    _write: Future[None] | None = None

    def keep(self) -> None:
        """A small file's write begins at once, from a copy, since the file is still being read."""
        if not self.is_kept and self.file.seek(0, SEEK_END) <= IN_MEMORY:
            self.file.seek(0)
            self._write = self.writer.start(self.key, BytesIO(self.file.read()))
        self.is_kept = True

    def release(self) -> None:
        """Nobody reads it any more. A large file is stored before this returns, so that it holds up no other."""
        if self.is_kept and not self._write:
            self._write = self.writer.start(self.key, self.file)
            self._write.result()

    def wait(self) -> BaseException | None:
        """Until it would survive a power cut. Gives the error if it was not stored."""
        return self._write.exception() if self._write else None

    def is_stored(self) -> bool:
        """It waits for a write that is under way."""
        return self._write is not None and not self.wait()
