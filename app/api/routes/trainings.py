from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field, computed_field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.fields import Id, In, Name, Out, Page, via
from app.api.filters import ByType
from app.api.routing import new_router
from app.db import lookup
from app.db.base import now
from app.db.tables.learning import Model, Training, TrainingKind, TrainingPurpose, TrainingState
from app.learning import keys, trainings
from models.recipes import DEFAULT_RECIPE, RECIPES, Choice, settings_schema

router = new_router("Trainings")


class RefitIn(In):
    machine_type: Name = Field(examples=["pump"])


class TrainingIn(RefitIn):
    recipe: Name | None = Field(None, examples=[DEFAULT_RECIPE], description="See GET /recipes")
    settings: dict[str, Any] | None = Field(None, examples=[{"seed": 0}])
    serve: bool = Field(True, description="False keeps the new model as a candidate, to compare and promote")


class TrainingOut(Out):
    machine_type: str = via("type", "name")
    kind: TrainingKind
    purpose: TrainingPurpose = Field(description="A promotion and a roll back are of the kind `refit`")
    recipe: str
    settings: dict[str, Any]
    state: TrainingState
    progress: float = Field(description="From 0 to 1")
    stage: str | None = Field(description="What it is doing, or waiting for")
    losses: list[tuple[float, float]] = Field(description="Pairs of progress and loss")
    error: str | None
    model_id: int | None
    version: int | None = Field(None, description="Its model's `number`")
    candidate: bool = Field(
        validation_alias="trial",
        description="Its model serves only if it is promoted: as asked, for a study, or since it hears no better than "
        "chance and a better one serves",
    )
    skipped: dict[str, str] = Field({}, description="Why each of these sections got no fit")
    study_id: int | None
    started_at: datetime | None
    finished_at: datetime | None

    @computed_field(description="An estimate")  # type: ignore[prop-decorator]
    @property
    def seconds_left(self) -> int | None:
        if self.state != "running" or not self.started_at or self.progress < 0.1:
            return None
        return round((now() - self.started_at).total_seconds() * (1 - self.progress) / self.progress)


class TrainingFilters(ByType):
    kind: TrainingKind | None = None
    state: TrainingState | None = None


class RecipeOut(BaseModel):
    name: str
    description: str
    default: bool
    settings: dict[str, Any] = Field(description="A JSON Schema for each setting")


def shown(db: Session, training: Training) -> TrainingOut:
    out = TrainingOut.model_validate(training)
    if training.state == "queued":
        has_worker = trainings.QUEUES[training.kind] in {worker.queue for worker in trainings.live_workers(db)}
        out.stage = "waiting for its turn" if has_worker else "waiting for a worker; start one with `stethos worker`"
    if training.model_id and (model := db.get(Model, training.model_id)):
        out.version = model.number
        if skipped := db.scalar(select(Model.manifest["skipped"]).filter_by(id=model.id)):
            name = keys.namer(db)
            out.skipped = {name(key): cause for key, cause in skipped.items()}
    return out


@router.get("/recipes", dependencies=READ)
def list_recipes() -> list[RecipeOut]:
    return [
        RecipeOut(
            name=name,
            description=recipe.model_json_schema()["description"],
            default=name == DEFAULT_RECIPE,
            settings=settings_schema(name),
        )
        for name, recipe in RECIPES.items()
    ]


@router.post("/admin/trainings", status_code=202, dependencies=ADMIN)
def start_training(service: Stethos, db: Reader, body: TrainingIn) -> TrainingOut:
    """The new model serves as soon as it is ready. If the training fails, the old one goes on serving."""
    choice = Choice(body.recipe or DEFAULT_RECIPE, body.settings or {})
    return shown(db, trainings.start(service, body.machine_type, choice, body.serve))


@router.post("/admin/refits", status_code=202, dependencies=ADMIN)
def start_refit(service: Stethos, db: Reader, body: RefitIn) -> TrainingOut:
    """Takes up new sections, domains and clips in seconds, keeping the serving model's extractor."""
    return shown(db, trainings.refit(service, body.machine_type))


@router.post("/admin/models/{id}/promote", status_code=202, dependencies=ADMIN, tags=["Models"])
def promote_model(service: Stethos, db: Reader, id: Id, force: bool = False) -> TrainingOut:
    """Serves this model, newer or older. Sections whose clips have changed since are refitted first.

    One that would leave a section unwatched is refused without `force`.
    """
    return shown(db, trainings.promote(service, id, force))


@router.get("/admin/trainings", dependencies=READ)
def list_trainings(db: Reader, filters: Annotated[TrainingFilters, Query()]) -> Page[TrainingOut]:
    kinds = filters.model_dump(include={"kind", "state"}, exclude_none=True)
    return filters.page(db, filters.of(db, Training).filter_by(**kinds), lambda training: shown(db, training))


@router.get("/admin/trainings/{id}", dependencies=READ)
def get_training(db: Reader, id: Id) -> TrainingOut:
    return shown(db, lookup.by_id(db, Training, id))


@router.post("/admin/trainings/{id}/cancel", dependencies=ADMIN)
def cancel_training(service: Stethos, id: Id) -> TrainingOut:
    return TrainingOut.model_validate(trainings.cancel(service, id))


@router.delete("/admin/trainings/{id}", status_code=204, dependencies=ADMIN)
def delete_training(service: Stethos, id: Id) -> None:
    """Stops it if it runs. Its model stays."""
    lookup.remove(service.db, Training, id)
