"""A clip that is uploaded to be judged."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.archive import retention
from app.db import lookup
from app.db.base import now
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip
from app.errors import Conflict
from app.infra.staged_files import StagedFile
from app.intake.uploads import Arrival, Destination, Upload
from app.monitoring import monitor
from app.plant import self_learning
from app.service import Service
from models.baseline.quality import FADED
from models.scoring.artifacts import CorruptArtifact
from models.scoring.verdict import Verdict
from models.sound.signal import Signal
from models.sound.vibration.indicators import Measurement, measure

_AT_REST = 0.01  # of the usual speed; a tachometer seldom reads exactly 0


@dataclass(frozen=True)
class ScoreRequest:
    """An upload's metadata."""

    recorded_at: datetime | None = None
    running: bool | None = None  # whether the machine should be
    rpm: float | None = None  # as it was measured
    learn: bool = True  # whether a section that learns by itself may take it
    trial: bool = False
    idempotency_key: str | None = None

    @property
    def should_run(self) -> bool | None:
        """A stop that is measured is expected, unless the upload says otherwise."""
        return False if self.running is None and self.rpm == 0 else self.running

    def judge(
        self, service: Service, section: Destination, upload: Upload, signal: Signal, file: StagedFile
    ) -> "JudgedUpload":
        if section.keeps_routine_audio and retention.has_room(service, routine=True):
            file.keep()
        plant = section.operating_point(service, self.recorded_at)  # the upload's own values win
        rpm = plant.rpm if self.rpm is None else self.rpm
        metadata = replace(
            self,
            rpm=0.0 if rpm and rpm < _AT_REST * _slowest(section) else rpm,
            running=plant.running if self.running is None else self.running,
        )
        measured = measure(signal, metadata.rpm or section.rpm, section.limits)
        zone = measured.zone if measured else None
        verdict = metadata._verdict(section, signal, turning=bool(metadata.rpm) or zone in ("C", "D"))
        flagged = Score(status=verdict.status, score=verdict.score, threshold=verdict.threshold, zone=zone).flagged
        if not file.is_kept and (flagged or zone == "C") and retention.has_room(service):
            file.keep()
        arrival = Arrival.of(section.id, upload, signal, file)
        rms = _rms(signal) if flagged and (signal.is_vibration or not section.sensor.handheld) else None
        return JudgedUpload(arrival, metadata, verdict, section.served.id if section.served else None, measured, rms)

    def _verdict(self, section: Destination, signal: Signal, turning: bool) -> Verdict:
        if section.served:
            try:
                verdict = section.served.model.judge(section.served.key, signal, self.rpm or section.rpm, turning)
            except CorruptArtifact as damage:  # the clip is kept, and the section shows that it is not being watched
                return Verdict("unusable", reason=str(damage))
        elif defect := signal.audio().defect:
            return Verdict("unusable", reason=defect)
        else:
            reason = f"This section has no model yet. Upload normal clips, then train {section.machine_type!r}."
            verdict = Verdict("learning", reason=reason)
        if self.rpm == 0 and verdict.status != "unusable":
            verdict = Verdict("off", reason="The upload says that the shaft stands.")
        if self.running is False and verdict.status in ("anomalous", "learning"):
            return Verdict("off", reason="The upload says that the machine should not be running.")
        if self.running and verdict.status == "off":
            return replace(verdict, reason=f"An unexpected stop: the machine should be running. {verdict.reason}")
        return verdict


@dataclass(frozen=True)
class JudgedUpload:
    arrival: Arrival
    metadata: ScoreRequest
    verdict: Verdict
    model_id: int | None
    measured: Measurement | None
    rms: float | None

    @property
    def file(self) -> StagedFile:
        return self.arrival.file

    def write(self, db: Session) -> tuple[Score, bool]:
        """Keep the verdict, and add it to the section's evidence."""
        clip, metadata, verdict = self.arrival.clip(db), self.metadata, self.verdict
        if earlier := _retried(db, clip, metadata.idempotency_key):
            return earlier, clip in db and clip.audio == self.file.key
        recorded_at = metadata.recorded_at or now()  # in its turn, so that no upload is late for having been overtaken
        if not clip.id:
            clip.recorded_at, clip.rpm = recorded_at, metadata.rpm or None
        db.add(clip)
        learn, running = metadata.learn and not metadata.trial, metadata.should_run
        if clip.section.learn_days and learn and verdict.reason == FADED:
            verdict = Verdict("learning")  # a provisional model has not heard every quieter way of running
        zone = self.measured.zone if self.measured else None
        reason = self_learning.offer(db, clip, verdict.status, recorded_at, running, zone) if learn else None
        if reason and verdict.status not in ("off", "unusable"):
            verdict = replace(
                verdict, status="learning", reason=reason + " Scores are provisional." * bool(self.model_id)
            )
        figures = {}
        if self.measured:
            figures = self.measured.plain() | {"velocity": self.measured.velocity}
            verdict = verdict.remarked(self.measured.warning)
        score = Score(
            section=clip.section,
            clip=clip,
            name=clip.name,
            trial=metadata.trial,
            model_id=self.model_id,
            recorded_at=recorded_at,
            rpm=metadata.rpm,
            rms=self.rms,
            idempotency_key=metadata.idempotency_key,
            audio_kept=clip.audio is not None,
            **verdict.plain(),
            **figures,
        )
        db.add(score)
        if not score.trial:
            monitor.observe(db, score, running)
        return score, clip.audio == self.file.key


def _slowest(section: Destination) -> float:
    """The lowest speed at which it is known to run; 0 if none is."""
    learned = section.served and section.served.entry.speeds
    return learned[0] if learned else section.rpm or 0.0


def _rms(signal: Signal) -> float:
    usable = (audio.samples for audio in signal.each() if not audio.defect)  # they have no offset
    return max((math.sqrt(samples @ samples / len(samples)) for samples in usable), default=0.0)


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
