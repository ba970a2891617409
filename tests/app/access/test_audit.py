import pytest
from sqlalchemy import delete, select, update
from sqlalchemy.exc import DBAPIError

from app.access import audit, keys
from app.db import Database
from app.db.tables.access import AuditEntry, Key
from app.db.tables.plant import Machine
from tests.support import BEARING, refused, wav


def person(server, name, role="operator"):
    return server.client(server.ok("POST", "/admin/keys", json={"name": name, "role": role})["key"])


def logged(server, path="/admin/audit", **params):
    return [(entry["who"], entry["text"]) for entry in server.get(path, **params)["items"]]


def latest(server):
    return server.get("/admin/audit", newest=True, limit=1)["next"]


@pytest.fixture
def database(server):
    yield (opened := Database(server.settings))
    opened.engine.dispose()


def test_a_sections_log_says_who_changed_what_and_outlives_it(server):
    section, ann = server.section(), person(server, "Ann")
    title = f"{section.machine} / 00"
    session = server.client(ann.post("/session").json()["key"])
    for _ in range(2):  # the second changes nothing
        assert session.patch(section.path, json={"muted_until": "2099-01-01T00:00:00Z", "rpm": 1480}).is_success
    refused(ann.patch(section.path, json={"rpm": -1}), 422)
    clip = ann.post(f"{section.path}/clips", content=wav(0), params={"name": "a.wav"}).json()
    section.add(wav(0))
    section.score(wav(1))
    ann.patch(f"/clips/{clip['id']}", json={"label": "anomaly"})
    expected = [
        ("admin", f"Added machine {section.machine!r}, of type {section.type!r}."),
        ("admin", f"Added section {title}."),
        ("Ann", f"Changed the speed of section {title} from none to 1,480. Muted {title} until 2099-01-01 00:00 UTC."),
        ("Ann", f"Added healthy clip {clip['id']} ('a.wav') to {title}."),
        ("Ann", f"Relabelled clip {clip['id']} ('a.wav') from healthy to faulty."),
    ]
    assert logged(server, f"{section.path}/audit") == expected
    assert logged(server, f"{section.path}/audit", routine=False) == expected[:3] + expected[4:]
    server.ok("DELETE", f"/machines/{section.machine}")
    assert logged(server, machine=section.machine) == [*expected, ("admin", f"Deleted machine {section.machine!r}.")]
    muting = server.get("/admin/audit", machine=section.machine, who="Ann")["items"][0]
    assert (muting["action"], muting["changes"]["muted_until"]) == ("change_section", [None, "2099-01-01T00:00:00Z"])
    assert logged(server, machine=section.machine, before=muting["id"], newest=True, limit=1) == [expected[1]]


def test_an_alarms_log_keeps_what_reopening_and_deleting_erase(server, recorder):
    recorder.send(12, lambda take: wav(take, fault=BEARING))
    id, bo = server.get(recorder.section.path)["alarm_id"], person(server, "Bo")
    bo.post(f"/alarms/{id}/acknowledge", json={"note": "On my way"})
    bo.post(f"/alarms/{id}/resolve", json={"verdict": "fault", "cause": "Bearing"})
    server.ok("POST", f"/alarms/{id}/reopen")
    server.ok("DELETE", f"/alarms/{id}")
    people, texts = zip(*logged(server, f"/alarms/{id}/audit"), strict=True)
    assert people == ("Bo", "Bo", "admin", "admin")
    assert texts[0] == f"Acknowledged alarm {id}. Noted on alarm {id}: 'On my way'."
    assert texts[1].startswith(f"Resolved alarm {id} as a fault: 'Bearing'.")
    assert "clips are now faulty" in texts[1]
    assert texts[2].startswith(f"Reopened alarm {id}, which Bo had resolved at")
    assert texts[3].startswith(f"Deleted alarm {id}")


def test_the_work_on_an_alarm_and_a_missed_failure_are_logged(server, recorder):
    recorder.send(12, lambda take: wav(take, fault=BEARING))
    id, machine = server.get(recorder.section.path)["alarm_id"], recorder.section.machine
    server.ok("PATCH", f"/alarms/{id}", json={"assignee": "Bo"})
    notes = [server.ok("POST", f"/alarms/{id}/notes", json={"text": "Greased"}) for _ in range(2)]
    server.ok("DELETE", f"/alarms/{id}/notes/{notes[0]['id']}")
    assert [text for _, text in logged(server, f"/alarms/{id}/audit")] == [
        f"Changed the assignee of alarm {id} from none to 'Bo'.",
        *[f"Noted on alarm {id}: 'Greased'."] * 2,
        f"Deleted note {notes[0]['id']} of alarm {id}, by 'admin'.",
    ]
    server.ok("POST", "/failures", json={"machine": machine, "failed_at": "2026-01-01T10:00:00Z"})
    assert logged(server, machine=machine)[-1][1] == f"Added the missed failure of {machine!r} at 2026-01-01 10:00 UTC."
    server.ok("PUT", "/admin/retention", json={"retention_days": 1})
    assert logged(server, newest=True, limit=1) == [("admin", "Set routine audio to be kept for 1 day.")]
    server.ok("PUT", "/admin/retention", json={"retention_days": None})


def test_no_secret_gets_into_the_log(server, receiver):
    start = latest(server)
    key = server.ok("POST", "/admin/keys", json={"name": "admin", "role": "admin"})
    other = server.client(key["key"])
    hook = other.post("/admin/hooks", json={"name": "pager", "url": receiver.url}).json()
    other.patch(f"/admin/hooks/{hook['id']}", json={"url": receiver.url + "-too"})
    other.delete(f"/admin/hooks/{hook['id']}")
    server.ok("DELETE", f"/admin/keys/{key['id']}")
    namesake = f"admin (key {key['id']})"
    assert logged(server, after=start) == [
        ("admin", "Made the admin key 'admin'."),
        (namesake, "Added recipient 'pager'."),
        (namesake, "Changed the address of recipient 'pager'."),
        (namesake, "Deleted recipient 'pager'."),
        ("admin", "Revoked the admin key 'admin'."),
    ]
    log = server.http.get("/admin/audit", params={"after": start}).text
    assert not any(secret in log for secret in (key["key"], keys.hashed(key["key"]), hook["secret"], "secret-path"))


def test_any_write_is_logged_with_its_transaction_and_only_then(server, database):
    machine, start = server.section().machine, latest(server)
    moved = update(Machine).filter_by(name=machine).values(area="Yard")
    token = audit.acting.set(audit.Act(keys.ADMIN, "some_new_route"))
    try:
        with database.write() as db:
            db.scalar(select(Key))
            db.execute(moved.where(Machine.id < 0))
        with pytest.raises(ZeroDivisionError), database.write() as db:
            db.execute(moved).rowcount / 0
        assert logged(server, after=start) == []
        with database.write() as db:
            db.connection().execute(moved)
    finally:
        audit.acting.reset(token)
    assert logged(server, after=start) == [("admin", "Some new route.")]


@pytest.mark.parametrize("statement", [delete(AuditEntry), update(AuditEntry).values(who="nobody")])
def test_the_database_refuses_to_rewrite_the_log(server, database, statement):
    server.section()
    with pytest.raises(DBAPIError, match="append-only"), database.write() as db:
        db.execute(statement)
