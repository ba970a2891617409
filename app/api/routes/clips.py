from asyncio import wrap_future
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import func

from app.api import uploads
from app.api.access import OPERATE, READ, Caller, Reader, Stethos
from app.api.fields import Id, In, MeasuredRpm, Name, Out, Page, Paging, RecordedAt, Rpm, Text, unchanged, via
from app.api.filters import BySection
from app.api.routes.sections import SECTION
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.plant import Clip
from app.intake.clips import Description, LabelRequest
from app.intake.uploads import submit
from app.plant import labelled
from models.types import SOURCE, Label

router = new_router("Clips")


class ClipFacts(In):
    label: Label | None = Field("normal", description="Only `normal` clips are trained on")
    domain: Name = Field(SOURCE, description="The operating condition")
    test: bool = Field(False, description="Never train on it, whatever its label")
    reviewed: bool = Field(False, description="A person vouches for it, so it is never left out as odd")
    group: Text | None = Field(None, description="Shared by near copies, such as the cuts of one recording")
    recorded_at: RecordedAt | None = Field(None, description="Clips recorded minutes apart count as near copies")
    rpm: MeasuredRpm | None = Field(None, description="The shaft's speed; by default the section's. 0 labels it off")
    cause: Text | None = Field(None, description="What the fault was, for a clip labelled `anomaly`")


class BatchFacts(ClipFacts, uploads.FileQuery):
    pass


class ClipOptions(BatchFacts):
    label: Annotated[Label | None, BeforeValidator(lambda label: label or None)] = Field(
        "normal", description="Only `normal` clips are trained on. Empty for no label"
    )
    name: Text | None = Field(None, description="The file's name, for people")


class ClipChanges(ClipFacts):
    rpm: Rpm | None = Field(None, description="The shaft's speed; by default the section's")
    machine: Name = unchanged("Moves it to a section of this machine")
    section: Name = unchanged("Moves it to this section")


class ClipOut(Out):
    machine: str = via("section", "machine", "name")
    section: str = via("section", "name")
    name: str | None
    label: Label | None
    domain: str
    test: bool
    reviewed: bool
    presumed: bool = Field(description="Labelled by a section that learns by itself")
    baseline: int = Field(description="A normal clip counts only while this is its section's baseline")
    group: str | None
    recorded_at: datetime | None
    rpm: float | None
    cause: str | None
    digest: str = Field(description="SHA-256 of the file")
    bytes: int
    has_audio: Annotated[bool, BeforeValidator(bool)] = Field(validation_alias="audio")
    seconds: float
    rate: int
    channels: int
    defect: str | None = Field(description="Why it cannot be judged")


class AddedClip(ClipOut):
    duplicate: bool = Field(False, description="The section had the same audio already, and keeps it once")
    relabelled: bool = Field(False, description="That audio had no label that counts, and now has this one")
    warning: str | None = Field(description="It sounds faulty to the serving model, or its domain has a near twin")


class LabelledClip(ClipOut):
    outlier: str | None = Field(None, description="Why its label is in doubt")
    held_out_score: float | None = Field(None, description="Against the other normal clips; only for the oddest")
    counts: bool = Field(True, description="False for a test clip, and for a normal one of an earlier baseline")


class LabelledClips(BaseModel):
    items: list[LabelledClip]
    total: int


class Review(In):
    label: Label | None = None
    domain: Name | None = None
    order: Literal["outliers", "newest"] = "outliers"
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(100, ge=1, le=10_000)


class ClipKinds(Paging):
    label: Label | None = None
    domain: Name | None = None
    test: bool | None = None
    digest: Name | None = None


class ClipFilters(ClipKinds, BySection):
    pass


@router.post(f"{SECTION}/clips", status_code=201, dependencies=OPERATE, openapi_extra=uploads.DOCUMENTED)
async def add_clip(
    service: Stethos,
    caller: Caller,
    machine: Name,
    section: Name,
    options: Annotated[ClipOptions, Query()],
    upload: uploads.OneUpload,
) -> AddedClip:
    description = Description(**options.model_dump(exclude={"name"}))
    named = replace(upload, name=options.name or upload.name)
    added = await wrap_future(submit(service, machine, section, named, LabelRequest(description, caller)))
    facts = {"duplicate": added.duplicate, "relabelled": added.relabelled, "warning": added.warning}
    return AddedClip.model_validate(added.clip).model_copy(update=facts)


@router.post(f"{SECTION}/clips/batch", dependencies=OPERATE, openapi_extra=uploads.DOCUMENTED_BATCH)
async def add_clips(
    service: Stethos,
    caller: Caller,
    machine: Name,
    section: Name,
    facts: Annotated[BatchFacts, Query()],
    files: uploads.Uploads,
) -> uploads.Batch[AddedClip]:
    """Many files in the field `file`, with a result for each."""
    options = ClipOptions(**facts.model_dump())
    return await uploads.each(files, lambda _, upload: add_clip(service, caller, machine, section, options, upload))


@router.get("/clips", dependencies=READ)
def list_all_clips(db: Reader, filters: Annotated[ClipFilters, Query()]) -> Page[ClipOut]:
    kinds = filters.model_dump(include={"label", "domain", "test", "digest"}, exclude_none=True)
    return filters.page(db, filters.of(db, Clip).filter_by(**kinds), ClipOut.model_validate)


@router.get(f"{SECTION}/clips", dependencies=READ)
def list_clips(db: Reader, machine: Name, section: Name, kinds: Annotated[ClipKinds, Query()]) -> Page[ClipOut]:
    return list_all_clips(db, ClipFilters(machine=machine, section=section, **kinds.model_dump()))


@router.get(f"{SECTION}/labelled-clips", dependencies=READ)
def list_labelled_clips(
    service: Stethos, db: Reader, machine: Name, section: Name, review: Annotated[Review, Query()]
) -> LabelledClips:
    """For a person to go through: those whose label is in doubt come first, then the oddest normal ones."""
    found = lookup.section(db, machine, section)
    outliers = labelled.Outliers.of(service, found)
    query = labelled.of(found).filter_by(**review.model_dump(include={"label", "domain"}, exclude_none=True))
    first = outliers.order() if review.order == "outliers" else []
    page = query.order_by(*first, Clip.id.desc()).offset(review.offset).limit(review.limit)
    items = [
        LabelledClip.model_validate(clip).model_copy(
            update={
                "outlier": outliers.about(clip),
                "held_out_score": outliers.oddest.get(clip.digest),
                "counts": labelled.counted(clip),
            }
        )
        for clip in db.scalars(page)
    ]
    return LabelledClips(items=items, total=db.scalar(query.with_only_columns(func.count())) or 0)


@router.get("/clips/{id}", dependencies=READ)
def get_clip(db: Reader, id: Id) -> ClipOut:
    return ClipOut.model_validate(lookup.by_id(db, Clip, id))


@router.patch("/clips/{id}", dependencies=OPERATE)
def change_clip(service: Stethos, id: Id, body: ClipChanges) -> ClipOut:
    """Changes the facts that are sent, or moves it. A refit then brings the model up to date."""
    return ClipOut.model_validate(labelled.change(service, id, body.model_dump(exclude_unset=True)))


@router.delete("/clips/{id}", status_code=204, dependencies=OPERATE)
def delete_clip(service: Stethos, id: Id) -> None:
    """Deletes the clip and its audio. Its scores stay."""
    labelled.remove(service, id)
