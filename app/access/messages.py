"""A change to a row, as sentences for the log. Only the columns named here get in, so no secret does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from sqlalchemy.orm import Session

from app.db.base import Row
from app.db.tables.access import Key, Person
from app.db.tables.admin import Site
from app.db.tables.learning import Model, Study, Training
from app.db.tables.monitoring import Alarm, Score
from app.db.tables.notify import Delivery, Hook, MqttLink
from app.db.tables.plant import Clip, Machine, MachineType, Section
from app.db.tables.work import Failure, Note
from gateway.plurals import plural

LABELS = {"normal": "healthy", "anomaly": "faulty", "off": "switched off", None: "unlabelled"}
_VERDICTS = {"fault": "a fault", "normal": "normal sound", "off": "the machine being switched off"}

FIELDS: dict[type[Row], dict[str, str]] = {
    Machine: {"name": "name", "area": "area", "criticality": "criticality"},
    Section: {
        "name": "name",
        "false_alarm_rate": "false-alarm rate",
        "channel": "channel",
        "array": "array",
        "reference_channel": "reference channel",
        "min_alarm_minutes": "minutes before an alarm",
        "silent_after_minutes": "minutes before it counts as silent",
        "notify_on_stop": "notice of stops",
        "keep_routine_audio": "keeping of routine audio",
        "rpm": "speed",
        "bearing": "bearing",
        "bearings": "further bearings",
        "transducer": "sensor",
        "velocity_limits": "velocity limits",
    },
    Clip: {
        "domain": "operating condition",
        "cause": "cause",
        "rpm": "speed",
        "test": "use for testing only",
        "group": "group",
        "recorded_at": "time",
    },
    Alarm: {"assignee": "assignee", "work_order": "work order"},
    Hook: {"name": "name"},
}


@dataclass(frozen=True)
class Change:
    row: Any
    kind: Literal["added", "changed", "deleted"]
    before: dict[str, Any] = field(default_factory=dict)

    def has(self, column: str) -> bool:
        return self.kind == "changed" and column in self.before and self.before[column] != getattr(self.row, column)


@dataclass(frozen=True)
class AuditEvent:
    text: str
    machine: Machine | None = None
    section: Section | None = None
    alarm_id: int | None = None
    clip_id: int | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    routine: bool = False


def _plain(change: Change, subject: str, added: str = "") -> Iterator[str]:
    if change.kind != "changed":
        yield f"Added {subject}{added}." if change.kind == "added" else f"Deleted {subject}."
    for column, words in FIELDS.get(type(change.row), {}).items():
        if change.has(column):
            before, after = _shown(change.before[column]), _shown(getattr(change.row, column))
            if column == "name":
                yield f"Renamed {before} to {after}."
            else:
                yield f"Changed the {words} of {subject} from {before} to {after}."


def _shown(value: object) -> str:
    match value:
        case None:
            return "none"
        case bool():
            return "on" if value else "off"
        case int() | float():
            return f"{float(f'{value:.6g}'):,.10g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M} UTC"
        case dict():
            parts = (f"{name.replace('_', ' ')} {_shown(part)}" for name, part in value.items() if part is not None)
            return f"({', '.join(parts)})"
        case list() | tuple():
            return f"({', '.join(map(_shown, value))})" if value else "none"
    return repr(value)


def _machine(db: Session, change: Change) -> Iterator[str]:
    machine: Machine = change.row
    yield from _plain(change, f"machine {machine.name!r}", f", of type {machine.type.name!r}")
    if change.has("type_id"):
        before = db.get_one(MachineType, change.before["type_id"])
        yield f"Changed the type of machine {machine.name!r} from {before.name!r} to {machine.type.name!r}."


def _section(db: Session, change: Change) -> Iterator[str]:
    section: Section = change.row
    yield from _plain(change, f"section {section.title}")
    if change.has("muted_until") or (change.kind == "added" and section.muted_until):
        until = section.muted_until
        yield f"Muted {section.title} until {_shown(until)}." if until else f"Unmuted {section.title}."
    if change.has("baseline"):
        undone = section.baseline < change.before["baseline"]
        yield (
            f"Brought back the earlier baseline of {section.title}."
            if undone
            else f"Started a new baseline for {section.title}."
        )
    elif change.has("learn_days") and not section.learn_days:
        yield f"Ended the learning of {section.title}."


def _alarm(db: Session, change: Change) -> Iterator[str]:
    alarm: Alarm = change.row
    if change.has("acknowledged_at") and not change.has("resolved_at"):
        yield f"Acknowledged alarm {alarm.id}."
    if change.has("resolved_at") and alarm.resolved_at:
        verdict = f" as {_VERDICTS[alarm.verdict]}" if alarm.verdict else ""
        yield f"Resolved alarm {alarm.id}{verdict}" + (f": {alarm.cause!r}." if alarm.cause else ".")
    elif change.has("resolved_at"):
        when = _shown(change.before["resolved_at"])
        yield f"Reopened alarm {alarm.id}, which {change.before.get('resolved_by')} had resolved at {when}."
    if change.kind == "deleted":
        yield f"Deleted alarm {alarm.id} of {alarm.section.title}, raised at {_shown(alarm.raised_at)}."
    elif change.kind == "changed":
        yield from _plain(change, f"alarm {alarm.id}")


def _note(db: Session, change: Change) -> Iterator[str]:
    note: Note = change.row
    if change.kind == "deleted":
        yield f"Deleted note {note.id} of alarm {note.alarm_id}" + (f", by {note.by!r}." if note.by else ".")
    elif change.kind == "added":
        photo = ", with a photo" if note.has_photo else ""
        yield f"Noted on alarm {note.alarm_id}{photo}" + (f": {note.text!r}." if note.text else ".")


def _failure(db: Session, change: Change) -> Iterator[str]:
    failure: Failure = change.row
    subject = f"the missed failure of {failure.machine.name!r} at {_shown(failure.failed_at)}"
    yield from _plain(change, subject, f": {failure.cause!r}" if failure.cause else "")


def clip_title(clip: Clip) -> str:
    return f"clip {clip.id}" + (f" ({clip.name!r})" if clip.name else "")


def _clip(db: Session, change: Change) -> Iterator[str]:
    clip: Clip = change.row
    if change.has("section_id"):
        origin = db.get_one(Section, change.before["section_id"])
        yield f"Moved {clip_title(clip)} from {origin.title} to {clip.section.title}."
    if change.has("label"):
        yield f"Relabelled {clip_title(clip)} from {LABELS[change.before['label']]} to {LABELS[clip.label]}."
    elif clip.label and (change.has("reviewed") or change.has("baseline")) and not change.has("section_id"):
        verb = "Confirmed" if clip.reviewed else "No longer confirms"
        yield f"{verb} that {clip_title(clip)} is {LABELS[clip.label]}."
    yield from _plain(change, f"{LABELS[clip.label]} " * (change.kind != "changed") + clip_title(clip))


def _score(db: Session, change: Change) -> Iterator[str]:
    score: Score = change.row
    yield from _plain(change, f"the {score.status} score of {score.section.title} at {_shown(score.recorded_at)}")


def _key(db: Session, change: Change) -> Iterator[str]:
    key: Key = change.row
    if key.purpose == "api":
        tied = f" for machine {key.machine.name!r}" if key.machine else ""
        yield f"{'Made' if change.kind == 'added' else 'Revoked'} the {key.role} key {key.name!r}{tied}."
    elif change.kind == "added":
        yield "Signed in." if key.purpose == "session" else "Made a sign-in link."
    else:
        yield "Signed out."


def _person(db: Session, change: Change) -> Iterator[str]:
    person: Person = change.row
    if change.has("blocked"):
        yield f"{'Blocked' if person.blocked else 'Unblocked'} {person.name!r} (person {person.id})."


def _hook(db: Session, change: Change) -> Iterator[str]:
    subject = f"recipient {change.row.name!r}"
    yield from _plain(change, subject)
    if change.has("url"):
        yield f"Changed the address of {subject}."
    if change.has("headers"):
        yield f"Changed the headers of {subject}."
    if change.has("choice"):
        yield f"Changed what {subject} is told of."


def _delivery(db: Session, change: Change) -> Iterator[str]:
    delivery: Delivery = change.row
    if change.kind == "added" and delivery.event["type"] == "test":
        yield f"Sent a test to recipient {delivery.hook.name!r}."
    elif change.has("due_at") and delivery.error:
        yield f"Tried recipient {delivery.hook.name!r} again."


def _mqtt(db: Session, change: Change) -> Iterator[str]:
    if change.has("url") or (change.kind == "added" and change.row.url):
        yield "Set the MQTT broker." if change.row.url else "Switched MQTT off."


def _site(db: Session, change: Change) -> Iterator[str]:
    if change.has("retention_days") or change.kind == "added":
        days = change.row.retention_days
        yield f"Set routine audio to be kept for {plural(days, 'day') if days else 'ever'}."
    if change.has("heartbeat_url"):
        yield "Set the heartbeat's address." if change.row.heartbeat_url else "Stopped the heartbeat."


def _study(db: Session, change: Change) -> Iterator[str]:
    yield from _job(change, f"{change.row.kind} {change.row.id}")


def _training(db: Session, change: Change) -> Iterator[str]:
    training: Training = change.row
    if change.kind == "added" and training.study_id:
        return
    model = db.get(Model, training.from_model_id) if training.from_model_id else None
    version = f" to version {model.number}" if model else ""
    recipe = "" if training.purpose == "refit" else f", with the recipe {training.recipe}"
    yield from _job(change, f"{training.purpose} {training.id} of {training.type.name!r}{version}{recipe}")


def _job(change: Change, subject: str) -> Iterator[str]:
    if change.kind != "changed":
        yield f"{'Started' if change.kind == 'added' else 'Deleted'} {subject}."
    elif change.has("state") and change.row.state == "cancelled":
        yield f"Cancelled {subject}."


def _model(db: Session, change: Change) -> Iterator[str]:
    if change.kind == "deleted":
        yield f"Deleted model {change.row.id}, of version {change.row.number} of {change.row.type.name!r}."


def _machine_type(db: Session, change: Change) -> Iterator[str]:
    if change.kind == "deleted":
        yield f"Deleted machine type {change.row.name!r}."


FORMATTERS: dict[type[Row], Callable[[Session, Change], Iterator[str]]] = {
    Machine: _machine,
    Section: _section,
    Score: _score,
    Alarm: _alarm,
    Note: _note,
    Failure: _failure,
    Clip: _clip,
    Key: _key,
    Person: _person,
    Hook: _hook,
    Delivery: _delivery,
    MqttLink: _mqtt,
    Site: _site,
    Study: _study,
    Training: _training,
    MachineType: _machine_type,
    Model: _model,
}
