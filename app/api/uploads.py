"""Audio in a request: a raw body, or the multipart field `file`."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack
from io import BytesIO
from itertools import starmap
from typing import Annotated, Any, BinaryIO, Generic

from fastapi import Depends, Request
from pydantic import BaseModel, Field, ValidationError
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from app.api import problems
from app.api.fields import In, Item
from app.errors import NotFound
from app.infra.storage import IN_MEMORY, spool
from app.intake.uploads import Upload
from models.errors import Refusal
from models.sound.transducer import FileOptions
from models.validation import InvalidValues

MAX_FILES = 100

_TOGETHER = 16  # of a batch's files, so that other requests get their turns

_BINARY = {"type": "string", "format": "binary"}


def _documented(files: dict[str, Any], **raw: Any) -> dict[str, Any]:
    form = {"schema": {"type": "object", "properties": {"file": files}, "required": ["file"]}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": form, **raw}}}


DOCUMENTED = _documented(_BINARY, **{"audio/wav": {"schema": _BINARY}})
DOCUMENTED_BATCH = _documented({"type": "array", "items": _BINARY, "maxItems": MAX_FILES})


def _query(name: str) -> Any:
    return Field(None, description=FileOptions.model_fields[name].description, exclude=True)


class FileQuery(In):
    """Lets a route's query hold the `FileOptions`. They reach it with its `Upload`."""

    rate: float | None = _query("rate")
    columns: str | None = _query("columns")
    unit: str | None = _query("unit")
    scale: float | None = _query("scale")


def _file_options(request: Request) -> dict[str, Any]:
    given = {name: value for name, value in request.query_params.items() if name in FileOptions.model_fields}
    try:
        return given and FileOptions.model_validate(given).model_dump(exclude_none=True)
    except ValidationError as error:
        raise InvalidValues("", error.errors()) from None


class _Parser(MultiPartParser):
    """Starlette's parser drops a last file that has no closing boundary, and says nothing."""

    ended = False

    def on_end(self) -> None:
        self.ended = True


async def _body(request: Request) -> BinaryIO:
    """A small one is joined once, and its readers then share those bytes."""
    stream, chunks, size = request.stream(), deque[bytes](), 0
    async for chunk in stream:
        chunks.append(chunk)
        if (size := size + len(chunk)) > IN_MEMORY:
            break
    else:
        return BytesIO(b"".join(chunks))
    with ExitStack() as on_error:
        large = UploadFile(on_error.enter_context(spool()))
        while chunks:
            await large.write(chunks.popleft())
        async for chunk in stream:
            await large.write(chunk)
        on_error.pop_all()
    return large.file


async def _uploads(request: Request) -> AsyncIterator[list[Upload]]:
    stated = _file_options(request)
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data" or b"boundary" not in options:
        with await _body(request) as file:
            yield [Upload(file, None, stated)]
        return
    parser = _Parser(request.headers, request.stream(), max_files=MAX_FILES, max_fields=20)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise Refusal(
            f"The multipart body cannot be read ({error}). Send up to {MAX_FILES} files in the field `file`."
        ) from None
    try:
        if not parser.ended:
            raise Refusal("The multipart body ends before its closing boundary. Send it again, whole.")
        files = [part for part in form.getlist("file") if isinstance(part, UploadFile)]
        if unknown := [name for name in form if name != "file"]:
            raise Refusal(
                f"The form field {unknown[0]!r} is not read. Put audio in the field `file`, and options in the URL."
            )
        if not files:
            raise Refusal("The form holds no file. Send the audio in the field `file`: curl -F file=@clip.wav")
        yield [Upload(part.file, _printable(part.filename), stated) for part in files]
    finally:
        await form.close()


def _printable(name: str | None) -> str | None:
    return "".join(filter(str.isprintable, name or ""))[:255] or None


Uploads = Annotated[list[Upload], Depends(_uploads, scope="function")]


async def _one(uploads: Uploads) -> Upload:
    if len(uploads) > 1:
        raise Refusal(f"The form holds {len(uploads)} files. Send one at a time, or add /batch to the path.")
    return uploads[0]


OneUpload = Annotated[Upload, Depends(_one)]


class Outcome(BaseModel, Generic[Item]):
    name: str | None
    status: int = Field(description="The HTTP status that the file would have had alone")
    result: Item | None = None
    detail: str | None = Field(None, description="Why it was refused")


class Batch(BaseModel, Generic[Item]):
    items: list[Outcome[Item]]


async def each(uploads: list[Upload], handle: Callable[[int, Upload], Awaitable[Item]]) -> Batch[Item]:
    """They are stored in their order. One file's refusal stops no other."""
    items: list[Outcome[Item]] = []
    for first in range(0, len(uploads), _TOGETHER):
        some = uploads[first : first + _TOGETHER]
        # All must end before any error does: the request then closes their files.
        results = await asyncio.gather(*starmap(handle, enumerate(some, first)), return_exceptions=True)
        items += map(_outcome, some, results)
    return Batch(items=items)


def _outcome(upload: Upload, result: Item | BaseException) -> Outcome[Item]:
    if not isinstance(result, BaseException):
        return Outcome(name=upload.name, status=201, result=result)
    if isinstance(result, NotFound) or not isinstance(result, Refusal):
        raise result
    status, detail = problems.of(result)
    return Outcome(name=upload.name, status=status, detail=detail)
