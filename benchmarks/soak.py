"""Mixed load on a real server while its processes are killed. Nothing may be lost, and memory must stay flat."""

import hashlib
import os
import signal
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import typer

from app.errors import Unavailable
from benchmarks.service import KEY, distinct, megabytes, serving, simulated, teach, trained

PACE = 0.1  # seconds between one recorder's clips


def children(pid: int) -> list[int]:
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def main(minutes: float = 10.0, api_kills: int = 2) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    clips = distinct(simulated(40, 2.0, 100))
    acknowledged: dict[int, str] = {}
    polled, refits = [0], []

    with TemporaryDirectory() as name, ThreadPoolExecutor(8) as pool:
        with serving(Path(name), port=port) as (client, _):
            paths = [teach(client, f"M-{number}", simulated(20, 2.0)) for number in range(3)]
            trained(client)
        end = time.monotonic() + 60 * minutes

        def keep(action: Callable[[], object], pause: float) -> None:
            while time.monotonic() < end:
                with suppress(Unavailable):
                    action()
                time.sleep(pause)

        def score(path: str) -> None:
            answer = client.request("POST", f"{path}/scores", content=(clip := next(clips)))
            acknowledged[answer["id"]] = hashlib.sha256(clip).hexdigest()

        def poll() -> None:
            polled.extend(item["id"] for item in client.get("/scores", after=polled[-1])["items"])
            client.get("/sections")
            client.get(f"{paths[0]}/history")

        def refit() -> None:
            client.request("POST", f"{paths[0]}/clips", content=next(clips))
            refits.append(client.post("/admin/refits", machine_type="pump"))

        jobs = [pool.submit(keep, lambda path=path: score(path), PACE) for path in paths]  # type: ignore[misc]
        jobs += [pool.submit(keep, poll, 2), pool.submit(keep, refit, 45)]
        # The API's kills come early, so that its last life is long enough to show its memory.
        for life in range(api_kills + 1):
            with serving(Path(name), port=port) as (_, process):
                until = time.monotonic() + 3 * minutes if life < api_kills else end
                while time.monotonic() < until:
                    time.sleep(min(6 * minutes, max(0, until - time.monotonic())))
                    print(f"{len(acknowledged):,} scores; the API holds {megabytes(process):.0f} MB", flush=True)
                    if workers := children(process.pid):
                        os.kill(workers[len(acknowledged) % len(workers)], signal.SIGKILL)
                process.kill()
        for job in jobs:
            job.result()

        with (
            serving(Path(name), port=port) as (checker, _),
            httpx.Client(headers={"Authorization": f"Bearer {KEY}"}) as http,
        ):
            stored = {item["id"]: item["clip_id"] for item in checker.items("/scores")}
            audio = {
                id: http.get(f"{checker.url}/api/v1/clips/{stored[id]}/audio") for id in acknowledged if id in stored
            }
            lost = sum(
                id not in audio or hashlib.sha256(audio[id].content).hexdigest() != digest
                for id, digest in acknowledged.items()
            )
            missed = [id for id in stored if id <= polled[-1]] != polled[1:]
            done = [list(checker.follow(training))[-1]["state"] for training in refits]
        print(f"{lost} of {len(acknowledged):,} acknowledged scores lost")
        print(f"The poller missed or repeated {'some' if missed else 'none'}")
        print(f"{done.count('succeeded')} of {len(refits)} refits succeeded")
        raise typer.Exit(int(bool(lost or missed)))


if __name__ == "__main__":
    typer.run(main)
