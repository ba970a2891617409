"""Freeze a small installation of release 3f821a8, from simulated sound.

Run it where that release is installed: `python make.py tests/release/3f821a8.tar.xz`. The archive holds the data
folder, its backup, clips that it has not heard, and what its API answered.
"""

import json
import os
import subprocess
import sys
import tarfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from models.audio import encode
from models.simulator import Fault, Machine

KEY = "test-admin-key"
START = datetime(2026, 1, 1, tzinfo=UTC)
MACHINES = {"P-101": ("pump", Machine("rotating", 1)), "F-1": ("fan", Machine("reciprocating", 2))}
LISTS = ["machines", "sections", "clips", "scores", "alarms", "models", "admin/keys", "admin/hooks", "admin/trainings"]


def wav(name, take, faulty=False):
    return encode(MACHINES[name][1].record(take, 1.0, fault=Fault("bearing") if faulty else None))


def fill(api):
    def post(path, **options):
        return api.post(path, **options).raise_for_status().json()

    def trained(path, **body):
        id = post(path, json=body)["id"]
        while not (training := api.get(f"admin/trainings/{id}").json())["finished_at"]:
            time.sleep(0.2)
        assert training["state"] == "succeeded", training

    def score(name, minute, audio, section="inlet"):
        at = (START + timedelta(minutes=minute)).isoformat()
        return post(f"machines/{name}/sections/{section}/scores", content=audio, params={"recorded_at": at})

    for name, (kind, _) in MACHINES.items():
        post("machines", json={"name": name, "type": kind})
        post(f"machines/{name}/sections", json={"name": "inlet", "silent_after_minutes": 0})
        for take in range(16):
            post(f"machines/{name}/sections/inlet/clips", content=wav(name, take))
    trained("admin/trainings", machine_type="pump", recipe="spectral")
    trained("admin/trainings", machine_type="pump", recipe="fusion", settings={"min_steps": 20, "max_steps": 20})
    trained("admin/trainings", machine_type="fan", recipe="spectral")
    api.patch("machines/F-1/sections/inlet", json={"false_alarm_rate": 0.02}).raise_for_status()

    for minute in range(14):
        score("P-101", minute, wav("P-101", 100 + minute, faulty=minute > 2))
    alarm = api.get("alarms").json()["items"][0]
    post(f"alarms/{alarm['id']}/resolve", json={"verdict": "fault", "cause": "Lager für Süd", "note": "Replaced"})
    for minute in range(14, 17):
        score("P-101", minute, wav("P-101", 100 + minute))
    score("F-1", 0, wav("F-1", 100))
    score("F-1", 1, encode(np.zeros(16_000)))

    post("machines/F-1/sections", json={"name": "Süd", "self_learning": True, "silent_after_minutes": 0})
    for minute in range(3):
        score("F-1", minute, wav("F-1", 200 + minute), "Süd")

    keys = [
        post("admin/keys", json={"name": "recorder", "role": "device", "machine": "P-101"}),
        post("admin/keys", json={"name": "shift", "role": "viewer"}),
        post("admin/keys", json={"name": "shift", "role": "operator"}),
    ]
    post("admin/hooks", json={"name": "control room", "url": "http://127.0.0.1:9/events"})
    answers = {path: api.get(path).raise_for_status().json()["items"] for path in LISTS}
    manifests = [api.get(f"models/{model['id']}").json()["manifest"] for model in answers["models"]]
    return answers | {"manifests": manifests, "secrets": {key["role"]: key["key"] for key in keys}}


with TemporaryDirectory() as scratch:
    root = Path(scratch)
    stethos = [sys.executable, "-P", "-c", "from app.cli import main; main()"]
    env = os.environ | {"STETHOS_DATA_DIR": str(root / "data"), "STETHOS_ADMIN_KEY": KEY}
    with subprocess.Popen([*stethos, "up", "--port", "0"], env=env) as server:
        try:
            while not (address := root / "data/url").exists() or not address.read_text():
                assert server.poll() is None
                time.sleep(0.2)
            headers = {"Authorization": f"Bearer {KEY}"}
            with httpx.Client(base_url=f"{address.read_text()}/api/v1/", headers=headers, timeout=120) as api:
                (root / "answers.json").write_text(json.dumps(fill(api), indent=1), "utf-8")
        finally:
            server.terminate()
    subprocess.run([*stethos, "backup", root / "backup"], env=env, check=True)
    (root / "unheard").mkdir()
    for name in MACHINES:
        for take in range(300, 306):
            kind = "faulty" if take > 303 else "healthy"
            (root / f"unheard/{name}_{kind}_{take}.wav").write_bytes(wav(name, take, kind == "faulty"))
    with tarfile.open(sys.argv[1], "w:xz", preset=9) as archive:
        for path in sorted(root.iterdir()):
            archive.add(path, path.name)
