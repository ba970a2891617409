"""Which database may delete from storage. To a copy, another's files look like its own, or like orphans.

Each leaves a mark there, named by its creation time. The earliest is the owner.
"""

import json
import re
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from io import BytesIO

from sqlalchemy import select, update

from app.db import Database, identity
from app.db.base import EPOCH, MICROSECOND, now
from app.db.tables.admin import Site
from app.errors import Unavailable
from app.infra.storage import Folder, Storage

_COUNTED = ("clips", "models")
_MARK = "A Stethos database keeps its files here. Its clips so far: {}\nIts models so far: {}\nIts place: {}\n"


class SharedStorage(Unavailable):
    pass


@dataclass(frozen=True)
class Ownership:
    db: Database
    storage: Storage

    def require(self, alone: bool = False) -> None:
        """The owner may delete the files that it has let go. Only while it is `alone` is any other file an orphan."""
        own, others = self._marks()
        if others and min(others) < own:
            raise SharedStorage(
                "Another database used this storage first, so nothing is deleted from it, and no retention applies. "
                "If that one is gone for good, or this is it in a new place, "
                f"delete `owners/{min(others)}` from storage."
            )
        if others and alone:
            raise SharedStorage(
                "Another database has used the same storage, so files that are left over are not cleared away. "
                f"If that one is gone for good, delete `owners/{min(others)}` from storage."
            )

    def _marks(self) -> tuple[int, set[int]]:
        """This database's, which is brought up to date, and the others'."""
        installed_at = self.db.row(select(Site.created_at)).created_at
        own = (installed_at - EPOCH) // MICROSECOND
        marks = {int(key[7:]) for key, _ in self.storage.list("owners") if re.fullmatch(r"owners/\d+", key)}
        noted = self._read(own) if own in marks else ""  # first, or another process could note more meanwhile
        with self.db.read() as db:
            counts = [identity.last_id(db.connection(), table) for table in _COUNTED]
            folder = self.storage.root if isinstance(self.storage, Folder) else None
            place = json.dumps(identity.place(db.connection(), folder))
        behind = any(count < int(n) for count, n in zip(counts, re.findall(r"so far: (\d+)", noted), strict=False))
        if behind or noted.partition("Its place: ")[2].strip() not in ("", place):  # a copy needs a mark of its own
            self.db.change(update(Site).filter_by(created_at=installed_at).values(created_at=now()))
            return self._marks()
        if noted != (mark := _MARK.format(*counts, place)):
            with suppress(Unavailable) if noted else nullcontext():  # a full disk must still be cleared
                self.storage.put(f"owners/{own}", BytesIO(mark.encode()))
        return own, marks - {own}

    def _read(self, mark: int) -> str:
        with suppress(FileNotFoundError), self.storage.open(f"owners/{mark}") as file:
            return file.read().decode(errors="replace")
        return ""
