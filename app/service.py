from dataclasses import dataclass, field

from app.db import Database
from app.infra.broker import Broker
from app.infra.cache import Cache
from app.infra.group_commit import GroupCommit
from app.infra.memory import Budget
from app.infra.pool import Pool
from app.infra.storage import BlobStore, Storage, storage
from app.settings import Settings
from models.scoring.artifacts import Artifacts
from models.scoring.model import Model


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
    blobs: BlobStore
    artifacts: Artifacts
    pool: Pool
    commits: GroupCommit
    memory: Budget
    cache: Cache = field(default_factory=Cache)
    served: dict[int, tuple[int, dict[str, Served]]] = field(default_factory=dict)  # by type, then by section key

    @classmethod
    def open(cls, settings: Settings) -> "Service":
        files, broker = storage(settings), Broker(settings)
        db, blobs = Database(settings, broker.send), BlobStore(files, "models")
        artifacts, commits = Artifacts(blobs, settings.device), GroupCommit(db, files)
        return cls(
            settings, db, files, broker, blobs, artifacts, Pool(commits.flush), commits, Budget(settings.memory_mb)
        )
