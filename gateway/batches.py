"""Scores files several to a request. The server stores a batch in its order, which parallel requests would not keep."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from gateway.client import Client, Rejected

Answer = dict[str, Any] | Rejected

_FILES = 16  # that the server judges and commits together
_BYTES = 16_000_000


class Dated(NamedTuple):
    path: Path
    time: datetime | None


def scored(client: Client, section: str, files: Sequence[Dated], **params: Any) -> Iterator[Answer]:
    """An answer for each file, in their order."""
    for batch in _batches(files):
        key = secrets.token_hex(16)
        # A batch that fails may have been stored in part. Its files keep their keys, and so count once.
        yield from _together(client, section, batch, key, params) or (
            _alone(client, section, file, f"{key}/{index}", params) for index, file in enumerate(batch)
        )


def _batches(files: Sequence[Dated]) -> Iterator[list[Dated]]:
    """In a batch, all files have a time or none has."""
    batch: list[Dated] = []
    total = 0
    for file in files:
        size = _size(file.path)
        if batch and (len(batch) == _FILES or total + size > _BYTES or bool(file.time) != bool(batch[0].time)):
            yield batch
            batch, total = [], 0
        batch.append(file)
        total += size
    if batch:
        yield batch


def _size(path: Path) -> int:
    """A pipe, or a file that is missing, fills a batch of its own."""
    with suppress(OSError):
        if path.is_file():
            return path.stat().st_size
    return _BYTES + 1


def _together(client: Client, section: str, batch: list[Dated], key: str, params: dict[str, Any]) -> list[Answer]:
    if len(batch) == 1:
        return []
    times, paths = [file.time.isoformat() for file in batch if file.time], [file.path for file in batch]
    try:
        items = client.upload_batch(f"{section}/scores/batch", paths, key, recorded_at=times, **params)
    except Rejected:  # each file then says whether it was the cause
        return []
    return [item["result"] or Rejected(item["status"], item["detail"]) for item in items]


def _alone(client: Client, section: str, file: Dated, key: str, params: dict[str, Any]) -> Answer:
    time = file.time and file.time.isoformat()
    try:
        return client.upload(f"{section}/scores", file.path, {"Idempotency-Key": key}, recorded_at=time, **params)
    except Rejected as rejection:
        return rejection
