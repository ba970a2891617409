import base64
import hmac
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from models.sound.simulator import Machine
from tests.recorder import DEAD, START, Recorder, faulty, stopped
from tests.support import until, wav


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
