"""What an alarm's scores and clips add up to, and when that may have changed."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
from pydantic import BaseModel, model_validator
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH, now
from app.db.tables.diagnosis import SEVERITIES
from app.db.tables.monitoring import Alarm, Score, its_scores
from app.db.tables.plant import Clip
from app.diagnosis import excerpts, levels
from app.diagnosis.analysis import Analysis, Setup
from app.diagnosis.levels import Level, Unheard
from app.service import Service
from models.diagnosis.messages import sentence

_CLIPS = 8  # that are analysed together
_AGED, _LEAST_SPAN = timedelta(hours=6), timedelta(hours=1)  # after which later clips may sound otherwise
_MOVED = 1.25  # times the level, from which a sentence would read otherwise
_LONGER, _LONGEST_WAIT = 0.25, timedelta(minutes=1)  # a share of its span, or a time, that may show a new trend


class Basis(BaseModel):
    """What a stored diagnosis rests on."""

    scores: int = 0  # flagged ones
    setup: Setup | None = None
    own_setup: Setup | None = None  # the section's, until the alarm was resolved
    level: Level | None = None  # when it was last heard; at its worst, once it has ended
    unheard: Unheard | None = None

    # The last analysis of its audio:
    analysed_scores: int = 0
    analysed_at: datetime = EPOCH
    analysed_level: Level | None = None  # the worst until then
    analysed_setup: Setup = Setup()
    clips: int = 0
    rpm: float | None = None
    headline: str = ""

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        """Release 0.2.0 kept one setup, with one bearing."""
        if stored.get("setup") and "own_setup" not in stored:
            rpm, bearing = stored["setup"]
            return stored | dict.fromkeys(("setup", "own_setup", "analysed_setup"), (rpm, [bearing] if bearing else []))
        return stored


def assess(service: Service, db: Session, alarm: Alarm) -> dict[str, Any]:
    """The values for its row. Those from audio are left out unless something calls for a new analysis."""
    kept, ended = alarm.diagnosis, alarm.ended_at is not None
    before = Basis.model_validate(kept.basis) if kept else Basis()
    basis = before.model_copy(update=_present(db, alarm, before))
    worst, trend = levels.worst(db, alarm), levels.trend(db, alarm)
    level = basis.level = worst if ended else basis.level or worst
    severity, then = levels.severity(alarm, worst), basis.analysed_level or worst

    worse = not kept or severity > SEVERITIES.index(kept.severity) or not worst.is_near(then, 2)
    few = basis.analysed_scores < _CLIPS
    later = worst.at - then.at >= max(_LEAST_SPAN, then.at - alarm.evidence_since) or now() - basis.analysed_at > _AGED
    # Once it is called normal, its clips are among those that they would be compared with.
    more = basis.scores > basis.analysed_scores and alarm.verdict in (None, "fault")
    analysed = {}
    if basis.setup != before.setup or (more and (worse or few or later or ended)):
        basis.analysed_scores, basis.analysed_at, basis.analysed_level = basis.scores, now(), worst
        analysed = _analyse(service, db, alarm, basis)
    shown = None if ended else trend
    return analysed | {
        "summary": sentence(basis.headline, level.times_threshold, shown, level.velocity, bool(basis.unheard)),
        "severity": SEVERITIES[severity],
        "times_threshold": None if basis.unheard else level.times_threshold,
        "trend": trend.direction,
        "doubling_hours": trend.doubling_hours,
        "basis": basis.model_dump(mode="json"),
        "final": ended,
    }


def is_outdated(db: Session, alarm: Alarm) -> bool:
    """In any way, however slight."""
    if not (kept := alarm.diagnosis) or kept.final != (alarm.ended_at is not None):
        return True
    basis = Basis.model_validate(kept.basis)
    return basis != basis.model_copy(update=_present(db, alarm, basis))


def may_have_news(db: Session, alarm: Alarm) -> bool:
    """A quick look, which spares the work while more clips only say the same."""
    if not (kept := alarm.diagnosis) or kept.final or alarm.ended_at or now() - kept.updated_at > _LONGEST_WAIT:
        return True
    basis, (level, unheard) = Basis.model_validate(kept.basis), levels.present(db, alarm)
    if not (level and basis.level) or unheard != basis.unheard or basis.analysed_scores < _CLIPS:
        return True
    longer = level.at - basis.level.at >= _LONGER * (basis.level.at - alarm.evidence_since)
    worse = levels.severity(alarm, level) > SEVERITIES.index(kept.severity)
    return longer or worse or not level.is_near(basis.level, _MOVED) or basis.setup != _setups(alarm, basis)["setup"]


def settable(db: Session, alarm: Alarm, basis: Basis) -> list[str]:
    """The section's settings that its diagnosis would still take up."""
    has_audio = select(Score.id).join(Score.clip).where(its_scores(alarm), Clip.audio.is_not(None))
    if alarm.verdict not in (None, "fault") or not db.scalar(has_audio.limit(1)):
        return []
    own = (alarm.resolved_at and basis.own_setup) or Setup()
    return [name for name, value in (("rpm", own.rpm), ("bearing", own.bearings)) if not value]


def _present(db: Session, alarm: Alarm, before: Basis) -> dict[str, Any]:
    level, unheard = (before.level, None) if alarm.ended_at else levels.present(db, alarm)
    scores = db.scalar(select(func.count()).where(its_scores(alarm)))
    return {"scores": scores, "level": level or before.level, "unheard": unheard, **_setups(alarm, before)}


def _setups(alarm: Alarm, before: Basis) -> dict[str, Setup | None]:
    """A resolved alarm keeps what it had, since the bearing may be another by now. What it lacked explains it still."""
    section = Setup.of(alarm.section)
    own = (alarm.resolved_at and before.own_setup) or section
    filled = own._replace(rpm=own.rpm or section.rpm, bearings=own.bearings or section.bearings)
    return {"own_setup": own, "setup": filled if alarm.verdict in (None, "fault") else before.setup or own}


def _analyse(service: Service, db: Session, alarm: Alarm, basis: Basis) -> dict[str, Any]:
    """Analyse its clips, and note that in `basis`. What is known stays if their audio has gone meanwhile."""
    analysis = Analysis.of(service, db, basis.setup or Setup(), excerpts.subjects(db, _sample(db, alarm)))
    if len(analysis.signatures) < min(basis.clips, _CLIPS // 2):
        return {}
    basis.clips, basis.rpm, basis.headline = len(analysis.signatures), analysis.rpm, analysis.headline
    basis.analysed_setup = analysis.setup
    return {
        "findings": [finding.model_dump(mode="json") for finding in analysis.findings],
        "signature": [signature.model_dump(mode="json") for signature in analysis.signatures],
        "spectra": plots.model_dump(mode="json") if (plots := analysis.plots()) else None,
    }


def _sample(db: Session, alarm: Alarm) -> list[Score]:
    """From each part of the alarm a high score, but not the highest: that may be an outlier."""
    query = select(Score.id, func.coalesce(Score.score, 0)).join(Score.clip).order_by(Score.recorded_at)
    rows = np.array(db.execute(query.where(its_scores(alarm), Clip.audio.is_not(None))).all(), object).reshape(-1, 2)
    parts = [part for part in np.array_split(rows, _CLIPS) if len(part)]
    ids = [part[np.argsort(part[:, 1])[3 * len(part) // 4], 0] for part in parts]
    return [*db.scalars(select(Score).where(Score.id.in_(ids)).order_by(Score.recorded_at))]
