from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from app.api.access import READ, Reader, Stethos
from app.api.fields import Id, In, Name
from app.api.routes.alarms import AlarmOut
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.diagnosis import Severity, Trend
from app.db.tables.monitoring import Score
from app.diagnosis import alarms, precedents, sources
from app.diagnosis.analysis import Analysis
from app.diagnosis.assessment import Basis
from app.diagnosis.precedents import Case, SoundsLike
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


class AlarmDiagnosisOut(Diagnosis):
    severity: Severity = Field(description="The highest grade that it has reached")
    times_threshold: float | None = Field(description="Now; or at its worst, once it has ended")
    trend: Trend | None = Field(description="Null while there are too few scores to tell")
    doubling_hours: float | None
    clips: int = Field(description="How many were analysed")
    source_alarm_id: int | None = Field(description="The alarm whose fault this one probably only hears")
    together: list[AlarmOut] = Field(description="The machine's other alarms with this signature, the source first")
    earlier: list[AlarmOut] = Field(description="Other alarms like it, of the same machine type, the most alike first")
    updated_at: datetime


class Whose(In):
    machine_type: Name | None = None
    machine: Name | None = Field(None, description="Stands for its type")


@router.get("/scores/{id}/diagnosis", dependencies=READ)
def diagnose_score(service: Stethos, db: Reader, id: Id) -> Diagnosis:
    """What differs from the section's normal sound, and what that commonly means."""
    score = lookup.by_id(db, Score, id)
    if reason := _nothing_to_diagnose(score):
        return Diagnosis(summary=reason, findings=[], sounds_like=None, rpm=None)
    analysis = Analysis.of(service, db, score.section, [score])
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
def get_score_spectra(service: Stethos, db: Reader, id: Id) -> Plots | None:
    """Its spectrum and envelope spectrum, beside the normal ones. Null if there is nothing to compare."""
    score = lookup.by_id(db, Score, id)
    return None if _nothing_to_diagnose(score) else Analysis.of(service, db, score.section, [score]).plots


@router.get("/alarms/{id}/diagnosis", dependencies=READ)
def diagnose_alarm(service: Stethos, db: Reader, id: Id) -> AlarmDiagnosisOut:
    """From its clips together. It is kept after their audio has gone."""
    alarm, row = alarms.current(service, db, id)
    findings, basis = [*map(Finding.model_validate, row.findings)], Basis.model_validate(row.basis)
    case = Case(alarm.section, sources.signatures(row), findings, alarm_id=id)
    alike, together = precedents.alarms_like(db, case), sources.together(db, row)
    earlier = [other for other, _ in alike if other.raised_at <= alarm.raised_at and other not in together]
    return AlarmDiagnosisOut(
        **{name: getattr(row, name) for name in AlarmDiagnosisOut.model_fields if name in row.__table__.c},
        sounds_like=precedents.sounds_like(service, db, case, alike),
        rpm=basis.rpm,
        clips=basis.clips,
        together=[*map(AlarmOut.model_validate, together)],
        earlier=[*map(AlarmOut.model_validate, earlier[:_EARLIER])],
    )


@router.get("/alarms/{id}/spectra", dependencies=READ)
def get_alarm_spectra(service: Stethos, db: Reader, id: Id) -> Plots | None:
    """Its clips' spectrum and envelope spectrum, beside the normal ones. Null if there was nothing to compare."""
    _, row = alarms.current(service, db, id)
    return Plots.model_validate(row.spectra) if row.spectra else None


@router.get("/causes", dependencies=READ)
def list_causes(db: Reader, whose: Annotated[Whose, Query()]) -> list[str]:
    """The causes that faults have been given, the most used first."""
    if whose.machine:
        return precedents.causes(db, lookup.machine(db, whose.machine).type_id)
    return precedents.causes(db, lookup.machine_type(db, whose.machine_type).id if whose.machine_type else None)


def _nothing_to_diagnose(score: Score) -> str | None:
    """Why a clip says nothing about its machine's health."""
    if score.status == "off":
        return "Nothing to diagnose: the machine is switched off."
    if score.status == "unusable" and score.score is None:
        return "Nothing to diagnose: the clip is unusable."
    return None
