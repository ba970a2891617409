"""Where audio and models are kept: a folder, or an S3 bucket."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from app.infra.storage.folder import Folder
from app.infra.storage.temporary import IN_MEMORY, spool
from app.settings import Settings
from models.errors import Refusal

__all__ = ["IN_MEMORY", "BlobStore", "Folder", "Storage", "spool", "storage"]


class Storage(Protocol):
    def put(self, key: str, file: BinaryIO) -> None:
        """Store a file, which survives a power cut once this returns. No reader ever meets a part of it."""

    def add(self, key: str, file: BinaryIO) -> None:
        """As durably and more quickly, under a key that no reader knows yet."""

    def open(self, key: str) -> BinaryIO:
        """Raises FileNotFoundError for a key that holds nothing."""

    def list(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        """Every key under a prefix, and when its file came here."""

    def delete(self, *keys: str) -> None: ...

    def delete_all(self, prefix: str) -> None: ...

    def free_bytes(self) -> int | None:
        """None where that cannot be known."""


def storage(settings: Settings, before_deleting: Callable[[], None] = lambda: None) -> Storage:
    """`before_deleting` raises if nothing may be deleted."""
    url = urlsplit(settings.storage_url or "")
    if url.scheme == "s3":
        from app.infra.storage.bucket import Bucket  # slow to load

        return Bucket(url.geturl(), before_deleting)
    if url.scheme not in ("", "file"):
        raise Refusal("STETHOS_STORAGE_URL is wrong. Write s3://BUCKET/PREFIX or file:///FOLDER.")
    return Folder(Path(url2pathname(url.path)).absolute() if url.path else settings.folder("storage"), before_deleting)


@dataclass(frozen=True)
class BlobStore:
    """The files under one prefix, as bytes by name."""

    storage: Storage
    prefix: str

    def __getitem__(self, name: str) -> bytes:
        try:
            with self.storage.open(f"{self.prefix}/{name}") as file:
                return file.read()
        except FileNotFoundError:
            raise KeyError(name) from None

    def __setitem__(self, name: str, data: bytes) -> None:
        self.storage.put(f"{self.prefix}/{name}", BytesIO(data))

    def __delitem__(self, name: str) -> None:
        self.storage.delete(f"{self.prefix}/{name}")
