"""The API in this process, on a database of its own, since these tests look at the whole plant."""

from contextlib import ExitStack
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import delete

from app.api import create_app
from app.db import lookup
from app.db.base import now
from app.db.migrate import migrate
from app.db.tables.admin import LeaseRow
from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.monitoring import Score
from app.db.tables.notify import Hook
from app.db.tables.plant import Machine
from app.monitoring import monitor
from models.sound.vibration.zones import ZONES
from tests.support import KEY, Server


class Plant(Server):
    """No background task runs, and scores are given as numbers."""

    def load(self, text, **params):
        return self.ok("POST", "/admin/assets", 200, content=text, params=params)

    def scores(self, machine, values, section="00", ago=timedelta(hours=1), every=timedelta(minutes=1), running=None):
        """A value is a number, a zone, or the status of a clip that has neither. Gives the alarm that then sounds."""
        start = now() - ago
        with self.stores.db.write() as db:
            row = lookup.section(db, machine, section)
            for index, value in enumerate(values):
                judged = {"status": "anomalous" if value != str(value) and value > 1 else "normal", "score": value}
                facts = {"status": value} if isinstance(value, str) else judged | {"threshold": 1.0}
                facts = {"status": "learning", "zone": value} if value in ZONES else facts
                db.add(score := Score(section=row, clip=None, recorded_at=start + index * every, **facts))
                monitor.observe(db, score, running)
            return row.alarm_id

    def alarm(self, machine, severity="moderate", trend=None, section="00", **when):
        id = self.scores(machine, [3.0] * 10, section, **when)
        facts = {"findings": [], "signature": [], "last_score_id": 0, "updated_at": now(), "announced": severity}
        with self.stores.db.write() as db:
            db.add(AlarmDiagnosis(alarm_id=id, summary="It knocks.", severity=severity, trend=trend, **facts))
        return id


@pytest.fixture(scope="package")
def _plant(tmp_path_factory):
    plant = Plant(tmp_path_factory.mktemp("plant") / "data")
    with ExitStack() as stack:
        plant.stores = stack.enter_context(plant.service())
        migrate(plant.stores.db)
        headers = {"Authorization": f"Bearer {KEY}"}
        plant.http = TestClient(create_app(plant.stores), "http://localhost/api/v1", headers=headers)
        yield plant


@pytest.fixture
def plant(_plant):
    with _plant.stores.db.write() as db:
        for table in (Machine, Hook, LeaseRow):
            db.execute(delete(table))
    return _plant
