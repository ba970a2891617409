"""A section's state, read from what `monitor` keeps on its row, so that showing a fleet reads no history."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field

from app.db.base import instant
from app.db.tables.plant import Section
from app.monitoring import recent
from app.monitoring.clock import Lag
from app.monitoring.evidence import ALARM, WARNING, Evidence
from models.types import Status

# Worst first.
State = Literal["alarm", "sensor fault", "silent", "known fault", "warning", "off", "learning", "waiting", "healthy"]


class Trouble(BaseModel):
    state: State
    text: str
    since: datetime | None = None


class Latest(BaseModel):
    recorded_at: datetime
    status: Status
    score: float | None


class SectionState(BaseModel):
    state: State = "learning"
    reason: str | None = Field(None, description="The state in a sentence, unless it is `healthy`")
    troubles: list[Trouble] = Field([], description="All that hold at once, worst first")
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
        alarm_id=section.alarm_id,
        evidence=Evidence.load(section.tally).level,
        latest=Latest(recorded_at=instant(last.time), status=last.status, score=last.score) if last else None,
        trend=[clip.score for clip in clips],
    )


def troubles(section: Section, has_model: bool) -> list[Trouble]:
    """Every reason why it is not `healthy`. None of them hides another."""
    evidence, clips = Evidence.load(section.tally), recent.of(section)
    found = [_of_the_sound(evidence), sensor_fault(section), silence(section), stop(section)]
    if not has_model or section.learn_days:
        why = "It is learning its normal sound" if section.learn_days else "It has not learned its normal sound yet"
        found.append(Trouble(state="learning", text=f"{why}, and raises no alarm until it has."))
    elif not any(found) and (evidence.phase == "new" or not recent.judged(clips)):
        which = "dated after its new baseline " * (evidence.phase == "new")
        found.append(Trouble(state="waiting", text=f"No clip {which}has been judged yet, so nothing is known of it."))
    return sorted(filter(None, found), key=lambda trouble: get_args(State).index(trouble.state))


def _of_the_sound(evidence: Evidence) -> Trouble | None:
    if evidence.phase == "alarm":
        return Trouble(state="alarm", text="It has sounded wrong for too long to be chance.")
    if evidence.phase == "known fault":
        return Trouble(state="known fault", text="A fault was confirmed, and it has not sounded healthy since.")
    return warning(evidence)


def warning(evidence: Evidence) -> Trouble | None:
    if evidence.phase == "dismissed":
        return Trouble(state="warning", text="Its alarm was closed, but it has not sounded healthy since.")
    if evidence.phase == "calm" and evidence.level >= WARNING:
        since = instant(evidence.since) if evidence.since else None
        return Trouble(state="warning", text="It sounds wrong, but not yet for long enough for an alarm.", since=since)
    return None


def sensor_fault(section: Section) -> Trouble | None:
    if since := recent.unusable_since(recent.of(section)):
        text = section.unusable_for or "Its clips are unusable."
        return Trouble(state="sensor fault", text=text, since=instant(since))
    if section.lag and (fault := (lag := Lag(*section.lag)).fault):
        return Trouble(state="sensor fault", text=fault, since=instant(lag.since))
    return None


def silence(section: Section) -> Trouble | None:
    if not section.silent:
        return None
    what = "Clips have stopped coming." if section.recent else "No clip has come."
    return Trouble(state="silent", text=f"{what} Check the recorder and its network.", since=section.heard_at)


def stop(section: Section) -> Trouble | None:
    if not (stopped := recent.stopped(recent.of(section))):
        return None
    text = "The machine sounds stopped."
    if section.stopped_unexpectedly and section.unusual_stop:
        text = (
            "It has gone quiet when it is expected to run. Check whether it has stopped, or the microphone has moved."
        )
    return Trouble(state="off", text=text, since=instant(stopped[0].time))
