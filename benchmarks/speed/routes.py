"""The time of every command and reading route, on simulated stereo clips of 3 s at 44.1 kHz."""

import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import httpx
import numpy as np
import typer

from benchmarks.service import KEY, STETHOS, embedded, environment, fill_history, serving
from benchmarks.speed.timing import seconds
from gateway.client import Client, section_path
from models.sound.audio import encode
from models.sound.simulator import Fault, Machine

CLIPS, SECTIONS, SCORES = 100, 50, 50_000  # at scale 1
RATE = 44_100
PATH = section_path("pump", "00")


def show(name: str, took: float) -> None:
    print(f"| {name} | {1_000 * took:,.0f} |", flush=True)


def write_clips(folder: Path, count: int) -> None:
    plan = [("train", "normal")] * count + [("test", "normal"), ("test", "anomaly")] * (count // 10)
    for take, (split, label) in enumerate(plan):
        samples = Machine("reciprocating").record(take, 3, RATE, Fault("leak") if label == "anomaly" else None)
        path = folder / "pump" / split / f"section_00_source_{split}_{label}_{take:04d}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(np.stack([samples, samples / 2], axis=1), RATE))


def command(name: str, env: dict[str, str], *arguments: str | Path) -> None:
    words = [STETHOS, *arguments]
    show(name, seconds(lambda: subprocess.run(words, env=os.environ | env, check=True, capture_output=True)))


def reading_routes(client: Client) -> None:
    names = {"machine": "pump", "section": "00", "machine_type": "pump", "name": "pump", "id": 1}
    with httpx.Client(base_url=client.url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False) as http:
        for path, methods in http.get("/openapi.json").json()["paths"].items():
            if "get" in methods and (get := partial(http.get, path.format(**names), timeout=60))().is_success:
                show(f"GET {path.removeprefix('/api/v1')}", seconds(get, 5))


def main(
    scale: Annotated[int, typer.Option(help=f"Times {CLIPS} clips, {SECTIONS} sections and {SCORES:,} scores.")] = 1,
    database: Annotated[str, typer.Option(help="An empty PostgreSQL database. By default, SQLite.")] = "",
) -> None:
    with TemporaryDirectory() as name:
        clips, folder, backup = Path(name, "clips"), Path(name, "data"), Path(name, "backup")
        write_clips(clips, scale * CLIPS)
        tests, env = sorted(clips.glob("pump/test/*")), environment(folder, database)
        print("| What | Milliseconds |\n|---|---|")
        command("evaluate", env, "evaluate", clips, "--out", Path(name, "results"), "--recipe", "spectral")
        with serving(folder, database=database) as (client, _):
            command("import", env, "import", clips)
            command("import again", env, "import", clips)
            command("train", env, "train", "pump", "--recipe", "spectral")
            command("score", env, "score", "pump", "00", *tests)
            files = [("file", path.read_bytes()) for path in tests[:20]]
            show("a batch of 20", seconds(lambda: client.request("POST", f"{PATH}/scores/batch", files=files)))
            fill_history(embedded(folder, database), scale * SCORES)
            for number in range(1, scale * SECTIONS):
                client.ensure_section(f"M-{number}", "pump", "00")
            reading_routes(client)
            command("backup", env, "backup", backup)
            command("restore", environment(Path(name, "restored")), "restore", backup)
            show("DELETE a section", seconds(lambda: client.request("DELETE", PATH)))


if __name__ == "__main__":
    typer.run(main)
