"""A recorder that sends a clip a minute, and what it may hear."""

from datetime import UTC, datetime, timedelta

import numpy as np

from models.sound.audio import encode
from tests.support import BEARING, wav

START = datetime(2026, 1, 1, tzinfo=UTC)
DEAD = encode(np.zeros(32_000))


class Recorder:
    """One clip a minute. They are dated long ago, which must not make the section silent."""

    def __init__(self, section):
        self.section, self.minute = section, 100
        section.server.ok("PATCH", section.path, json={"silent_after_minutes": 0})

    def send(self, count, make=wav, **params):
        minutes, self.minute = range(self.minute, self.minute + count), self.minute + count
        return [self.at(minute, make, **params) for minute in minutes]

    def at(self, minute, make=wav, **params):
        return self.section.score(make(minute), recorded_at=(START + timedelta(minutes=minute)).isoformat(), **params)

    @property
    def id(self):
        return self.section.server.get(self.section.path)["id"]

    @property
    def state(self):
        return self.section.server.get(self.section.path)["state"]

    @property
    def alarms(self):
        return self.section.server.get("/alarms", machine=self.section.machine)["items"]


def faulty(take):
    return wav(take, fault=BEARING)


def stopped(take):
    return encode(np.random.default_rng(take).normal(0, 0.001, 32_000))
