"""The time of the commands, routes and pages, on simulated stereo clips of 3 s at 44.1 kHz."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import httpx
import numpy as np
import typer
from PIL import Image

from benchmarks.service import KEY, STETHOS, embedded, environment, fill_history, serving
from benchmarks.speed import dashboard
from benchmarks.speed.timing import seconds
from gateway.client import Client, section_path
from models.sound.audio import encode
from models.sound.simulator import Fault, Machine

CLIPS, SECTIONS, SCORES, FAULTY, LISTENED = 100, 50, 50_000, 20, 30  # at scale 1; the last is in seconds
RATE = 44_100
PATH = section_path("pump", "00")


def show(name: str, *times: float) -> None:
    print(f"| {name} | {' | '.join(f'{1_000 * took:,.0f}' for took in times)} |", flush=True)


def clip(take: int, fault: Fault | None = None, length: float = 3) -> bytes:
    samples = Machine("reciprocating").record(take, length, RATE, fault)
    return encode(np.stack([samples, samples / 2], axis=1), RATE)


def write_clips(folder: Path, count: int) -> None:
    plan = [("train", "normal")] * count + [("test", "normal"), ("test", "anomaly")] * (count // 10)
    for take, (split, label) in enumerate(plan):
        path = folder / "pump" / split / f"section_00_source_{split}_{label}_{take:04d}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(clip(take, Fault("leak") if label == "anomaly" else None))


def command(name: str, env: dict[str, str], *arguments: str | Path, stdin: bytes | None = None) -> None:
    run = partial(subprocess.run, [STETHOS, *arguments], env=os.environ | env, input=stdin, capture_output=True)
    show(name, seconds(lambda: run(check=True)))


def raise_alarm(client: Client, count: int) -> dict[str, int]:
    """The ids of what the routes and pages show."""
    start = datetime.now(UTC)
    for take in range(count):
        when = {"recorded_at": (start + timedelta(minutes=take)).isoformat()}
        score = client.request("POST", f"{PATH}/scores", content=clip(10**6 + take, Fault("bearing", 2)), params=when)
    alarm = client.get(PATH)["alarm_id"]
    Image.effect_noise((4_000, 3_000), 20).save(photo := BytesIO(), "JPEG")
    show("a photo", seconds(lambda: client.request("POST", f"/alarms/{alarm}/photos", content=photo.getvalue())))
    return {"scores": score["id"], "clips": score["clip_id"], "models": score["model_id"], "alarms": alarm}


def import_assets(client: Client, count: int) -> None:
    rows = [f"M-{number},pump,Hall {number % 10},00,1480" for number in range(1, count)]
    assets = "\n".join(["machine,type,area,section,rpm", *rows]).encode()
    for name in ("an asset list", "the same list again"):
        show(name, seconds(lambda: client.request("POST", "/admin/assets", content=assets)))


def reading_routes(client: Client, ids: dict[str, int]) -> None:
    """The first time, and the median of five more."""
    names = {"machine": "pump", "section": "00", "name": "pump", "note": 1}
    with httpx.Client(base_url=client.url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False) as http:
        for path, methods in http.get("/openapi.json").json()["paths"].items():
            name = path.removeprefix("/api/v1")
            get = partial(http.get, path.format(**names, id=ids.get(name.split("/")[1], 1)), timeout=60)
            if "get" in methods and (first := get()).is_success:
                show(f"GET {name}", first.elapsed.total_seconds(), seconds(get, 5))


def pages(client: Client, ids: dict[str, int]) -> None:
    charts = ["section/pump/00", "section/pump/00?range=Year", f"alarms/{ids['alarms']}", f"score/{ids['scores']}"]
    others = ["", "machine/pump", "section/pump/00/clips", "section/pump/00/log", "alarms", "setup", "models/pump"]
    others += ["fleet", "report", "assets", "settings", "settings/log"]
    waits = dict.fromkeys(charts, "main canvas") | dict.fromkeys(others, "h1:visible")
    for address, took in dashboard.drawn(client, waits).items():
        show(f"The page #/{address}", took)


def changing_routes(client: Client, ids: dict[str, int]) -> None:
    """Each leaves what the next one needs."""
    alarm, renamed = f"/alarms/{ids['alarms']}", section_path("P-1", "00")
    steps: list[tuple[str, str, dict[str, Any] | None]] = [
        ("POST", f"{alarm}/acknowledge", None),
        ("POST", f"{alarm}/resolve", {"verdict": "fault", "cause": "Bearing"}),
        ("POST", f"{alarm}/reopen", None),
        ("PATCH", f"/clips/{ids['clips']}", {"label": "anomaly"}),
        ("PATCH", PATH, {"false_alarm_rate": 0.02}),
        ("PATCH", PATH, {"min_alarm_minutes": 10}),
        ("DELETE", f"/scores/{ids['scores']}", None),
        ("POST", f"{PATH}/baseline", None),
        ("POST", f"{PATH}/baseline/undo", None),
        ("PATCH", "/machines/pump", {"name": "P-1"}),
        ("PATCH", "/machines/P-1", {"type": "compressor"}),
        ("DELETE", alarm, None),
        ("DELETE", renamed, None),
    ]
    for method, path, body in steps:
        show(f"{method} {path} {' '.join(body or ())}", seconds(partial(client.request, method, path, json=body)))


def main(
    scale: Annotated[int, typer.Option(help=f"Times {CLIPS} clips, {SECTIONS} sections and {SCORES:,} scores.")] = 1,
    database: Annotated[str, typer.Option(help="An empty PostgreSQL database. By default, SQLite.")] = "",
) -> None:
    with TemporaryDirectory() as name:
        clips, folder, backup, bundle = (Path(name, part) for part in ("clips", "data", "backup", "model.zip"))
        write_clips(clips, scale * CLIPS)
        tests, env = sorted(clips.glob("pump/test/*")), environment(folder, database)
        print("| What | Milliseconds | Again |\n|---|---|---|")
        command("evaluate", env, "evaluate", clips, "--out", Path(name, "results"), "--recipe", "spectral")
        with serving(folder, database=database) as (client, _):
            command("import", env, "import", clips)
            command("import again", env, "import", clips)
            command("train", env, "train", "pump", "--recipe", "spectral")
            command("score", env, "score", "pump", "00", *tests)
            files = [("file", path.read_bytes()) for path in tests[:20]]
            show("a batch of 20", seconds(lambda: client.request("POST", f"{PATH}/scores/batch", files=files)))
            listen = "listen - --machine pump --section 00 --seconds 3 --every 0"
            command("listen", env, *listen.split(), stdin=clip(0, length=scale * LISTENED))
            fill_history(embedded(folder, database), scale * SCORES)
            import_assets(client, scale * SECTIONS)
            ids = raise_alarm(client, scale * FAULTY)
            reading_routes(client, ids)
            pages(client, ids)
            address, key = f"{client.url}/api/v1/models/{ids['models']}/bundle", {"Authorization": f"Bearer {KEY}"}
            bundle.write_bytes(httpx.get(address, headers=key, trust_env=False).content)
            command("score --bundle", env, "score", "--bundle", bundle, "pump", "00", *tests)
            command("verify", env, "verify")
            command("backup", env, "backup", backup)
            command("restore", environment(Path(name, "restored")), "restore", backup)
            changing_routes(client, ids)


if __name__ == "__main__":
    typer.run(main)
