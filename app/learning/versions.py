"""Model versions: publishing them, and knowing which one serves."""

from functools import partial

from sqlalchemy import ColumnElement, exists, func, select, update
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import now
from app.db.tables.learning import Model, Training
from app.db.tables.plant import Machine, MachineType, Section
from app.errors import Conflict
from app.infra import orphans
from app.learning import keys
from app.learning.served import Served
from app.service import Service
from models.scoring.manifest import Manifest
from models.scoring.model import Model as Scorer

_ENTRY_BYTES = 16_000  # a section's entry in memory, roughly


def _own(db: Session, machine_type: MachineType) -> dict[str, str]:
    return keys.names(db, Machine.type_id == machine_type.id)


def _watched(model: Model | None) -> set[str]:
    """The keys of the sections that it has fits of its own for."""
    return set(model.manifest["sections"]) if model else set()


def watches(model: Model | None) -> set[str]:
    """The keys of the sections that it judges, with its own fits or with borrowed ones."""
    return _watched(model) | set(model.borrowed) if model else set()


def served(service: Service, type_id: int, model_id: int | None, section_key: str) -> Served | None:
    """The model that judges this baseline, if any. Callers read the id anew, so every process follows at once."""
    if model_id is None:
        return None
    load = partial(_load, service, model_id)
    sections = service.cache.get(("served", type_id, model_id), load, lambda found: _ENTRY_BYTES * (1 + len(found)))
    return sections.get(section_key)


def _load(service: Service, model_id: int) -> dict[str, Served]:
    with service.db.read() as db:
        model = lookup.by_id(db, Model, model_id)
        sources = dict.fromkeys(_watched(model), model.id) | model.borrowed
        rows = db.scalars(select(Model).where(Model.id.in_(set(sources.values())))).all()
        scorers = {row: Scorer(Manifest.load(row.manifest), service.artifacts) for row in rows}
    return {
        key: Served(row.id, row.number, scorer, key)
        for row, scorer in scorers.items()
        for key in scorer.manifest.sections
        if sources.get(key) == row.id
    }


def for_section(service: Service, section: Section) -> Served | None:
    return served(service, section.machine.type_id, section.machine.type.model_id, section.key)


def serving(db: Session, machine_type: MachineType) -> Model | None:
    return db.get(Model, machine_type.model_id) if machine_type.model_id else None


def publish(
    db: Session,
    machine_type: MachineType,
    manifest: Manifest,
    base: Model | None = None,
    serve: bool = True,
    borrowed: dict[str, int] | None = None,
) -> Model:
    """Store a manifest as a version. With a `base`, it is a refit of that model, or that model if they are equal.

    It reads no storage, since it holds the write lock.
    """
    own, before = _own(db, machine_type), serving(db, machine_type)
    document = manifest.model_copy(update={"machine_type": machine_type.name}).document()
    for field in ("sections", "skipped"):
        document[field] = {key: value for key, value in document[field].items() if key in own}
    loans, unfitted = (before.borrowed if before else {}) | (borrowed or {}), own.keys() - document["sections"]
    content = {"manifest": document, "borrowed": {key: lender for key, lender in loans.items() if key in unfitted}}
    model = base
    if model is None or any(getattr(model, name) != value for name, value in content.items()):
        machine_type.last_version += 1
        last = db.scalar(select(func.max(Model.number)).filter_by(type_id=machine_type.id)) or 0
        facts = {"version": machine_type.last_version, "number": base.number if base else last + 1}
        model = Model(type=machine_type, recipe=manifest.recipe, automatic=bool(base), **facts, **content)
        db.add(model)
        db.flush()
    model.pruned = False
    if serve:
        machine_type.model_id, model.served_at = model.id, now()
        _prune(db, machine_type, [model.id, *([before.id] if before else [])])
    return model


def _prune(db: Session, machine_type: MachineType, spared: list[int]) -> None:
    """Superseded automatic versions give up their sections' artifacts. Rolling back to one refits it from the clips."""
    loans = db.scalars(select(Model.borrowed).where(Model.id.in_(select(MachineType.model_id))))
    spared = spared + [lender for borrowed in loans for lender in borrowed.values()]
    superseded = (Model.type_id == machine_type.id) & Model.automatic & ~Model.pruned & Model.id.not_in(spared)
    if db.scalars(update(Model).where(superseded).values(pruned=True).returning(Model.id)).all():
        orphans.sweep_soon(db)


def retyped(db: Session, machine: Machine, old_type: MachineType) -> None:
    """Its sections keep their old fits until the new type's model has its own."""
    if not (old := serving(db, old_type)):
        return
    loans = old.borrowed | dict.fromkeys(_watched(old), old.id)
    model = serving(db, machine.type)
    if model or loans.keys() & _own(db, machine.type):  # with no fit to keep, the new type is trained afresh
        publish(db, machine.type, Manifest.load((model or old).manifest), model, borrowed=loans)


def left_unwatched(db: Session, model: Model) -> list[str]:
    """The sections that are watched now, and that this model's network has no output for."""
    own = _own(db, model.type)
    manifest = keys.rebased(Manifest.load(model.manifest), own)
    return sorted(own[key] for key in own.keys() & _watched(serving(db, model.type)) if not manifest.admits(key))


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
        for key, lender in model.borrowed.items():
            if lender in lenders and (name := _own(db, model.type).get(key)):
                raise Conflict(f"It still watches {name}, whose type was changed. Train {model.type.name!r} first.")


def named_artifacts(db: Session) -> set[str]:
    """Every artifact that some model needs."""
    artifacts: set[str] = set()
    for document, pruned in db.execute(select(Model.manifest, Model.pruned).execution_options(yield_per=20)):
        artifacts |= Manifest.load(document | ({"sections": {}} if pruned else {})).artifacts()
    return artifacts
