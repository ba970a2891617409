from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.downloads import download
from app.api.fields import Id, Out, Page, via
from app.api.filters import ByType
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.learning import Model
from app.learning import versions
from models.scoring.manifest import Manifest

router = new_router("Models")


class ModelOut(Out):
    machine_type: str = via("type", "name")
    version: int = Field(description="Counts up within the machine type")
    recipe: str
    serving: bool


class ModelDetail(ModelOut):
    manifest: Manifest


@router.get("/models", dependencies=READ)
def list_models(db: Reader, filters: Annotated[ByType, Query()]) -> Page[ModelOut]:
    return filters.page(db, filters.of(db, Model), ModelOut.model_validate)


@router.get("/models/{id}", dependencies=READ)
def get_model(db: Reader, id: Id) -> ModelDetail:
    return ModelDetail.model_validate(lookup.by_id(db, Model, id))


@router.get("/models/{id}/bundle", dependencies=READ, response_class=StreamingResponse)
def get_bundle(service: Stethos, db: Reader, id: Id) -> StreamingResponse:
    """A ZIP file of the manifest, the ONNX extractor and each section's arrays."""
    return download(versions.bundle(service, lookup.by_id(db, Model, id)), f"model-{id}.zip")


@router.delete("/models/{id}", status_code=204, dependencies=ADMIN)
def delete_model(service: Stethos, id: Id) -> None:
    """Deletes a model that is not serving. The scores that it gave stay."""
    versions.remove(service, id)
