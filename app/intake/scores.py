"""Scores: one clip judged by one model."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.archive import retention
from app.db import lookup
from app.db.base import now
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip
from app.errors import Conflict
from app.infra.group_commit import Parcel
from app.intake.uploads import Destination, Upload, destination, parcel
from app.monitoring import state
from app.plant import baselines
from app.service import Service
from models.scoring.model import Verdict
from models.scoring.parts import CorruptPart
from models.sound.audio import Audio, decode


@dataclass(frozen=True)
class Circumstances:
    """What an upload says about itself."""

    recorded_at: datetime | None = None
    running: bool | None = None  # whether the machine should be
    idempotency_key: str | None = None


def judged(service: Service, machine: str, section_name: str, upload: Upload, told: Circumstances) -> Parcel[Score]:
    """Judge a clip. Storing it keeps the verdict too, and adds that to the section's evidence."""
    section = destination(service, machine, section_name)
    served = section.served
    channel = served.model.manifest.sections[section.path].channel if served else section.channel
    audio = decode(upload.file, channel)
    verdict = _judge(section, audio, told.running)
    write = partial(_write, verdict=verdict, model_id=served.id if served else None, told=told)
    return parcel(section.id, upload, audio, write, retention.has_room(service, verdict.status != "anomalous"))


def _write(db: Session, clip: Clip, verdict: Verdict, model_id: int | None, told: Circumstances) -> Score:
    if earlier := _retried(db, clip, told.idempotency_key):
        return earlier
    recorded_at = told.recorded_at or now()  # in its turn, so that no upload is late for having been overtaken
    clip.recorded_at = clip.recorded_at or (None if clip.id else recorded_at)
    db.add(clip)
    learning = baselines.learn(db, clip, verdict.status, recorded_at, told.running)
    if learning and verdict.status not in ("off", "unusable"):
        reason = f"The section learns its normal sound until {clip.section.learn_until:%Y-%m-%d %H:%M} UTC."
        verdict = replace(verdict, status="learning", reason=reason + " Scores are provisional." * bool(model_id))
    score = Score(
        section=clip.section,
        clip=clip,
        model_id=model_id,
        recorded_at=recorded_at,
        idempotency_key=told.idempotency_key,
        audio_kept=clip.audio is not None,
        **vars(verdict) | {"explanation": verdict.explanation and verdict.explanation.model_dump()},
    )
    db.add(score)
    state.observe(db, score, told.running)
    return score


def _judge(section: Destination, audio: Audio, running: bool | None) -> Verdict:
    served = section.served
    if audio.defect:
        return Verdict("unusable", reason=audio.defect)
    try:
        verdict = served.model.judge(section.path, audio) if served else Verdict("learning")
    except CorruptPart as damage:  # the clip is kept, and the section shows that it is not being watched
        return Verdict("unusable", reason=str(damage))
    if running is False and verdict.status in ("anomalous", "learning"):
        return Verdict("off", reason="The upload says that the machine should not be running.")
    if running and verdict.status == "off":
        return replace(verdict, reason=f"An unexpected stop: the machine should be running. {verdict.reason}")
    if not served:
        reason = f"This section has no model yet. Upload normal clips, then train {section.machine_type!r}."
        return replace(verdict, reason=reason)
    return verdict


def _retried(db: Session, clip: Clip, key: str | None) -> Score | None:
    earlier = db.scalar(select(Score).filter_by(section_id=clip.section_id, idempotency_key=key)) if key else None
    if earlier and (not clip.id or earlier.clip_id != clip.id):
        raise Conflict(
            f"This Idempotency-Key came before (score {earlier.id}), with other or deleted audio. "
            "Use a new key for each clip."
        )
    return earlier


def remove(service: Service, score_id: int) -> None:
    with service.db.write() as db:
        db.delete(score := lookup.by_id(db, Score, score_id))
        db.flush()
        state.recount(db, score.section)
