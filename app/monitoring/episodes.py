"""The alarms that a replay finds, matched to the stored ones, whose ids and notes must last."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH, instant
from app.db.tables.monitoring import Alarm, Decision, Score, its_scores
from app.db.tables.plant import Section
from app.monitoring import announcements
from app.monitoring.evidence import Episode, Evidence, Tally

_FROM = select(Alarm).where(
    Alarm.section_id == bindparam("section"), Alarm.ended_at.is_(None) | (Alarm.ended_at >= bindparam("time"))
)
_PEAK = (
    select(Score.id, Score.score)
    .join(Alarm, its_scores(Alarm))
    .where(Alarm.id == bindparam("alarm"))
    .order_by(Score.score.desc().nulls_last(), Score.velocity.desc().nulls_last(), Score.recorded_at)
    .limit(1)
)


def stored_from(db: Session, section: Section, time: datetime | None, sounding: bool) -> list[Alarm]:
    """Those that a replay from the score at this time may change."""
    alarms = db.scalars(_FROM, {"section": section.id, "time": time or EPOCH})
    return [alarm for alarm in alarms if sounding or alarm.ended_at != time or not time]


def resumed(evidence: Evidence, time: float | None, alarms: Sequence[Alarm]) -> Tally:
    """A tally that goes on from the score at this time."""
    if evidence.phase != "alarm" or time is None:
        return Tally(evidence, time)
    alarm = _sounding_at(instant(time), alarms)
    episode = Episode(alarm.evidence_since.timestamp(), alarm.raised_at.timestamp()) if alarm else Episode(time, time)
    return Tally(evidence, time, [episode])


def joined(tally: Tally, time: datetime, alarms: Sequence[Alarm]) -> list[Alarm]:
    """From this time on all stays as it is stored. Gives the alarms that were replayed."""
    if tally.evidence.phase == "alarm":
        alarm = _sounding_at(time, alarms)
        end = alarm.ended_at if alarm else time
        tally.episodes[-1].ended_at = end.timestamp() if end else None
    return [alarm for alarm in alarms if alarm.raised_at <= time]


def _sounding_at(time: datetime, alarms: Sequence[Alarm]) -> Alarm | None:
    covering = (alarm for alarm in alarms if alarm.raised_at <= time <= (alarm.ended_at or time))
    return max(covering, key=lambda alarm: (not alarm.ended_at, alarm.ended_at or time), default=None)


def store(
    db: Session, section: Section, episodes: list[Episode], alarms: Sequence[Alarm], deleted: Sequence[Decision] = ()
) -> None:
    """Make these alarms what the episodes say. One that somebody has dealt with is never removed."""
    left, past = list(alarms), []
    sounding = None if any(alarm.id == section.alarm_id for alarm in alarms) else section.alarm_id
    for episode in reversed(episodes):  # so that, of an alarm that is split, the part that sounds keeps the id
        since, raised_at = instant(episode.since), instant(episode.raised_at)
        ended_at = None if episode.ended_at is None else instant(episode.ended_at)
        same = [a for a in left if _overlap(a.evidence_since, a.ended_at, since, ended_at)]
        same = [alarm for alarm in same if ended_at or not alarm.resolved_at]
        if same:
            alarm = min(same, key=lambda a: (a.ended_at is not None or ended_at is not None, not _handled(a), a.id))
            left.remove(alarm)
        elif ended_at and any(_overlap(gone.since or gone.at, gone.at, raised_at, ended_at) for gone in deleted):
            continue
        else:
            db.add(alarm := Alarm(section=section, peak=0.0))
            past += [alarm] * bool(ended_at)
        moved = (alarm.evidence_since, alarm.ended_at) != (since, ended_at)
        if moved or alarm.raised_at != raised_at:  # setting equal values would still take it through the flush
            alarm.evidence_since, alarm.raised_at, alarm.ended_at = since, raised_at, ended_at
        if moved:
            find_peak(db, alarm)
        sounding = sounding if ended_at else alarm.id

    for alarm in left:
        alarm.ended_at = alarm.ended_at or alarm.raised_at
    for alarm in reversed(past):
        announcements.announce_past(db, alarm)
    section.alarm_id = sounding
    if disproved := [alarm for alarm in left if not _handled(alarm)]:
        announcements.announce_end_of_alarm(db, section)  # while its row is still there
        for alarm in disproved:
            db.delete(alarm)


def find_peak(db: Session, alarm: Alarm) -> None:
    db.flush()
    id, peak = db.connection().execute(_PEAK, {"alarm": alarm.id}).first() or (None, None)
    alarm.peak_score_id, alarm.peak = id, max(peak or 0.0, 0.0)


def raise_peak(db: Session, alarm: Alarm, score: Score) -> None:
    """With a flagged score that is later than all others. Records that no model has judged rank by their velocity."""
    if score.score is not None:
        higher = score.score > alarm.peak
    else:
        peak = db.get(Score, alarm.peak_score_id) if alarm.peak_score_id else None
        higher = not peak or (peak.score is None and (score.velocity or 0) > (peak.velocity or 0))
    if higher:
        db.flush()  # a new score has no id yet
        alarm.peak, alarm.peak_score_id = score.score or 0.0, score.id


def update_peaks(db: Session, score: Score) -> None:
    """After a flagged score has come late, or has gone."""
    for alarm in stored_from(db, score.section, score.recorded_at, sounding=True):
        if alarm.evidence_since <= score.recorded_at and (score.score or 0) >= alarm.peak:
            find_peak(db, alarm)


def _overlap(since: datetime, until: datetime | None, other_since: datetime, other_until: datetime | None) -> bool:
    return since <= (other_until or since) and other_since <= (until or other_since)


def _handled(alarm: Alarm) -> bool:
    return bool(alarm.acknowledged_at or alarm.resolved_at or alarm.note or alarm.assignee or alarm.work_order)
