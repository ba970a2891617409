from dataclasses import dataclass, field

from app.db import Database
from app.infra.broker import Broker
from app.infra.group_commit import GroupCommit
from app.infra.memory import Budget
from app.infra.pool import Pool
from app.infra.storage import Shelf, Storage, storage
from app.settings import Settings
from models.scoring.model import Model
from models.scoring.parts import Parts


@dataclass(frozen=True)
class Served:
    id: int
    number: int
    model: Model


@dataclass(frozen=True)
class Service:
    """One process's connections to the stores."""

    settings: Settings
    db: Database
    storage: Storage
    broker: Broker
    shelf: Shelf
    parts: Parts
    pool: Pool
    commits: GroupCommit
    memory: Budget
    served: dict[int, tuple[int, dict[str, Served]]] = field(default_factory=dict)  # by type, then by section key

    @classmethod
    def open(cls, settings: Settings) -> "Service":
        files, broker = storage(settings), Broker(settings)
        db, shelf = Database(settings, broker.send), Shelf(files, "models")
        parts, commits = Parts(shelf, settings.device), GroupCommit(db, files)
        return cls(settings, db, files, broker, shelf, parts, Pool(commits.flush), commits, Budget(settings.memory_mb))
