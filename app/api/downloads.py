import io
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import quote

from fastapi.responses import StreamingResponse


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def download(file: BinaryIO, name: str, headers: dict[str, str] | None = None) -> StreamingResponse:
    """Send a file, and close it."""
    headers = (headers or {}) | attachment(name) | {"Content-Length": str(file.seek(0, io.SEEK_END))}
    file.seek(0)

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(1 << 20), b"")

    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")
