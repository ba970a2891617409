"""Storage in a folder."""

import os
import secrets
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from app.errors import Unavailable
from app.infra.storage.temporary import IN_MEMORY
from app.settings import inherit_owner

_folders = threading.Lock()


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise Unavailable(f"Storage failed ({cause}). Check its free space and permissions, then try again.") from error


@dataclass(frozen=True)
class Folder:
    """Written by hand because object-store libraries do not sync to disk."""

    root: Path
    before_deleting: Callable[[], None] = lambda: None

    def put(self, key: str, file: BinaryIO) -> None:
        path = self.root / key
        with _written(draft := path.with_name(f".{secrets.token_hex(16)}"), file):
            draft.replace(path)
            sync_folder(path.parent)

    def add(self, key: str, file: BinaryIO) -> None:
        with _written(path := self.root / key, file):
            sync_folder(path.parent)

    def open(self, key: str) -> BinaryIO:
        with _outages():
            return (self.root / key).open("rb")

    def list(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        for folder, _, names in os.walk(self.root / prefix):
            place = Path(folder).relative_to(self.root).as_posix()
            for name in names:
                with suppress(FileNotFoundError):
                    yield f"{place}/{name}", datetime.fromtimestamp(os.lstat(f"{folder}/{name}").st_ctime, UTC)

    def delete(self, *keys: str) -> None:
        if keys:
            self.before_deleting()
        with _outages():
            for key in keys:
                (self.root / key).unlink(missing_ok=True)

    def delete_all(self, prefix: str) -> None:
        self.before_deleting()
        shutil.rmtree(self.root / prefix, ignore_errors=True)

    def free_bytes(self) -> int:
        return shutil.disk_usage(next(folder for folder in (self.root, *self.root.parents) if folder.exists())).free


@contextmanager
def _written(path: Path, file: BinaryIO) -> Iterator[None]:
    """A new file, synced to disk. If that or the block fails, it is not left."""
    with _outages():
        descriptor = _create(path)
        try:
            try:
                inherit_owner(path)
                _copy(file, descriptor)
            finally:
                os.close(descriptor)
            yield
        except BaseException:
            path.unlink(missing_ok=True)
            raise


def _create(path: Path) -> int:
    create = partial(os.open, path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with _folders:  # or a file could count as stored while another thread still syncs its new folder
        with suppress(FileNotFoundError):
            return create()
        _make_folder(path.parent)
        return create()


def _copy(file: BinaryIO, descriptor: int) -> None:
    file.seek(0)
    while left := memoryview(file.read(IN_MEMORY)):
        while left:
            left = left[os.write(descriptor, left) :]
    os.fsync(descriptor)
    if sys.platform == "linux":  # few are read again, and pages that were just freed are cheaper than new ones
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        inherit_owner(folder)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
