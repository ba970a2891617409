"""The immutable files that models are made of, each named by its digest."""

import hashlib
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache

from models.errors import Refusal
from models.scoring.window_fit import Fit
from models.types import Device
from models.views.extractor import Extractor, ExtractorEntry
from models.views.runtime import Session

Loaded = TypeVar("Loaded")

_CACHE_BYTES = 256 << 20
_ALWAYS_ROOM_FOR = 8  # artifacts, however large: two large networks must not evict each other on every request


class CorruptArtifact(Refusal):
    """A stored artifact is missing, or is not what the manifest names."""


class BlobStore(Protocol):
    """Where artifacts are kept. A dict is one."""

    def __getitem__(self, digest: str, /) -> bytes: ...
    def __setitem__(self, digest: str, data: bytes, /) -> None: ...


class Artifacts:
    """Checks each artifact as it is read, and keeps the ones in use loaded."""

    def __init__(self, blobs: BlobStore, device: Device = "auto") -> None:
        self.device: Device = device
        self._blobs = blobs
        self._loaded: LRUCache[str, tuple[Any, int]] = LRUCache(_CACHE_BYTES, getsizeof=lambda item: item[1])
        self._lock = threading.Lock()

    def scratch(self) -> "Artifacts":
        """Artifacts that can read these, and keep their own in memory."""
        return Artifacts(ChainMap({}, self._blobs), self.device)  # type: ignore[arg-type]

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        self._blobs[digest] = data
        return digest

    def get(self, digest: str) -> bytes:
        try:
            data = self._blobs[digest]
        except KeyError:
            data = b""
        if hashlib.sha256(data).hexdigest() != digest:
            raise CorruptArtifact(
                f"The model's part {digest[:12]} is missing or damaged. Train again, or restore it from a backup."
            )
        return data

    def are_whole(self, digests: Iterable[str]) -> bool:
        try:
            return all(self.get(digest) for digest in digests)
        except CorruptArtifact:
            return False

    def fit(self, digest: str) -> Fit:
        return self._load(digest, Fit.from_bytes)

    def extractor(self, entry: ExtractorEntry) -> Extractor:
        return Extractor(entry, self._load(entry.part, lambda onnx: Session(onnx, self.device)))

    def providers(self) -> list[str]:
        """What the loaded networks run on."""
        with self._lock:
            return sorted({item.provider for item, _ in self._loaded.values() if isinstance(item, Session)})

    def _load(self, digest: str, load: Callable[[bytes], Loaded]) -> Loaded:
        with self._lock:
            item = self._loaded.get(digest)
        if item is None:
            data = self.get(digest)
            item = load(data), min(len(data), _CACHE_BYTES // _ALWAYS_ROOM_FOR)
            with self._lock:
                self._loaded[digest] = item
        loaded: Loaded = item[0]
        return loaded
