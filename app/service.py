from dataclasses import dataclass, field

from app.db import Database
from app.infra.broker import Broker
from app.infra.group_commit import Rounds
from app.infra.storage import Shelf, Storage, storage
from app.settings import Settings
from models.scoring.model import Model
from models.scoring.parts import Parts


@dataclass(frozen=True)
class Served:
    id: int
    model: Model
    section_keys: frozenset[str]


@dataclass(frozen=True)
class Service:
    """One process's connections to the stores."""

    settings: Settings
    db: Database
    storage: Storage
    broker: Broker
    shelf: Shelf
    parts: Parts
    rounds: Rounds
    served: dict[int, Served] = field(default_factory=dict)  # by machine type

    @classmethod
    def open(cls, settings: Settings) -> "Service":
        files, broker = storage(settings), Broker(settings)
        db, shelf = Database(settings, broker.send), Shelf(files, "models")
        return cls(settings, db, files, broker, shelf, Parts(shelf, settings.device), Rounds(db, files))
