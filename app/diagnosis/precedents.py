"""Whether it has happened before: known faults, and earlier alarms, that changed a sound in the same way."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, undefer

from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.monitoring import Alarm
from app.db.tables.plant import Clip, Machine, Section
from app.diagnosis import excerpts, sources
from app.diagnosis.analysis import Analysis, Setup
from app.service import Service
from models.diagnosis.diagnose import same_fault
from models.diagnosis.findings import Finding
from models.diagnosis.signature import Signature, likeness

_ALARMS = 200  # the latest of a machine type
_FAULTS, _CLIPS = 24, 4  # labelled faults, each a cause in a section; and clips of each
_CLEAR = 0.02  # of likeness, by which a cause must beat every other
_RECORDINGS = 3  # of an alarm
_SIGNATURE_BYTES = 5_000
_SAME_RATE = 0.9  # the likeness of two faults that repeat alike. As a fault grows, it rings other resonances
_EARLIER = 20  # of a section's own faults


@dataclass(frozen=True)
class SoundsLike:
    """A known fault of the same machine type that changed its section's sound in the same way."""

    cause: str | None
    note: str | None
    alarm_id: Annotated[int | None, Field(description="The alarm that was resolved as this fault")]
    clip_id: Annotated[int | None, Field(description="Or a clip that was labelled with it")]
    machine: str
    section: str
    at: datetime
    likeness: Annotated[float, Field(description="At most 1")]


@dataclass(frozen=True)
class Case:
    """The alarm or the clip whose precedents are looked for. It is never its own."""

    section: Section
    signatures: Sequence[Signature]
    findings: Sequence[Finding]
    alarm_id: int | None = None
    clip_id: int | None = None

    def likeness(self, section_id: int, signatures: Sequence[Signature], findings: Sequence[Finding]) -> float:
        """Two faults that name different parts are not alike, however they sound."""
        if len({_part(self.findings), _part(findings)} - {None}) > 1:
            return 0.0
        same = same_fault(self.findings, findings, in_hertz=section_id == self.section.id)
        return round(max(likeness(excerpts.spread(self.signatures, _RECORDINGS), signatures), _SAME_RATE * same), 3)


def alarms_like(db: Session, case: Case) -> list[tuple[Alarm, float]]:
    """Of its machine type, the most alike first."""
    rows = select(Alarm, AlarmDiagnosis).join(AlarmDiagnosis, AlarmDiagnosis.alarm_id == Alarm.id)
    rows = rows.where(_of_type(Alarm, case.section.machine.type_id), Alarm.id != case.alarm_id)
    rows = rows.options(undefer(AlarmDiagnosis.signature)).order_by(Alarm.id.desc()).limit(_ALARMS)
    found = []
    for alarm, row in db.execute(rows):
        signatures = excerpts.spread(sources.signatures(row), _RECORDINGS)
        if alike := case.likeness(alarm.section_id, signatures, sources.findings(row)):
            found.append((alarm, alike))
    return sorted(found, key=lambda pair: -pair[1])


def earlier_faults(db: Session, alarm: Alarm) -> Sequence[Alarm]:
    """Of its own section, however they sounded. The latest comes first."""
    faults = select(Alarm).filter_by(section_id=alarm.section_id, verdict="fault")
    return db.scalars(
        faults.where(Alarm.raised_at < alarm.raised_at).order_by(Alarm.raised_at.desc()).limit(_EARLIER)
    ).all()


def sounds_like(service: Service, db: Session, case: Case, alarms: list[tuple[Alarm, float]]) -> SoundsLike | None:
    """The known fault that is most alike, unless another cause fits as well. `alarms` are those like it."""
    if not case.signatures:
        return None
    found = [
        SoundsLike(a.cause, a.note, a.id, None, a.section.machine.name, a.section.name, a.raised_at, alike)
        for a, alike in alarms
        if a.verdict == "fault"
    ]
    found = sorted([*found, *_labelled(service, db, case)], key=lambda one: (not one.cause, -one.likeness))
    if not found:
        return None
    best = found[0]
    rivals = [one for one in found if one.cause and _spelling(one.cause) != _spelling(best.cause or "")]
    return None if rivals and best.likeness - rivals[0].likeness < _CLEAR else best


def causes(db: Session, type_id: int | None) -> list[str]:
    """Those given so far, the most used first. A cause's clips in one section count once."""
    of_alarms = select(Alarm.cause).where(Alarm.cause != "", _of_type(Alarm, type_id))
    of_clips = select(Clip.cause, Clip.section_id).where(_caused(type_id)).distinct()
    counts = Counter([*db.scalars(of_alarms), *db.scalars(of_clips)])
    return sorted((cause for cause in counts if cause), key=lambda cause: (-counts[cause], cause))


def _spelling(cause: str) -> list[str]:
    return cause.casefold().split()


def _part(findings: Sequence[Finding]) -> str | None:
    return next((finding.kind for finding in findings if finding.names_a_part), None)


def _of_type(table: type[Alarm | Clip], type_id: int | None) -> ColumnElement[bool]:
    sections = select(Section.id).join(Section.machine)
    return table.section_id.in_(sections.where(Machine.type_id == type_id) if type_id else sections)


def _caused(type_id: int | None) -> ColumnElement[bool]:
    """Clips that were given a cause by themselves. An alarm speaks for those that it labelled."""
    by_alarm = select(Alarm.id).where(Alarm.id == Clip.labelled_by_alarm, Alarm.cause == Clip.cause).exists()
    return (Clip.label == "anomaly") & (Clip.cause != "") & ~by_alarm & _of_type(Clip, type_id)


def _labelled(service: Service, db: Session, case: Case) -> Iterator[SoundsLike]:
    usable = _caused(case.section.machine.type_id) & Clip.audio.is_not(None) & (Clip.id != case.clip_id)
    faults = defaultdict(list)
    for row in db.execute(select(Clip.id, Clip.section_id, Clip.cause).where(usable).order_by(Clip.id.desc())):
        faults[row.section_id, row.cause].append(row.id)
    for fault in sorted(faults, key=lambda fault: fault[0] != case.section.id)[:_FAULTS]:
        clips = db.scalars(
            select(Clip).where(Clip.id.in_(excerpts.spread(faults[fault], _CLIPS))).order_by(Clip.id)
        ).all()
        if alike := case.likeness(fault[0], *_analysed(service, db, clips, any(one.order for one in case.findings))):
            clip, section = clips[-1], clips[-1].section
            when = clip.recorded_at or clip.created_at
            yield SoundsLike(clip.cause, None, None, clip.id, section.machine.name, section.name, when, alike)


def _analysed(
    service: Service, db: Session, clips: Sequence[Clip], with_findings: bool
) -> tuple[list[Signature], list[Finding]]:
    """Findings are slower to make, and only their orders are compared."""
    section = clips[0].section
    setup = Setup.of(section)

    def analyse() -> tuple[list[Signature], list[Finding]]:
        analysis = Analysis.of(service, db, setup, [*map(excerpts.Subject, clips)])
        return analysis.signatures, analysis.findings if with_findings else []

    normal = select(func.count(), func.max(Clip.id)).filter_by(section_id=section.id, label="normal")
    key = section.key, setup, section.sensor, *db.execute(normal).one(), *((c.digest, c.rpm) for c in clips)
    return service.cache.get(("fault", with_findings, *key), analyse, lambda found: _SIGNATURE_BYTES * len(found[0]))
