"""Mixed load on a real server while its processes are killed and frozen, and then while its stores fail.

No answered score or its audio may be lost, no file may be left that no row names, and memory must stay flat.
Each outage of a store must be announced once.
"""

import random
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil
import typer

from app.admin import files
from app.db import Database
from benchmarks.service import distinct, megabytes, simulated
from tests.fleet import Fleet
from tests.receiver import Receiver, serving
from tests.support import KEY, Server, until

PACE = 0.1  # seconds between one recorder's clips
FAULT_EVERY = 5  # seconds
LONGEST_FREEZE = 25  # seconds
OUTAGE = 25  # seconds
LEASE = 10  # seconds; short, so that freezes outlast it and the sweep runs often


@dataclass
class Load:
    server: Any
    sections: list[Any]
    acknowledged: dict[int, str] = field(default_factory=dict)  # each score's audio
    polled: list[int] = field(default_factory=lambda: [0])
    refits: list[Any] = field(default_factory=list)
    answers: Counter[int] = field(default_factory=Counter)
    longest: float = 0.0

    def __post_init__(self) -> None:
        self._clips = distinct(simulated(40, 2.0, 100))
        self._http = httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, timeout=120, trust_env=False)

    def run(self, pool: ThreadPoolExecutor, ended: threading.Event) -> list[Any]:
        def keep(action: Callable[[], object], pause: float) -> None:
            while not ended.is_set():
                with suppress(httpx.HTTPError):
                    action()
                ended.wait(pause)

        jobs = [pool.submit(keep, partial(self._score, section.path), PACE) for section in self.sections]
        return jobs + [pool.submit(keep, *job) for job in ((self._poll, 2), (self._refit, 15), (self._discard, 1))]

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        start = time.monotonic()
        response = self._http.request(method, f"{self.server.url}/api/v1{path}", **options)
        self.answers[response.status_code] += 1
        self.longest = max(self.longest, time.monotonic() - start)
        return response.raise_for_status().content and response.json()

    def _score(self, path: str) -> None:
        answer = self._ask("POST", f"{path}/scores", content=(clip := next(self._clips)))
        self.acknowledged[answer["id"]] = sha256(clip).hexdigest()

    def _poll(self) -> None:
        self.polled += [item["id"] for item in self._ask("GET", "/scores", params={"after": self.polled[-1]})["items"]]
        self._ask("GET", "/sections")
        self._ask("GET", f"{self.sections[0].path}/history")

    def _refit(self) -> None:
        self._ask("POST", f"{self.sections[0].path}/clips", content=next(self._clips))
        self.refits.append(self._ask("POST", "/admin/refits", json={"machine_type": "pump"}))

    def _discard(self) -> None:
        clip = self._ask("POST", f"{self.sections[1].path}/clips", content=next(self._clips), params={"test": True})
        self._ask("DELETE", f"/clips/{clip['id']}")


def inject_fault(pid: int, kill: bool, rng: random.Random) -> str:
    """Kill one of the API's descendants, or freeze any process for a while."""
    family = [api := psutil.Process(pid), *api.children(recursive=True)]
    victim = rng.choice(family[kill:] or family)
    if kill and victim is not api:
        _signal(victim.kill)
        return "kills"
    _signal(victim.suspend)
    threading.Timer(rng.uniform(1, LONGEST_FREEZE), _signal, [victim.resume]).start()
    return "freezes"


def _signal(send: Callable[[], None]) -> None:
    with suppress(psutil.NoSuchProcess):
        send()


def outages(server: Any) -> dict[str, Callable[[], AbstractContextManager[object]]]:
    @contextmanager
    def stopped() -> Iterator[None]:
        server.fleet.postgres.stop()
        yield
        server.fleet.postgres.start()

    @contextmanager
    def locked() -> Iterator[None]:
        with closing(sqlite3.connect(server.folder / "stethos.db", timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def unmounted() -> Iterator[None]:
        (storage := server.folder / "storage").rename(away := server.folder / "away")
        storage.symlink_to(server.folder / "url")  # a file, under which nothing can be read or made
        yield
        storage.unlink()
        away.rename(storage)

    if not (fleet := server.fleet):
        return {"SQLite locked": locked, "the folder gone": unmounted}
    return {"PostgreSQL frozen": fleet.postgres.frozen, "S3 frozen": fleet.s3.frozen, "PostgreSQL stopped": stopped}


def each_outage_is_announced_once(server: Any) -> bool:
    announced = []
    with serving(Receiver()) as receiver:
        server.ok("POST", "/admin/hooks", json={"name": "soak", "url": receiver.url, "kinds": ["outage"]})
        for name, outage in outages(server).items():
            time.sleep(LEASE)  # until the last one has settled, and a killed API's lease has run out
            with outage():
                began = time.monotonic()
                while not receiver.events() and time.monotonic() < began + OUTAGE:
                    time.sleep(0.1)
                delay, during = time.monotonic() - began, receiver.events()
                time.sleep(max(0, OUTAGE - delay))
            with suppress(AssertionError):
                until(lambda: "outage.ended" in receiver.events(), 60)
            time.sleep(LEASE / 2)
            print(f"{name}: {receiver.events()}, the first after {delay:.0f} s", flush=True)
            announced.append((during, receiver.events()) == (["outage.started"], ["outage.started", "outage.ended"]))
            receiver.requests.clear()
    return all(announced)


def orphans(server: Any) -> set[str]:
    database = Database(server.settings)
    with database.snapshot() as reader:
        named = files.named(reader)
    database.engine.dispose()
    return {key for key in server.stored() if not key.startswith("owners/")} - named.keys()


def check(server: Any, load: Load) -> bool:
    scores: dict[int, int] = {}
    while page := server.get("/scores", after=max(scores, default=0))["items"]:
        scores |= {item["id"]: item["clip_id"] for item in page}
    lost = sum(
        id not in scores or sha256(server.http.get(f"/clips/{scores[id]}/audio").content).hexdigest() != digest
        for id, digest in load.acknowledged.items()
    )
    missed = [id for id in scores if id <= load.polled[-1]] != load.polled[1:]
    refits = Counter(training["error"] or training["state"] for training in map(server.ended, load.refits))
    with suppress(AssertionError):
        until(lambda: not orphans(server))
    left, whole = orphans(server), server.cli("verify").returncode == 0
    print(f"{lost} of {len(load.acknowledged):,} acknowledged scores lost")
    print(f"{len(left)} files that no row names; every named file is whole: {whole}")
    print(f"The poller missed or repeated {'some' if missed else 'none'}")
    print(f"Refits: {dict(refits)}. Answers: {dict(load.answers)}, the slowest after {load.longest:.0f} s")
    broken = [end for end in refits if end != "succeeded" and not end.startswith("The training died")]
    return whole and not (lost or left or missed or broken or load.answers[500])


def main(minutes: float = 10.0, api_kills: int = 2, fleet: bool = False, seed: int = 0) -> None:
    """With --fleet, on PostgreSQL, Redis and S3 servers of its own."""
    rng, faults = random.Random(seed), Counter[str]()
    with ExitStack() as stack:
        folder, pool = Path(stack.enter_context(TemporaryDirectory())), stack.enter_context(ThreadPoolExecutor(8))
        server = Server(folder / "data", fleet=fleet and stack.enter_context(closing(Fleet())), lease_seconds=LEASE)
        with server:
            load = Load(server, [server.section(20, "pump") for _ in range(3)])
            load.sections[0].train()
        stack.callback((ended := threading.Event()).set)
        jobs, end = load.run(pool, ended), time.monotonic() + 60 * minutes
        # The API's kills come early, so that its last life is long enough to show its memory.
        for life in range(api_kills + 1):
            with server:
                death = time.monotonic() + 8 * minutes if life < api_kills else end
                while time.monotonic() < death:
                    time.sleep(FAULT_EVERY)
                    faults[inject_fault(server.process.pid, faults.total() % 3 == 2, rng)] += 1
                    memory = megabytes(server.process)
                    print(f"{len(load.acknowledged):,} scores; the API holds {memory:.0f} MB", flush=True)
                server.process.kill()
                faults["kills of the API"] += 1
        print(dict(faults))
        with server:
            announced = each_outage_is_announced_once(server)
            ended.set()
            for job in jobs:
                job.result()
            raise typer.Exit(int(not (check(server, load) and announced)))


if __name__ == "__main__":
    typer.run(main)
