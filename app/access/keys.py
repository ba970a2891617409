"""Keys. Only their hashes are stored; they are long and random, so a fast hash is enough."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import now
from app.db.tables.access import Key, Person, Purpose, Role
from app.db.tables.plant import Machine
from app.errors import Conflict, Forbidden
from app.service import Service
from models.errors import Refusal

LIFETIMES = {"link": timedelta(minutes=30), "session": timedelta(days=30)}
_HANDOVER = timedelta(minutes=2)  # of a link that the browser is sent straight to


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _bound(admin_key: str, secret: str) -> str:
    """Ties a sign-in to the admin key without telling a reader of the database anything about that key."""
    return hmac.new(secret.encode(), admin_key.encode(), "sha256").hexdigest()


@dataclass(frozen=True)
class Identity:
    """Whom a request's key stands for."""

    name: str
    role: Role
    purpose: Purpose = "api"
    id: int | None = None
    parent_id: int | None = None
    machine: str | None = None  # the only one that it may send to
    person_id: int | None = None

    @property
    def key_id(self) -> int | None:
        """Of the key that its holder has, which a sign-in stands for. None for the admin key and for a person."""
        return self.id if self.purpose == "api" else self.parent_id


ADMIN = Identity("admin", "admin")  # the key that the settings give; it has no row

_BY_HASH = (
    select(Key.expires_at, Key.root, Key.name, Key.role, Key.purpose, Key.id, Key.parent_id, Machine.name)
    .add_columns(Key.person_id)
    .outerjoin(Key.machine)
    .where(Key.hash == bindparam("hash"))
)


def find(service: Service, admin_key: str, secret: str) -> Identity | None:
    if not (row := service.db.row(_BY_HASH, hash=hashed(secret))):
        return None
    expires_at, root, *facts = row
    ended = (expires_at and expires_at < now()) or (root and root != _bound(admin_key, secret))
    return None if ended else Identity(*facts)


def add(service: Service, name: str, role: Role, machine: str | None) -> tuple[Key, str]:
    if machine and role != "device":
        raise Refusal("Only a device key can be tied to a machine. Choose that role, or no machine.")
    secret = secrets.token_urlsafe(32)
    with service.db.write() as db:
        if name.casefold() in map(str.casefold, db.scalars(select(Key.name).filter_by(purpose="api"))):
            raise Conflict(f"There is already a key named {name!r}. Choose another name, or revoke that key first.")
        only = lookup.machine(db, machine) if machine else None
        db.add(key := Key(name=name, hash=hashed(secret), role=role, machine=only))
    return key, secret


def sign_in(service: Service, admin_key: str, caller: Identity, purpose: Literal["link", "session"]) -> tuple[Key, str]:
    """A short-lived key with the caller's role. A link works once, and only to open a session."""
    if caller.purpose == "session":
        raise Forbidden("A session cannot open another. Sign in with a key.")
    lifetime = timedelta(hours=service.settings.oidc_session_hours) if caller.person_id else LIFETIMES[purpose]
    with service.db.write() as db:
        if caller.purpose == "link" and not db.scalar(delete(Key).filter_by(id=caller.id).returning(Key.id)):
            raise Forbidden("This link has been used. Sign in with a key. Or run `stethos link` for a new one.")
        key, secret = _temporary(db, caller, purpose, lifetime)
        if not (caller.key_id or caller.person_id):
            key.root = _bound(admin_key, secret)
    return key, secret


def link_for(db: Session, person: Person) -> str:
    assert person.role
    return _temporary(db, Identity(person.name, person.role, person_id=person.id), "link", _HANDOVER)[1]


def _temporary(db: Session, holder: Identity, purpose: Purpose, lifetime: timedelta) -> tuple[Key, str]:
    db.execute(delete(Key).where(Key.expires_at < now()))
    secret = secrets.token_urlsafe(32)
    key = Key(
        name=holder.name,
        hash=hashed(secret),
        role=holder.role,
        purpose=purpose,
        parent_id=holder.key_id,
        person_id=holder.person_id,
        expires_at=now() + lifetime,
        machine=None,
    )
    db.add(key)
    return key, secret
