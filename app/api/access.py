"""Who may do what."""

import hmac
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from sqlalchemy.orm import Session
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from app.access import audit, keys
from app.access.keys import Identity
from app.api import problems
from app.db import OUTAGES, lookup
from app.db.tables.access import Role
from app.errors import Forbidden, NotFound
from app.service import Service

PREFIX = "/api/v1"


class Authentication:
    """Checks the key ahead of routing, so that no stranger's body is ever read."""

    def __init__(self, app: ASGIApp, service: Service, admin_key: str) -> None:
        self.app, self.service, self.admin_key = app, service, admin_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self.app
        audit.acting.set(None)  # the server may start a request in the context of the one before
        if scope["type"] == "http" and scope["path"].startswith((PREFIX, "/metrics")):
            try:
                scope["key"] = await self._key(Headers(scope=scope).get("authorization", ""))
            except OUTAGES as error:
                respond = problems.problem(*problems.of(error))
            else:
                if scope["key"] is None:
                    detail = (
                        "The key is missing, wrong or expired. Send `Authorization: Bearer KEY`. The admin key is "
                        "STETHOS_ADMIN_KEY, or else in admin.key in the server's data folder."
                    )
                    respond = problems.problem(401, detail, {"WWW-Authenticate": "Bearer"})
        await respond(scope, receive, send)

    async def _key(self, header: str) -> Identity | None:
        scheme, _, secret = header.partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            return None
        if hmac.compare_digest(secret.encode(), self.admin_key.encode()):
            return keys.ADMIN
        if self.service.db.is_sqlite:  # its readers never wait, and a thread would cost more than the query
            return keys.find(self.service, self.admin_key, secret)
        return await run_in_threadpool(keys.find, self.service, self.admin_key, secret)


class Allow(HTTPBearer):
    """Lets some roles in, and has their changes logged. Its base tells the API docs; `Authentication` reads the key."""

    def __init__(self, *roles: Role, links: bool = False) -> None:
        super().__init__(scheme_name="HTTPBearer")
        self._roles, self._links = roles, links

    async def __call__(self, request: HTTPConnection) -> None:
        key: Identity = request.scope["key"]
        if key.purpose == "link" and not self._links:
            raise Forbidden("A sign-in link only opens a session. Open it in a browser.")
        if key.role not in self._roles:
            raise Forbidden(f"The role {key.role} may not do this. It takes the role {' or '.join(self._roles)}.")
        elsewhere = key.machine and key.machine != request.path_params.get("machine")
        if elsewhere and key.machine != await run_in_threadpool(_addressed_machine, request):
            raise Forbidden(f"This key is for machine {key.machine!r} only. Use another key.")
        # A clip that is sent for scoring is no change.
        if request.scope["method"] != "GET" and "device" not in self._roles:
            audit.acting.set(audit.Act(key, request.scope["endpoint"].__name__))


def _addressed_machine(request: HTTPConnection) -> str | None:
    """The path may hold a name that the machine had before."""
    machine, section = (request.path_params.get(part, "") for part in ("machine", "section"))
    with request.app.state.service.db.read() as db, suppress(NotFound):
        if (machine + section).isprintable():
            found = lookup.addressed(db, machine, section).machine if section else lookup.addressed_machine(db, machine)
            return found.name
    return None


READ = [Depends(Allow("viewer", "operator", "admin"))]
UPLOAD = [Depends(Allow("device", "operator", "admin"))]
OPERATE = [Depends(Allow("operator", "admin"))]
ADMIN = [Depends(Allow("admin"))]


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _caller(request: Request) -> Identity:
    return request.scope["key"]


Stethos = Annotated[Service, Depends(_service)]
Caller = Annotated[Identity, Depends(_caller)]


def _reader(service: Stethos) -> Iterator[Session]:
    with service.db.read() as db:
        yield db


Reader = Annotated[Session, Depends(_reader, scope="function")]
