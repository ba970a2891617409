"""Every error is an RFC 9457 problem document whose `detail` names the cause and the remedy."""

import logging
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.db import OUTAGES
from app.db.disk_reserve import DISK_FULL
from app.errors import Conflict, Forbidden, NotFound, Unavailable
from gateway.files.layouts import readable
from models.errors import NotAudio, Refusal, TooLarge
from models.scoring.artifacts import CorruptArtifact
from models.validation import MOST_FAULTS, InvalidValues, message

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type[Exception], int] = {
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    NotAudio: 415,
    Refusal: 422,
    CorruptArtifact: 503,
    Unavailable: 503,
}
_REMEDIES = {
    400: "Check the request's body and headers.",
    404: "See /docs for the routes; they begin with /api/v1.",
    405: "See /docs for the methods that this route takes.",
    408: "Send it again.",
    413: "Send a smaller body.",
    429: "Try again shortly.",
}

log = logging.getLogger(__name__)


class Problem(BaseModel):
    """Some carry further members, such as `errors`: a `field` and a `message` for each invalid value."""

    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    detail: str


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    code: {"description": text, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for code, text in (("4XX", "The request is refused"), ("503", "A part of the service is out of order"))
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **facts: Any) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=readable(detail), **facts).model_dump_json()
    return Response(body, status, headers or ({"Retry-After": "5"} if status in (429, 503) else None), MEDIA_TYPE)


def of(error: Exception) -> tuple[int, str]:
    """The status and detail for an error."""
    match error:
        case Refusal():
            return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), str(error)
        case RequestValidationError():
            return 422, " ".join(_invalid(fault) for fault in error.errors()[:MOST_FAULTS])
        case HTTPException():
            return error.status_code, f"{error.detail.rstrip('.')}. {_REMEDIES.get(error.status_code, '')}".strip()
        case ClientDisconnect():
            return 400, "The upload was cut off. Send it again."
        case _ if isinstance(error, OUTAGES):
            log.error("The database failed: %s", getattr(error, "orig", error))
            if re.search("disk is full|No space left", str(getattr(error, "orig", ""))):
                return 503, DISK_FULL
            return 503, "The database is out of reach or held up. Try again shortly; the server's log says more."
        case OSError():
            log.error("A file could not be written or read: %s", error)
            return 503, f"The server's disk failed ({error.strerror or error}). Check its free space, then try again."
    return 500, "Stethos failed unexpectedly. The server's log has the details; please report them."


def install(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        return problem(*of(error), getattr(error, "headers", None), **_facts(error))

    for kind in (Refusal, RequestValidationError, HTTPException, ClientDisconnect, *OUTAGES, OSError, Exception):
        app.add_exception_handler(kind, answer)


def _facts(error: Exception) -> dict[str, Any]:
    if isinstance(error, RequestValidationError):
        errors = [{"field": _field(fault), "message": _message(fault)} for fault in error.errors()[:MOST_FAULTS]]
    elif isinstance(error, InvalidValues):
        errors = error.errors
    else:
        return getattr(error, "facts", {})
    return {"errors": [{part: readable(text) for part, text in fault.items()} for fault in errors]}


def _invalid(fault: dict[str, Any]) -> str:
    field = _field(fault)
    return f"`{field}` in the {fault['loc'][0]}: {_message(fault)}." if field else f"{_message(fault)}."


def _field(fault: dict[str, Any]) -> str:
    return "" if fault["type"] == "json_invalid" else ".".join(map(str, fault["loc"][1:]))


def _message(fault: dict[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON ({fault['ctx']['error']}). Check its quotes and commas"
    if fault["loc"] == ("body",) and not isinstance(fault["input"], dict):
        return "Send a JSON object as the body, with `Content-Type: application/json`"
    return message(fault)
