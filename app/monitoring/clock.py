"""A recorder's clock that is wrong, distinguished from a backlog by how its clips arrive."""

from datetime import datetime, timedelta
from typing import NamedTuple

TOLERANCE = timedelta(minutes=15)  # by which a recorder's clock may differ from this computer's without being wrong

_IN_A_ROW = 5
_FAR = 3 * 3_600  # seconds behind the latest clip
_LASTING = 15 * 60  # seconds; a backlog is through by then, or clips of the present come in between
_SETTLED = 60  # seconds; a backlog passes through a fault's clips in less


class Lag(NamedTuple):
    """The latest uploads: none is dated after the section's latest clip, and none before the upload before it."""

    since: float  # when the first of them arrived
    arrived: float
    time: float  # the last one's date
    id: int
    uploads: int = 1
    stuck: int = 1  # in a row with the same time
    buried: int = 0  # flagged ones in a row, which clips that came earlier would pass off as the past

    @property
    def fault(self) -> str | None:
        if self.stuck >= _IN_A_ROW:
            return "The recorder's clock stands still: its latest clips all have the same time. Set the clock."
        if self.buried >= _IN_A_ROW:
            return (
                "The latest clips to arrive sound wrong, but are dated before clips that came earlier. Unless they are "
                "old recordings, the recorder's clock has been set back: check the machine, and set the clock."
            )
        if self.uploads >= _IN_A_ROW and self.arrived - self.since > _LASTING:
            return "The recorder's clock seems set back: clips keep coming that are dated before earlier ones. Set it."
        return None

    @property
    def is_reportable(self) -> bool:
        return self.stuck >= _IN_A_ROW or self.arrived - self.since > _SETTLED


def lateness(
    arrived: datetime, time: datetime, seconds: float, arrived_before: datetime | None, time_before: datetime | None
) -> float:
    """Seconds for which the machine had gone unheard when its latest clip came; under 0 for a clip of the future.

    Old clips that come at the pace of their dates are no backlog: they are live, from a clock that is behind.
    """
    if time > arrived:
        return (arrived - time).total_seconds()
    if arrived_before and time_before and (gap := time - time_before) / 2 < arrived - arrived_before < 2 * gap:
        return 0.0
    return max(0.0, (arrived - time).total_seconds() - seconds)


def following(
    lag: Lag | None, arrived: float, time: float, id: int, latest: float, id_before: int | None, flagged: bool
) -> Lag:
    """`id_before` is of the score that this one follows in time. A backlog fills a gap, so it follows its own."""
    buried = flagged and (latest - time >= _FAR or (lag is not None and id_before != lag.id))
    if not lag or time < lag.time:
        return Lag(arrived, arrived, time, id, buried=buried)
    stuck = lag.stuck + 1 if time == lag.time else 1
    return Lag(lag.since, arrived, time, id, lag.uploads + 1, stuck, (lag.buried + 1) * buried)
