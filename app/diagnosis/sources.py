"""Alarms on one machine, or in one area, that are one fault, heard in several places."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from app.db.tables.diagnosis import AlarmDiagnosis
from app.db.tables.monitoring import Alarm
from app.db.tables.plant import Machine, Section
from models.diagnosis.diagnose import harmonic_of, same_rate
from models.diagnosis.findings import Finding
from models.diagnosis.signature import Signature, likeness

_MOST = 50  # alarms
_SAME_SOUND = 0.005  # of a rate: air changes none, while two like machines differ by their slip
_STRONGER = 2.0  # times as high a score makes the later alarm the source
_RECORDINGS = 3  # the latest of each are compared


@dataclass(frozen=True)
class _Diagnosed:
    alarm: Alarm
    row: AlarmDiagnosis
    findings: list[Finding]
    signatures: list[Signature]

    def shares(self, other: "_Diagnosed") -> bool:
        if not _can_share(self.alarm, other.alarm):
            return False
        ours, theirs = ([f for f in one.findings if f.hertz][:1] for one in (self, other))
        if ours and theirs and self.alarm.section.machine_id != other.alarm.section.machine_id:
            return abs((ours[0].hertz or 0) / (theirs[0].hertz or 1) - 1) <= _SAME_SOUND
        if ours and theirs and same_rate(ours[0], theirs[0]):
            return True
        if ours and theirs and ours[0].names_a_part and theirs[0].names_a_part:
            return False
        return (
            self._picks_up(other)
            or other._picks_up(self)
            or bool(likeness(*(h.signatures[-_RECORDINGS:] for h in (self, other))))
        )

    def _picks_up(self, other: "_Diagnosed") -> bool:
        """Whether the other's impacts are heard here: faintly, or as tones, since a shaft blunts what it carries."""
        needed = max(2, len(self.signatures) / 3)
        return any(
            any(harmonic_of(finding, impacts) for finding in self.findings)
            or sum(signature.has_line(impacts.hertz) for signature in self.signatures) >= needed
            for impacts in other.findings
            if impacts.hertz and impacts.band
        )


def _can_share(one: Alarm, other: Alarm) -> bool:
    """They must sound at the same time. Only a microphone hears another machine."""
    if any(a.ended_at and a.ended_at < b.evidence_since for a, b in ((one, other), (other, one))):
        return False
    sections = one.section, other.section
    return sections[0].machine_id == sections[1].machine_id or not any(
        s.transducer and s.sensor.is_vibration for s in sections
    )


def regroup(db: Session, machine: Machine) -> None:
    """Give each open alarm of a machine and its area its likely source: the first, unless a later is far stronger."""
    own = Machine.id == machine.id
    query = select(Alarm, AlarmDiagnosis).join(AlarmDiagnosis, AlarmDiagnosis.alarm_id == Alarm.id).join(Alarm.section)
    query = query.join(Section.machine).where(Machine.area == machine.area if machine.area else own)
    query = query.where(Alarm.resolved_at.is_(None)).options(undefer(AlarmDiagnosis.signature))
    rows = db.execute(query.order_by(own.desc(), Alarm.id.desc()).limit(_MOST)).all()
    groups: list[list[_Diagnosed]] = []
    for alarm, row in sorted(rows, key=lambda pair: pair[0].evidence_since):
        one = _Diagnosed(alarm, row, findings(row), signatures(row))
        if group := next((group for group in groups if any(one.shares(other) for other in group)), None):
            group.append(one)
        else:
            groups.append([one])
    for group in groups:
        # A fault that comes through the shaft may score as high, but has lost the sharp impacts that name a part.
        near = [one for one in group if any(finding.names_a_part for finding in one.findings)] or group
        highest = max(one.alarm.peak for one in near)
        source = next(one for one in near if one.alarm.peak * _STRONGER >= highest)
        for one in group:
            if len(group) > 1:  # one whose source has been resolved keeps it
                one.row.source_alarm_id = None if one is source else source.alarm.id
            elif one.row.source_alarm_id in {alarm.id for alarm, _ in rows}:
                one.row.source_alarm_id = None


def findings(row: AlarmDiagnosis) -> list[Finding]:
    return [*map(Finding.model_validate, row.findings)]


def signatures(row: AlarmDiagnosis) -> list[Signature]:
    return [*map(Signature.model_validate, row.signature)]


def together(db: Session, row: AlarmDiagnosis) -> list[Alarm]:
    """The other alarms of its group, the source first."""
    source = row.source_alarm_id or row.alarm_id
    followers = select(AlarmDiagnosis.alarm_id).filter_by(source_alarm_id=source)
    others = select(Alarm).where(Alarm.id.in_(followers) | (Alarm.id == source), Alarm.id != row.alarm_id)
    return [*db.scalars(others.order_by(Alarm.id != source, Alarm.evidence_since))]
