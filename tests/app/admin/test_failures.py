"""Real processes are killed and real stores go away. Nothing that was acknowledged may be lost."""

import itertools
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from threading import Event

import httpx
import numpy as np

from app.admin.backup import back_up
from models.progress import Progress
from models.sound.audio import encode
from models.sound.simulator import Machine
from tests.support import BEARING, KEY, Server, heard, refused, until, wav, write_dcase


@contextmanager
def load(section, patient=False, clients=4):
    """Clients that keep scoring. Yields the acknowledged scores with their audio."""
    acknowledged, stop, takes = [], Event(), itertools.count()

    def client():
        with suppress(httpx.TransportError if patient else ()):
            while not stop.is_set():
                clip = wav(100)[:-4] + next(takes).to_bytes(4)
                acknowledged.append((section.score(clip), clip))

    with ThreadPoolExecutor(clients) as pool:
        started = [pool.submit(client) for _ in range(clients)]
        try:
            yield acknowledged
        finally:
            stop.set()
    for finished in started:
        finished.result()


def assert_kept(server, acknowledged):
    for score, clip in acknowledged:
        assert server.get(f"/scores/{score['id']}") == score
        assert server.http.get(f"/clips/{score['clip_id']}/audio").content == clip


def test_killing_the_api_under_load_loses_no_acknowledged_score(tmp_path):
    with Server(tmp_path / "data", "api") as server, load(server.section(), patient=True) as acknowledged:
        until(lambda: len(acknowledged) > 40)
        server.process.kill()
    with Server(server.folder, "api") as server:
        assert_kept(server, acknowledged)


def test_every_api_process_follows_a_promotion_and_no_request_fails(tmp_path, fleet):
    with Server(tmp_path / "data", "api", fleet=fleet) as first:
        section = first.section(8)
        old, new = section.train(), section.train(detector="lof")
        # The second API shares the stores, and no disk.
        second = Server(tmp_path / "elsewhere", "api", "--workers", "2")
        second.env |= fleet.environment(first.folder)
        with second as section.server:
            with load(section) as during:
                until(lambda: len(during) > 10)
                first.carried_out(first.ok("POST", f"/admin/models/{old}/promote"))
            with load(section) as after:
                until(lambda: len(after) > 20)
        assert during[0][0]["model_id"] == new
        assert {score["model_id"] for score, _ in after} == {old}


def test_outages_of_the_broker_and_the_database_are_refused_clearly_and_heal_without_a_restart(tmp_path, fleet):
    with Server(tmp_path / "data", fleet=fleet) as server:
        section = server.section(8)
        section.train()
        kept = [(section.score(wav(100)), wav(100))]

        fleet.redis.stop()
        kept.append((section.score(wav(101)), wav(101)))
        training = section.start(detector="lof")
        fleet.redis.start()
        server.succeeded(training)

        fleet.postgres.stop()
        response = server.http.post(f"{section.path}/scores", content=wav(102))
        refused(response, 503, "database")
        assert response.headers["Retry-After"]
        until(lambda: server.http.get(f"{server.url}/readyz").is_error)  # its answer holds for a second
        assert [server.http.get(f"{server.url}/{probe}").status_code for probe in ("healthz", "readyz")] == [200, 503]
        fleet.postgres.start()
        until(lambda: server.http.get(f"{server.url}/readyz").is_success)
        kept.append((section.score(wav(102)), wav(102)))
        server.succeeded(server.ok("POST", "/admin/refits", json={"machine_type": section.type}))
        assert_kept(server, kept)


def test_a_corrupt_model_is_reported_and_never_used(server):
    section = server.section(8, machine=(own := Machine("rotating", 71)))  # equal fits would share a file
    entry = server.get(f"/models/{section.train()}")["manifest"]["sections"][f"{section.machine}/00"]
    server.blobs("models")[entry["channels"][0]["fits"]["2.0"]] = b"garbage"
    answer = section.score(wav(100, own))
    assert (answer["status"], answer["score"], "damaged" in answer["reason"]) == ("unusable", None, True)
    section.train()
    assert section.score(wav(100, own))["status"] == "normal"


def test_a_write_that_fails_half_way_is_refused_and_leaves_nothing(tmp_path):
    with Server(tmp_path / "data", "api", fleet=False) as server:
        section = server.section()
        resource.prlimit(
            server.process.pid, resource.RLIMIT_FSIZE, (2 << 20, resource.RLIM_INFINITY)
        )  # like a full disk
        for seconds in (100, 400):  # the second is too large to be received in memory
            refused(
                server.http.post(
                    f"{section.path}/scores", content=encode(np.tile(heard(wav(0)).audio().samples, seconds // 2))
                ),
                503,
                "free space",
            )
        assert (server.stored("audio/1"), server.get("/scores")["items"]) == (set(), [])
        assert section.score(wav(0))["audio_kept"]


def test_below_the_reserve_monitoring_goes_on_and_says_that_audio_was_not_kept(tmp_path):
    with Server(tmp_path / "data", "api", fleet=False) as server:
        section = server.section(20)
        section.train()
    with Server(server.folder, "api", fleet=False, reserve_mb=10**9) as section.server:
        scores = [section.score(wav(n, fault=BEARING), recorded_at=f"2026-01-01T10:{n}:00Z") for n in range(10, 20)]
        assert {(score["status"], score["audio_kept"]) for score in scores} == {("anomalous", False)}
        assert section.server.get(section.path)["state"] == "alarm"
        refused(section.server.http.get(f"/clips/{scores[0]['clip_id']}/audio"), 404, "not kept")
        refused(section.server.http.post(f"{section.path}/clips", content=wav(50)), 503, "nearly full")
        assert section.server.get("/status")["storage"]["days_left"] == 0


def test_retention_spares_labelled_and_alarm_clips_and_every_score(tmp_path):
    with Server(tmp_path / "data", "api") as server:
        section = server.section(20)
        section.train()
        routine = section.score(wav(100), recorded_at="2026-01-01T09:00:00Z")
        for minute in range(10, 20):
            section.score(wav(minute, fault=BEARING), recorded_at=f"2026-01-01T10:{minute}:00Z")
        server.ok("PUT", "/admin/retention", json={"retention_days": 30})
        until(lambda: not server.get(f"/clips/{routine['clip_id']}")["has_audio"])
        assert server.get(f"/scores/{routine['id']}") == routine
        assert sum(clip["has_audio"] for clip in server.get("/clips")["items"]) == 30
        until(lambda: len(server.stored("audio")) == 30)
        assert section.score(wav(100), recorded_at="2026-01-01T09:01:00Z")["audio_kept"]
        until(lambda: len(server.stored("audio")) == 30)


def test_overload_gets_a_quick_refusal(tmp_path):
    with Server(tmp_path / "data", "api", max_uploads=1) as server:
        path = f"{server.section().path}/scores"
        slow = HTTPConnection(server.url.removeprefix("http://"))
        headers = {"Authorization": f"Bearer {KEY}", "Content-Length": len(wav(0)), "Expect": "100-continue"}
        slow.request("POST", f"/api/v1{path}", headers=headers)
        assert b"100 Continue" in slow.sock.recv(100)  # the server is now waiting for its body
        refused(busy := server.http.post(path, content=wav(1)), 429, "busy")
        assert busy.headers["Retry-After"]
        slow.send(wav(0))
        assert slow.getresponse().status == 201
        assert "14 clips added" in server.cli("import", write_dcase(tmp_path / "dcase", {"fan": "rotating"})).stdout


def test_a_running_installation_is_backed_up_and_restored_on_either_kind_of_store(tmp_path, fleet):
    with Server(tmp_path / "data", "api", fleet=False) as server:
        section = server.section(8)
        section.train()
        before = section.score(wav(200))
        with load(section, clients=1) as acknowledged:
            earlier = until(lambda: len(acknowledged) > 5 and acknowledged[:5])
            assert server.cli("backup", tmp_path / "embedded.backup").returncode == 0
    assert "never overwritten" in server.cli("restore", tmp_path / "embedded.backup").stderr
    for source, name, stores in (("embedded", "fleet", fleet), ("fleet", "again", False)):
        restored = Server(tmp_path / name, "api", fleet=stores)
        assert restored.cli("restore", tmp_path / f"{source}.backup").returncode == 0
        with restored as section.server:
            assert_kept(restored, earlier)
            again = section.score(wav(200))
            assert (again["score"], again["model_id"]) == (before["score"], before["model_id"])
            assert section.refit() == before["model_id"]
            with restored.service() as service:
                assert back_up(service, tmp_path / f"{name}.backup", Progress()) == []


def test_request_metrics_name_routes_and_never_users_names(server):
    section = server.section()
    section.score(wav(0))
    text = server.http.get(f"{server.url}/metrics").text
    assert 'stethos_request_seconds_count{route="score_clip",status="201"}' in text
    assert 'stethos_sections{state="learning"}' in text
    assert not [line for line in text.splitlines() if line.startswith("stethos_request") and section.machine in line]
