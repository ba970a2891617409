"""From flagged clips to an alarm: a CUSUM test with hysteresis.

It weighs a machine that has half its clips flagged against one that has a tenth flagged. A tenth is twice the default
rate, so a threshold that is somewhat too tight still raises no alarm.
"""

import math
from dataclasses import dataclass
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

    @classmethod
    def of_alarm(cls, since: datetime) -> "Evidence":
        return cls(ALARM, since, alarming=True)

    @property
    def warning(self) -> bool:
        return self.level >= WARNING

    def after_stop(self) -> "Evidence":
        """A stop clears nothing, but its hours are no part of the span that an alarm needs."""
        return self if self.alarming else Evidence(self.level)

    def after(self, score: float, threshold: float, time: datetime, min_span: timedelta) -> "Evidence":
        """A clip counts the same however high its score, so no bang can raise an alarm."""
        flagged = counts(score, threshold)
        level = min(ALARM, max(0.0, self.level + (_FOR if flagged else _AGAINST)))
        if level == 0:
            return Evidence()
        since = self.since or time
        return Evidence(level, since, self.alarming or (level == ALARM and time - since >= min_span))


def counts(score: float, threshold: float) -> bool:
    """A looser threshold than the default flags more clips, but must not raise more alarms."""
    return score > max(threshold, 1.0)
