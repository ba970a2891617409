"""Audio in a request: a raw body, or the multipart field `file`."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, Generic

from fastapi import Depends, Request
from pydantic import BaseModel, Field
from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from app.api import problems
from app.api.fields import Item
from app.errors import NotFound
from app.storage import spool
from app.uploads import Upload
from models.errors import Refusal

MAX_FILES = 100

_BINARY = {"type": "string", "format": "binary"}


def _documented(files: dict[str, Any], **raw: Any) -> dict[str, Any]:
    form = {"schema": {"type": "object", "properties": {"file": files}, "required": ["file"]}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": form, **raw}}}


DOCUMENTED = _documented(_BINARY, **{"audio/wav": {"schema": _BINARY}})
DOCUMENTED_BATCH = _documented({"type": "array", "items": _BINARY, "maxItems": MAX_FILES})


class _Parser(MultiPartParser):
    """Starlette's parser drops a last file that has no closing boundary, and says nothing."""

    ended = False

    def on_end(self) -> None:
        self.ended = True


async def _uploads(request: Request) -> AsyncIterator[list[Upload]]:
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data" or b"boundary" not in options:
        with spool() as file:
            body = UploadFile(file)
            async for chunk in request.stream():
                await body.write(chunk)
            yield [Upload(file)]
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
        if stray := [name for name in form if name != "file"]:
            raise Refusal(
                f"The form field {stray[0]!r} is not read. Put audio in the field `file`, and options in the URL."
            )
        if not files:
            raise Refusal("The form holds no file. Send the audio in the field `file`: curl -F file=@clip.wav")
        yield [Upload(part.file, _printable(part.filename)) for part in files]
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


def each(uploads: list[Upload], handle: Callable[[int, Upload], Item]) -> Batch[Item]:
    """One file's refusal stops no other."""
    items: list[Outcome[Item]] = []
    for index, upload in enumerate(uploads):
        try:
            items.append(Outcome(name=upload.name, status=201, result=handle(index, upload)))
        except NotFound:
            raise
        except Refusal as refusal:
            status, detail = problems.of(refusal)
            items.append(Outcome(name=upload.name, status=status, detail=detail))
    return Batch(items=items)
