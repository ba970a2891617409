from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app.api.access import READ, Reader, Stethos
from app.api.fields import Id, In, Name, Text
from app.api.routes.alarms import AlarmOut
from app.api.routes.sections import SECTION
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.diagnosis import Severity, Trend
from app.db.tables.monitoring import Score
from app.diagnosis import alarms, assessment, baselines, bearings, excerpts, precedents, sources
from app.diagnosis.analysis import Analysis, Setup
from app.diagnosis.assessment import Basis
from app.diagnosis.levels import Level, Unheard
from app.diagnosis.precedents import Case, SoundsLike
from app.service import Service
from models.diagnosis.bearing import Bearing
from models.diagnosis.findings import Finding
from models.diagnosis.messages import sentence
from models.diagnosis.plots import Plots

router = new_router("Diagnosis")

_EARLIER = 5  # alarms


class Diagnosis(BaseModel):
    summary: str = Field(description="One sentence")
    findings: list[Finding] = Field(description="Strongest first; none if nothing specific was found")
    sounds_like: SoundsLike | None
    rpm: float | None = Field(description="The shaft's speed that orders refer to")


class EarlierAlarm(AlarmOut):
    alike: bool = Field(True, description="False for a fault of the same section that sounded otherwise")


class AlarmDiagnosisOut(Diagnosis):
    severity: Severity = Field(description="The highest grade that it has reached")
    times_threshold: float | None = Field(description="Now, if it is heard; at its worst, once it has ended")
    level: Level | None = Field(description="When it was last heard; at its worst, once it has ended")
    unheard: Unheard | None = Field(description="Why it is not heard now")
    bearings: list[Bearing] = Field(description="Those that its clips were held against")
    settable: list[str] = Field(description="Which of the section's `rpm` and `bearing` it would still take up")
    trend: Trend | None = Field(description="Null while there are too few scores to tell")
    doubling_hours: float | None
    clips: int = Field(description="How many were analysed")
    source_alarm_id: int | None = Field(description="The alarm whose fault this one probably only hears")
    together: list[AlarmOut] = Field(description="Other alarms of its machine or area that hear it, the source first")
    earlier: list[EarlierAlarm] = Field(description="Like alarms of its machine type; then its section's other faults")
    updated_at: datetime


class CauseFilters(In):
    machine_type: Name | None = None
    machine: Name | None = Field(None, description="Stands for its type")


@router.get("/scores/{id}/diagnosis", dependencies=READ)
def diagnose_score(service: Stethos, db: Reader, id: Id) -> Diagnosis:
    """What differs from the section's normal sound, and what that commonly means."""
    score = lookup.by_id(db, Score, id)
    if reason := _nothing_to_diagnose(score):
        return Diagnosis(summary=reason, findings=[], sounds_like=None, rpm=None)
    analysis = _analysis(service, db, score)
    case = Case(score.section, analysis.signatures, analysis.findings, clip_id=score.clip_id)
    threshold = 0 if score.status == "learning" else score.threshold or 0
    multiple = score.score / threshold if score.score is not None and threshold > 0 else None
    return Diagnosis(
        summary=sentence(analysis.headline, multiple),
        findings=analysis.findings,
        sounds_like=precedents.sounds_like(service, db, case, precedents.alarms_like(db, case)),
        rpm=analysis.rpm,
    )


@router.get("/scores/{id}/spectra", dependencies=READ)
def get_score_spectra(service: Stethos, db: Reader, id: Id, axis: Text | None = None) -> Plots | None:
    """Its spectra beside the normal ones, and of vibration the waveform of one `axis`. Null if its audio has gone."""
    score = lookup.by_id(db, Score, id)
    return None if _nothing_to_diagnose(score) else _analysis(service, db, score).plots(axis)


@router.get("/alarms/{id}/diagnosis", dependencies=READ)
def diagnose_alarm(service: Stethos, db: Reader, id: Id) -> AlarmDiagnosisOut:
    """From its clips together. It is kept after their audio has gone."""
    alarm, row = alarms.current(service, db, id)
    findings, basis = sources.findings(row), Basis.model_validate(row.basis)
    case = Case(alarm.section, sources.signatures(row), findings, alarm_id=id)
    alike, together = precedents.alarms_like(db, case), sources.together(db, row)
    earlier = [other for other, _ in alike if other.raised_at <= alarm.raised_at and other not in together]
    faults = precedents.earlier_faults(db, alarm)
    listed = dict.fromkeys([*earlier[:_EARLIER], *faults])
    return AlarmDiagnosisOut(
        **{name: getattr(row, name) for name in AlarmDiagnosisOut.model_fields if name in row.__table__.c},
        sounds_like=precedents.sounds_like(service, db, case, alike),
        rpm=basis.rpm,
        clips=basis.clips,
        level=basis.level,
        unheard=basis.unheard,
        bearings=[*basis.analysed_setup.bearings],
        settable=assessment.settable(db, alarm, basis),
        together=[*map(AlarmOut.model_validate, together)],
        earlier=[EarlierAlarm.model_validate(one).model_copy(update={"alike": one in earlier}) for one in listed],
    )


@router.get("/alarms/{id}/spectra", dependencies=READ)
def get_alarm_spectra(service: Stethos, db: Reader, id: Id) -> Plots | None:
    """Its clips' spectrum and envelope spectrum, beside the normal ones. Null if it had no audio."""
    _, row = alarms.current(service, db, id)
    return Plots.model_validate(row.spectra) if row.spectra else None


@router.get("/causes", dependencies=READ)
def list_causes(db: Reader, filters: Annotated[CauseFilters, Query()]) -> list[str]:
    """The causes that faults have been given, the most used first."""
    if filters.machine:
        return precedents.causes(db, lookup.machine(db, filters.machine).type_id)
    return precedents.causes(db, lookup.machine_type(db, filters.machine_type).id if filters.machine_type else None)


@router.get("/bearings", dependencies=READ)
def list_bearings(db: Reader) -> list[Bearing]:
    """Each bearing that a section has with a part number, so that its frequencies are entered only once."""
    return [bearing for _, bearing in sorted(bearings.known(db).items())]


@router.get(f"{SECTION}/baseline/diagnosis", dependencies=READ)
def diagnose_baseline(service: Stethos, db: Reader, machine: Name, section: Name) -> baselines.BaselineCheck:
    """Whether its healthy clips hold a clearly damaged bearing."""
    return baselines.check(service, db, lookup.section(db, machine, section))


def _analysis(service: Service, db: Session, score: Score) -> Analysis:
    return Analysis.of(service, db, Setup.of(score.section), excerpts.subjects(db, [score]))


def _nothing_to_diagnose(score: Score) -> str | None:
    """Why a clip says nothing about its machine's health."""
    if score.status == "off":
        return "Nothing to diagnose: the machine is switched off."
    if score.status == "unusable" and score.score is None:
        return "Nothing to diagnose: the clip is unusable."
    return None
