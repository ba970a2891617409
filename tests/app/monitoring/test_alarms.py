import base64
import hmac
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np

from models.sound.audio import encode
from models.sound.simulator import Fault, Machine
from tests.recorder import DEAD, Recorder, faulty, stopped
from tests.support import BEARING, PUMP, until, wav


def severe(take):
    """Of the highest severity from its first clip, so no `alarm.worsened` may follow however soon it is diagnosed."""
    return wav(take, fault=Fault("bearing", 3))


def test_a_machines_life(server, receiver, hook):
    recorder = Recorder(section := server.section())
    recorder.send(1)
    assert recorder.state == "learning"
    for take in range(20):
        section.add(wav(take))
    section.train()
    assert recorder.state == "waiting"
    recorder.send(5)
    assert recorder.state == "healthy"
    assert {score["status"] for score in recorder.send(3, stopped)} == {recorder.state} == {"off"}
    recorder.send(3, lambda take: DEAD)
    assert recorder.state == "sensor fault"
    recorder.send(6, severe)
    assert (recorder.state, recorder.alarms) == ("warning", [])
    recorder.send(4, severe)
    recorder.send(30, stopped)
    recorder.send(2, lambda take: DEAD)
    assert recorder.state == "alarm"

    until(lambda: len(receiver.events(section)) == 5)
    assert receiver.events(section) == [
        "unexpected_stop.started",
        "sensor_fault.started",
        "unexpected_stop.ended",
        "sensor_fault.ended",
        "alarm.started",
    ]
    _, headers, body = receiver.requests[-1]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(hook["secret"].removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"

    (alarm,) = recorder.alarms
    assert server.ok("POST", f"/alarms/{alarm['id']}/acknowledge")["acknowledged_by"] == "admin"
    server.ok("POST", f"/alarms/{alarm['id']}/resolve", json={"verdict": "fault", "cause": "Worn bearing"})
    assert [clip["cause"] for clip in server.get(f"{section.path}/clips", label="anomaly")["items"]] == [
        "Worn bearing"
    ] * 10
    assert recorder.state == "known fault"
    assert until(lambda: receiver.events(section)[5:]) == ["alarm.ended"]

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


def test_concurrent_and_late_clips_open_one_alarm_and_send_one_notification(recorder, receiver, hook):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda minute: recorder.at(minute, severe), range(120, 100, -1)))
    assert len(recorder.alarms) == 1
    until(lambda: not recorder.section.server.get("/status")["undelivered"])
    assert receiver.events(recorder.section) == ["alarm.started"]
    assert receiver.bodies(recorder.section)[0]["severity"] == "severe"


def test_late_clips_count_at_their_own_time(recorder, receiver, hook):
    recorder.send(30)
    for minute in range(12):
        recorder.at(minute, faulty)
    assert recorder.state == "healthy"
    assert recorder.section.server.get(recorder.section.path)["latest"]["recorded_at"] == "2026-01-01T02:09:00Z"
    until(lambda: not recorder.section.server.get("/status")["undelivered"])
    assert receiver.events(recorder.section) == ["alarm.started", "alarm.ended"]


def test_one_long_faulty_recording_raises_an_alarm(recorder):
    recorder.send(1)
    recorder.send(1, lambda take: encode(np.tile(PUMP.record(take, 10.0, fault=BEARING), 32)))
    assert recorder.state == "alarm"


def test_a_fault_that_overloads_the_recorder_shows_as_both(server, recorder):
    recorder.send(10, lambda take: encode(np.clip(60 * PUMP.record(take, 2.0, fault=BEARING), -1, 1)))
    assert [trouble["state"] for trouble in server.get(recorder.section.path)["troubles"]] == ["alarm", "sensor fault"]
    assert len(server.get(f"/alarms/{recorder.alarms[0]['id']}/scores")["items"]) == 10


def test_an_operator_teaches_a_stop_or_a_normal_sound_and_can_take_it_back(server, recorder):
    def hall(take):
        return encode(2 * PUMP.record(take, 2.0, stopped=True))

    def settled(verb, **body):
        answer = operator.post(f"/alarms/{recorder.alarms[0]['id']}/{verb}", json=body)
        assert answer.is_success, answer.text
        recorder.section.settle()

    key = server.ok("POST", "/admin/keys", json={"name": recorder.section.machine, "role": "operator"})["key"]
    recorder.send(12, hall)
    with server.client(key) as operator:
        settled("resolve", verdict="off")
        assert recorder.state == "off"
        assert [recorder.send(1, make)[0]["status"] for make in (faulty, hall)] == ["anomalous", "off"]
        settled("reopen")
        assert (recorder.state, recorder.send(1, hall)[0]["status"]) == ("alarm", "anomalous")
        settled("resolve", verdict="normal")
        assert "normal" in {score["status"] for score in recorder.send(3, hall)}


def test_deleting_a_section_ends_its_alarm(server, recorder, receiver, hook):
    recorder.send(10, severe)
    server.ok("DELETE", recorder.section.path)
    until(lambda: "alarm.ended" in receiver.events(recorder.section))
    assert receiver.events(recorder.section) == ["alarm.started", "alarm.ended"]


def test_a_trial_counts_for_nothing(server, recorder):
    recorder.send(2)
    tried = recorder.send(10, severe, trial=True, name="try.wav") + recorder.send(3, lambda take: DEAD, trial=True)
    assert [score["status"] for score in tried] == ["anomalous"] * 10 + ["unusable"] * 3
    assert tried[0]["name"] == server.get(f"/scores/{tried[0]['id']}")["name"] == "try.wav"
    recorder.at(99)  # a late clip, so that all is replayed
    section = server.get(recorder.section.path)
    assert (section["state"], len(section["trend"]), recorder.alarms) == ("healthy", 3, [])


def test_a_speed_of_zero_is_a_stop(recorder):
    assert {(score["status"], score["rpm"]) for score in recorder.send(3, faulty, rpm=0)} == {("off", 0)}
    assert recorder.state == "off"
    assert recorder.send(1, stopped, rpm=800)[0]["status"] == "anomalous"


def test_hiss_needs_attention_even_where_stops_are_usual(server, recorder):
    for make in (stopped, wav, stopped):
        recorder.send(3, make)
    assert not server.get(recorder.section.path)["attention"]
    recorder.send(1, lambda take: encode(np.random.default_rng(take).normal(0, 0.0002, 32_000)))
    section = server.get(recorder.section.path)
    assert (section["attention"], "microphone" in section["reason"]) == (True, True)


def test_a_monthly_route_warns_in_zone_c_and_alarms_in_zone_d_while_it_learns(server):
    section, time = server.section(), np.arange(10_240) / 5_120
    settings = {"sensor": {"kind": "velocity", "unit": "mm/s"}, "velocity_limits": {"group": 2, "support": "rigid"}}
    server.ok("PATCH", section.path, json=settings | {"rpm": 1_500})
    since = datetime.now(UTC) - timedelta(days=61)
    server.ok("POST", f"{section.path}/baseline", json={"self_learning": True, "since": since.isoformat()})
    seen = []
    for month, velocity in enumerate((1.0, 3.5, 9.0)):
        wave = velocity * 2**0.5 * np.sin(2 * np.pi * 25 * time) + np.random.default_rng(month).normal(
            0, 0.1, len(time)
        )
        when = since + timedelta(days=30 * month + 1)
        score = section.score("\n".join(map(str, wave)).encode(), rate=5_120, recorded_at=when.isoformat())
        seen.append((score["zone"], server.get(section.path)["state"]))
    assert seen == [("A", "learning"), ("C", "warning"), ("D", "alarm")]
    (alarm,) = server.get("/alarms", machine=section.machine)["items"]
    assert (alarm["peak_score_id"], score["score"]) == (score["id"], None)
    assert server.get(f"/alarms/{alarm['id']}/diagnosis")["summary"]


def test_a_recorder_that_repeats_its_bytes_is_stuck(recorder):
    recorder.send(16, lambda take: wav(300))
    assert recorder.state == "sensor fault"
    recorder.send(1)
    assert recorder.state == "healthy"


def test_a_confirmed_fault_is_told_again_when_it_grows_louder(server, recorder, receiver, hook):
    recorder.send(10, faulty)
    server.ok("POST", f"/alarms/{recorder.alarms[0]['id']}/resolve", json={"verdict": "fault"})
    recorder.send(10, faulty)
    assert recorder.state == "known fault"
    scores = recorder.send(10, lambda take: encode(1.5 * PUMP.record(take, 2.0, fault=BEARING)))
    assert max(score["score"] for score in scores) < 2 * recorder.alarms[0]["peak"]
    assert (recorder.state, len(recorder.alarms)) == ("alarm", 2)
    until(lambda: len(receiver.events(recorder.section)) >= 3)
    texts = [body["text"] for body in receiver.bodies(recorder.section) if body["type"] != "alarm.worsened"]
    assert "fault confirmed" in texts[1]
    until(lambda: any("has grown" in body["text"] for body in receiver.bodies(recorder.section)))


def test_an_old_backlog_a_pause_and_a_clock_that_is_ahead(server, recorder):
    def send(make, minutes):
        for take, minute in enumerate(minutes, recorder.minute):
            recorder.section.score(make(take), recorded_at=(now + timedelta(minutes=minute)).isoformat())
        recorder.minute = take + 1
        return [trouble["state"] for trouble in server.get(recorder.section.path)["troubles"]]

    now, days = datetime.now(UTC), 1_440
    server.ok("PATCH", recorder.section.path, json={"silent_after_minutes": None})
    assert send(wav, range(-3 * days - 120, -3 * days, 10)) == ["silent"]
    assert send(faulty, [n / 30 - 6 * (n < 4) for n in range(9)]) == ["warning"]
    assert send(faulty, range(60, 64)) == send(wav, [-3 * days]) == ["alarm", "sensor fault"]
