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
from app.monitoring import monitor
from app.plant import self_learning
from app.service import Service
from models.baseline.quality import FADED
from models.scoring.artifacts import CorruptArtifact
from models.scoring.model import Verdict
from models.sound.audio import Audio, decode


@dataclass(frozen=True)
class Metadata:
    """What an upload says about itself."""

    recorded_at: datetime | None = None
    running: bool | None = None  # whether the machine should be
    rpm: float | None = None
    learn: bool = True  # whether a section that learns by itself may take it
    idempotency_key: str | None = None


@dataclass(frozen=True)
class JudgedUpload:
    arrival: Arrival
    metadata: Metadata
    verdict: Verdict
    model_id: int | None

    def write(self, db: Session) -> tuple[Score, bool]:
        """Keep the verdict, and add it to the section's evidence."""
        clip, metadata, verdict = self.arrival.clip(db), self.metadata, self.verdict
        if earlier := _retried(db, clip, metadata.idempotency_key):
            return earlier, clip in db and clip.audio == self.arrival.key
        recorded_at = metadata.recorded_at or now()  # in its turn, so that no upload is late for having been overtaken
        if not clip.id:
            clip.recorded_at, clip.rpm = recorded_at, metadata.rpm
        db.add(clip)
        if clip.section.learn_days and metadata.learn and verdict.reason == FADED:
            verdict = Verdict("learning")  # a provisional model has not heard every quieter way of running
        reason = (
            self_learning.offer(db, clip, verdict.status, recorded_at, metadata.running) if metadata.learn else None
        )
        if reason and verdict.status not in ("off", "unusable"):
            verdict = replace(
                verdict, status="learning", reason=reason + " Scores are provisional." * bool(self.model_id)
            )
        score = Score(
            section=clip.section,
            clip=clip,
            model_id=self.model_id,
            recorded_at=recorded_at,
            rpm=metadata.rpm,
            idempotency_key=metadata.idempotency_key,
            audio_kept=clip.audio is not None,
            **verdict.plain(),
        )
        db.add(score)
        monitor.observe(db, score, metadata.running)
        return score, clip.audio == self.arrival.key


def judged(service: Service, section: Destination, upload: Upload, metadata: Metadata) -> JudgedUpload:
    served = section.served
    audio = decode(upload.file, served.model.manifest.sections[section.path].channel if served else section.channel)
    metadata = replace(metadata, rpm=metadata.rpm or section.rpm)
    verdict = _judge(section, audio, upload.file, metadata)
    routine = verdict.status != "anomalous"
    keep_audio = (section.keeps_routine_audio or not routine) and retention.has_room(service, routine)
    return JudgedUpload(
        Arrival.of(section.id, upload, audio, keep_audio), metadata, verdict, served.id if served else None
    )


def _judge(section: Destination, audio: Audio, file: BinaryIO, metadata: Metadata) -> Verdict:
    served = section.served
    if audio.defect:
        return Verdict("unusable", reason=audio.defect)
    try:
        verdict = served.model.judge(section.path, audio, metadata.rpm, file) if served else Verdict("learning")
    except CorruptArtifact as damage:  # the clip is kept, and the section shows that it is not being watched
        return Verdict("unusable", reason=str(damage))
    if metadata.running is False and verdict.status in ("anomalous", "learning"):
        return Verdict("off", reason="The upload says that the machine should not be running.")
    if metadata.running and verdict.status == "off":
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
        monitor.remove_score(db, lookup.by_id(db, Score, score_id))
