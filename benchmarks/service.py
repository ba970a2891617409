"""A real server, and clips to send to it."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen

from app.client import Client, section_path
from app.processes import child
from app.settings import Settings
from models.audio import encode
from models.simulator import Machine

KEY = "benchmark"


@contextmanager
def serving(folder: Path, *command: str, port: int = 0) -> Iterator[tuple[Client, Popen[bytes]]]:
    """`stethos up` on the embedded stores, whatever the user's own settings are."""
    env = dict.fromkeys((name for name in os.environ if name.startswith("STETHOS_")), "")
    env |= {"STETHOS_DATA_DIR": str(folder), "STETHOS_ADMIN_KEY": KEY, "STETHOS_LOG_LEVEL": "warning"}
    address = Settings(data_dir=folder).url_file
    address.unlink(missing_ok=True)
    with child("app.cli", *(command or ["up"]), "--port", str(port), env=env) as process:
        while not (address.exists() and address.read_text()):
            if process.poll() is not None:
                raise SystemExit("The server did not start.")
            time.sleep(0.01)
        client = Client(address.read_text(), KEY)
        client.get("/status")
        yield client, process


def teach(client: Client, machine: str, clips: list[bytes], machine_type: str = "pump") -> str:
    """Add a machine with one section and its normal clips. Returns the section's path."""
    client.ensure_section(machine, machine_type, "00")
    for clip in clips:
        client.request("POST", f"{section_path(machine, '00')}/clips", content=clip)
    return section_path(machine, "00")


def trained(client: Client, machine_type: str = "pump", recipe: str = "spectral") -> int:
    return list(client.follow(client.post("/admin/trainings", machine_type=machine_type, recipe=recipe)))[-1][
        "model_id"
    ]


def simulated(count: int, seconds: float, first: int = 0) -> list[bytes]:
    return [encode(Machine("rotating").record(take, seconds)) for take in range(first, first + count)]


def distinct(clips: list[bytes]) -> Iterator[bytes]:
    """The clips over and over, each with other last samples, so that none is ever known already."""
    # Unlike a generator, a map can be shared by threads.
    return map(lambda number, clip: clip[:-4] + number.to_bytes(4), itertools.count(), itertools.cycle(clips))


def megabytes(process: Popen[bytes], field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1_024
