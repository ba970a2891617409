"""Who gets which event when. No process runs, so each test says when time passes."""

import json
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from app.admin.pruning import prune
from app.db import lookup
from app.db.base import now
from app.db.migrate import migrate
from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.monitoring import Alarm
from app.db.tables.notify import Delivery
from app.monitoring.dispatch import Dispatcher
from app.notify import events, recipients
from app.notify.escalation import release_held
from app.plant import machines
from tests.support import Server


class Plant:
    def __init__(self, service, receiver):
        self.service, self.receiver = service, receiver
        for name, area in (("P", "Yard"), ("F", "Roof"), ("C", None)):
            machines.add(service, name, "pump", area)
            machines.add_section(service, name, "00", {})

    def tell(self, **choice):
        recipients.add(self.service, {"name": "plant", "url": self.receiver.url, **choice}, "")

    def alarm(self, machine="P", severity="low"):
        with self.service.db.write() as db:
            section = lookup.section(db, machine, "00")
            db.add(alarm := Alarm(section=section, evidence_since=now(), raised_at=now(), peak=2))
            db.flush()
            facts = {"summary": "A tone.", "last_score_id": 0, "findings": [], "signature": [], "updated_at": now()}
            db.add(AlarmDiagnosis(alarm_id=alarm.id, severity=severity, announced=severity, **facts))
            events.about_section(db, section, f"alarm:{alarm.id}", "started")
        return alarm.id

    def worsen(self, id, severity):
        with self.service.db.write() as db:
            (alarm := db.get(Alarm, id)).diagnosis.severity = severity
            events.worsened(db, alarm, alarm.diagnosis)

    def end(self, id):
        with self.service.db.write() as db:
            (alarm := db.get(Alarm, id)).ended_at, alarm.diagnosis.final = now(), True
            events.about_section(db, alarm.section, f"alarm:{id}", "ended")

    def wait(self, **time):
        with self.service.db.write() as db:
            for delivery in db.scalars(select(Delivery)):
                delivery.created_at -= timedelta(**time)
                delivery.due_at -= timedelta(**time)

    def heard(self):
        """Since it was last asked."""
        before = len(self.receiver.bodies())
        release_held(self.service)
        Dispatcher(self.service).deliver(1)
        return [(event["type"].removeprefix("alarm."), event["alarm_id"]) for event in self.receiver.bodies()[before:]]

    def states(self):
        with self.service.db.read() as db:
            return db.scalars(select(Delivery.state).order_by(Delivery.id)).all()


@pytest.fixture
def plant(tmp_path, receiver):
    with Server(tmp_path / "data", fleet=False).service() as service:
        migrate(service.db)
        yield Plant(service, receiver)


@pytest.mark.parametrize("status", [400, 500])
def test_an_event_that_fails_holds_back_no_other_alarm(plant, receiver, status):
    plant.tell()
    receiver.answer = lambda body: status if json.loads(body)["machine"] == "P" else 200
    plant.alarm()
    later = plant.alarm("F")
    assert plant.heard() == [("started", later)]
    assert plant.states() == ["pending", "delivered"]


def test_a_refused_event_gives_way_to_the_next_of_its_alarm(plant, receiver):
    plant.tell()
    receiver.answer = lambda body: 400 if b"worsened" in body else 200
    plant.worsen(id := plant.alarm(), "high")
    assert plant.heard() == [("started", id)]
    plant.end(id)
    assert plant.heard() == [("ended", id)]


def test_a_receiver_that_was_down_gets_everything_in_order(plant, receiver):
    plant.tell()
    receiver.status = 503
    first, second = plant.alarm(), plant.alarm("F")
    plant.end(first)
    assert plant.heard() == []
    receiver.status = 200
    plant.service.db.change(update(Delivery).values(due_at=now() + timedelta(hours=1)))
    plant.service.db.change(update(Delivery).filter_by(id=1).values(due_at=now()))
    assert plant.heard() == [("started", first), ("started", second), ("ended", first)]


def test_a_recipient_hears_of_its_areas_and_its_machines(plant):
    plant.tell(areas=["Yard"], machines=["C"])
    yard, _, named = map(plant.alarm, "PFC")
    assert plant.heard() == [("started", yard), ("started", named)]


def test_an_alarm_is_told_once_it_is_severe_enough_and_so_is_its_end(plant, receiver):
    plant.tell(least_severity="high")
    mild, growing, severe = plant.alarm(), plant.alarm("F"), plant.alarm("C", "severe")
    plant.worsen(mild, "moderate")
    assert plant.heard() == [("started", severe)]
    plant.worsen(growing, "high")
    assert plant.heard() == [("started", growing)]
    assert "(high)" in receiver.bodies()[-1]["text"]
    plant.wait(days=31)
    prune(plant.service)
    plant.worsen(growing, "severe")
    for id in (mild, growing):
        plant.end(id)
    assert plant.heard() == [("worsened", growing), ("ended", growing)]
    assert "held" not in plant.states()


def test_only_an_alarm_that_nobody_acknowledges_is_escalated_and_only_once(plant, receiver):
    plant.tell(unacknowledged_minutes=30)
    answered, unanswered, over = map(plant.alarm, "PFC")
    plant.end(over)
    plant.wait(minutes=29)
    assert plant.heard() == []
    plant.service.db.change(update(Alarm).filter_by(id=answered).values(acknowledged_at=now()))
    plant.wait(minutes=1)
    assert plant.heard() == [("started", unanswered), ("started", over), ("ended", over)]
    assert receiver.bodies()[0]["text"].endswith("Nobody has acknowledged it for 30 minutes.")
    plant.wait(days=1)
    for id in (answered, unanswered):
        plant.end(id)
    assert plant.heard() == [("ended", unanswered)]


def test_old_deliveries_go_unless_they_wait(plant):
    plant.tell()
    plant.end(plant.alarm())
    plant.heard()
    plant.end(plant.alarm())
    plant.wait(days=31)
    prune(plant.service)
    assert plant.states() == ["pending", "pending"]
