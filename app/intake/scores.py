"""A clip that is uploaded to be judged."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import BinaryIO

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.archive import retention
from app.db import lookup
from app.db.base import now
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip
from app.errors import Conflict
from app.intake.uploads import Arrival, Destination, Upload
from app.monitoring import watch
from app.plant import self_learning
from app.service import Service
from models.baseline.condition import FADED
from models.scoring.model import Verdict
from models.scoring.parts import CorruptPart
from models.sound.audio import Audio, decode


@dataclass(frozen=True)
class Circumstances:
    """What an upload says about itself."""

    recorded_at: datetime | None = None
    running: bool | None = None  # whether the machine should be
    rpm: float | None = None
    learn: bool = True  # whether a section that learns by itself may take it
    idempotency_key: str | None = None


@dataclass(frozen=True)
class JudgedUpload:
    arrival: Arrival
    told: Circumstances
    verdict: Verdict
    model_id: int | None

    def write(self, db: Session) -> tuple[Score, bool]:
        """Keep the verdict, and add it to the section's evidence."""
        clip, told, verdict = self.arrival.clip(db), self.told, self.verdict
        if earlier := _retried(db, clip, told.idempotency_key):
            return earlier, clip in db and clip.audio == self.arrival.key
        recorded_at = told.recorded_at or now()  # in its turn, so that no upload is late for having been overtaken
        if not clip.id:
            clip.recorded_at, clip.rpm = recorded_at, told.rpm
        db.add(clip)
        if clip.section.learn_days and told.learn and verdict.reason == FADED:
            verdict = Verdict("learning")  # a provisional model has not heard every quieter way of running
        reason = self_learning.offer(db, clip, verdict.status, recorded_at, told.running) if told.learn else None
        if reason and verdict.status not in ("off", "unusable"):
            verdict = replace(
                verdict, status="learning", reason=reason + " Scores are provisional." * bool(self.model_id)
            )
        score = Score(
            section=clip.section,
            clip=clip,
            model_id=self.model_id,
            recorded_at=recorded_at,
            rpm=told.rpm,
            idempotency_key=told.idempotency_key,
            audio_kept=clip.audio is not None,
            **verdict.plain(),
        )
        db.add(score)
        watch.observe(db, score, told.running)
        return score, clip.audio == self.arrival.key


def judged(service: Service, section: Destination, upload: Upload, told: Circumstances) -> JudgedUpload:
    served = section.served
    audio = decode(upload.file, served.model.manifest.sections[section.path].channel if served else section.channel)
    told = replace(told, rpm=told.rpm or section.rpm)
    verdict = _judge(section, audio, upload.file, told)
    routine = verdict.status != "anomalous"
    keep_audio = (section.keeps_routine_audio or not routine) and retention.has_room(service, routine)
    return JudgedUpload(Arrival.of(section.id, upload, audio, keep_audio), told, verdict, served.id if served else None)


def _judge(section: Destination, audio: Audio, file: BinaryIO, told: Circumstances) -> Verdict:
    served = section.served
    if audio.defect:
        return Verdict("unusable", reason=audio.defect)
    try:
        verdict = served.model.judge(section.path, audio, told.rpm, file) if served else Verdict("learning")
    except CorruptPart as damage:  # the clip is kept, and the section shows that it is not being watched
        return Verdict("unusable", reason=str(damage))
    if told.running is False and verdict.status in ("anomalous", "learning"):
        return Verdict("off", reason="The upload says that the machine should not be running.")
    if told.running and verdict.status == "off":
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
        watch.remove_score(db, lookup.by_id(db, Score, score_id))
