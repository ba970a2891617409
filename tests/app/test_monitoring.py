import base64
import hmac
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

from models.audio import encode
from models.simulator import Machine
from tests.support import BEARING, PUMP, Server, refused, until, wav

START = datetime(2026, 1, 1, tzinfo=UTC)
DEAD = encode(np.zeros(32_000))


class Receiver(ThreadingHTTPServer):
    """A webhook's other end."""

    def __init__(self):
        self.requests, self.status = [], 200

        class Handler(BaseHTTPRequestHandler):
            def do_POST(handler):
                body = handler.rfile.read(int(handler.headers["Content-Length"]))
                self.requests.append((self.status, handler.headers, body))
                handler.send_response(self.status)
                handler.end_headers()

            def log_message(handler, *parts):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"

    def events(self, section=None):
        events = [json.loads(body) for status, _, body in self.requests if status == 200]
        return [event["type"] for event in events if not section or event.get("machine") == section.machine]


@pytest.fixture
def receiver():
    with Receiver() as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def hook(server, receiver):
    made = server.ok("POST", "/admin/hooks", 201, json={"name": "plant", "url": receiver.url})
    yield made
    server.ok("DELETE", f"/admin/hooks/{made['id']}")


class Recorder:
    """One clip a minute."""

    def __init__(self, section):
        self.section, self.minute = section, 100

    def send(self, count, make=wav, **params):
        minutes, self.minute = range(self.minute, self.minute + count), self.minute + count
        return [self.at(minute, make, **params) for minute in minutes]

    def at(self, minute, make=wav, **params):
        return self.section.score(make(minute), recorded_at=(START + timedelta(minutes=minute)).isoformat(), **params)

    @property
    def id(self):
        return self.section.server.get(self.section.path)["id"]

    @property
    def state(self):
        return self.section.server.get(self.section.path)["state"]

    @property
    def alarms(self):
        return self.section.server.get("/alarms", machine=self.section.machine)["items"]


def faulty(take):
    return wav(take, fault=BEARING)


def stopped(take):
    return encode(np.random.default_rng(take).normal(0, 0.001, 32_000))


@pytest.fixture
def recorder(server):
    section = server.section(20)
    section.train()
    return Recorder(section)


def test_a_machines_life(server, receiver, hook):
    recorder = Recorder(section := server.section())
    recorder.send(1)
    assert recorder.state == "learning"
    for take in range(20):
        section.add(wav(take))
    section.train()
    recorder.send(5)
    assert recorder.state == "healthy"
    assert {score["status"] for score in recorder.send(3, stopped)} == {recorder.state} == {"off"}
    recorder.send(3, lambda take: DEAD)
    assert recorder.state == "sensor fault"
    recorder.send(6, faulty)
    assert (recorder.state, recorder.alarms) == ("warning", [])
    recorder.send(4, faulty)
    recorder.send(30, stopped)
    recorder.send(2, lambda take: DEAD)
    assert recorder.state == "alarm"

    until(lambda: len(receiver.events(section)) == 3)
    assert receiver.events(section) == ["sensor_fault.started", "sensor_fault.ended", "alarm.started"]
    _, headers, body = receiver.requests[-1]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(hook["secret"].removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"

    (alarm,) = recorder.alarms
    assert server.ok("POST", f"/alarms/{alarm['id']}/acknowledge")["acknowledged_by"] == "admin"
    server.ok("POST", f"/alarms/{alarm['id']}/resolve", json={"verdict": "fault", "cause": "Worn bearing"})
    assert len(server.get(f"{section.path}/clips", label="anomaly")["items"]) == 10
    until(lambda: receiver.events(section)[-1] == "alarm.ended")

    def repaired(take):
        return wav(take, Machine("rotating", 9))

    history = server.get("/scores", machine=section.machine)["items"]
    assert server.ok("POST", f"{section.path}/baseline")["baseline"] == 2
    assert recorder.send(1, repaired)[0]["status"] == recorder.state == "learning"
    for take in range(20):
        section.add(repaired(take))
    section.refit()
    assert [recorder.send(1, make)[0]["status"] for make in (repaired, wav)] == ["normal", "anomalous"]
    assert server.get("/scores", machine=section.machine)["items"][: len(history)] == history


def test_an_alarm_needs_time_and_clears_slowly(server, recorder):
    for second in range(15):
        recorder.section.score(faulty(second), recorded_at=(START + timedelta(seconds=10 * second)).isoformat())
    assert recorder.state == "warning"
    recorder.send(1, faulty)
    recorder.send(10)
    assert recorder.state == "alarm"
    recorder.send(25)
    assert recorder.state == "healthy"
    assert [bool(alarm["ended_at"]) for alarm in recorder.alarms] == [True]


def test_concurrent_and_late_clips_open_one_alarm_and_send_one_notification(recorder, receiver, hook):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda minute: recorder.at(minute, faulty), range(120, 100, -1)))
    assert len(recorder.alarms) == 1
    until(lambda: not recorder.section.server.get("/status")["undelivered"])
    assert receiver.events(recorder.section) == ["alarm.started"]


def test_late_clips_count_at_their_own_time(recorder, receiver, hook):
    recorder.send(30)
    for minute in range(12):
        recorder.at(minute, faulty)
    assert recorder.state == "healthy"
    assert recorder.section.server.get(recorder.section.path)["latest"]["recorded_at"] == "2026-01-01T02:09:00Z"
    until(lambda: not recorder.section.server.get("/status")["undelivered"])
    assert receiver.events(recorder.section) == ["alarm.started", "alarm.ended"]


def test_retries_that_arrive_together_count_once(server, recorder):
    def send(number):
        headers = {"Idempotency-Key": f"key {number % 3}"}
        return server.ok("POST", f"{recorder.section.path}/scores", content=wav(200 + number % 3), headers=headers)

    files = server.stored("audio")
    with ThreadPoolExecutor(12) as pool:
        assert len({score["id"] for score in pool.map(send, range(24))}) == 3
    assert len(server.stored("audio") - files) == 3


def test_a_clock_that_was_ahead_silences_no_later_alarm(server, recorder):
    recorder.send(10, faulty)
    recorder.section.score(stopped(0), recorded_at=(datetime.now(UTC) + timedelta(hours=20)).isoformat())
    server.ok("POST", f"/alarms/{recorder.alarms[0]['id']}/resolve")
    recorder.send(1)
    assert recorder.state == "healthy"
    recorder.send(10, faulty)
    assert recorder.state == "alarm"


def test_a_night_of_standstill_is_no_part_of_an_alarms_span(recorder):
    recorder.send(1, faulty)
    recorder.send(2, stopped)
    for second in range(12):
        recorder.at(1_000 + second / 60, lambda minute: faulty(round(60 * minute)))
    assert recorder.state == "warning"


def test_a_machine_that_runs_in_short_bursts_raises_an_alarm(recorder):
    for _ in range(4):
        recorder.send(3, faulty)
        recorder.send(1, stopped)
    assert recorder.state == "alarm"


def test_a_late_clip_neither_shortens_a_long_span_nor_raises_a_resolved_alarm_again(server, recorder):
    server.ok("PATCH", recorder.section.path, json={"min_alarm_minutes": 310})
    ahead, clip = datetime.now(UTC) + timedelta(minutes=3), faulty(0)
    for minute in [*range(305), 303.5, *range(305, 311)]:
        recorder.section.score(clip, recorded_at=(ahead + timedelta(minutes=minute - 310)).isoformat())
    (alarm,) = recorder.alarms
    server.ok("PATCH", recorder.section.path, json={"min_alarm_minutes": 5})
    server.ok("POST", f"/alarms/{alarm['id']}/resolve")
    recorder.send(1)
    assert len(recorder.alarms) == 1


def test_an_alarm_from_before_a_repair_teaches_the_new_baseline_nothing(server, recorder):
    recorder.send(10, faulty)
    server.ok("POST", f"{recorder.section.path}/baseline")
    server.ok("POST", f"/alarms/{recorder.alarms[0]['id']}/resolve", json={"verdict": "normal"})
    assert {clip["baseline"] for clip in server.get(f"{recorder.section.path}/clips", label="normal")["items"]} == {1}


def test_this_was_normal_is_learned_and_can_be_undone(server, recorder):
    def faster(take):
        return wav(take, Machine("rotating", 1, speed=1.4, noise_db=3))

    def refitted():
        server.succeeded(server.get("/admin/trainings", machine_type=recorder.section.type)["items"][-1])

    recorder.send(14, faster)
    (alarm,) = recorder.alarms
    server.ok("POST", f"/alarms/{alarm['id']}/resolve", json={"verdict": "normal"})
    refitted()
    assert [recorder.send(1, make)[0]["status"] for make in (faster, faulty)] == ["normal", "anomalous"]
    assert recorder.state == "healthy"
    assert server.ok("POST", f"/alarms/{alarm['id']}/reopen")["verdict"] is None
    refitted()
    assert (recorder.send(1, faster)[0]["status"], recorder.state) == ("anomalous", "alarm")


def test_a_section_learns_by_itself_and_then_stops_learning(server):
    section = server.section()
    server.ok("POST", f"{section.path}/baseline", json={"self_learning": True, "learn_days": 2})
    recorder = Recorder(section)
    for hour in range(48):
        answer = recorder.at(60 * hour, stopped if hour % 24 >= 20 else wav)
        if hour == 17:
            server.succeeded(server.get("/admin/trainings", machine_type=section.type)["items"][0])
        if hour == 18:
            assert (answer["status"], answer["score"] is not None) == ("learning", True)
    recorder.minute = 49 * 60
    recorder.send(1)
    *_, refit, final = server.get("/admin/trainings", machine_type=section.type)["items"]
    assert final["recipe"] == "fusion"
    server.ok("POST", f"/admin/trainings/{final['id']}/cancel")
    server.succeeded(refit)
    assert [recorder.send(1, make)[0]["status"] for make in (wav, faulty, stopped)] == ["normal", "anomalous", "off"]
    assert sum(bool(clip["label"]) for clip in server.get(f"{section.path}/clips")["items"]) == 48
    assert server.get(section.path)["fit"]["domains"]["source"]["clips"] <= 40


def test_a_mute_holds_notifications_back_until_it_ends(server, recorder, receiver, hook):
    section = recorder.section
    server.ok("PATCH", section.path, json={"muted_until": "2999-01-01T00:00:00Z", "notify_on_stop": True})
    recorder.send(3, lambda take: DEAD)
    recorder.send(3, stopped, running=False)
    assert "unexpected stop" in recorder.send(1, stopped, running=True)[0]["reason"]
    assert server.get("/admin/deliveries")["items"] == []
    server.ok("PATCH", section.path, json={"muted_until": (datetime.now(UTC) + timedelta(seconds=1)).isoformat()})
    assert until(lambda: receiver.events(section)) == ["unexpected_stop.started"]


def test_a_section_falls_silent_and_comes_back(server, recorder, receiver, hook):
    server.ok("PATCH", recorder.section.path, json={"silent_after_minutes": 0.01})
    until(lambda: recorder.state == "silent")
    server.ok("PATCH", recorder.section.path, json={"silent_after_minutes": 60})
    recorder.send(1)
    until(lambda: receiver.events(recorder.section) == ["silent.started", "silent.ended"])


def test_a_notification_is_retried_across_a_restart_and_its_address_stays_secret(tmp_path, receiver):
    receiver.status = 503
    with Server(tmp_path / "data") as server:
        hook = server.ok("POST", "/admin/hooks", json={"name": "plant", "url": receiver.url})
        server.ok("POST", f"/admin/hooks/{hook['id']}/test", 202)
        assert "503" in until(lambda: server.get("/admin/deliveries")["items"][0]["error"])
        assert "secret-path" not in server.http.get("/admin/hooks").text
        refused(server.http.post("/admin/hooks", json={"name": "x", "url": "nonsense"}), 422, "Apprise")
    receiver.status = 200
    with Server(server.folder) as server:
        until(lambda: server.get("/admin/deliveries")["items"][0]["state"] == "delivered")
        chat = server.ok("POST", "/admin/hooks", json={"name": "chat", "url": receiver.url.replace("http", "json")})
        server.ok("POST", f"/admin/hooks/{chat['id']}/test")
        until(lambda: b'"message": "A test from Stethos."' in receiver.requests[-1][2])
    assert "secret-path" not in server.log.read_text()


def test_a_retry_counts_once(server, recorder):
    def send(clip):
        return server.http.post(f"{recorder.section.path}/scores", content=clip, headers={"Idempotency-Key": "k1"})

    with ThreadPoolExecutor(4) as pool:
        assert len({response.json()["id"] for response in pool.map(send, [wav(100)] * 4)}) == 1
    refused(send(wav(101)), 409, "new key")
    assert len(server.get("/scores", machine=recorder.section.machine)["items"]) == 1


def test_a_key_whose_clip_was_deleted_swallows_no_other_audio(server):
    path, headers = f"{server.section().path}/scores", {"Idempotency-Key": "one"}
    server.ok("DELETE", f"/clips/{server.ok('POST', path, content=wav(0), headers=headers)['clip_id']}")
    refused(server.http.post(path, content=wav(1), headers=headers), 409, "new key")


def test_a_batch_has_a_result_for_each_file(server, recorder):
    files = [("file", (name, data)) for name, data in (("a.wav", wav(100)), ("b.wav", b"junk"), ("c.wav", faulty(1)))]
    times = [f"2026-01-01T00:0{minute}:00Z" for minute in range(3)]
    good, junk, bad = server.ok(
        "POST", f"{recorder.section.path}/scores/batch", files=files, params={"recorded_at": times}
    )["items"]
    assert (good["result"]["status"], junk["status"], bad["result"]["recorded_at"]) == ("normal", 415, times[2])
    added = server.ok("POST", f"{recorder.section.path}/clips/batch", files=files[:2])["items"]
    assert [(item["name"], item["status"]) for item in added] == [("a.wav", 201), ("b.wav", 415)]


def test_a_batch_leaves_a_section_as_single_uploads_would(server, recorder):
    twin = Recorder(server.section(20))
    twin.section.train()
    minutes = [*range(100, 110), 103, *range(111, 120), 110, *range(120, 140)]  # one comes twice, and one late
    clips = [faulty(minute) if 104 < minute < 122 else wav(minute) for minute in minutes]
    single = [twin.at(minute, lambda _, clip=clip: clip) for minute, clip in zip(minutes, clips, strict=True)]
    files, times = [("file", clip) for clip in clips], [score["recorded_at"] for score in single]
    batch = server.ok("POST", f"{recorder.section.path}/scores/batch", files=files, params={"recorded_at": times})
    scores = [item["result"] for item in batch["items"]]

    assert [score["score"] for score in scores] == pytest.approx([score["score"] for score in single], abs=1e-4)
    assert scores == sorted(scores, key=lambda score: score["id"])
    assert len({score["clip_id"] for score in scores}) == len(server.stored(f"audio/{recorder.id}")) - 20 == 40
    [ours], [theirs] = recorder.alarms, twin.alarms
    assert all(ours[time] == theirs[time] for time in ("evidence_since", "raised_at", "ended_at"))
    assert recorder.state == twin.state


def test_a_batch_that_is_cut_off_is_refused_and_no_file_is_dropped_silently(server):
    section = server.section()
    whole = server.http.build_request("POST", f"{section.path}/clips/batch", files=[("file", wav(n)) for n in (0, 1)])
    headers = {"Content-Type": whole.headers["Content-Type"]}
    refused(server.http.post(whole.url, content=whole.read()[:-100], headers=headers), 422, "closing boundary")
    assert server.get(f"{section.path}/clips")["items"] == []


def test_a_badly_recorded_clip_is_refused_for_training_unless_vouched_for(server, recorder):
    clipped = encode(np.clip(100 * PUMP.record(50, 2.0), -1, 1))
    refused(server.http.post(f"{recorder.section.path}/clips", content=clipped), 422, "clipped", "reviewed=true")
    assert recorder.section.add(clipped, reviewed=True)["label"] == "normal"


def test_a_section_can_choose_its_channel(server):
    def stereo(take, fault=None):
        return encode(np.stack([PUMP.record(take, 2.0), Machine("rotating", 4).record(take, 2.0, fault=fault)], axis=1))

    section = server.section()
    for take in range(10):
        section.add(stereo(take))
    section.train()
    assert section.score(stereo(100, BEARING))["status"] == "normal"
    server.ok("PATCH", section.path, json={"channel": 2})
    server.succeeded(server.get("/admin/trainings", machine_type=section.type)["items"][-1])
    assert section.score(stereo(100, BEARING))["status"] == "anomalous"
    refused(server.http.patch(section.path, json={"channel": 3}), 409, "only 2 channels")
    assert "is mono" in section.score(wav(100))["reason"]


def test_a_clip_from_while_the_channel_was_wrong_can_be_labelled(server):
    section = server.section()
    server.ok("PATCH", section.path, json={"channel": 3})
    clip = f"/clips/{section.score(encode(np.stack([PUMP.record(0, 2.0)] * 2, axis=1)))['clip_id']}"
    refused(server.http.patch(clip, json={"label": "normal"}), 422, "channel 3")
    server.ok("PATCH", section.path, json={"channel": 1})
    assert server.ok("PATCH", clip, json={"label": "normal"})["defect"] is None


def test_a_candidate_is_compared_without_serving_and_its_bundle_downloads(server, recorder):
    section = recorder.section
    serving = server.get(section.path)["model_id"]
    body = {"machine_type": section.type, "recipe": "spectral", "settings": {"detector": "lof"}, "serve": False}
    candidate = server.succeeded(server.ok("POST", "/admin/trainings", json=body))["model_id"]
    refused(server.http.post("/admin/comparisons", json={"model_id": candidate}), 422, "faulty")
    for take in range(3):
        section.add(wav(50 + take), test=True)
        section.add(faulty(take), label="anomaly")
    study = server.concluded(server.ok("POST", "/admin/comparisons", 202, json={"model_id": candidate}))
    assert study["result"]["figures"] == [1, 1]
    assert server.get(section.path)["model_id"] == serving
    with ZipFile(BytesIO(server.http.get(f"/models/{candidate}/bundle").content)) as bundle:
        manifest = json.loads(bundle.read("manifest.json"))
        assert f"{manifest['sections'][f'{section.machine}/00']['fits']['2.0']}.safetensors" in bundle.namelist()


def test_the_export_keeps_a_formula_as_text(server):
    server.ok("POST", "/machines", json={"name": "=1+1", "type": "sums"})
    server.ok("POST", "/machines/=1+1/sections", json={"name": "@a"})
    server.ok("POST", "/machines/=1+1/sections/@a/scores?recorded_at=2026-01-01T00:00:00Z", content=wav(0))
    header, line = server.http.get("/machines/=1+1/sections/@a/history.csv").text.splitlines()
    assert header.startswith("\ufeffmachine,section,recorded_at")
    assert line.startswith("'=1+1,'@a,2026-01-01T00:00:00+00:00,")
