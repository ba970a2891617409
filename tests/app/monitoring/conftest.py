"""A section in a real database, given scores directly, so that a week of them takes a moment."""

from contextlib import contextmanager, nullcontext
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from app.db import Database
from app.db.base import now
from app.db.migrate import migrate
from app.db.tables.monitoring import Alarm, Decision, Score, its_scores
from app.db.tables.plant import Machine, MachineType, Section
from app.monitoring import alarms, evidence, monitor, replay, state
from app.notify import events
from app.settings import Settings
from models.sound.vibration.zones import ZONES
from tests.recorder import START
from tests.support import Server


def present():
    """In minutes."""
    return minute_of(now())


def minute_of(time):
    return None if time is None else round((time - START) / timedelta(minutes=1), 3)


class Bench:
    """A score is a number, or the status or the zone of a clip that has none. Times are minutes."""

    def __init__(self, db, announced):
        self.db, self.events, self.minute = db, announced, 0
        self.section = Section(
            machine=Machine(name="P", type=MachineType(name="pump")), name="00", silent_after_minutes=0
        )
        db.add(self.section)
        db.flush()
        same = SimpleNamespace(write=lambda: nullcontext(db), read=lambda: nullcontext(db))
        self.service = SimpleNamespace(db=same)

    def at(self, minute, value, running=None, clip=None, **facts):
        if value in ZONES:  # a record that no model has judged
            facts = {"status": "learning", "zone": value, "velocity": 2.0 ** ZONES.index(value)} | facts
        elif isinstance(value, str):
            facts = {"status": value, "reason": "The clip is silent."} | facts
        else:
            facts = {"status": "anomalous" if value > 1 else "normal", "score": value, "threshold": 1.0} | facts
        score = Score(section=self.section, clip=clip, recorded_at=START + timedelta(minutes=minute), **facts)
        self.db.add(score)
        monitor.observe(self.db, score, running)
        return score

    def send(self, values, every=1, **facts):
        """Gives the state after each."""
        states = []
        for value in values:
            self.at(self.minute, value, **facts)
            self.minute += every
            states.append(self.state)
        return states

    def resolve(self, verdict=None):
        alarms.resolve(self.service, id := self.section.alarm_id, "Ada", verdict, None, None)
        return id

    @property
    def current(self):
        return state.describe(self.section, has_model=True)

    @property
    def state(self):
        return state.describe(self.section, has_model=True).state

    @property
    def rows(self):
        return self.db.scalars(select(Alarm).order_by(Alarm.raised_at)).all()

    @property
    def alarms(self):
        """Each one's first sign, raising and end."""
        return [tuple(map(minute_of, (a.evidence_since, a.raised_at, a.ended_at))) for a in self.rows]

    def clips_of(self, alarm):
        return sorted(map(minute_of, self.db.scalars(select(Score.recorded_at).where(its_scores(alarm)))))

    def peak_of(self, alarm):
        return alarm.peak, minute_of(self.db.get(Score, alarm.peak_score_id).recorded_at)

    def replayed(self):
        scores = self.db.scalars(select(Score).filter_by(misdated=False).order_by(Score.id))
        decisions = self.db.scalars(select(Decision).order_by(Decision.id))
        return evidence.replay(
            [replay.observation(score, 5) for score in scores],
            [replay.decision(row) for row in decisions],
        )


@pytest.fixture(scope="session")
def benches(tmp_path_factory):
    folder, fleet = tmp_path_factory.mktemp("bench"), Server.default_fleet
    url = fleet.environment(folder)["STETHOS_DATABASE_URL"] if fleet else None
    migrate(database := Database(Settings(data_dir=folder, database_url=url)))

    @contextmanager
    def fresh():
        announced, about_section = [], events.about_section

        def noting(db, section, trouble, change, **facts):
            announced.append(f"{trouble.partition(':')[0]}.{change}")
            about_section(db, section, trouble, change, **facts)

        with database.read() as db, pytest.MonkeyPatch.context() as patch:  # never committed
            patch.setattr(events, "about_section", noting)
            yield Bench(db, announced)

    yield fresh
    database.engine.dispose()


@pytest.fixture
def bench(benches):
    with benches() as fresh:
        yield fresh
