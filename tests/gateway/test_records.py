"""`import`, `score` and `listen` with vibration records and with many files, against the real server."""

import json
import re

import numpy as np
import pytest

from gateway.client import Client, Rejected
from tests.gateway.test_listen import piped
from tests.jobs import command
from tests.support import wav

RATE = 2_560


def record(velocity):
    """Volts at 100 mV/g, with no time: a counter, and a sine of 50 Hz whose RMS is so many mm/s."""
    g = velocity * 2 * np.pi * 50 / 9_806.65 * np.sqrt(2) * np.sin(2 * np.pi * 50 * np.arange(RATE) / RATE)
    return "".join(f"7,{value / 10:.6f}\n" for value in g)


def test_a_route_is_imported_and_scored_with_the_times_of_its_names(server, tmp_path):
    (folder := tmp_path / "route/R-1A%2FB/drive end").mkdir(parents=True)
    (folder / "README.txt").write_text("Taken by hand.")
    (folder / "2026-01-05.csv").write_text(record(1))
    (later := tmp_path / "2026-02-02_0830.csv").write_text(record(3))
    path, layout = "/machines/R-1A%2FB/sections/drive end", ("--rate", RATE, "--columns", 2, "--timezone", "UTC")

    assert "add --sensor accelerometer" in command("import", tmp_path / "route", env=server.env).stderr
    sensor = "--sensor", "accelerometer", "--unit", "g", "--scale", 10
    done = command("import", tmp_path / "route", *sensor, *layout, env=server.env)
    assert "1 clips added, 0 already there, 0 refused, 1 skipped" in done.stdout, done
    assert server.get(f"{path}/sensor").items() >= {"kind": "accelerometer", "unit": "g", "scale": 10}.items()
    assert server.get(f"{path}/clips")["items"][0]["recorded_at"] == "2026-01-05T00:00:00Z"
    assert "of the kind" in command("import", tmp_path / "route", "--sensor", "velocity", env=server.env).stderr

    server.ok("PATCH", path, json={"velocity_limits": {"group": 2, "support": "rigid"}})
    done = command("score", "R-1A/B", "drive end", later, later, *layout[:4], env=server.env)
    assert re.findall(r"zone (\w), ([\d.]{3})\d mm/s", done.stdout) in ([("C", "3.0")] * 2, [("C", "2.9")] * 2), done
    assert server.get("/scores", machine="R-1A/B")["items"][0]["recorded_at"].startswith("2026-02-0")

    env = server.env | {"STETHOS_DATA_DIR": str(tmp_path), "STETHOS_URL": server.url}
    status, log = piped(env, record(6).encode(), "-", "--machine", "R-1A/B", "--section", "drive end", *layout[:4])
    assert (status, "zone D" in log) == (0, True), log


def test_a_downloaded_model_reads_a_record_as_the_options_say(server, tmp_path):
    def noisy(take):
        return "".join(f"7,{value:.5f}\n" for value in np.random.default_rng(take).normal(0, 0.1, RATE))

    section, (file, bundle) = server.section(), (tmp_path / "new.csv", tmp_path / "model.zip")
    server.ok("PATCH", section.path, json={"sensor": {"kind": "accelerometer", "unit": "g"}})
    for take in range(8):
        server.ok("POST", f"{section.path}/clips", content=noisy(take), params={"rate": RATE, "columns": 2})
    bundle.write_bytes(server.http.get(f"/models/{section.train()}/bundle").content)
    file.write_text(record(3))
    done = command(
        "score", "--bundle", bundle, section.machine, "00", file, "--rate", RATE, "--columns", 2, "--scale", 10
    )
    assert re.search(r"(3\.0|2\.9)\d mm/s", done.stdout), done


def test_text_beside_a_microphones_files_is_not_imported(server, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(0))
    (tmp_path / "levels.csv").write_text(record(1))
    done = command("import", tmp_path, "--machine", server.section().machine, env=server.env)
    assert (done.returncode, "1 clips added, 0 already there, 0 refused, 1 skipped" in done.stdout) == (0, True)


@pytest.mark.parametrize("is_lost", [False, True])
def test_many_files_go_in_few_requests_in_their_order_and_once(server, tmp_path, monkeypatch, is_lost):
    def upload_batch(client, path, files, *arguments, **params):
        batches.append(len(files))
        items = really(client, path, files, *arguments, **params)
        if is_lost:
            raise Rejected(500, "It failed after it had stored them.")
        return items

    batches, really, section = [], Client.upload_batch, server.section()
    monkeypatch.setattr(Client, "upload_batch", upload_batch)
    files = [tmp_path / f"20260301T08{59 - take}00Z.wav" for take in range(21)]
    for take, file in enumerate(files):
        file.write_bytes(wav(0)[:-2] + bytes([take, 0]))
    files[3].write_bytes(bytes(100))
    files[18].unlink()
    done = command("score", section.machine, "00", *files, "--json", env=server.env)
    good = [file.name for file in files if file not in (files[3], files[18])]
    assert (done.returncode, batches, len(done.stderr.splitlines())) == (1, [16, 2, 2], 2)
    assert [json.loads(line)["name"] for line in done.stdout.splitlines()] == good
    scores = server.get("/scores", machine=section.machine)["items"]
    assert [score["name"] for score in scores] == good
    assert not scores[0]["recorded_at"].startswith("2026-03-01")  # a microphone's are dated only on request
    done = command("score", section.machine, "00", files[0], "--dated", "--trial", "--json", env=server.env)
    assert json.loads(done.stdout).items() >= {"recorded_at": "2026-03-01T08:59:00Z", "trial": True}.items()
