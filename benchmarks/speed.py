"""Stethos beside the peer, in one run, on the first section of a DCASE folder with 1,000 clips of 10 s."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from typer import run

from app import lookup, models
from app.service import Service
from app.settings import Settings
from benchmarks import peer
from benchmarks.service import KEY, distinct, megabytes, serving, teach, trained
from models.audio import decode, encode
from models.layouts import scan

CLIPS = 1_000
LOAD_SECONDS = 8
CORES = os.cpu_count() or 1


def row(path: str, ours: str, theirs: str = "", ratio: float | None = None) -> None:
    print(f"| {path} | {ours} | {theirs} | {f'{ratio:.2f}x' if ratio else ''} |", flush=True)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def per_clip(judges: list[Callable[[bytes], object]], clips: list[bytes]) -> list[float]:
    """Median milliseconds on one core. The judges take turns of 20 clips, so that both meet the same machine."""
    times: list[list[float]] = [[] for _ in judges]
    with threadpool_limits(1):
        for start in range(0, len(clips), 20):
            for judge, own in zip(judges, times, strict=True):
                own += [seconds(lambda: judge(clip)) for clip in clips[start : start + 20]]  # noqa: B023
    return [1_000 * float(np.median(own)) for own in times]


def load(url: str, clips: Iterator[bytes], clients: int) -> tuple[float, str]:
    """Clips a second, and that with its latencies in words."""
    address = urlsplit(url)

    def client(end: float) -> list[float]:
        connection, latencies = HTTPConnection(address.netloc), []
        while (start := time.perf_counter()) < end:
            connection.request("POST", address.path, next(clips), {"Authorization": f"Bearer {KEY}"})
            response = connection.getresponse()
            assert response.read()
            assert response.status < 300, response.status
            latencies.append(time.perf_counter() - start)
        return latencies

    with ThreadPoolExecutor(clients) as pool:
        for duration in (LOAD_SECONDS / 2, LOAD_SECONDS):  # the first round warms every process up
            start = time.perf_counter()
            latencies = np.concatenate(list(pool.map(client, [start + duration] * clients)))
    rate, (median, slow) = len(latencies) / (time.perf_counter() - start), 1_000 * np.quantile(latencies, [0.5, 0.99])
    return rate, f"{rate:.0f} a second, p50 {median:.0f} ms, p99 {slow:.0f} ms"


@contextmanager
def peer_serving(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--port",
        str(port),
        "--workers",
        str(CORES),
        "--log-level",
        "error",
        "--timeout-worker-healthcheck",
        "60",
    ]
    env = os.environ | {"PEER_FOLDER": str(folder), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, "-m", "uvicorn", "benchmarks.peer:app", *options], env=env) as process:
        try:
            while process.poll() is None:
                with suppress(OSError):
                    (connection := HTTPConnection("127.0.0.1", port)).request("GET", "/")
                    connection.getresponse()
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/scores"
        finally:
            process.terminate()


def training(folder: Path, normals: list[bytes], fresh: list[bytes]) -> str:
    with serving(folder) as (client, _):
        path = teach(client, "M", normals)
        ours = seconds(lambda: trained(client, recipe="fusion"))
        teach(client, "M", fresh[:10])
        refit = seconds(lambda: list(client.follow(client.post("/admin/refits", machine_type="pump"))))
    torch.set_num_threads(CORES)
    data = torch.cat([peer.vectors(clip) for clip in normals])
    theirs = 100 * min(seconds(lambda: peer.train_one_epoch(data)) for _ in range(2))
    torch.set_num_threads(1)
    row(
        "Default training, clips to a served model",
        f"{ours:.0f} s",
        f"{theirs:.0f} s (100 times one epoch)",
        theirs / ours,
    )
    row("Refit after 10 more clips", f"{refit:.1f} s")
    return path


def scoring(folder: Path, path: str, fresh: list[bytes]) -> None:
    service = Service.open(Settings(data_dir=folder, database_url=None, storage_url=None, broker_url=None))
    with service.db.read() as db:
        served = models.served(service, db, lookup.machine_type(db, "pump"))
    assert served
    ours, theirs = per_clip([lambda clip: served.model.judge("M/00", decode(BytesIO(clip))), peer.score], fresh)
    row("WAV bytes to verdict, one core", f"{ours:.1f} ms", f"{theirs:.1f} ms", theirs / ours)

    clips = distinct(fresh)
    with serving(folder, "api", "--workers", str(CORES)) as (client, _):
        our_loads = {clients: load(f"{client.url}/api/v1{path}/scores", clips, clients) for clients in (32, 1)}
    with peer_serving(folder) as url:
        for clients, (rate, words) in our_loads.items():
            their_rate, their_words = load(url, clips, clients)
            row(f"Over HTTP, {clients} at a time", words, their_words, rate / their_rate)


def footprint(folder: Path, path: str, clip: bytes) -> None:
    command = [sys.executable, "-c", "from app.cli import main; main()", "--help"]
    row(
        "`stethos --help`",
        f"{min(seconds(lambda: subprocess.run(command, capture_output=True)) for _ in range(3)):.2f} s",
    )
    samples = np.resize(np.repeat(decode(BytesIO(clip)).samples, 3), 600 * 48_000)
    large = encode(np.repeat((samples * 2**15).astype(np.int16)[:, None], 8, axis=1), 48_000)
    start = time.perf_counter()
    with serving(folder) as (client, process):
        row("`stethos up` to its first answer", f"{time.perf_counter() - start:.1f} s")
        client.request("POST", f"{path}/scores", content=clip)
        before = megabytes(process)
        took = seconds(lambda: client.request("POST", f"{path}/scores", content=large))
        added = megabytes(process, "VmHWM") - before
        row("A 10-minute 8-channel 48 kHz upload", f"{took:.1f} s; adds {added:.0f} MB to {before:.0f} MB")


def main(data: Path) -> None:
    entries = scan(data)
    own = [entry for entry in entries if (entry.machine, entry.section) == (entries[0].machine, entries[0].section)]
    normals, fresh = (
        [entry.path.read_bytes() for entry in own if entry.test == test][:CLIPS] for test in (False, True)
    )
    print("| Path | Stethos | Peer | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as name:
        path = training(Path(name), normals, fresh)
        scoring(Path(name), path, fresh[10:])
        footprint(Path(name), path, fresh[-1])


if __name__ == "__main__":
    run(main)
