"""SQLite needs free space even to delete a row. A reserve file holds some back for that."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from app.settings import inherit_owner

DISK_FULL = "The database's disk is full. To get free space, delete clips or set a retention."

_BYTES = 16 << 20
_LARGEST_SHARE = 1 / 8  # of a very small disk
_FULL = 1 << 20  # free bytes below which a disk counts as full
_BLOCK = 1 << 16


@dataclass(frozen=True)
class DiskReserve:
    folder: Path | None  # the database's; None for one on a server

    def disk_is_full(self) -> bool:
        return self.folder is not None and shutil.disk_usage(self.folder).free < _FULL

    def is_needed(self) -> bool:
        return self.folder is not None and shutil.disk_usage(self.folder).free < self._size()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Free for as long as the block lasts. It is taken back at once, or whatever filled the disk would get it."""
        if not self.is_needed() or not self._path.exists():
            yield
            return
        try:
            with self._path.open("ab") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                file.truncate(0)
                yield
        finally:
            self.fill()

    def fill(self) -> None:
        """As far as there is room, unless it is lent."""
        if self.folder is None:
            return
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if missing := max(0, self._size() - file.seek(0, os.SEEK_END)) // _BLOCK:
                inherit_owner(self._path)
                block = os.urandom(_BLOCK)  # some file systems would compress zeros away
                for _ in range(missing):
                    file.write(block)

    @property
    def _path(self) -> Path:
        assert self.folder
        return self.folder / "stethos.reserve"

    def _size(self) -> int:
        return min(_BYTES, int(shutil.disk_usage(self._path.parent).total * _LARGEST_SHARE))
