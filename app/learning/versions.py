"""Models: publishing them, and knowing which one serves."""

from collections.abc import Collection
from typing import BinaryIO
from zipfile import ZipFile

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.tables.learning import Model, Training
from app.db.tables.plant import Machine, MachineType, Section
from app.errors import Conflict
from app.infra.storage import spool
from app.service import Served, Service
from models.scoring.manifest import Manifest
from models.scoring.model import Model as Judge
from models.scoring.thresholds import at_rate


def served(service: Service, type_id: int, model_id: int | None, section_key: str) -> Served | None:
    """A type's model, if it has a fit for this baseline. Callers read the id anew, so every process follows at once."""
    if model_id is None:
        return None
    known = service.served.get(type_id)
    if known is None or known.id != model_id:
        with service.db.read() as db:
            row = lookup.by_id(db, Model, model_id)
            known = Served(row.id, Judge(Manifest.load(row.manifest), service.parts), frozenset(row.section_keys))
        service.served[type_id] = known
    return known if section_key in known.section_keys else None


def for_section(service: Service, section: Section) -> Served | None:
    return served(service, section.machine.type_id, section.machine.type.model_id, section.key)


def publish(
    service: Service,
    db: Session,
    machine_type: MachineType,
    manifest: Manifest,
    section_keys: Collection[str],
    like: int | None = None,
    serve: bool = True,
) -> Model:
    """Keep a manifest at the sections' own false-alarm rates, as a new model unless it equals the model `like`."""
    sections = db.scalars(select(Section).join(Section.machine).where(Machine.type_id == machine_type.id))
    fitted = [section for section in sections if section.key in section_keys and section.path in manifest.sections]
    entries = {}
    for section in sorted(fitted, key=lambda section: section.path):
        entry, rate = manifest.sections[section.path], section.false_alarm_rate
        entries[section.path] = entry if entry.false_alarm_rate == rate else at_rate(entry, rate, service.parts)
    document = manifest.model_copy(update={"sections": entries}).model_dump(mode="json")
    ids = sorted(section.key for section in fitted)

    model = db.get(Model, like) if like else None
    if model is None or (model.manifest, model.section_keys) != (document, ids):
        machine_type.last_version += 1
        model = Model(
            type=machine_type,
            version=machine_type.last_version,
            recipe=manifest.recipe,
            manifest=document,
            section_keys=ids,
        )
        db.add(model)
        db.flush()
    if serve:
        machine_type.model_id = model.id
    return model


def bundle(service: Service, model: Model) -> BinaryIO:
    """A ZIP file of the manifest and every part that it names."""
    file, manifest = spool(), Manifest.load(model.manifest)
    with ZipFile(file, "w") as archive:
        archive.writestr("manifest.json", manifest.model_dump_json(indent=1))
        for part in sorted(manifest.parts()):
            is_network = manifest.extractor and part == manifest.extractor.part
            archive.writestr(f"{part}.{'onnx' if is_network else 'safetensors'}", service.parts.get(part))
    file.seek(0)
    return file


def remove(service: Service, model_id: int) -> None:
    with service.db.write() as db:
        model = lookup.by_id(db, Model, model_id)
        if model.serving:
            raise Conflict(f"Model {model_id} is serving. Promote or train another one first.")
        if db.scalar(select(exists().where(Training.type_id == model.type_id, Training.finished_at.is_(None)))):
            raise Conflict(f"A training of {model.type.name!r} may need this model's parts. Wait for it, or cancel it.")
        unused = parts_only_in(db, Model.id == model_id)
        db.delete(model)
    discard(service, unused)


def parts_only_in(db: Session, chosen: ColumnElement[bool]) -> set[str]:
    """The parts of the chosen models that no other model shares."""

    def parts(condition: ColumnElement[bool]) -> set[str]:
        manifests = db.scalars(select(Model.manifest).where(condition).execution_options(yield_per=20))
        return {part for manifest in manifests for part in Manifest.load(manifest).parts()}

    return parts(chosen) - parts(~chosen)


def discard(service: Service, parts: set[str]) -> None:
    for part in parts:
        del service.shelf[part]
