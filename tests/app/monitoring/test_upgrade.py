"""Alarms and warnings that the first release stored go on where they were."""

from datetime import timedelta

from alembic import command
from sqlalchemy import MetaData, select

from app.db import Database
from app.db.base import EPOCH, MICROSECOND
from app.db.migrate import config, migrate
from app.db.tables.monitoring import Alarm, Score
from app.db.tables.plant import Section
from app.monitoring import monitor, state
from app.settings import Settings
from tests.recorder import START


def at(minute):
    return START + timedelta(minutes=minute)


def stored(minute):
    return (at(minute) - EPOCH) // MICROSECOND


def write_the_first_releases_rows(connection):
    (schema := MetaData()).reflect(connection)

    def insert(table, **values):
        blank = {int: 1, float: 0.0, bool: False, str: "x"}
        needed = (c for c in schema.tables[table].columns if not c.nullable and not c.primary_key)
        connection.execute(
            schema.tables[table].insert(), {c.name: blank.get(c.type.python_type, []) for c in needed} | values
        )

    insert("machine_types")
    insert("machines")
    faults = {"alarm": [*range(10, 22), *range(70, 82)], "warning": range(76, 82)}
    for id, (name, faulty) in enumerate(faults.items(), 1):
        clips = [(m, "anomalous", 3.0) if m in faulty else (m, "normal", 0.0) for m in range(82)]
        sounding = {"alarm_id": 2, "announced": ["alarm:2"], "evidence": 14.0}
        rising = {"evidence": 9.66, "evidence_seconds": 300.0}
        times = {"evidence_since": stored(70 if name == "alarm" else 76), "evidence_until": stored(81)}
        recent = [[at(m).timestamp(), *rest] for m, *rest in clips[-30:]]
        facts = (sounding if name == "alarm" else rising) | times
        insert("sections", name=name, recent=recent, min_alarm_minutes=5.0, silent_after_minutes=0.0, **facts)
        for minute, status, score in clips:
            insert("scores", section_id=id, recorded_at=stored(minute), status=status, score=score, threshold=1.0)
    insert("alarms", evidence_since=stored(10), raised_at=stored(18), ended_at=stored(45), peak=3.0)
    insert("alarms", evidence_since=stored(70), raised_at=stored(78), peak=3.0)


def test_stored_alarms_and_warnings_go_on_and_late_clips_leave_them_be(tmp_path):
    database = Database(Settings(data_dir=tmp_path))
    with database.engine.begin() as connection:
        command.upgrade(config(connection), "0001")
        write_the_first_releases_rows(connection)
    migrate(database)
    with database.write() as db:

        def send(section, minutes, score):
            for minute in minutes:
                facts = {"status": "anomalous" if score > 1 else "normal", "score": score, "threshold": 1.0}
                db.add(row := Score(section=section, clip=None, recorded_at=at(minute), **facts))
                monitor.observe(db, row, None)
            return state.describe(section, has_model=True).state

        def alarms():
            return [(a.id, a.evidence_since, a.raised_at) for a in db.scalars(select(Alarm).order_by(Alarm.id))]

        sounding, rising = db.scalars(select(Section).order_by(Section.id))
        before = alarms()
        assert (send(sounding, [], 0), send(rising, [], 0)) == ("alarm", "warning")
        assert (send(sounding, [80.5, 55.5, 19.5, 2.5], 0.0), alarms()) == ("alarm", before)
        assert send(sounding, range(82, 110), 0.0) == "healthy"
        assert (send(rising, range(82, 85), 3.0), alarms()[-1][1:]) == ("alarm", (at(76), at(84)))
    database.engine.dispose()
