import threading
from dataclasses import dataclass, field

from app.db import Database
from app.infra.broker import Broker
from app.infra.cache import Cache
from app.infra.group_commit import GroupCommit
from app.infra.health import Health
from app.infra.memory import Budget
from app.infra.ownership import Ownership
from app.infra.pool import Pool
from app.infra.staged_files import FileWriter
from app.infra.storage import BlobStore, Storage, storage
from app.settings import Settings
from models.scoring.artifacts import Artifacts

OUTBOX = "outbox"  # the queue of events, which this process serves itself


@dataclass(frozen=True)
class Service:
    """One process's connections to the stores."""

    settings: Settings
    db: Database
    storage: Storage  # it deletes nothing unless this database owns it
    ownership: Ownership
    broker: Broker
    artifacts: Artifacts
    pool: Pool
    file_writer: FileWriter
    commits: GroupCommit
    memory: Budget
    outbox: threading.Event  # set by a commit that has queued events
    health: Health
    cache: Cache = field(default_factory=Cache)

    @classmethod
    def open(cls, settings: Settings) -> "Service":
        files, broker, outbox = storage(settings), Broker(settings), threading.Event()

        def after_commit(queue: str, id: int) -> None:
            return outbox.set() if queue == OUTBOX else broker.send(queue, id)

        db = Database(settings, after_commit)
        writer = FileWriter(files)  # it deletes only what it has just written
        ownership, commits = Ownership(db, files), GroupCommit(db, writer)
        owned = storage(settings, ownership.require)
        artifacts = Artifacts(BlobStore(owned, "models"), settings.device)
        pool, memory = Pool(commits.flush), Budget(settings.memory_mb)
        health = Health(db, files, writer.failed)
        return cls(settings, db, owned, ownership, broker, artifacts, pool, writer, commits, memory, outbox, health)
