import threading
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from app.db import lookup
from app.db.base import now
from app.db.migrate import migrate
from app.db.tables.admin import LeaseRow
from app.db.tables.monitoring import Score
from app.errors import Unavailable
from app.infra.leases import Lease
from app.monitoring import monitor
from app.monitoring.dispatch import Dispatcher
from app.notify import recipients
from app.plant import machines
from tests.recorder import DEAD, START, stopped
from tests.support import BEARING, Server, refused, until, wav


@pytest.fixture
def alarmed(tmp_path, receiver):
    """A service with an alarm's event queued, and with no process that would diagnose or send it."""
    with Server(tmp_path / "data", fleet=False).service() as service:
        migrate(service.db)
        recipients.add(service, {"name": "plant", "url": receiver.url}, "")
        machines.add(service, "P", "pump")
        machines.add_section(service, "P", "00", {})
        with service.db.write() as db:
            section, facts = lookup.section(db, "P", "00"), {"status": "anomalous", "score": 3.0, "threshold": 1.0}
            for minute in range(12):
                time = START + timedelta(minutes=minute)
                db.add(score := Score(section=section, clip=None, recorded_at=time, **facts))
                monitor.observe(db, score, None)
        yield service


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
    with Server(tmp_path / "data", "api") as server:
        hook = server.ok("POST", "/admin/hooks", json={"name": "plant", "url": receiver.url})
        server.ok("POST", f"/admin/hooks/{hook['id']}/test", 202)
        assert "503" in until(lambda: server.get("/admin/deliveries")["items"][0]["error"])
        assert "secret-path" not in server.http.get("/admin/hooks").text
        refused(server.http.post("/admin/hooks", json={"name": "x", "url": "nonsense"}), 422, "Apprise")
    receiver.status = 200
    with Server(server.folder, "api") as server:
        until(lambda: server.get("/admin/deliveries")["items"][0]["state"] == "delivered")
        chat = server.ok("POST", "/admin/hooks", json={"name": "chat", "url": receiver.url.replace("http", "json")})
        server.ok("POST", f"/admin/hooks/{chat['id']}/test")
        until(lambda: b'"message": "A test from Stethos.' in receiver.requests[-1][2])
    assert "secret-path" not in server.log.read_text()


def test_an_alarm_in_a_backlog_is_sent_with_its_own_times(server, recorder, receiver, hook):
    server.ok("PATCH", f"/admin/hooks/{hook['id']}", json={"kinds": ["alarm", "warning"]})
    recorder.send(14, lambda take: wav(take, fault=BEARING))
    until(lambda: "alarm.started" in receiver.events(recorder.section))
    while recorder.state == "alarm":
        recorder.send(5)
    until(lambda: "alarm.ended" in receiver.events(recorder.section))
    events = {event["type"]: event for event in receiver.bodies(recorder.section)}
    started, ended = events["alarm.started"], events["alarm.ended"]
    alarm = server.get(f"/alarms/{started['alarm_id']}")
    times = events["warning.started"]["time"], started["time"], ended["time"], ended["noticed_at"]
    warned, raised, over, noticed = map(datetime.fromisoformat, times)
    assert (raised, over) == tuple(datetime.fromisoformat(alarm[time]) for time in ("raised_at", "ended_at"))
    assert warned < raised < over < noticed - timedelta(hours=1)
    assert ended["text"].endswith(f"after {ended['duration_seconds'] / 60:.0f} minutes.")
    assert ended["duration_seconds"] == (over - raised).total_seconds()
    assert started["score"] > 1
    assert started["text"].endswith(f"({started['severity']}). {started['summary']}")
    assert started["link"] == f"{server.url}/#/alarms/{alarm['id']}"


def test_an_alarm_that_a_killed_process_left_is_diagnosed_and_sent_by_the_next(alarmed, receiver):
    assert alarmed.outbox.is_set()
    Lease(alarmed.db, "hook/1", timedelta(days=1)).acquire()
    Dispatcher(alarmed).deliver(1)
    assert receiver.events() == []
    alarmed.db.change(update(LeaseRow).values(expires_at=now()))
    Dispatcher(alarmed).deliver(1)
    (started,) = receiver.bodies()
    assert started["text"].endswith(f"({started['severity']}). {started['summary']}")


def test_a_deleted_sections_alarm_does_not_wait_for_its_diagnosis(alarmed, receiver):
    machines.remove(alarmed, "P")
    Dispatcher(alarmed).deliver(1)
    assert receiver.events() == ["alarm.started", "alarm.ended"]


@pytest.mark.parametrize("hangs", [False, True])
def test_an_alarm_is_sent_without_a_diagnosis_that_fails_or_hangs(alarmed, receiver, monkeypatch, hangs):
    def assess(*arguments):
        sent.wait(60 * hangs)
        raise Unavailable("Storage failed.")

    sent = threading.Event()
    monkeypatch.setattr("app.diagnosis.alarms.assess", assess)
    monkeypatch.setattr("app.notify.deliveries.DIAGNOSIS_TIMEOUT", timedelta(minutes=not hangs))
    Dispatcher(alarmed).deliver(1)
    sent.set()
    assert [(event["type"], event["severity"]) for event in receiver.bodies()] == [("alarm.started", None)]
