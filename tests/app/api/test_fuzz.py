"""No request that the OpenAPI document suggests, valid or not, gets a 500."""

import subprocess
import sys
from pathlib import Path

from tests.support import KEY, Server, wav


def test_no_request_gives_a_500(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # so that no made-up model is asked for
    with Server(tmp_path / "data", "api") as server:
        section = server.section(8)
        section.train()
        section.score(wav(100))
        options = "--checks not_a_server_error --phases fuzzing --max-examples 10 --seed 0 --suppress-health-check all"
        command = [Path(sys.executable).with_name("schemathesis"), "run", *options.split()]
        for operation in ("add_hook", "change_hook", "set_mqtt"):  # they would send to made-up addresses
            command += ["--exclude-operation-id", operation]
        command += ["--header", f"Authorization: Bearer {KEY}", f"{server.url}/openapi.json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-4_000:]
        assert 'route="start_training"' in server.http.get(f"{server.url}/metrics").text
    assert "Traceback" not in server.log.read_text()
