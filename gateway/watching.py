"""`stethos watch`. It runs on recorders' small computers, so it loads nothing for sound or learning."""

import hashlib
import os
import signal
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.layouts import recordings_in, time_in_name
from gateway.remote import FILE_FAULTS, described
from gateway.riff import Header
from gateway.terminal import complain, say
from models.errors import Refusal

if TYPE_CHECKING:
    from gateway.client import Client

_FINAL = (409, 415)  # sent before, or not audio
_UNFINISHED = 20  # times as long is waited for a file whose header says that it is not done
_LONGEST_WAIT = 60.0  # seconds between attempts in an outage


def watch(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    machine: Annotated[str | None, typer.Option(help="By default, files lie in DIR/<machine>/<section>/.")] = None,
    section: Annotated[str | None, typer.Option()] = None,
    settle: Annotated[float, typer.Option(min=0.1, help="Seconds without a change before a file is complete.")] = 3.0,
) -> None:
    """Score a recorder's files as they are completed. Each is sent once, whatever stops in between."""
    from app.errors import Unavailable
    from app.settings import Settings
    from gateway.client import Client

    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Name the one that the recorder writes to.")
    if bool(machine) != bool(section):
        raise Refusal("Give both --machine and --section, or neither.")
    settings = Settings.load()
    Client.of(settings)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        closing(sqlite3.connect(settings.folder() / "watched.db", isolation_level=None)) as ledger,
        suppress(KeyboardInterrupt),
    ):
        ledger.execute("CREATE TABLE IF NOT EXISTS sent (key TEXT PRIMARY KEY) WITHOUT ROWID")
        watcher = Watcher(folder.resolve(), (machine, section) if machine and section else None, settle, ledger)
        say(f"Watching {watcher.folder}")
        client, wait = None, 0.0
        while True:
            try:
                watcher.send_complete_files(client := client or Client.of(settings))
                wait = min(1.0, settle / 2)
            except Unavailable as outage:
                client, wait = None, min(_LONGEST_WAIT, 2 * wait + 0.5)
                complain(f"{outage} The files are safe; trying again in {wait:.0f} s.")
            time.sleep(wait)


@dataclass
class Watcher:
    folder: Path
    place: tuple[str, str] | None
    settle: float
    ledger: sqlite3.Connection
    unchanged_since: dict[str, float] = field(default_factory=dict)
    not_before: dict[tuple[str, ...], float] = field(default_factory=dict)  # for refused places and files

    def send_complete_files(self, client: "Client") -> None:
        waiting, complete = {}, []
        for path in recordings_in(self.folder):
            with suppress(OSError):  # the recorder may rename or delete it at any time
                stat, place = path.stat(), self.place or path.relative_to(self.folder).parent.parts[:2]
                key = hashlib.sha256(os.fsencode(f"{place}{path}:{stat.st_size}:{stat.st_mtime_ns}")).hexdigest()
                if not self.ledger.execute("SELECT 1 FROM sent WHERE key = ?", [key]).fetchone():
                    waiting[key] = self.unchanged_since.get(key, time.monotonic())
                    if time.monotonic() - waiting[key] >= self._patience(path):
                        modified = datetime.fromtimestamp(stat.st_mtime, UTC)
                        complete.append((time_in_name(path.stem) or modified, path, place, key))
        self.unchanged_since = waiting
        for recorded_at, path, place, key in sorted(complete):
            due = time.monotonic() >= max(self.not_before.get(place, 0), self.not_before.get((key,), 0))
            if due and self._send(client, path, place, recorded_at, key):
                self.ledger.execute("INSERT OR IGNORE INTO sent VALUES (?)", [key])

    def _patience(self, path: Path) -> float:
        header = Header()
        with suppress(PermissionError), path.open("rb") as file:  # sending it says so
            header = Header.of(file)
        return self.settle * (_UNFINISHED if header.unfinished or header.cut_off else 1)

    def _send(self, client: "Client", path: Path, place: tuple[str, ...], recorded_at: datetime, key: str) -> bool:
        """Whether the file is dealt with. The same sound at the same time counts once, wherever it is moved."""
        from gateway.client import Rejected, opened, section_path

        try:
            if len(place) < 2:
                raise Rejected(404, "It is not in DIR/<machine>/<section>/. Move it, or give --machine and --section.")
            with opened(path) as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            url, headers = f"{section_path(*place)}/scores", {"Idempotency-Key": f"{content}@{recorded_at.timestamp()}"}
            answer = client.upload(url, path, headers, recorded_at=min(recorded_at, datetime.now(UTC)).isoformat())
        except Rejected as rejection:
            complain(f"{path}: {rejection}")
            if rejection.status in _FINAL:
                return True
            # The clock, a limit or a missing section may be put right later.
            self.not_before[(key,) if rejection.status in FILE_FAULTS else place] = time.monotonic() + _LONGEST_WAIT
            return False
        say(f"{path}: {described(answer)}")
        return True
