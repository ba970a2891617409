"""How writers of files and the sweep keep out of each other's way.

The sweep records a file as an orphan, in its turn as a writer, before it deletes it.
"""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.admin import Orphan
from app.errors import Unavailable
from app.infra import leases

MODELS_SWEEP = "sweep/models"  # the name of its lease
ARTIFACTS_HELD = timedelta(seconds=30)  # how long trainings wait for a sweep that may have died

_ANY = select(Orphan.id).where(Orphan.key.in_(bindparam("keys", expanding=True))).limit(1)


def refuse_swept(db: Session, keys: Collection[str]) -> None:
    """Call in the transaction that first names some files: a long stall may have let the sweep take them."""
    if db.connection().scalar(_ANY, {"keys": list(keys)}):
        raise Unavailable("The server stalled while it stored the clip. Send it again.")


def artifacts_are_being_swept(db: Session) -> bool:
    """A training must not start then. Artifacts are named by content, so it could make one that is about to go."""
    return bool(
        db.scalar(select(exists().where(Orphan.key.startswith("models/"), Orphan.created_at > now() - ARTIFACTS_HELD)))
    )


def sweep_soon(db: Session) -> None:
    """Call where artifacts of models are let go."""
    leases.revoke(db, MODELS_SWEEP)
