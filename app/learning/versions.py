"""Model versions: publishing them, and knowing which one serves."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select, update
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import now
from app.db.tables.learning import Model, Training
from app.db.tables.plant import Machine, MachineType, Section
from app.errors import Conflict
from app.infra import orphans
from app.learning.served import Served
from app.service import Service
from models.scoring.manifest import Manifest
from models.scoring.model import Model as Scorer


@dataclass(frozen=True)
class Fitted:
    """A manifest, and whose sections it holds. Names can change, so a section is known by its key."""

    manifest: Manifest
    names: dict[str, str]  # each section key's name in the manifest

    @classmethod
    def of(cls, model: Model) -> "Fitted":
        return cls(Manifest.load(model.manifest), model.section_keys)

    def under(self, names: dict[str, str]) -> "Fitted":
        """Only the sections with these keys, under these names."""
        held = self.manifest.sections | self.manifest.outdated
        kept = {key: names[key] for key, name in self.names.items() if key in names and name in held}
        return Fitted(self.manifest.renamed({self.names[key]: name for key, name in kept.items()}), kept)


def section_names(db: Session, machine_type: MachineType) -> dict[str, str]:
    sections = db.scalars(select(Section).join(Section.machine).where(Machine.type_id == machine_type.id))
    return {section.key: section.path for section in sections}


def served(service: Service, type_id: int, model_id: int | None, section_key: str) -> Served | None:
    """The model that judges this baseline, if any. Callers read the id anew, so every process follows at once."""
    if model_id is None:
        return None
    known = service.served.get(type_id)
    if known is None or known[0] != model_id:
        with service.db.read() as db:
            known = service.served[type_id] = model_id, _judges(service, db, lookup.by_id(db, Model, model_id))
    return known[1].get(section_key)


def _judges(service: Service, db: Session, model: Model) -> dict[str, Served]:
    sources = [(model, Fitted.of(model))]
    for key, (lender_id, name) in model.borrowed.items():
        if lender := db.get(Model, lender_id):
            sources.append((lender, Fitted.of(lender).under({key: name})))
    judges: dict[str, Served] = {}
    for row, fitted in sources:
        scorer = Scorer(fitted.manifest, service.artifacts)
        judges |= {
            key: Served(row.id, row.number, scorer, name)
            for key, name in fitted.names.items()
            if name in fitted.manifest.sections
        }
    return judges


def for_section(service: Service, section: Section) -> Served | None:
    return served(service, section.machine.type_id, section.machine.type.model_id, section.key)


def serving(db: Session, machine_type: MachineType) -> Model | None:
    return db.get(Model, machine_type.model_id) if machine_type.model_id else None


def publish(
    db: Session,
    machine_type: MachineType,
    fitted: Fitted,
    base: Model | None = None,
    serve: bool = True,
    borrowed: dict[str, Any] | None = None,
) -> Model:
    """Keep a manifest under today's names. With a `base`, it is a refit of that model, or that model if they are equal.

    It reads no storage, since it runs in the writers' turn.
    """
    names, before = section_names(db, machine_type), serving(db, machine_type)
    fitted = fitted.under(names)
    loans = (before.borrowed if before else {}) | (borrowed or {})
    content = {
        "manifest": fitted.manifest.document() | {"machine_type": machine_type.name},
        "section_keys": fitted.names,
        "borrowed": {key: [id, names[key]] for key, (id, _) in loans.items() if key in names.keys() - fitted.names},
    }
    model = base
    if model is None or any(getattr(model, name) != value for name, value in content.items()):
        machine_type.last_version += 1
        last = db.scalar(select(func.max(Model.number)).filter_by(type_id=machine_type.id)) or 0
        facts = {"version": machine_type.last_version, "number": base.number if base else last + 1}
        db.add(
            model := Model(type=machine_type, recipe=fitted.manifest.recipe, automatic=bool(base), **facts, **content)
        )
        db.flush()
    model.pruned = False
    if serve:
        machine_type.model_id, model.served_at = model.id, now()
        _prune(db, machine_type, [model.id, *([before.id] if before else [])])
    return model


def _prune(db: Session, machine_type: MachineType, spared: list[int]) -> None:
    """Superseded automatic versions give up their sections' artifacts. Rolling back to one refits it from the clips."""
    loans = db.scalars(select(Model.borrowed).where(Model.id.in_(select(MachineType.model_id))))
    spared = spared + [id for borrowed in loans for id, _ in borrowed.values()]
    superseded = (Model.type_id == machine_type.id) & Model.automatic & ~Model.pruned & Model.id.not_in(spared)
    if db.scalars(update(Model).where(superseded).values(pruned=True).returning(Model.id)).all():
        orphans.sweep_soon(db)


def renamed(db: Session, machine_type: MachineType) -> None:
    if model := serving(db, machine_type):
        publish(db, machine_type, Fitted.of(model), model)


def retyped(db: Session, machine: Machine, old_type: MachineType) -> None:
    """Its sections keep their old fits until the new type's model has its own."""
    if not (old := serving(db, old_type)):
        return
    loans = old.borrowed | {key: [old.id, name] for key, name in old.section_keys.items()}
    if model := serving(db, machine.type):
        publish(db, machine.type, Fitted.of(model), model, borrowed=loans)
    elif loans.keys() & section_names(db, machine.type):  # with no fit to keep, the new type is trained afresh
        fitted = Fitted.of(old)
        fitted.manifest.skipped.clear()
        publish(db, machine.type, fitted, borrowed=loans)


def left_unwatched(db: Session, model: Model) -> list[str]:
    """The sections that are watched now, and that this model's network has no place for."""
    names, before = section_names(db, model.type), serving(db, model.type)
    manifest = Fitted.of(model).under(names).manifest
    return sorted(
        names[key] for key in names.keys() & (before.section_keys if before else ()) if not manifest.admits(names[key])
    )


def remove(service: Service, model_id: int) -> None:
    with service.db.write() as db:
        model = lookup.by_id(db, Model, model_id)
        if model.serving:
            raise Conflict("This version is serving. Promote or train another one first.")
        if db.scalar(select(exists().where(Training.type_id == model.type_id, Training.finished_at.is_(None)))):
            raise Conflict(
                f"A training of {model.type.name!r} may need this version's artifacts. Wait for it, or cancel it."
            )
        check_not_lent(db, Model.id == model.id)
        db.delete(model)
        orphans.sweep_soon(db)


def check_not_lent(db: Session, going: ColumnElement[bool]) -> None:
    """Before models are deleted."""
    lenders = set(db.scalars(select(Model.id).where(going)))
    for model in db.scalars(select(Model).where(Model.id.in_(select(MachineType.model_id)))).all():
        for key, (lender, name) in model.borrowed.items():
            if lender in lenders and key in section_names(db, model.type):
                raise Conflict(f"It still watches {name}, whose type was changed. Train {model.type.name!r} first.")


def named_artifacts(db: Session) -> set[str]:
    """Every part that some model needs."""
    artifacts: set[str] = set()
    for document, pruned in db.execute(select(Model.manifest, Model.pruned).execution_options(yield_per=20)):
        artifacts |= Manifest.load(document | ({"sections": {}} if pruned else {})).artifacts()
    return artifacts
