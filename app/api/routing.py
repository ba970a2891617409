"""Routers whose requests are limited in size and number."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

_MAX_JSON_MB = 1
_STALLED = 60  # seconds
_GRACE, _LEAST_RATE = 15, 1_000  # seconds, then bytes a second: less than any recorder sends


@contextmanager
def _admitted(request: Request) -> Iterator[None]:
    """Past a number of uploads at once, a quick refusal is better than a growing queue."""
    state = request.app.state
    if state.uploads >= state.service.settings.max_uploads:
        raise HTTPException(429, "The server is busy with other uploads")
    state.uploads += 1
    try:
        yield
    finally:
        state.uploads -= 1


class _Limited(APIRoute):
    """FastAPI's own limit answers in plain text, and cannot name the setting."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        takes_audio = "requestBody" in (self.openapi_extra or {})

        async def limited(request: Request) -> Response:
            megabytes = request.app.state.service.settings.max_upload_mb if takes_audio else _MAX_JSON_MB
            received, start = 0, time.monotonic()

            def check(size: int) -> None:
                if size > megabytes << 20:
                    limit = "STETHOS_MAX_UPLOAD_MB allows" if takes_audio else "this route takes"
                    raise HTTPException(413, f"The body is over the {megabytes:,} MB that {limit}")

            async def receive() -> Message:
                nonlocal received
                left = start + _GRACE + received / _LEAST_RATE - time.monotonic()
                try:
                    async with asyncio.timeout(min(left, _STALLED)):  # or a trickle would hold its place for ever
                        message = await request.receive()
                except TimeoutError:
                    raise HTTPException(
                        408, f"The body stalled, or came at under {_LEAST_RATE:,} bytes a second"
                    ) from None
                check(received := received + len(message.get("body", b"")))
                return message

            check(int(request.headers.get("content-length", 0)))
            with _admitted(request) if takes_audio else nullcontext():
                return await handle(Request(request.scope, receive))

        return limited


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=_Limited)
