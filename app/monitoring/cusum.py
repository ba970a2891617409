"""Page's cumulative sum, with the time that its evidence spans. Times are POSIX seconds."""

from typing import NamedTuple

ALARM = 14.0
WARNING = ALARM / 2

MINUTE, HOUR, DAY = 60.0, 3_600.0, 86_400.0
_WALK_ROUND = DAY / 2  # a gap so long is the pace of a route, and no pause of a recorder


class Cusum(NamedTuple):
    level: float = 0.0
    since: float = 0.0  # the first sign
    span: float = 0.0  # seconds for which the machine has run since then
    pace: float = 0.0  # the gap before the first sign
    longest: float = 0.0  # of the gaps in the span
    second_longest: float = 0.0

    def after(self, weight: float, time: float, gap: float, ran: float, seconds: float) -> "Cusum":
        level = min(ALARM, round(self.level + weight, 6))
        if level <= 0:
            return Cusum()
        if not self.since:
            return Cusum(level, time, seconds, gap)
        longest, second, _ = sorted([self.longest, self.second_longest, ran * (ran < _WALK_ROUND)], reverse=True)
        return Cusum(level, self.since, self.span + ran, self.pace, longest, second)

    def after_break(self, seconds: float) -> "Cusum":
        """An isolated flag before a long stop is no first sign of what comes after it."""
        return Cusum(self.level) if self.level < WARNING / 2 and seconds > max(HOUR, 10 * self.pace) else self

    def is_enough(self, min_span: float) -> bool:
        """For an alarm. A gap is running time only as far as it recurs, so the longest counts as the next longest."""
        unheard = self.longest - self.second_longest if self.second_longest else 0.0
        return self.level == ALARM and self.span - unheard >= min_span
