"""The one owner of a section's state. The rest of the service says what has happened, and writes none of it."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import bindparam, exists, func, select, update
from sqlalchemy.orm import Session, lazyload

from app.db import lookup
from app.db.base import instant, now
from app.db.tables.monitoring import Alarm, Decision, DecisionKind, Score, its_scores
from app.db.tables.plant import Clip, Machine, MachineType, Section
from app.monitoring import clock, episodes, recent, repeats, replay
from app.monitoring.announcements import announce, announce_end
from app.monitoring.evidence import Evidence
from app.service import Service
from models.baseline.quality import HISS

_USUAL_STOP = timedelta(days=30)  # after the one before
_CAUGHT_UP = timedelta(minutes=15)  # with no upload, after which no more of a backlog is coming
_AFTER_OUTAGE = timedelta(hours=12)  # at most, the wait for a clip is put off
_END = datetime.max.replace(tzinfo=UTC), replay.LAST_ID
_WITH_ALARM = (
    select(Section, Alarm)
    .outerjoin(Alarm, Alarm.id == Section.alarm_id)
    .where(Section.id == bindparam("section"))
    .options(lazyload(Alarm.section))
)


def load_section(db: Session, section_id: int) -> Section:
    """With all that `observe` reads, once for a transaction. A session alone lets go of rows that are unchanged."""
    loaded = db.info.setdefault("sections", {})
    if section_id not in loaded:
        loaded[section_id] = db.execute(_WITH_ALARM, {"section": section_id}).first()
    return loaded[section_id].Section if loaded[section_id] else lookup.by_id(db, Section, section_id)


def observe(db: Session, score: Score, running: bool | None) -> None:
    """Take a new score into account. `running` is whether the machine should be."""
    section, time = score.section, score.recorded_at
    score.seconds, score.min_alarm_minutes = score.clip.seconds if score.clip else None, section.min_alarm_minutes
    settled_to = max(filter(None, (section.counted_to, section.decided_to)), default=None)
    if score.clip:
        score.repeated = repeats.add(section, score.clip.digest, time.timestamp())
    previous = section.counted_to
    if previous and abs(time - now()) <= clock.TOLERANCE < previous - max(time, now()):
        _clock_was_ahead(db, score)
    elif not settled_to or time > settled_to:
        replay.append(db, score)
        recent.add(section, score)
        section.lag = None
    else:
        _insert(db, score)

    newest = time == section.counted_to
    if score.status == "unusable" and (newest or not section.unusable_for):
        section.unusable_for = score.reason
    if newest and score.status != "unusable":
        _note_stop(db, score, running)
    if newest:
        section.lateness = clock.lateness(now(), time, score.seconds or 0.0, section.heard_at, previous)
    section.heard_at, section.outage = now(), None
    _expect_next_clip(section)
    announce(db, section, section.counted_to)


def _insert(db: Session, score: Score) -> None:
    section, head = score.section, score.section.counted_to
    db.flush()
    id_before = replay.recompute(db, section, (score.recorded_at, score.id))
    recent.add(section, score)
    if score.flagged:
        episodes.update_peaks(db, score)
    if head and score.recorded_at <= head:
        lag, flagged = clock.Lag(*section.lag) if section.lag else None, score.flagged and not section.alarm_id
        times = now().timestamp(), score.recorded_at.timestamp()
        section.lag = list(clock.following(lag, *times, score.id, head.timestamp(), id_before, flagged))
    else:
        section.lag = None


def _clock_was_ahead(db: Session, score: Score) -> None:
    """A clip of the present has come after clips of the future, which would outrank it.

    They stop counting, and are dated by their arrival. The fault that they showed is carried into the present.
    """
    section, present = score.section, max(now(), score.recorded_at)
    db.flush()
    future = (Score.section_id == section.id) & (Score.recorded_at > present)
    since = None
    if section.alarm_id:
        alarm = db.get_one(Alarm, section.alarm_id)
        arrived = db.scalar(select(func.min(Score.created_at)).where(future, its_scores(alarm)))
        since = min(alarm.evidence_since, arrived or present)
    db.execute(update(Score).where(future).values(misdated=True, recorded_at=Score.created_at))
    others = (row.recorded_at for row in replay.before(db, section, _END, 2) if row.id != score.id)
    last = next(others, score.recorded_at - clock.TOLERANCE)
    db.execute(update(Decision).filter_by(section_id=section.id).where(Decision.at > present).values(at=last))
    if Evidence.load(section.tally).phase in ("alarm", "known fault"):
        at = max(last, score.recorded_at - timedelta(milliseconds=1))
        db.add(Decision(section_id=section.id, kind="clock", at=at, since=since, detail=section.tally))
    _note_decisions(db, section)
    replay.recompute(db, section, (min(last, score.recorded_at), 0), to_the_end=True)
    _reread(db, section)
    section.lag = None


def _reread(db: Session, section: Section) -> None:
    section.recent = [recent.entry(row) for row in reversed(replay.before(db, section, _END, recent.KEPT))]


def _note_stop(db: Session, score: Score, running: bool | None) -> None:
    """A stop that may be a dead microphone is never usual."""
    section = score.section
    stopped = recent.stopped(recent.of(section))
    was = section.stopped_unexpectedly
    section.stopped_unexpectedly = running is not False and len(stopped) >= recent.IN_A_ROW
    if not section.stopped_unexpectedly or running or HISS in (score.reason or ""):
        section.unusual_stop = section.stopped_unexpectedly
    elif not was and not section.learn_days:
        section.unusual_stop = not _known_to_stop(db, section, instant(stopped[0].time))


def _known_to_stop(db: Session, section: Section, before: datetime) -> bool:
    if db.scalar(select(exists().where(Clip.section_id == section.id, Clip.label == "off"))):
        return True
    stops = select(Score.id).filter_by(section_id=section.id, status="off", trial=False).limit(recent.IN_A_ROW)
    stops = stops.where(Score.recorded_at < before, Score.recorded_at > before - _USUAL_STOP)
    return len(db.scalars(stops).all()) == recent.IN_A_ROW


def _expect_next_clip(section: Section) -> None:
    """Silence is counted from the latest clip, and is told once the uploads of a backlog have ended."""
    timeout, late = recent.timeout(section), timedelta(seconds=max(0.0, section.lateness or 0.0))
    section.heard_at = section.heard_at or now()
    due = section.heard_at + max(timeout - late, min(timeout, _CAUGHT_UP)) if timeout else None
    section.silent = bool(due and due <= now())
    section.silent_at = None if section.silent else due


def remove_score(db: Session, score: Score) -> None:
    db.delete(score)
    replay.recompute(db, score.section, (score.recorded_at, score.id))
    episodes.update_peaks(db, score)
    _reread(db, score.section)
    if not score.section.counted_to or score.section.counted_to <= now():
        score.section.lateness = max(0.0, score.section.lateness)  # no clip of the future is left
    if not recent.stopped(recent.of(score.section)):
        score.section.stopped_unexpectedly = False
    announce(db, score.section)


def decide(db: Session, section: Section, kind: DecisionKind, at: datetime, **facts: object) -> None:
    """`at` is by the recorder's clock, and it follows the scores of that time."""
    db.add(Decision(section_id=section.id, kind=kind, at=at, **facts))
    _decisions_changed(db, section, at)


def revoke(db: Session, section: Section, decision: Decision) -> None:
    db.delete(decision)
    _decisions_changed(db, section, decision.at)


def _decisions_changed(db: Session, section: Section, at: datetime) -> None:
    _note_decisions(db, section)
    replay.recompute(db, section, (at, replay.LAST_ID))
    announce(db, section)


def _note_decisions(db: Session, section: Section) -> None:
    section.decided_to = db.scalar(select(func.max(Decision.at)).filter_by(section_id=section.id))


def baseline_began(db: Session, section: Section, at: datetime | None = None) -> None:
    """No score up to `at` says anything of the machine as it is now, nor does any that the old model has given."""
    fit_changed(db, section, None)
    if at := max(filter(None, (at, section.counted_to)), default=None):
        decide(db, section, "baseline", at)


def baseline_undone(db: Session, section: Section) -> None:
    began = select(Decision).filter_by(section_id=section.id, kind="baseline").order_by(Decision.id.desc())
    if decision := db.scalar(began.limit(1)):
        revoke(db, section, decision)


def fit_changed(db: Session, section: Section, lost: str | None) -> None:
    """`lost` says why a section that had a fit has none now. None is for one that has, or is to learn anew."""
    if lost != section.unwatched_for:
        section.unwatched_for = lost
        announce(db, section)


def outage_began(db: Session, text: str) -> None:
    """The server cannot take clips, so nothing is known of any section. Recipients are told once, and not here."""
    db.execute(update(Section).values(outage=text))


def outage_ended(db: Session) -> None:
    """No recorder is to blame for that time, so the wait for each begins anew."""
    db.execute(update(Section).where(Section.outage.is_not(None)).values(outage=None))
    for section in db.scalars(select(Section).where(Section.silent_at < now() + _AFTER_OUTAGE)).all():
        section.silent_at = max(section.silent_at or now(), now() + min(recent.timeout(section), _AFTER_OUTAGE))


def settings_changed(db: Session, section: Section) -> None:
    if section.heard_at or section.silent_after_minutes is not None:
        _expect_next_clip(section)
    announce(db, section)


def section_deleted(db: Session, section: Section) -> None:
    announce_end(db, section, section.announced, "The section was deleted.")


# Monitored, or meant to be, and yet no clip is awaited:
_UNAWAITED = (Section.silent_at.is_(None) & ~Section.silent) & (
    (Section.silent_after_minutes > 0)
    | (Section.silent_after_minutes.is_(None) & (Section.learn_days.is_not(None) | MachineType.model_id.is_not(None)))
)


def check_deadlines(service: Service) -> None:
    """What changes with no clip coming: the wait for the first one begins, a silence begins, or a mute ends."""
    sections = select(Section).join(Section.machine).join(Machine.type)
    due = sections.where((Section.silent_at <= now()) | (Section.muted_until <= now()))
    with service.db.read() as db:
        if not any(db.scalar(q.with_only_columns(Section.id).limit(1)) for q in (due, sections.where(_UNAWAITED))):
            return
    with service.db.write() as db:
        for section in db.scalars(sections.where(_UNAWAITED)).all():
            _expect_next_clip(section)
            announce(db, section)
        for section in db.scalars(due).all():
            if section.silent_at and section.silent_at <= now():
                section.silent, section.silent_at = True, None
            if section.muted_until and section.muted_until <= now():
                section.muted_until = None
            announce(db, section)
