"""A real server, and clips to send to it."""

import itertools
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from subprocess import Popen
from typing import Any

from sqlalchemy import func, select, text

from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from app.infra.processes import child
from app.intake.uploads import destination
from app.service import Service
from app.settings import Settings
from gateway.client import Client, section_path
from models.scoring.model import Model
from models.sound.audio import encode
from models.sound.recordings import Recording
from models.sound.sensor import MICROPHONE
from models.sound.signal import Signal
from models.sound.simulator import Fault, Machine

KEY = "benchmark"
STETHOS = str(Path(sys.executable).with_name("stethos"))

_YEAR = 365 * 86_400 * 10**6  # microseconds
_AT_ONCE = 500_000
_numbers = itertools.count()


def environment(folder: Path, database: str = "") -> dict[str, str]:
    """The embedded stores, whatever the user's own settings are."""
    env = dict.fromkeys((name for name in os.environ if name.startswith("STETHOS_")), "")
    settings = {"DATA_DIR": str(folder), "DATABASE_URL": database, "ADMIN_KEY": KEY, "LOG_LEVEL": "warning"}
    return env | {f"STETHOS_{name}": value for name, value in settings.items()}


def embedded(folder: Path, database: str = "") -> Service:
    return Service.open(Settings(data_dir=folder, database_url=database or None, storage_url=None, broker_url=None))


def serving_model(service: Service) -> tuple[Model, str]:
    """With the key of its first section."""
    served = destination(service, "M", "00").served
    assert served
    return served.model, served.key


@contextmanager
def serving(folder: Path, *command: str, port: int = 0, database: str = "") -> Iterator[tuple[Client, Popen[bytes]]]:
    """`stethos up`, or another serving command."""
    address = Settings(data_dir=folder).url_file
    address.unlink(missing_ok=True)
    words = *(command or ["up"]), "--port", str(port)
    with child("app.cli", *words, env=environment(folder, database), quiet=True) as process:
        while not (address.exists() and address.read_text()):
            if process.poll() is not None:
                raise SystemExit("The server did not start.")
            time.sleep(0.01)
        client = Client(address.read_text(), KEY)
        client.get("/status")
        yield client, process


def teach(client: Client, machine: str, clips: list[bytes], machine_type: str = "pump", **settings: Any) -> str:
    """Add a machine with one section and its normal clips. Returns the section's path."""
    client.ensure_section(machine, machine_type, "00", **settings)
    for clip in clips:
        client.request("POST", f"{section_path(machine, '00')}/clips", content=clip)
    return section_path(machine, "00")


def trained(client: Client, machine_type: str = "pump", recipe: str = "spectral", **settings: Any) -> int:
    training = client.post("/admin/trainings", machine_type=machine_type, recipe=recipe, settings=settings)
    return list(client.follow(training))[-1]["model_id"]


def simulated(count: int, seconds: float, first: int = 0, fault: Fault | None = None) -> list[bytes]:
    return [encode(Machine("rotating").record(take, seconds, fault=fault)) for take in range(first, first + count)]


def decoded(clip: bytes) -> Signal:
    return MICROPHONE.read(BytesIO(clip))


def recording(clip: bytes, section: str = "section", machine_type: str = "type", **facts: Any) -> Recording:
    audio, name = decoded(clip).audio(), sha256(clip).hexdigest()
    return Recording(name, machine_type, section, audio.seconds, audio.rate, lambda: BytesIO(clip), **facts)


def distinct(clips: list[bytes]) -> Iterator[bytes]:
    """The clips over and over, each with other last samples, so that none is ever known already."""
    # Unlike a generator, a map can be shared by threads.
    return map(lambda number, clip: clip[:-8] + _faint(number), _numbers, itertools.cycle(clips))


def _faint(number: int) -> bytes:
    return b"".join(bytes([byte, 0]) for byte in number.to_bytes(4))


def fill_history(service: Service, scores: int) -> None:
    """A year of made-up scores like the last real one, dealt to the sections in turn, straight into the database."""
    statement = text(
        """WITH RECURSIVE n(i) AS (SELECT CAST(:first AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :stop)
        INSERT INTO scores
            (created_at, section_id, recorded_at, status, score, threshold, model_id, audio_kept, explanation)
        SELECT :end, 1 + i % :sections, :end - :step * (:scores - i), 'normal', i * 7919 % 900 / 1000.0, 1, 1, TRUE,
            (SELECT explanation FROM scores WHERE id = :last) FROM n"""
    )
    with service.db.read() as db:
        sections, last = (db.scalar(select(func.max(table.id))) for table in (Section, Score))
    end = time.time_ns() // 1_000 - 10**10
    facts = {"scores": scores, "sections": sections, "last": last, "end": end, "step": _YEAR // scores}
    for first in range(0, scores, _AT_ONCE):
        with service.db.write() as db:
            if service.db.is_sqlite:
                db.execute(text("PRAGMA cache_size=-500000"))
            db.execute(statement, facts | {"first": first, "stop": min(scores, first + _AT_ONCE)})


def megabytes(process: Popen[bytes], field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1_024
