"""Derive a section's state from its scores and people's decisions."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Integer = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Tally = sa.JSON(none_as_null=True)
ALARM = 14.0
LAST = 2**63 - 1


def upgrade() -> None:
    for name in ("pieces", "tally"):
        op.add_column("scores", sa.Column(name, sa.JSON()))
    for name in ("rpm", "seconds", "min_alarm_minutes"):
        op.add_column("scores", sa.Column(name, sa.Double()))
    op.add_column("scores", sa.Column("channel", Integer))
    op.add_column("scores", sa.Column("misdated", sa.Boolean(), nullable=False, server_default=sa.false()))
    for name in ("tally", "lag"):
        op.add_column("sections", sa.Column(name, sa.JSON()))
    for name in ("counted_to", "decided_to", "heard_at"):
        op.add_column("sections", sa.Column(name, sa.BigInteger()))
    op.add_column("sections", sa.Column("unusable_for", sa.String()))
    op.add_column("sections", sa.Column("unusual_stop", sa.Boolean(), nullable=False, server_default=sa.false()))
    decisions = op.create_table(
        "decisions",
        sa.Column("id", Integer, nullable=False),
        sa.Column("section_id", Integer, nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("alarm_id", Integer),
        sa.Column("since", sa.BigInteger()),
        sa.Column("peak", sa.Double()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["section_id"], ["sections.id"], name="fk_decisions_section_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_decisions"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_decisions_section_id", "decisions", ["section_id"])

    db = op.get_bind()
    sections, scores, alarms = (
        sa.Table(name, sa.MetaData(), *tally, autoload_with=db, resolve_fks=False)
        for name, tally in (
            ("sections", [sa.Column("tally", Tally)]),
            ("scores", [sa.Column("tally", Tally)]),
            ("alarms", []),
        )
    )
    for section in db.execute(sa.select(sections)).all():
        own = db.execute(sa.select(alarms).filter_by(section_id=section.id).order_by(alarms.c.raised_at)).all()
        kept = _carry_over(db, section, own, scores, decisions)
        db.execute(sections.update().filter_by(id=section.id).values(kept))
    for name in ("evidence", "evidence_since", "evidence_until", "evidence_seconds", "counted_after"):
        op.drop_column("sections", name)


def _carry_over(db: sa.Connection, section: Any, alarms: Any, scores: sa.Table, decisions: sa.Table) -> dict[str, Any]:
    """Give the scores the evidence that leads to the alarms as they stand, so that a late clip changes little."""
    own, time = scores.c.section_id == section.id, scores.c.recorded_at

    def mark(since: int, before: int, tally: list[Any] | None) -> None:
        db.execute(scores.update().where(own, time >= since, time < before).values(tally=tally))

    def decide(kind: str, at: int, **facts: Any) -> None:
        db.execute(decisions.insert().values(section_id=section.id, kind=kind, at=at, **facts))
        decided.append(at)

    decided: list[int] = []
    for alarm in alarms:
        mark(alarm.evidence_since, alarm.raised_at, _tally("calm", ALARM / 2, alarm.evidence_since, alarm.raised_at))
        end = sa.select(scores.c.status).where(own, time == alarm.ended_at)
        cut_short = alarm.ended_at is not None and db.scalar(end.limit(1)) != "normal"
        mark(alarm.raised_at, LAST if alarm.ended_at is None else alarm.ended_at + cut_short, _tally("alarm", ALARM))
        if alarm.ended_at is not None:  # `normal` starts the evidence anew, as the end of any alarm did
            facts = {"alarm_id": alarm.id if alarm.resolved_at else None, "since": alarm.evidence_since}
            decide("normal", alarm.ended_at, peak=alarm.peak, created_at=alarm.resolved_at or alarm.created_at, **facts)

    if section.alarm_id:
        tally = _tally("alarm", section.evidence)
    elif section.evidence:
        tally = _tally(
            "calm", section.evidence, section.evidence_since, section.evidence_until, section.evidence_seconds
        )
    else:
        tally = None
    counted_to = round(section.recent[-1][0] * 1e6) if section.recent else None
    if tally and counted_to:
        mark(counted_to if section.alarm_id else section.evidence_since or counted_to, counted_to + 1, tally)
    db.execute(scores.update().where(own, time > (counted_to or 0)).values(misdated=True))
    last = sa.select(scores.c.created_at).where(own).order_by(scores.c.id.desc()).limit(1)
    why = sa.select(scores.c.reason).where(own, scores.c.status == "unusable").order_by(time.desc()).limit(1)
    return {
        "tally": tally,
        "counted_to": counted_to,
        "decided_to": max(decided, default=None),
        "heard_at": db.scalar(last) if section.silent or section.silent_at else None,  # or the wait begins now
        "unusable_for": db.scalar(why) if any(entry[1] == "unusable" for entry in section.recent) else None,
    }


def _tally(phase: str, level: float, since: int = 0, until: int | None = None, span: float = 0.0) -> list[Any]:
    """As `app.monitoring.evidence.Evidence` stores itself."""
    none = [0.0] * 4
    dense = [level, since / 1e6, span, 60.0 if since else 0.0]
    return [phase, dense, none, none, 0.0, 0, (until or since) / 1e6, until is not None]
