from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import AliasPath, BaseModel, Field, computed_field
from sqlalchemy import select

from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.fields import LARGEST_ID, Id, In, Name, Out, Page, Paging, Text
from app.api.routes.trainings import TrainingOut
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.learning import Study, StudyKind, TrainingState
from app.learning import studies
from models.errors import Refusal
from models.evaluation.selection import DIVIDED_RECIPE
from models.recipes import Choice
from models.types import Basis

router = new_router("Studies")


class Validated(In):
    validation_sections: list[Text] = Field(
        [], max_length=1_000, description="The sections whose test clips and faults choose: `00`, or `machine/00`"
    )
    optimistic: bool = Field(False, description="Let every section's choose. No fair figure is then left to report")

    def sections(self) -> list[str]:
        if bool(self.validation_sections) == self.optimistic:
            raise Refusal(
                "Say which sections' clips may choose. Give either `validation_sections` or `optimistic: true`."
            )
        return self.validation_sections


class DivisionIn(Validated):
    machine_types: list[Name] | None = Field(None, description="By default, all that have two sections or more")
    basis: Literal["source", "target", "accuracy"] = Field("source", description="`accuracy` needs no labelled faults")
    settings: dict[str, Any] = Field({}, description=f"Of the recipe `{DIVIDED_RECIPE}`")
    serve: bool = Field(False, description="Replace the serving models, once every training has succeeded")


class Candidate(In):
    recipe: Name
    settings: dict[str, Any] = Field({})


class SelectionIn(Validated):
    machine_type: Name
    candidates: list[Candidate] = Field(min_length=2, max_length=50)
    serve: bool = Field(True, description="False keeps the best as a candidate")


class ComparisonIn(In):
    model_id: int = Field(ge=0, le=LARGEST_ID, description="The candidate")
    validation_sections: list[Text] = Field([], max_length=1_000, description="By default, all")


class Division(BaseModel):
    matrix: dict[str, dict[str, float]] = Field(description="By the type trained on, then by the type tested on")
    positives: dict[str, list[str]] = Field(description="The other types that help each one")


class Selection(BaseModel):
    figures: list[float] = Field(description="Each candidate's official score on the validation clips")
    chosen: int = Field(description="The place of the best, counted from 0")


class Entry(BaseModel):
    """One model, and how it did on the validation clips of its own type."""

    machine_type: str
    model_id: int
    version: int
    recipe: str
    settings: dict[str, Any]
    was_serving: bool = Field(description="It is the one that a candidate was compared with")
    chosen: bool
    figure: float
    recall: float | None = None
    false_alarms: float | None = None
    healthy_clips: int | None = Field(None, description="Test clips, or where a section has none, held-out windows")
    faulty_clips: int | None = None


class StudyOut(Out):
    kind: StudyKind
    machine_types: list[str]
    basis: Basis
    validation_sections: list[str]
    state: TrainingState
    error: str | None
    result: Division | Selection | None
    serve: bool
    entries: list[Entry] = Field(
        [], validation_alias=AliasPath("result", "entries"), description="Each candidate, or each type of a division"
    )
    trainings: list[TrainingOut]
    finished_at: datetime | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def optimistic(self) -> bool:
        """The clips that chose are also the ones that its models report on."""
        return self.basis != "accuracy" and not self.validation_sections


@router.post("/admin/divisions", status_code=202, dependencies=ADMIN)
def start_division(service: Stethos, body: DivisionIn) -> StudyOut:
    """Trains each type, tries each model on every type, and trains again with the types that help."""
    sections = [] if body.basis == "accuracy" else body.sections()
    choice = Choice(DIVIDED_RECIPE, body.settings)
    study = studies.divide(service, body.machine_types, choice, body.basis, sections, body.serve)
    return StudyOut.model_validate(study)


@router.post("/admin/selections", status_code=202, dependencies=ADMIN)
def start_selection(service: Stethos, body: SelectionIn) -> StudyOut:
    """Trains every candidate, and serves the one that does best on the validation clips."""
    candidates = [Choice(candidate.recipe, candidate.settings) for candidate in body.candidates]
    facts = {"machine_types": [body.machine_type], "validation_sections": body.sections(), "serve": body.serve}
    study = Study(kind="selection", basis="official", **facts)
    return StudyOut.model_validate(studies.start(service, study, candidates))


@router.post("/admin/comparisons", status_code=202, dependencies=ADMIN)
def start_comparison(service: Stethos, body: ComparisonIn) -> StudyOut:
    """Tries the serving model and then the candidate on the labelled clips. One fault is enough. None is promoted."""
    return StudyOut.model_validate(studies.compare(service, body.model_id, body.validation_sections))


@router.get("/admin/studies", dependencies=READ)
def list_studies(db: Reader, paging: Annotated[Paging, Query()]) -> Page[StudyOut]:
    return paging.page(db, select(Study), StudyOut.model_validate)


@router.get("/admin/studies/{id}", dependencies=READ)
def get_study(db: Reader, id: Id) -> StudyOut:
    return StudyOut.model_validate(lookup.by_id(db, Study, id))


@router.post("/admin/studies/{id}/cancel", dependencies=ADMIN)
def cancel_study(service: Stethos, id: Id) -> StudyOut:
    return StudyOut.model_validate(studies.cancel(service, id))


@router.delete("/admin/studies/{id}", status_code=204, dependencies=ADMIN)
def delete_study(service: Stethos, id: Id) -> None:
    """Deletes its trainings too. Their models stay."""
    lookup.remove(service.db, Study, id)
