"""Stethos beside the peer, in one run. A ratio above 1 means that Stethos is faster."""

import os
import subprocess
import time
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import torch
import typer

from benchmarks.service import (
    STETHOS,
    decoded,
    distinct,
    embedded,
    megabytes,
    serving,
    serving_model,
    simulated,
    teach,
    trained,
)
from benchmarks.speed import networks, peer, scale, uploads, watching
from benchmarks.speed.timing import in_turns, row, seconds
from gateway.client import section_path
from gateway.files.layouts import scan
from models.sound.audio import encode

CLIPS, FRESH, ADDED = 1_000, 100, 10
PARTS = ("http", "peer", "networks", "large", "watching", "learning")
CORES = os.cpu_count() or 1
SCORES = f"{section_path('M', '00')}/scores"


def training(folder: Path, normals: list[bytes], more: list[bytes]) -> None:
    with serving(folder) as (client, _):
        teach(client, "M", normals)
        ours = seconds(lambda: trained(client, recipe="fusion"))
        teach(client, "M", more)
        refit = seconds(lambda: list(client.follow(client.post("/admin/refits", machine_type="pump"))))
    torch.set_num_threads(CORES)
    data = torch.cat([peer.vectors(clip) for clip in normals])
    theirs = 100 * min(seconds(lambda: peer.train_one_epoch(data)) for _ in range(3))
    row("Default training, clips to a served model", f"{ours:.0f} s", f"{theirs:.0f} s", theirs / ours)
    row(f"Refit after {len(more)} more clips", f"{refit:.1f} s")


def verdicts(folder: Path, fresh: list[bytes]) -> None:
    (model, key), clips = serving_model(embedded(folder)), distinct(fresh)
    torch.set_num_threads(1)
    ours, theirs = in_turns(lambda: model.judge(key, decoded(next(clips))), lambda: peer.score(next(clips)))
    row("WAV bytes to verdict, one core", f"{1_000 * ours:.1f} ms", f"{1_000 * theirs:.1f} ms", theirs / ours)


def footprint(folder: Path, clip: bytes) -> None:
    command = [STETHOS, "--help"]
    row("`stethos --help`", f"{seconds(lambda: subprocess.run(command, capture_output=True), 5):.2f} s")
    samples = np.resize(np.repeat(decoded(clip).audio().samples, 3), 600 * 48_000)
    large = encode(np.repeat((samples * 2**15).astype(np.int16)[:, None], 8, axis=1), 48_000)
    start = time.perf_counter()
    with serving(folder) as (client, process):
        row("`stethos up` to its first answer", f"{time.perf_counter() - start:.1f} s")
        client.request("POST", SCORES, content=clip)
        before = megabytes(process)
        took = seconds(lambda: client.request("POST", SCORES, content=BytesIO(large)))
        added = megabytes(process, "VmHWM") - before
        row("A 10-minute 8-channel 48 kHz upload", f"{took:.1f} s; adds {added:.0f} MB to {before:.0f} MB")


def _first_section(data: Path, count: int) -> tuple[list[bytes], list[bytes]]:
    entries = scan(data)
    own = [entry for entry in entries if (entry.machine, entry.section) == (entries[0].machine, entries[0].section)]
    normals, fresh = ([entry.path.read_bytes() for entry in own if entry.test == test] for test in (False, True))
    return normals[:count], fresh


def main(
    data: Annotated[Path | None, typer.Argument(help="A DCASE folder. Without one, the sound is simulated.")] = None,
    only: Annotated[list[str] | None, typer.Option(help=f"Some of {', '.join(PARTS)}.")] = None,
) -> None:
    parts = only or PARTS
    count = uploads.CLIPS if set(parts) == {"http"} else CLIPS
    normals, fresh = _first_section(data, count) if data else (simulated(count, 10), simulated(FRESH, 10, CLIPS))
    more, fresh = fresh[:ADDED], fresh[ADDED:]
    print(f"{len(normals):,} {'' if data else 'simulated '}normal clips, {CORES} cores\n")
    print("| Path | Stethos | Against | Ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as name:
        folder = Path(name, "small")
        if "http" in parts:
            uploads.compare(Path(name, "http"), normals, fresh, CORES)
        if "peer" in parts or "large" in parts:
            training(folder, normals, more)
        if "peer" in parts:
            verdicts(folder, fresh)
            footprint(folder, fresh[0])
        for network in networks.NETWORKS if "networks" in parts else ():
            networks.compare(network, fresh[0])
        if "large" in parts:
            scale.many_normals(folder, normals, fresh)
            scale.large_fleet(folder, Path(name, "large"), fresh)
        if "watching" in parts:
            watching.alarm_and_backlog(Path(name, "watching"), normals, fresh)
        if "learning" in parts:
            watching.learning(Path(name, "learning"), normals, fresh)


if __name__ == "__main__":
    typer.run(main)
