from datetime import timedelta

import pytest
from aiosmtpd.controller import Controller
from alembic import command
from sqlalchemy import select, update

from app.db import Database
from app.db.base import now
from app.db.migrate import config, migrate
from app.db.tables.monitoring import Score
from app.db.tables.work import Note
from app.monitoring.dispatch import Dispatcher
from app.settings import Settings
from app.work import weekly
from tests.app.db.test_migrations import FIRST, fill
from tests.app.notify.test_recipients import Inbox
from tests.support import free_port, refused

MINUTE, HOUR, DAY = (timedelta(minutes=minutes) for minutes in (1, 60, 1440))


def test_the_report_counts_the_periods_alarms_and_what_became_of_them(plant):
    plant.load("machine,type,section,area\n" + "\n".join(f"{name},pump,00,{'NS'[name > 'B']}" for name in "ABCDEF"))
    for machine, verdict in zip("ABCD", ("fault", "normal", "off", None), strict=True):
        plant.ok("POST", f"/alarms/{plant.alarm(machine, ago=DAY)}/resolve", json={"verdict": verdict})
    plant.scores("A", [3.0] * 10 + [0.0] * 3, ago=DAY - HOUR, every=HOUR)  # it ran on until its repair
    plant.alarm("E")
    plant.alarm("F", ago=9 * DAY)

    def counts(**period):
        return [plant.get("/report", **period)[name] for name in ("raised", "confirmed", "false", "open", "missed")]

    report = plant.get("/report")
    assert counts() == [5, 1, 2, 1, 0]
    assert report["warning_seconds"] == pytest.approx((10 * HOUR).total_seconds(), abs=600)
    assert 0 < report["acknowledge_seconds"] < 3_600  # from when it was known, though its clips are a day old
    assert counts(area="N") == [2, 1, 1, 0, 0]
    assert counts(until=(now() - 7 * DAY).isoformat()) == [1, 0, 0, 1, 0]
    refused(plant.http.get("/report", params={"since": (now() + DAY).isoformat()}), 422, "ends before")


@pytest.mark.parametrize(
    ("before", "after", "days"),
    [([3.0] * 2, [0.5, 3.0, 0.5, 3.0, *[0.0] * 8, 3.0], 4), (["A", "D"], ["D", "A", "A", "D"], 1)],
    ids=["it comes and goes", "only zones"],
)
def test_the_warning_lasts_as_long_as_the_known_fault(plant, before, after, days):
    plant.load("machine,type,section\nP,pump,00\n")
    plant.ok("POST", f"/alarms/{plant.scores('P', before, ago=20 * DAY, every=DAY)}/resolve", json={"verdict": "fault"})
    plant.scores("P", after, ago=18 * DAY, every=DAY)
    report = plant.get("/report", since=(now() - 30 * DAY).isoformat())
    assert report["warning_seconds"] == pytest.approx((days * DAY).total_seconds(), abs=600)


def test_a_section_is_watched_only_while_its_clips_are_judged(plant):
    plant.load("machine,type,section\n" + "\n".join(f"P,pump,{name}" for name in ("often", "seldom", "half", "never")))
    plant.scores("P", [0.0, "off"] * 60, "often", 2 * HOUR)
    plant.scores("P", [0.0] * 7, "seldom", 2 * HOUR, 20 * MINUTE)
    plant.scores("P", ["learning"] * 20 + [0.0] * 60 + ["unusable"] * 20, "half", 2 * HOUR)
    sections = plant.get("/report", since=(now() - 2 * HOUR).isoformat())["sections"]
    shares = {"never": 0, "half": 0.5, "often": 1, "seldom": 1}
    assert {section["section"]: section["share"] for section in sections} == pytest.approx(shares, abs=0.04)


def test_a_missed_failure_is_counted_with_the_scores_before_it(plant):
    plant.load("machine,type,section\nP,pump,00\nP,pump,01\n")
    plant.scores("P", [0.2, 1.3, 0.4, 9.0], ago=3.5 * DAY, every=DAY)
    body = {"machine": "P", "failed_at": (now() - DAY).isoformat(), "cause": "Seized"}
    failure = plant.ok("POST", "/failures", 201, json=body)
    assert [list(section.values()) for section in failure["sections"]] == [["00", 3, 1, 1.3], ["01", 0, 0, None]]
    assert ((report := plant.get("/report"))["missed"], report["failures"]) == (1, [failure])
    refused(plant.http.post("/failures", json=body | {"failed_at": (now() + DAY).isoformat()}), 422, "future")
    plant.ok("DELETE", f"/failures/{failure['id']}")
    assert plant.get("/report")["missed"] == 0


def test_records_with_only_a_zone_are_judged_and_a_stuck_recorder_watches_nothing(plant):
    plant.load("machine,type,section\nP,pump,00\n")
    plant.scores("P", ["learning"] * 3, ago=3.5 * DAY, every=DAY)
    plant.stores.db.change(update(Score).values(zone="D"))
    (before,) = plant.ok("POST", "/failures", json={"machine": "P"})["sections"]
    assert (before["scored"], before["flagged"], before["highest"]) == (3, 3, None)
    assert plant.get("/report")["watched"] > 0
    plant.stores.db.change(update(Score).values(repeated=True))
    assert plant.get("/report")["watched"] == 0


def test_last_weeks_report_goes_once_to_those_who_chose_it(plant):
    plant.load("machine,type,section\nP,pump,00\nQ,pump,00\n")
    for name in "PQ":
        plant.alarm(name, ago=(now().weekday() + 3) * DAY)
    for name, choice in (("manager", {"kinds": ["report"], "machines": ["P"]}), ("shift", {})):
        plant.ok("POST", "/admin/hooks", json={"name": name, "url": "http://127.0.0.1:9/unused", **choice})
    for _ in range(2):
        weekly.send_weekly_report(plant.stores)
    (event,) = (delivery["event"] for delivery in plant.get("/admin/deliveries")["items"])
    assert (event["type"], event["report"]["raised"]) == ("report.weekly", 1)
    assert event["text"].startswith("1 alarm raised: 0 confirmed, 0 false and 1 still open.")
    assert event["link"].startswith("/#/report?since=")


def test_last_weeks_report_arrives_by_mail(plant):
    plant.load("machine,type,section\nSüd,pump,00\n".encode())
    plant.alarm("Süd", ago=(now().weekday() + 3) * DAY)
    smtp = Controller(inbox := Inbox(), "127.0.0.1", port := free_port(), ready_timeout=120)
    url = f"mailto://127.0.0.1:{port}?from=stethos@example.com&to=manager@example.com"
    hook = plant.ok("POST", "/admin/hooks", json={"name": "manager", "url": url, "kinds": ["report"]})
    smtp.start()
    try:
        weekly.send_weekly_report(plant.stores)
        Dispatcher(plant.stores).deliver(hook["id"])
    finally:
        smtp.stop()
    (letter,) = inbox.letters
    assert letter["Subject"].startswith("Stethos: the week from ")
    lines = letter.get_body(["plain"]).get_content().splitlines()
    assert lines[lines.index("Still open:") + 1].startswith("- Süd / 00, since ")
    assert "/#/report?since=" in lines[-1]


def test_an_earlier_releases_note_begins_the_thread(tmp_path):
    database = Database(Settings(data_dir=tmp_path, database_url=None))
    with database.engine.begin() as connection:
        command.upgrade(config(connection), FIRST)
        fill(connection)
    migrate(database)
    with database.read() as db:
        assert db.execute(select(Note.alarm_id, Note.by, Note.text)).all() == [(1, "Süd", "Süd")]
    database.engine.dispose()
