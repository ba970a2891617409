"""What a user would write instead: the DCASE autoencoder on librosa and eager PyTorch, behind a plain FastAPI route."""

import os
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import mkdtemp

import httpx
import librosa
import numpy as np
import soundfile
import torch
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool

from models.nets.papers.autoencoder import FRAMES, Reconstruction

torch.set_num_threads(1)
network = Reconstruction().layers.eval()
app = FastAPI()
_turn = threading.Lock()


@cache
def _filters() -> np.ndarray:
    return librosa.filters.mel(sr=16_000, n_fft=1_024, n_mels=128)  # librosa would make them again for every clip


def vectors(clip: bytes) -> torch.Tensor:
    samples, _ = soundfile.read(BytesIO(clip), dtype="float32")
    levels = 10 * np.log10(_filters() @ np.abs(librosa.stft(samples, n_fft=1_024, hop_length=512)) ** 2 + 1e-10)
    return torch.from_numpy(levels.T).unfold(0, FRAMES, 1).flatten(1)


def score(clip: bytes) -> float:
    with torch.inference_mode():
        inputs = vectors(clip)
        return (network(inputs) - inputs).square().mean().item()


def train_one_epoch(data: torch.Tensor) -> None:
    learner = Reconstruction().layers
    optimiser = torch.optim.Adam(learner.parameters())
    for rows in torch.randperm(len(data)).split(512)[:-1]:
        optimiser.zero_grad()
        (learner(batch := data[rows]) - batch).square().mean().backward()
        optimiser.step()


@cache
def _database(folder: str) -> sqlite3.Connection:
    db = sqlite3.connect(Path(folder, "scores.db"), timeout=30, check_same_thread=False)
    db.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE IF NOT EXISTS scores (clip, score)"
    )
    return db


def _judge_and_keep(clip: bytes) -> float:
    folder, value, name = os.environ["PEER_FOLDER"], score(clip), uuid.uuid4().hex
    with Path(folder, name).open("wb") as file:
        file.write(clip)
        file.flush()
        os.fsync(file.fileno())
    with _turn, _database(folder) as db:
        db.execute("INSERT INTO scores VALUES (?, ?)", (name, value))
    return value


@app.post("/inline")
async def score_inline(request: Request) -> dict[str, float]:
    return {"score": _judge_and_keep(await request.body())}


@app.post("/threaded")
async def score_in_a_thread(request: Request) -> dict[str, float]:
    return {"score": await run_in_threadpool(_judge_and_keep, await request.body())}


@contextmanager
def serving(folder: Path, workers: int) -> Iterator[list[str]]:
    """The addresses of its two routes. Which is faster depends on the disk."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--port {port} --workers {workers} --log-level error --timeout-worker-healthcheck 60"
    command = [sys.executable, "-m", "uvicorn", "benchmarks.speed.peer:app", *options.split()]
    own = mkdtemp(dir=folder)
    _database(own).close()  # two workers that create it at once would lock each other out
    with subprocess.Popen(command, env=os.environ | {"PEER_FOLDER": own, "OMP_NUM_THREADS": "1"}) as process:
        try:
            while process.poll() is None and not _answers(port):
                time.sleep(0.2)
            yield [f"http://127.0.0.1:{port}/{route}" for route in ("inline", "threaded")]
        finally:
            process.terminate()


def _answers(port: int) -> bool:
    try:
        return bool(httpx.get(f"http://127.0.0.1:{port}/docs", trust_env=False))
    except httpx.TransportError:
        return False
