"""The log of who did what. An entry is written in the transaction of its change, so neither exists without the other.

No route has to remember it: while `acting` names a caller, every transaction that writes gets an entry.
"""

from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, event, inspect
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import Session

from app.access import keys
from app.access.messages import FIELDS, FORMATTERS, LABELS, AuditEvent, Change
from app.db.base import Row
from app.db.tables.access import AuditEntry, Key
from app.db.tables.monitoring import Alarm
from app.db.tables.plant import Clip, Machine, Section
from app.db.tables.work import Failure, Note
from gateway.plurals import plural

# Beside the plain fields, an entry keeps these before and after.
_ALSO = {"muted_until", "baseline", "label", "reviewed", "verdict", "cause", "resolved_by", "note", "retention_days"}


@dataclass
class Act:
    """A request that may change something."""

    caller: keys.Identity
    action: str  # the route's operation id
    logged: bool = False


@dataclass
class _Draft:
    changes: dict[Row, Change] = field(default_factory=dict)
    wrote: bool = False


acting: ContextVar[Act | None] = ContextVar("acting", default=None)


def note(db: Session, caller: keys.Identity, action: str, event: AuditEvent) -> None:
    section, machine = event.section, event.section.machine if event.section else event.machine
    entry = AuditEntry(
        who=_who(caller),
        role=caller.role,
        key_id=caller.key_id,
        person_id=caller.person_id,
        action=action,
        text=event.text,
        changes=event.changes or None,
        routine=event.routine,
        machine=machine and machine.name,
        machine_id=machine and machine.id,
        section=section and section.name,
        section_id=section and section.id,
        alarm_id=event.alarm_id,
        clip_id=event.clip_id,
    )
    db.add(entry)


def _who(caller: keys.Identity) -> str:
    """Nobody must pass for the admin key by their name."""
    holder = f"person {caller.person_id}" if caller.person_id else caller.key_id and f"key {caller.key_id}"
    return f"{caller.name} ({holder})" if holder and caller.name == keys.ADMIN.name else caller.name


def _draft(db: Session) -> _Draft:
    return db.info.setdefault("audit", _Draft())


@event.listens_for(Session, "after_begin")
def _track_statements(db: Session, transaction: object, connection: Connection) -> None:
    """Statements that change rows in bulk pass no flush."""
    if acting.get():

        @event.listens_for(connection, "after_cursor_execute", named=True)
        def executed(context: DefaultExecutionContext, **rest: Any) -> None:
            _draft(db).wrote |= context.is_crud and context.rowcount != 0


@event.listens_for(Session, "after_flush")
def _collect(db: Session, context: object) -> None:
    if not acting.get():
        return
    changes = _draft(db).changes
    for row in db.new:
        changes[row] = Change(row, "added")
    for row in db.dirty:
        before, state = changes.setdefault(row, Change(row, "changed")).before, inspect(row)
        for column in state.mapper.column_attrs:
            if (history := state.attrs[column.key].history).added:
                before.setdefault(column.key, history.deleted[0] if history.deleted else None)
    for row in db.deleted:
        changes[row] = Change(row, "deleted")


@event.listens_for(Session, "before_commit")
def _write(db: Session) -> None:
    if not (act := acting.get()) or db.in_nested_transaction():
        return
    db.flush()
    draft = _draft(db)
    events = _events(db, list(draft.changes.values()))
    if not events and (draft.wrote or any(c.kind == "added" for c in draft.changes.values())) and not act.logged:
        events = [AuditEvent(f"{act.action.replace('_', ' ').capitalize()}.")]
    for audit_event in events:
        note(db, act.caller, act.action, audit_event)
        act.logged = True


def _events(db: Session, changes: list[Change]) -> list[AuditEvent]:
    """What was done comes first, and what followed from it after. A move is logged in both sections."""
    clips = [change for change in changes if isinstance(change.row, Clip)]
    described = [
        (change, text)
        for table, describe in FORMATTERS.items()
        for change in changes
        if isinstance(change.row, table) and (table is not Clip or len(clips) == 1)
        if (text := " ".join(describe(db, change)))
    ]
    if not described:
        return []
    texts = list(dict.fromkeys(text for _, text in described))
    if len(clips) > 1:
        labels = Counter(change.row.label for change in clips if change.has("label"))
        texts[1:1] = [
            f"{plural(count, 'clip')} {'is' if count == 1 else 'are'} now {LABELS[label]}."
            for label, count in labels.items()
        ]
    first = described[0][0]
    event = _about(db, first, " ".join(texts))
    if first.has("section_id"):
        return [replace(event, section=db.get(Section, first.before["section_id"])), event]
    return [event]


def _about(db: Session, change: Change, text: str) -> AuditEvent:
    row = db.get_one(Alarm, change.row.alarm_id) if isinstance(change.row, Note) else change.row
    shown = filter(change.has, sorted(_ALSO | set(FIELDS.get(type(row), ()))))
    return AuditEvent(
        text,
        machine=row if isinstance(row, Machine) else row.machine if isinstance(row, Failure) else None,
        section=row if isinstance(row, Section) else getattr(row, "section", None),
        alarm_id=row.id if isinstance(row, Alarm) else None,
        clip_id=row.id if isinstance(row, Clip) else None,
        changes=to_jsonable_python({column: [change.before[column], getattr(row, column)] for column in shown}),
        routine=isinstance(row, Key) and row.purpose != "api",
    )
