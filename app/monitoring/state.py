"""A section's state, read from what `monitor` keeps on its row, so that showing a fleet reads no history."""

from datetime import datetime, timedelta
from typing import Literal, get_args

from pydantic import BaseModel, Field

from app.db.base import instant
from app.db.tables.plant import Section
from app.monitoring import recent, repeats
from app.monitoring.clock import TOLERANCE, Lag
from app.monitoring.cusum import ALARM, WARNING
from app.monitoring.evidence import DRIFT_WARNING, Evidence
from models.types import Status

# Worst first.
State = Literal[
    "alarm", "sensor fault", "silent", "unwatched", "known fault", "warning", "off", "learning", "waiting", "healthy"
]

_OVERDUE = "Its latest clip is old, and at its pace more should have come. Check the recorder and its clock."


class Trouble(BaseModel):
    state: State
    text: str
    since: datetime | None = None
    attention: bool = Field(True, description="Whether it needs a person. A stop does if it is unexpected")


class Latest(BaseModel):
    recorded_at: datetime
    status: Status
    score: float | None


class SectionState(BaseModel):
    state: State = "learning"
    reason: str | None = Field(None, description="The state in a sentence, unless it is `healthy`")
    troubles: list[Trouble] = Field([], description="All that hold at once, worst first")
    attention: bool = Field(False, description="Whether one of its troubles needs a person")
    alarm_id: int | None = Field(None, description="The alarm that is sounding")
    evidence: float = Field(0.0, description=f"From 0 to {ALARM:g}, at which an alarm is raised")
    latest: Latest | None = None
    trend: list[float | None] = Field([], description="The latest scores, oldest first")


def describe(section: Section, has_model: bool) -> SectionState:
    found, clips = troubles(section, has_model), recent.of(section)
    last = clips[-1] if clips else None
    return SectionState(
        state=found[0].state if found else "healthy",
        reason=found[0].text if found else None,
        troubles=found,
        attention=any(trouble.attention for trouble in found),
        alarm_id=section.alarm_id,
        evidence=Evidence.load(section.tally).level,
        latest=Latest(recorded_at=instant(last.time), status=last.status, score=last.score) if last else None,
        trend=[clip.score for clip in clips],
    )


def troubles(section: Section, has_model: bool) -> list[Trouble]:
    """Every reason why it is not `healthy`. None of them hides another."""
    evidence = Evidence.load(section.tally)
    found = [sound(evidence), sensor_fault(section), silence(section), stop(section)]
    if not has_model or section.learn_days:
        found.append(unwatched(section) or _learning(section))
    elif not any(found):
        found.append(_unheard(section, evidence))
    return sorted(filter(None, found), key=lambda trouble: get_args(State).index(trouble.state))


def _learning(section: Section) -> Trouble:
    why = "It is learning its normal sound" if section.learn_days else "It has not learned its normal sound yet"
    until = "only its velocity limits raise an alarm" if section.velocity_limits else "raises no alarm"
    return Trouble(state="learning", text=f"{why}, and {until} until it has.", attention=False)


def _unheard(section: Section, evidence: Evidence) -> Trouble | None:
    """Why it cannot be called healthy, though nothing is against it."""
    if evidence.phase == "new" or not recent.judged(recent.of(section)):
        which = "dated after its new baseline " * (evidence.phase == "new")
        text = f"No clip {which}has been judged yet, so nothing is known of it."
        return Trouble(state="waiting", text=text, attention=False)
    return Trouble(state="silent", text=_OVERDUE, since=section.counted_to) if _is_overdue(section) else None


def sound(evidence: Evidence) -> Trouble | None:
    if evidence.phase == "alarm":
        if evidence.ceiling:
            text = "Its confirmed fault has grown."
        elif evidence.zone_d.level >= max(WARNING, evidence.level / 2):
            text = "Its vibration has reached zone D, which is severe enough to do damage."
        else:
            text = "It has sounded wrong for too long to be chance."
        return Trouble(state="alarm", text=text)
    if evidence.phase == "known fault":
        return Trouble(state="known fault", text="A fault was confirmed, and it has not sounded healthy since.")
    return warning(evidence)


def warning(evidence: Evidence) -> Trouble | None:
    if evidence.phase == "dismissed":
        text = "Its alarm was closed, but it has not sounded healthy since."
    elif evidence.zone_d.level >= WARNING:
        text = "Its vibration has reached zone D, but not yet for long enough for an alarm."
    elif evidence.zone_c >= WARNING:
        text = "Its vibration has reached zone C, which is too much to run on for long. Plan a repair."
    elif evidence.level >= WARNING:
        text = "It sounds wrong, but not yet for long enough for an alarm."
    elif evidence.drift >= DRIFT_WARNING:
        text = "Its scores have been raised for hours, though under the threshold. A steady leak sounds like that."
    else:
        return None
    since = instant(evidence.since) if evidence.since and evidence.phase == "calm" else None
    return Trouble(state="warning", text=text, since=since)


def sensor_fault(section: Section, with_lag: bool = True) -> Trouble | None:
    if since := recent.unusable_since(recent.of(section)):
        text = section.unusable_for or "Its clips are unusable."
        return Trouble(state="sensor fault", text=text, since=instant(since))
    if since := repeats.stuck_since(section):
        text = "The recorder is stuck: it keeps sending the very same audio. Restart it."
        return Trouble(state="sensor fault", text=text, since=instant(since))
    if (minutes := -(section.lateness or 0) / 60) > TOLERANCE.total_seconds() / 60:
        text = f"The recorder's clock is {minutes:,.0f} minutes ahead. Set the clock, and check its time zone."
        return Trouble(state="sensor fault", text=text)
    if with_lag and section.lag and (fault := (lag := Lag(*section.lag)).fault):
        return Trouble(state="sensor fault", text=fault, since=instant(lag.since))
    return None


def silence(section: Section) -> Trouble | None:
    if not section.silent:
        return Trouble(state="silent", text=section.outage) if section.outage else None
    if _is_overdue(section):
        return Trouble(state="silent", text=_OVERDUE, since=section.counted_to)
    what = "Clips have stopped coming." if section.recent else "No clip has come."
    return Trouble(state="silent", text=f"{what} Check the recorder and its network.", since=section.heard_at)


def _is_overdue(section: Section) -> bool:
    """Whether the next clip was overdue already when the latest came."""
    late = timedelta(seconds=section.lateness or 0)
    return late > TOLERANCE and timedelta() < recent.timeout(section) < late


def unwatched(section: Section) -> Trouble | None:
    return Trouble(state="unwatched", text=section.unwatched_for) if section.unwatched_for else None


def stop(section: Section) -> Trouble | None:
    if Evidence.load(section.tally).phase == "off":
        return Trouble(state="off", text="Its alarm was resolved as switched off.", attention=False)
    if not (stopped := recent.stopped(recent.of(section))):
        return None
    text = "The machine sounds stopped."
    if section.stopped_unexpectedly and section.unusual_stop:
        sensor = "sensor" if section.sensor.is_vibration else "microphone"
        text = f"It has gone quiet when it is expected to run. Either it has stopped, or its {sensor} has failed."
    attention = bool(section.stopped_unexpectedly and (section.unusual_stop or section.notify_on_stop))
    return Trouble(state="off", text=text, since=instant(stopped[0].time), attention=attention)
