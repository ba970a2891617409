"""From flagged clips to an alarm: a CUSUM test with hysteresis.

It weighs a machine that has half its clips flagged against one that has a tenth flagged. A tenth is twice the default
rate, so a threshold that is somewhat too tight still raises no alarm.
"""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

_FAULTY, _HEALTHY = 0.5, 0.1
_FOR = math.log(_FAULTY / _HEALTHY)
_AGAINST = math.log((1 - _FAULTY) / (1 - _HEALTHY))

ALARM = 14.0  # nine flagged clips in a row
WARNING = ALARM / 2


@dataclass(frozen=True)
class Evidence:
    level: float = 0.0
    since: datetime | None = None  # when it last rose from nothing
    alarming: bool = False
    seconds: float = 0.0  # for which the machine has run since then
    until: datetime | None = None  # its last clip's time, unless it has stopped

    @classmethod
    def of_alarm(cls, since: datetime) -> "Evidence":
        return cls(ALARM, since, alarming=True)

    @property
    def warning(self) -> bool:
        return self.level >= WARNING

    def after_stop(self, time: datetime) -> "Evidence":
        """A stop clears nothing, but its hours are no part of the span that an alarm needs."""
        return replace(self, seconds=self.seconds + self._gap(time) / 2, until=None)  # it stopped half-way, say

    def after(self, score: float, threshold: float, time: datetime, min_span: timedelta) -> "Evidence":
        """A clip counts the same however high its score, so no bang can raise an alarm."""
        flagged = counts(score, threshold)
        level = min(ALARM, max(0.0, self.level + (_FOR if flagged else _AGAINST)))
        if level == 0:
            return Evidence()
        seconds = self.seconds + self._gap(time)
        alarming = self.alarming or (level == ALARM and seconds >= min_span.total_seconds())
        return Evidence(level, self.since or time, alarming, seconds, time)

    def _gap(self, time: datetime) -> float:
        return (time - self.until).total_seconds() if self.until else 0.0


def counts(score: float, threshold: float) -> bool:
    """A looser threshold than the default flags more clips, but must not raise more alarms."""
    return score > max(threshold, 1.0)
