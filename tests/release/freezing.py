"""Freeze a small installation of the release that is installed here. It imports nothing of any release.

The archive holds the data folder, its backup, clips that it has not heard, and what its API answered.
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

KEY = "test-admin-key"
START = datetime(2026, 1, 1, tzinfo=UTC)


class Api(httpx.Client):
    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json()

    def items(self, path):
        return self.ok("GET", path, params={"limit": 1_000})["items"]

    def succeeded(self, path):
        while not (job := self.ok("GET", path))["finished_at"]:
            time.sleep(0.2)
        assert job["state"] == "succeeded", job
        return job

    def trained(self, **body):
        return self.succeeded(f"admin/trainings/{self.ok('POST', 'admin/trainings', json=body)['id']}")

    def score(self, section, minute, audio, **params):
        params["recorded_at"] = (START + timedelta(minutes=minute)).isoformat()
        return self.ok("POST", f"{section}/scores", content=audio, params=params)

    def answers(self, lists, keys):
        answers = {path: self.items(path) for path in lists}
        manifests = [self.ok("GET", f"models/{model['id']}")["manifest"] for model in answers["models"]]
        return answers | {"manifests": manifests, "secrets": {key["role"]: key["key"] for key in keys}}


def freeze(fill, unheard, target):
    """`fill` takes the API and returns its answers. `unheard` holds files by their names."""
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
                with Api(base_url=f"{address.read_text()}/api/v1/", headers=headers, timeout=120) as api:
                    (root / "answers.json").write_text(json.dumps(fill(api), indent=1), "utf-8")
            finally:
                server.terminate()
        subprocess.run([*stethos, "backup", root / "backup"], env=env, check=True)
        (root / "unheard").mkdir()
        for name, audio in unheard.items():
            (root / "unheard" / name).write_bytes(audio)
        with tarfile.open(target, "w:xz", preset=9) as archive:
            for path in sorted(root.iterdir()):
                archive.add(path, path.name)
