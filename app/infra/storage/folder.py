"""Storage in a folder."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from app.errors import Unavailable
from app.settings import inherit_owner

_private = partial(os.open, mode=0o600)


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
        with _written({(draft := path.with_name(f".{secrets.token_hex(16)}")): file}):
            draft.replace(path)
            sync_folder(path.parent)

    def add(self, files: dict[str, BinaryIO]) -> dict[str, BaseException]:
        try:
            with _written(paths := {self.root / key: file for key, file in files.items()}):
                for folder in {path.parent for path in paths}:
                    sync_folder(folder)
        except (Unavailable, FileNotFoundError) as error:
            if len(files) == 1:
                return dict.fromkeys(files, error)
            return {key: failure for key, file in files.items() for failure in self.add({key: file}).values()}
        return {}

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
def _written(files: dict[Path, BinaryIO]) -> Iterator[None]:
    """New files, synced to disk. If that or the block fails, none is left."""
    with _outages(), ExitStack() as undo:
        for folder in {path.parent for path in files}:
            _make_folder(folder)
        with ExitStack() as opened:
            copies = []
            for path, file in files.items():
                copies.append(copy := opened.enter_context(open(path, "xb", 1 << 12, opener=_private)))
                undo.callback(path.unlink, missing_ok=True)
                inherit_owner(path)
                file.seek(0)
                shutil.copyfileobj(file, copy, 1 << 20)
                copy.flush()
                if sys.platform == "linux":  # starts the writing, so that all files share one flush of the journal
                    os.posix_fadvise(copy.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            for copy in copies:
                os.fsync(copy.fileno())
        yield
        undo.pop_all()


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
