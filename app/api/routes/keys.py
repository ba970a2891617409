from datetime import datetime
from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import AliasPath, BaseModel, Field
from sqlalchemy import select

from app.access import keys, people
from app.api.access import ADMIN, READ, Allow, Caller, Reader, Stethos
from app.api.fields import Id, In, Name, Out, Page, Paging
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.access import Key, Person, Role

router = new_router("Keys and people")


class KeyIn(In):
    name: Name
    role: Role
    machine: Name | None = Field(None, description="The one machine that a device key may upload to")


class KeyOut(Out):
    name: str
    role: Role
    machine: str | None = Field(None, validation_alias=AliasPath("machine", "name"))
    expires_at: datetime | None


class NewKey(KeyOut):
    key: str = Field("", description="Shown this once")


class CallerOut(BaseModel):
    name: str
    role: Role
    person_id: int | None = Field(description="Null for a key")


class Colleague(Out):
    name: str


class PersonOut(Colleague):
    """As of their last sign-in."""

    email: str | None
    groups: list[str]
    role: Role | None
    blocked: bool
    seen_at: datetime
    issuer: str
    subject: str


class PersonChanges(In):
    blocked: bool = Field(description="True ends their sessions, and refuses them whatever their groups")


def _with_secret(key: Key, secret: str) -> NewKey:
    return NewKey.model_validate(key).model_copy(update={"key": secret})


@router.post("/admin/keys", status_code=201, dependencies=ADMIN)
def add_key(service: Stethos, body: KeyIn) -> NewKey:
    return _with_secret(*keys.add(service, body.name, body.role, body.machine))


@router.get("/admin/keys", dependencies=ADMIN)
def list_keys(db: Reader, paging: Annotated[Paging, Query()]) -> Page[KeyOut]:
    return paging.page(db, select(Key).filter_by(purpose="api"), KeyOut.model_validate)


@router.delete("/admin/keys/{id}", status_code=204, dependencies=ADMIN)
def revoke_key(service: Stethos, id: Id) -> None:
    """Ends its dashboard sessions too."""
    lookup.remove(service.db, Key, id)


@router.get("/people", dependencies=READ)
def list_colleagues(db: Reader, paging: Annotated[Paging, Query()]) -> Page[Colleague]:
    """Those who have signed in and have a role."""
    return paging.page(db, select(Person).where(Person.role.is_not(None), ~Person.blocked), Colleague.model_validate)


@router.get("/admin/people", dependencies=ADMIN)
def list_people(db: Reader, paging: Annotated[Paging, Query()]) -> Page[PersonOut]:
    """Everybody who has come through OpenID Connect, also those who were refused."""
    return paging.page(db, select(Person), PersonOut.model_validate)


@router.patch("/admin/people/{id}", dependencies=ADMIN)
def change_person(service: Stethos, caller: Caller, id: Id, body: PersonChanges) -> PersonOut:
    return PersonOut.model_validate(people.block(service, caller, id, body.blocked))


@router.post("/links", status_code=201, dependencies=READ)
def add_link(request: Request, service: Stethos, caller: Caller) -> NewKey:
    """A key for `/#link=KEY`, which signs a browser in once, within 30 minutes."""
    return _with_secret(*keys.sign_in(service, request.app.state.admin_key, caller, "link"))


@router.post("/session", status_code=201, dependencies=[Depends(Allow("viewer", "operator", "admin", links=True))])
def open_session(request: Request, service: Stethos, caller: Caller) -> NewKey:
    """A key for a browser to keep, with the caller's role. It lasts 30 days, or a person's 12 hours by default."""
    return _with_secret(*keys.sign_in(service, request.app.state.admin_key, caller, "session"))


@router.get("/session", dependencies=READ)
def get_session(caller: Caller) -> CallerOut:
    return CallerOut(name=caller.name, role=caller.role, person_id=caller.person_id)


@router.delete("/session", status_code=204, dependencies=READ)
def close_session(service: Stethos, caller: Caller) -> None:
    if caller.purpose == "session" and caller.id:
        lookup.remove(service.db, Key, caller.id)
