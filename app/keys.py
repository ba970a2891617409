"""Keys. Only their hashes are stored; they are long and random, so a fast hash is enough."""

import hashlib
import hmac
import secrets
from datetime import timedelta
from typing import Literal

from sqlalchemy import delete, select

from app import lookup
from app.db.base import now
from app.db.tables import Key, Role
from app.errors import Forbidden
from app.service import Service
from models.errors import Refusal

LIFETIMES = {"link": timedelta(minutes=30), "session": timedelta(days=30)}


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _bound(admin_key: str, secret: str) -> str:
    """Ties a sign-in to the admin key without telling a reader of the database anything about that key."""
    return hmac.new(secret.encode(), admin_key.encode(), "sha256").hexdigest()


def the_admin() -> Key:
    """The key that the settings give; it has no row."""
    return Key(name="admin", role="admin", purpose="api")


def find(service: Service, admin_key: str, secret: str) -> Key | None:
    with service.db.read() as db:
        key = db.scalar(select(Key).filter_by(hash=hashed(secret)))
    if key is None or (key.expires_at and key.expires_at < now()):
        return None
    return key if key.root in (None, _bound(admin_key, secret)) else None


def add(service: Service, name: str, role: Role, machine: str | None) -> tuple[Key, str]:
    if machine and role != "device":
        raise Refusal("Only a device key can be tied to a machine. Leave out `machine`, or choose the role `device`.")
    secret = secrets.token_urlsafe(32)
    with service.db.write() as db:
        db.add(
            key := Key(
                name=name, hash=hashed(secret), role=role, machine=lookup.machine(db, machine) if machine else None
            )
        )
    return key, secret


def sign_in(service: Service, admin_key: str, caller: Key, purpose: Literal["link", "session"]) -> tuple[Key, str]:
    """A short-lived key with the caller's role. A link works once, and only to open a session."""
    if caller.purpose == "session":
        raise Forbidden("A session cannot open another. Sign in with a key.")
    secret = secrets.token_urlsafe(32)
    parent_id = caller.parent_id or (caller.id if caller.purpose == "api" else None)
    key = Key(
        name=caller.name,
        hash=hashed(secret),
        role=caller.role,
        purpose=purpose,
        parent_id=parent_id,
        root=None if parent_id else _bound(admin_key, secret),
        expires_at=now() + LIFETIMES[purpose],
        machine=None,
    )
    with service.db.write() as db:
        if caller.purpose == "link" and not db.scalar(delete(Key).filter_by(id=caller.id).returning(Key.id)):
            raise Forbidden("This link has been used. Run `stethos link` for a new one.")
        db.execute(delete(Key).where(Key.expires_at < now()))
        db.add(key)
    return key, secret


def revoke(service: Service, key_id: int) -> None:
    with service.db.write() as db:
        db.delete(lookup.by_id(db, Key, key_id))
