from statistics import fmean
from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.downloads import download
from app.api.fields import LARGEST_ID, Id, Out, Page, via
from app.api.filters import ByType
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.learning import Model, Study, Training
from app.db.tables.plant import MachineType
from app.errors import Conflict
from app.infra.storage import spool
from app.learning import keys, versions
from models.scoring import bundle

router = new_router("Models")


class ModelOut(Out):
    machine_type: str = via("type", "name")
    version: int = Field(description="Counts up within the machine type, with every refit too")
    number: int = Field(description="Counts the type's trainings. A refit keeps its training's")
    recipe: str
    serving: bool
    has_served: Annotated[bool, BeforeValidator(bool)] = Field(validation_alias="served_at")
    pruned: bool = Field(description="It has given up its sections' artifacts. Promoting it fits them again")


class ModelDetail(ModelOut):
    manifest: dict[str, Any] = Field(
        description="Its recipe, settings and extractor, and each section's entry as its release wrote it. "
        "Sections have their present names, and a deleted one has its `id.baseline`"
    )


class ModelFilters(ByType):
    version: int | None = Field(
        None, ge=0, le=LARGEST_ID, description="The id of a version: its training and its refits"
    )


class VersionOut(Out):
    """A training's model, with its refits folded under it."""

    machine_type: str = via("type", "name")
    number: int
    recipe: str
    settings: dict[str, Any] = Field({}, description="The recipe's")
    serving: bool
    has_served: bool = False
    at_chance: bool = Field(False, description="It rests on a network that cannot tell synthetic faults from health")
    model_id: int = Field(0, description="The one that serves, or else the newest")
    refits: int = 0
    sections: int = 0
    clips: int = 0
    false_alarms: float | None = Field(None, description="The mean share of held-out normal clips that are flagged")
    recall: float | None = Field(None, description="The mean share of labelled faults that are flagged")
    skipped: dict[str, str] = Field({}, description="Why each of these sections has no fit")


class VersionFilters(ByType):
    serving: bool = Field(False, description="Only those that serve")


class Promotion(BaseModel):
    unwatched: list[str] = Field(description="Sections that are watched now, and that its network has no output for")
    replaced_by: list[int] = Field(description="Unfinished trainings of its type whose model may then serve instead")


def _family(model: Model) -> ColumnElement[bool]:
    return (Model.type_id == model.type_id) & (Model.number == model.number)


def _version(db: Session, first: Model) -> VersionOut:
    family = db.scalars(select(Model).where(_family(first)).order_by(Model.id.desc())).all()
    model = next((model for model in family if model.serving), family[0])
    document = (manifest := keys.named(db, model)).document()
    domains = [domain for entry in document["sections"].values() for domain in entry["domains"].values()]
    flagged = [domain["false_alarms"] for domain in domains if domain["false_alarms"] is not None]
    found = [entry["faults"]["recall"] for entry in document["sections"].values() if entry["faults"]]
    began_as_interim = bool(manifest.extractor) and not first.manifest["extractor"]
    facts = {
        "settings": document["settings"],
        "serving": model.serving,
        "has_served": any(model.served_at for model in family),
        "at_chance": manifest.is_at_chance,
        "model_id": model.id,
        "refits": len(family) - 1 - began_as_interim,
        "sections": len(document["sections"]),
        "clips": sum(domain["clips"] for domain in domains),
        "false_alarms": fmean(flagged) if flagged else None,
        "recall": fmean(found) if found else None,
        "skipped": document["skipped"],
    }
    return VersionOut.model_validate(first).model_copy(update=facts)


@router.get("/versions", dependencies=READ)
def list_versions(db: Reader, filters: Annotated[VersionFilters, Query()]) -> Page[VersionOut]:
    firsts = select(func.min(Model.id)).group_by(Model.type_id, Model.number)
    if filters.serving:
        firsts = firsts.join(Model.type).having(func.count().filter(Model.id == MachineType.model_id) > 0)
    query = filters.of(db, Model).where(Model.id.in_(firsts.correlate(None)))
    return filters.page(db, query, lambda model: _version(db, model))


@router.get("/models", dependencies=READ)
def list_models(db: Reader, filters: Annotated[ModelFilters, Query()]) -> Page[ModelOut]:
    query = filters.of(db, Model)
    if filters.version is not None:
        query = query.where(_family(lookup.by_id(db, Model, filters.version)))
    return filters.page(db, query, ModelOut.model_validate)


@router.get("/models/{id}", dependencies=READ)
def get_model(db: Reader, id: Id) -> ModelDetail:
    model = lookup.by_id(db, Model, id)
    return ModelDetail.model_validate(model).model_copy(update={"manifest": keys.named(db, model).document()})


@router.get("/models/{id}/promotion", dependencies=READ)
def get_promotion(db: Reader, id: Id) -> Promotion:
    """What promoting it would cost."""
    model = lookup.by_id(db, Model, id)
    to_serve = ~Training.trial | Training.study_id.in_(select(Study.id).where(Study.serve))
    unfinished = select(Training.id).filter_by(type_id=model.type_id, kind="train", finished_at=None)
    replacing = db.scalars(unfinished.where(to_serve).order_by(Training.id))
    return Promotion(unwatched=versions.left_unwatched(db, model), replaced_by=list(replacing))


@router.get("/models/{id}/bundle", dependencies=READ, response_class=StreamingResponse)
def get_bundle(service: Stethos, db: Reader, id: Id) -> StreamingResponse:
    """A ZIP file of the manifest, the ONNX extractor and each section's arrays, for `stethos score --bundle`."""
    model = lookup.by_id(db, Model, id)
    if model.pruned:
        raise Conflict("A later refit has replaced this one, and its artifacts are gone. Download the newest.")
    bundle.write(file := spool(), keys.named(db, model), service.artifacts)
    file.seek(0)
    return download(file, f"model-{id}.zip")


@router.delete("/models/{id}", status_code=204, dependencies=ADMIN)
def delete_model(service: Stethos, id: Id) -> None:
    """Deletes a model that is not serving. The scores that it gave stay."""
    versions.remove(service, id)
