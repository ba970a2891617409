"""What an alarm's scores and clips add up to."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
from pydantic import BaseModel
from sqlalchemy import BigInteger, ColumnElement, case, func, select, type_coerce
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MICROSECOND, now
from app.db.tables.diagnosis import SEVERITIES
from app.db.tables.monitoring import Alarm, Score, its_scores
from app.db.tables.plant import Clip
from app.diagnosis.analysis import Analysis
from app.service import Service
from models.diagnosis.messages import sentence
from models.diagnosis.trend import Trend, grade, sustained

_CLIPS = 8  # that are analysed together
_GROWN, _AGED = 1.5, timedelta(hours=6)  # times as many scores, or the time, that call for another analysis
_LATEST = 2_000  # scores that a grade is taken from at a time
_TREND_SPAN, _TREND_POINTS = timedelta(days=14), 64

# A threshold that is looser than the default one flags more clips, but makes no fault worse.
_MULTIPLE = Score.score / case((Score.threshold > 1, Score.threshold), else_=1.0)


class Basis(BaseModel):
    """What a stored diagnosis rests on."""

    scores: int = 0  # flagged ones
    setup: list[Any] | None = None  # the section's speed and bearing

    # The last analysis of its audio:
    analysed_scores: int = 0
    analysed_at: datetime = EPOCH
    clips: int = 0
    rpm: float | None = None
    headline: str = ""


def assess(service: Service, db: Session, alarm: Alarm) -> dict[str, Any]:
    """The values for its row. Those from audio are left out unless something calls for a new analysis."""
    kept, ended, flagged = alarm.diagnosis, alarm.ended_at is not None, _flagged(alarm)
    before = Basis.model_validate(kept.basis) if kept else Basis()
    basis = before.model_copy(update=_present(db, alarm, before))
    latest = select(_MULTIPLE).where(flagged).order_by(Score.recorded_at.desc()).limit(_LATEST)
    levels = sustained(np.array(db.scalars(latest).all()[::-1] or [max(1.0, alarm.peak)]))
    severity, trend = grade(levels.max()), _trend(db, flagged)
    multiple = float(levels.max() if ended else levels[-1])

    worse = not kept or severity > SEVERITIES.index(kept.severity)
    grown = basis.scores >= _GROWN * basis.analysed_scores or now() - basis.analysed_at > _AGED
    # Once it is called normal, its clips are among those that they would be compared with.
    more = basis.scores > basis.analysed_scores and alarm.verdict in (None, "fault")
    due = basis.setup != before.setup or (more and (worse or grown or ended))
    analysed = _analyse(service, db, alarm, basis) if due else {}
    return analysed | {
        "summary": sentence(basis.headline, multiple, None if ended else trend),
        "severity": SEVERITIES[severity],
        "times_threshold": round(multiple, 2),
        "trend": trend.direction,
        "doubling_hours": trend.doubling_hours,
        "basis": basis.model_dump(mode="json"),
        "final": ended,
    }


def is_outdated(db: Session, alarm: Alarm) -> bool:
    if not (kept := alarm.diagnosis) or kept.final != (alarm.ended_at is not None):
        return True
    basis = Basis.model_validate(kept.basis)
    return basis != basis.model_copy(update=_present(db, alarm, basis))


def _flagged(alarm: Alarm) -> ColumnElement[bool]:
    return its_scores(alarm) & Score.score.is_not(None)


def _present(db: Session, alarm: Alarm, before: Basis) -> dict[str, Any]:
    """A bearing that is entered later explains an open alarm. It may not be the one of an alarm long dealt with."""
    setup = (alarm.resolved_at and before.setup) or [alarm.section.rpm, alarm.section.bearing]
    return {"scores": db.scalar(select(func.count()).where(_flagged(alarm))), "setup": setup}


def _analyse(service: Service, db: Session, alarm: Alarm, basis: Basis) -> dict[str, Any]:
    """Analyse its clips, and note that in `basis`. What is known stays if their audio has gone meanwhile."""
    analysis = Analysis.of(service, db, alarm.section, _sample(db, _flagged(alarm)))
    basis.analysed_scores, basis.analysed_at = basis.scores, now()
    if len(analysis.pairs) < min(basis.clips, _CLIPS // 2):
        return {}
    basis.clips, basis.rpm, basis.headline = len(analysis.pairs), analysis.rpm, analysis.headline
    return {
        "findings": [finding.model_dump(mode="json") for finding in analysis.findings],
        "signature": [signature.model_dump(mode="json") for signature in analysis.signatures],
        "spectra": plots.model_dump(mode="json") if (plots := analysis.plots) else None,
    }


def _trend(db: Session, flagged: ColumnElement[bool]) -> Trend:
    first, last = db.execute(select(func.min(Score.recorded_at), func.max(Score.recorded_at)).where(flagged)).one()
    if not first:
        return Trend()
    first = max(first, last - _TREND_SPAN)
    since = type_coerce(Score.recorded_at, BigInteger) - (first - EPOCH) // MICROSECOND
    place = (since // ((last - first) // MICROSECOND // _TREND_POINTS + 1)).label("place")
    means = select(func.avg(since), func.avg(_MULTIPLE), place).where(flagged, Score.recorded_at >= first)
    times, multiples, _ = np.array(db.execute(means.group_by("place").order_by("place")).all(), float).T
    return Trend.of(times / (timedelta(hours=1) / MICROSECOND), multiples)


def _sample(db: Session, flagged: ColumnElement[bool]) -> list[Score]:
    """From each part of the alarm a high score, but not the highest: that may be an outlier."""
    query = select(Score.id, Score.score).join(Score.clip).where(flagged, Clip.audio.is_not(None))
    rows = np.array(db.execute(query.order_by(Score.recorded_at)).all(), object).reshape(-1, 2)
    parts = [part for part in np.array_split(rows, _CLIPS) if len(part)]
    ids = [part[np.argsort(part[:, 1])[3 * len(part) // 4], 0] for part in parts]
    return [*db.scalars(select(Score).where(Score.id.in_(ids)).order_by(Score.recorded_at))]
