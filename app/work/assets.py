"""The plant as a list with a row for each section. An empty cell changes nothing, and no list deletes anything."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.access import audit
from app.access.keys import Identity
from app.access.messages import AuditEvent
from app.db.tables.plant import FormerName, Machine, Section
from app.diagnosis import bearings
from app.errors import Refused
from app.plant import machines, names
from app.service import Service
from app.work.sheets import Cell
from gateway.plurals import plural
from models import validation
from models.diagnosis.bearing import NewBearing
from models.errors import Refusal
from models.sound.transducer import Transducer
from models.sound.vibration.zones import VelocityLimits

Values = dict[str, Any]  # by heading

_MACHINE = ("type", "area", "criticality")
# Each heading's name within its setting:
_SENSOR = {"sensor": "kind", "unit": "unit", "scale": "scale"}
_ISO = {"iso_group": "group", "support": "support"}
_ZONES = ("zone_b", "zone_c", "zone_d")
_ORDERS = {"outer": "outer", "inner": "inner", "ball": "ball"}
_BEARING = {"bearing": "part_number", **_ORDERS}
_SECTION = ("rpm", *_SENSOR, *_ISO, *_ZONES, *_BEARING)
HEADINGS = ("machine", *_MACHINE, "section", *_SECTION)

_NAMED = 20  # bad rows in a refusal's text; its `rows` has them all


@dataclass
class AssetList:
    rows: dict[int, Values] = field(default_factory=dict)  # by their numbers in the spreadsheet
    faults: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def refuse(self, row: int, fault: str) -> None:
        self.faults[row] = f"{self.faults.get(row, '')} {fault}".lstrip()


class Change(BaseModel):
    row: int
    action: Literal["add", "change"]
    machine: str
    section: str | None
    text: str


class Outcome(BaseModel):
    applied: bool
    summary: str
    changes: list[Change]
    warnings: list[str]


def export(db: Session) -> Iterator[list[Cell]]:
    yield list(HEADINGS)
    query = select(Machine, Section).outerjoin(Section, Section.machine_id == Machine.id)
    for machine, section in db.execute(query.order_by(Machine.id, Section.id)):
        values: Values = {"machine": machine.name, "section": section and section.name}
        values |= _machine_values(machine) | _section_values(section)
        if len(f"{values['rpm']}".partition(".")[2]) == 3:  # or it would be read back as thousands
            values["rpm"] = f"{values['rpm']}0"
        yield [int(v) if isinstance(v, float) and v.is_integer() else v for v in map(values.get, HEADINGS)]


def _machine_values(machine: Machine) -> Values:
    return {"type": machine.type.name, "area": machine.area, "criticality": machine.criticality}


def _section_values(section: Section | None) -> Values:
    if not section:
        return dict.fromkeys(_SECTION)
    limits, sensor = section.velocity_limits or {}, {"kind": "microphone"} | (section.transducer or {})
    values: Values = {"rpm": section.rpm, **dict(zip(_ZONES, limits.get("boundaries") or [None] * 3, strict=True))}
    for headings, setting in ((_SENSOR, sensor), (_ISO, limits), (_BEARING, section.bearing or {})):
        values |= {heading: setting.get(name) for heading, name in headings.items()}
    return values


class _Previewed(Exception):
    """Takes the transaction back."""


def apply(service: Service, caller: Identity, listed: AssetList, preview: bool) -> Outcome:
    """A preview does the same work and takes it back, so it cannot differ from the real thing."""
    audit.acting.set(None)  # each change gets an entry of its own, under its machine
    try:
        with service.db.write() as db:
            changes = _Import(db, caller, listed).run()
            if listed.faults:
                raise _refusal(listed.faults)
            if preview:
                raise _Previewed
    except _Previewed:
        pass
    warnings = list(dict.fromkeys(listed.warnings))
    return Outcome(applied=not preview, summary=_summary(changes, preview), changes=changes, warnings=warnings)


def _refusal(faults: dict[int, str]) -> Refused:
    rows = sorted(faults.items())
    texts = [f"Row {row}: {fault}" for row, fault in rows[:_NAMED]]
    texts.insert(0, f"Nothing was changed. Correct {plural(len(rows), 'row')}, and send the list again.")
    return Refused(" ".join(texts), rows=[{"row": row, "message": fault} for row, fault in rows])


def _summary(changes: list[Change], preview: bool) -> str:
    def counted(action: str) -> str:
        nouns = ["section" if change.section else "machine" for change in changes if change.action == action]
        return " and ".join(plural(nouns.count(noun), noun) for noun in ("machine", "section") if noun in nouns)

    verbs = {"add": "Would add", "change": "Would change"} if preview else {"add": "Added", "change": "Changed"}
    sentences = [f"{verb} {counts}." for action, verb in verbs.items() if (counts := counted(action))]
    return " ".join(sentences) or "The plant is as the list says. Nothing changes."


class _Import:
    def __init__(self, db: Session, caller: Identity, listed: AssetList) -> None:
        self.db, self.caller, self.listed = db, caller, listed
        self.changes: list[Change] = []
        self.machines = {machine.name: machine for machine in db.scalars(select(Machine))}
        self.sections: dict[int, dict[str, Section]] = defaultdict(dict)
        for section in db.scalars(select(Section)):
            self.sections[section.machine_id][section.name] = section
        self.renamed = {(name.machine, name.section): name.section_id for name in db.scalars(select(FormerName))}
        self.bearings = {key: bearing.model_dump() for key, bearing in bearings.known(db).items()}
        for values in listed.rows.values():
            if values.keys() >= _BEARING.keys():
                self.bearings[bearings.spelling(values["bearing"])] = _nested(_ORDERS, values)

    def run(self) -> list[Change]:
        refused = set()
        for row, (name,), values in self._merged(("machine",), _MACHINE):
            if not self._attempt(row, self._machine, name, values):
                refused.add(name)
        for row, (machine, name), values in self._merged(("machine", "section"), _SECTION):
            if machine not in refused:
                self._attempt(row, self._section, self.machines[machine], name, values)
        self._warn_of_near_names()
        return sorted(self.changes, key=lambda change: change.row)

    def _merged(self, keys: tuple[str, ...], headings: tuple[str, ...]) -> Iterator[tuple[int, Any, Values]]:
        """Each thing's first row, and what all its rows say of it. They must agree."""
        things: dict[Any, tuple[int, dict[str, tuple[int, Any]]]] = {}
        for row, values in self.listed.rows.items():
            _, said = things.setdefault(tuple(map(values.get, keys)), (row, {}))
            for heading in filter(values.__contains__, headings):
                first, value = said.setdefault(heading, (row, values[heading]))
                if value != values[heading]:
                    clash = f"The {heading} is {_shown(values[heading])}, but row {first} has {_shown(value)}"
                    self.listed.refuse(row, f"{clash} for the same {keys[-1]}. Make them agree.")
        for key, (row, said) in things.items():
            yield row, key, {heading: value for heading, (_, value) in said.items()}

    def _attempt(self, row: int, step: Any, *arguments: Any) -> bool:
        try:
            step(row, *arguments)
        except Refusal as refusal:
            self.listed.refuse(row, str(refusal).replace("`", ""))
        except ValidationError as error:
            for fault in error.errors():
                subject = "".join(f"The {name} cannot be used. " for name in fault["loc"][:1])
                self.listed.refuse(row, f"{subject}{validation.message(fault)}.")
        else:
            return True
        return False

    def _machine(self, row: int, name: str, values: Values) -> None:
        if machine := self.machines.get(name):
            if changed := _differing(values, before := _machine_values(machine)):
                machines.update(self.db, machine, changed)
                self._record(row, machine, None, changed, before)
            return
        self._check_not_renamed(name)
        if "type" not in values:
            raise Refusal(f"The machine {name!r} is new, and has no type. Give it one, such as pump.")
        facts = {heading: value for heading, value in values.items() if heading != "type"}
        self.machines[name] = machine = machines.create(self.db, name, values["type"], **facts)
        self.db.flush()
        self._record(row, machine, None, values, None)

    def _section(self, row: int, machine: Machine, name: str | None, values: Values) -> None:
        own = self.sections[machine.id]
        if not name:  # as the export has it for a machine that has none
            if values or own or any(c.action == "add" and c.machine == machine.name for c in self.changes):
                raise Refusal("The section is empty. Name the place where the sensor is, such as drive end.")
            return
        # A spreadsheet saves 00 as 0.
        padded = (s for s in own.values() if name.isdigit() and s.name == name.zfill(len(s.name)))
        section = own.get(name) or next(padded, None)
        changed = _differing(values, before := _section_values(section))
        if not section:
            self._check_not_renamed(machine.name, name)
            own[name] = machines.create_section(self.db, machine, name, self._settings(None, changed))
            self._record(row, machine, own[name], changed, None)
        elif changed:
            machines.update_section(self.db, section, self._settings(section, changed))
            if changed := _differing(_section_values(section), before):  # a unit may only be spelt otherwise
                self._record(row, machine, section, changed, before)

    def _check_not_renamed(self, *name: str) -> None:
        """An old list would add it a second time, and take its recorders."""
        if id := next((id for former, id in self.renamed.items() if former[: len(name)] == name), None):
            section = self.db.get_one(Section, id)
            present = " / ".join((section.machine.name, section.name)[: len(name)])
            raise Refusal(f"{' / '.join(name)} has been renamed {present}. Use that, or add the new one by hand.")

    def _settings(self, section: Section | None, changed: Values) -> dict[str, Any]:
        """What the list has no column for, such as a sensor's rate, stays."""
        values, settings = _section_values(section) | changed, _nested({"rpm": "rpm"}, changed)
        if sensor := _nested(_SENSOR, changed):
            kept = (section and section.transducer) or {}
            kept = {} if sensor.get("kind") == "microphone" else kept
            settings["transducer"] = Transducer(**kept | sensor).model_dump(exclude_defaults=True) or None
        if changed.keys() & {*_ISO, *_ZONES}:
            settings["velocity_limits"] = _limits(values, changed).model_dump(mode="json")
        if bearing := _nested(_BEARING, changed):
            kept = (section and section.bearing) or {}
            if (number := changed.get("bearing")) and (known := self.bearings.get(bearings.spelling(number))):
                kept = kept | known
            elif number and kept.get("part_number") and not changed.keys() & _ORDERS.keys():
                kept = {}  # another bearing's frequencies
            if not (kept | bearing).keys() >= _ORDERS.keys():
                raise Refusal("The bearing is not known yet. Fill in outer, inner and ball, in this row or another.")
            settings["bearing"] = NewBearing(**kept | bearing).model_dump()
        return settings

    def _record(self, row: int, machine: Machine, section: Section | None, new: Values, old: Values | None) -> None:
        text = ", ".join(
            f"{heading} from {_shown(old[heading])} to {_shown(value)}" if old else f"{heading} {_shown(value)}"
            for heading, value in new.items()
        )
        place = {"machine": machine.name, "section": section and section.name}
        self.changes.append(Change(row=row, action="change" if old else "add", text=text, **place))
        subject = f"section {section.title}" if section else f"machine {machine.name!r}"
        sentence = f"{'Changed' if old else 'Added'} {subject} by an asset list{f': {text}' if text else ''}."
        audit.note(self.db, self.caller, "import_assets", AuditEvent(sentence, machine=machine, section=section))

    def _warn_of_near_names(self) -> None:
        every, touched = self.machines.values(), {change.machine for change in self.changes}
        groups: list[tuple[str, Any]] = [
            ("machine", self.machines),
            ("machine type", [machine.type.name for machine in every]),
            ("area", [machine.area for machine in every if machine.area]),
            *(("section", self.sections[self.machines[name].id]) for name in sorted(touched)),
        ]
        self.listed.warnings += [warning for noun, group in groups if touched for warning in names.among(noun, group)]


def _limits(values: Values, changed: Values) -> VelocityLimits:
    """ISO's and the user's own replace each other."""
    own, iso = (bool(changed.keys() & set(headings)) for headings in (_ZONES, _ISO))
    if own == iso or None in map(values.get, _ZONES if own else _ISO):
        raise Refusal("Fill in either iso_group and support, or zone_b, zone_c and zone_d.")
    limits = {"boundaries": [values[zone] for zone in _ZONES]} if own else _nested(_ISO, values)
    return VelocityLimits.model_validate(limits)


def _nested(names: dict[str, str], values: Values) -> dict[str, Any]:
    return {name: values[heading] for heading, name in names.items() if heading in values}


def _differing(values: Values, before: Values) -> Values:
    return {heading: value for heading, value in values.items() if value != before[heading]}


def _shown(value: object) -> str:
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else repr(value)
