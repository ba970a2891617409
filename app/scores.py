"""Scores: one clip judged by one model, and a section's history of them."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import BigInteger, case, func, select, type_coerce
from sqlalchemy.orm import Session

from app import clips, lookup, models
from app.db.base import EPOCH, MICROSECOND, now
from app.db.tables import Score, Section
from app.service import Served, Service
from models.audio import Audio, decode
from models.model import Verdict


def record(
    service: Service, machine: str, section_name: str, upload: clips.Upload, recorded_at: datetime | None
) -> Score:
    """Judge a clip, and keep both it and the verdict."""
    with service.db.read() as db:
        section = lookup.section(db, machine, section_name)
        served = models.served(service, db, section.machine.type)
    if served and section.id not in served.section_ids:
        served = None
    audio = decode(upload.file)
    verdict = _judge(served, section, audio)
    recorded_at = recorded_at or now()
    with clips.storing(service, section, upload, audio, clips.Description(recorded_at=recorded_at)) as (db, clip):
        db.add(clip)
        db.flush()
        score = Score(
            section=clip.section,
            clip_id=clip.id,
            model_id=served and served.id,
            recorded_at=recorded_at,
            **vars(verdict) | {"explanation": verdict.explanation and verdict.explanation.model_dump()},
        )
        db.add(score)
    return score


def _judge(served: Served | None, section: Section, audio: Audio) -> Verdict:
    if served:
        return served.model.judge(section.path, audio)
    if audio.defect:
        return Verdict("unusable", reason=audio.defect)
    reason = f"This section has no model yet. Upload normal clips, then train {section.machine.type.name!r}."
    return Verdict("learning", reason=reason)


def remove(service: Service, score_id: int) -> None:
    with service.db.write() as db:
        db.delete(lookup.by_id(db, Score, score_id))


@dataclass(frozen=True)
class Bucket:
    """The scores of one stretch of time. The highest stands for them, so that no spike is lost."""

    start: datetime
    end: datetime
    clips: int
    score: float | None
    threshold: float | None
    anomalous: int
    off: int
    unusable: int


def history(
    db: Session, section: Section, since: datetime | None, until: datetime | None, buckets: int
) -> list[Bucket]:
    own = Score.section_id == section.id
    since = since or db.scalar(select(func.min(Score.recorded_at)).where(own))
    until = until or db.scalar(select(func.max(Score.recorded_at)).where(own))
    if not since or not until or until < since:
        return []
    width = (until - since) // MICROSECOND // buckets + 1
    place = ((type_coerce(Score.recorded_at, BigInteger) - (since - EPOCH) // MICROSECOND) // width).label("place")
    query = select(
        func.min(Score.recorded_at),
        func.max(Score.recorded_at),
        func.count(),
        func.max(Score.score),
        func.max(Score.threshold),
        *(func.count(case((Score.status == status, 1))) for status in ("anomalous", "off", "unusable")),
        place,
    )
    rows = db.execute(query.where(own, Score.recorded_at.between(since, until)).group_by("place").order_by("place"))
    return [Bucket(*row[:-1]) for row in rows]  # type: ignore[arg-type]
