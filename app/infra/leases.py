"""How one process of many holds a piece of work, and loses it by dying or freezing."""

import secrets
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import Executable, Select, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from app.db import Database
from app.db.base import now
from app.db.tables.admin import LeaseRow


@dataclass(frozen=True)
class Lease:
    """It takes no turn from the database's writers, so a holder that freezes here stops nobody."""

    database: Database
    name: str
    duration: timedelta
    holder: str = field(default_factory=lambda: secrets.token_hex(8))

    def acquire(self) -> bool:
        """Renew it, or take it if it is free."""
        return self.renew() or (not self.database.row(_live(self.name)) and bool(self.database.change(self._take())))

    def renew(self) -> bool:
        """False if it was revoked or has gone to another. It writes only once a third of its time has passed."""
        ours, until = {"name": self.name, "holder": self.holder}, now() + self.duration
        if not (row := self.database.row(select(LeaseRow.expires_at).filter_by(**ours))):
            return False
        fresh = row.expires_at > until - self.duration / 3
        return fresh or bool(self.database.change(update(LeaseRow).filter_by(**ours).values(expires_at=until)))

    def release(self) -> None:
        self.database.change(delete(LeaseRow).filter_by(name=self.name, holder=self.holder))

    def grant(self, db: Session) -> None:
        """Take it from whoever has it, as part of a transaction."""
        revoke(db, self.name)
        db.execute(self._take())

    def _take(self) -> Executable:
        ours = {"holder": self.holder, "expires_at": now() + self.duration}
        insert = (sqlite.insert if self.database.is_sqlite else postgresql.insert)(LeaseRow)
        upsert = insert.values(name=self.name, **ours)
        upsert = upsert.on_conflict_do_update(index_elements=["name"], set_=ours, where=LeaseRow.expires_at <= now())
        return upsert.execution_options(preserve_rowcount=True)


def is_held(db: Session, name: str) -> bool:
    return db.scalar(_live(name)) is not None


def revoke(db: Session, name: str) -> None:
    db.execute(delete(LeaseRow).filter_by(name=name))


def _live(name: str) -> Select[int]:
    return select(LeaseRow.id).where(LeaseRow.name == name, LeaseRow.expires_at > now())
