"""On a full disk people must still be able to sign in, delete things and set a retention."""

from contextlib import AsyncExitStack

from fastapi.concurrency import contextmanager_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.db.disk_reserve import DiskReserve

_UPLOADS = ("/scores", "/clips", "/batch", "/speed", "/photos")  # they would use the room up


class DiskReserveMiddleware:
    def __init__(self, app: ASGIApp, disk_reserve: DiskReserve) -> None:
        self._app, self._disk_reserve = app, disk_reserve

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method = scope.get("method", "GET")
        is_upload = method == "POST" and scope["path"].endswith(_UPLOADS)
        if method in ("GET", "HEAD") or is_upload or not self._disk_reserve.is_needed():
            return await self._app(scope, receive, send)
        async with AsyncExitStack() as loan:

            async def answer(message: Message) -> None:
                await loan.aclose()  # the work is done, and a slow client must not keep the room open
                await send(message)

            await loan.enter_async_context(contextmanager_in_threadpool(self._disk_reserve.lent()))
            return await self._app(scope, receive, answer)
