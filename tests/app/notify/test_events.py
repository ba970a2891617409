from datetime import UTC, datetime, timedelta

from tests.recorder import DEAD, stopped
from tests.support import BEARING, Server, refused, until, wav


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
        until(lambda: b'"message": "A test from Stethos.' in receiver.requests[-1][2])
    assert "secret-path" not in server.log.read_text()


def test_an_alarm_in_a_backlog_is_told_with_its_own_times(server, recorder, receiver, hook):
    server.ok("PATCH", f"/admin/hooks/{hook['id']}", json={"kinds": ["alarm", "warning"]})
    recorder.send(14, lambda take: wav(take, fault=BEARING))
    until(lambda: "alarm.started" in receiver.events(recorder.section))
    while recorder.state == "alarm":
        recorder.send(5)
    until(lambda: "alarm.ended" in receiver.events(recorder.section))
    events = {event["type"]: event for event in receiver.bodies(recorder.section)}
    started, ended = events["alarm.started"], events["alarm.ended"]
    alarm = server.get(f"/alarms/{started['alarm_id']}")
    told = events["warning.started"]["time"], started["time"], ended["time"], ended["noticed_at"]
    warned, raised, over, noticed = map(datetime.fromisoformat, told)
    assert (raised, over) == tuple(datetime.fromisoformat(alarm[time]) for time in ("raised_at", "ended_at"))
    assert warned < raised < over < noticed - timedelta(hours=1)
    assert ended["text"].endswith(f"after {ended['duration_seconds'] / 60:.0f} minutes.")
    assert ended["duration_seconds"] == (over - raised).total_seconds()
    assert started["score"] > 1
    assert started["text"].endswith(f"({started['severity']}). {started['summary']}")
    assert started["link"] == f"{server.url}/#/alarms/{alarm['id']}"
