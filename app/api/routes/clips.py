from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import Query
from fastapi.responses import Response, StreamingResponse
from pydantic import BeforeValidator, Field

from app.api import uploads
from app.api.access import OPERATE, READ, Reader, Stethos
from app.api.downloads import download
from app.api.fields import Id, In, Name, Out, Page, Paging, RecordedAt, Rpm, Text, via
from app.api.filters import BySection
from app.api.routes.sections import SECTION
from app.api.routing import new_router
from app.archive import clips
from app.db import lookup
from app.db.tables.plant import Clip
from app.intake.clips import Description, checked
from models.nouns import SOURCE, Label
from models.sound import display

router = new_router("Clips")


class ClipFacts(In):
    label: Label | None = Field("normal", description="Only `normal` clips are trained on")
    domain: Name = Field(SOURCE, description="The operating condition")
    test: bool = Field(False, description="Never train on it, whatever its label")
    reviewed: bool = Field(False, description="A person vouches for it, so it is never left out as odd")
    group: Text | None = Field(None, description="Shared by near copies, such as the cuts of one recording")
    recorded_at: RecordedAt | None = Field(None, description="Clips recorded minutes apart count as near copies")
    rpm: Rpm | None = Field(None, description="The shaft's speed; by default the section's")
    cause: Text | None = Field(None, description="What the fault was, for a clip labelled `anomaly`")


class ClipOptions(ClipFacts):
    label: Annotated[Label | None, BeforeValidator(lambda label: label or None)] = Field(
        "normal", description="Only `normal` clips are trained on. Empty for no label"
    )
    name: Text | None = Field(None, description="The file's name, for people")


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


class ClipKinds(Paging):
    label: Label | None = None
    domain: Name | None = None
    test: bool | None = None
    digest: Name | None = None


class ClipFilters(ClipKinds, BySection):
    pass


@router.post(f"{SECTION}/clips", status_code=201, dependencies=OPERATE, openapi_extra=uploads.DOCUMENTED)
async def add_clip(
    service: Stethos, machine: Name, section: Name, options: Annotated[ClipOptions, Query()], upload: uploads.OneUpload
) -> AddedClip:
    description = Description(**options.model_dump(exclude={"name"} | {f for f in ("rpm", "cause") if not getattr(options, f)}))
    named = replace(upload, name=options.name or upload.name)
    clip, duplicate = await uploads.stored(
        service, named, lambda: checked(service, machine, section, named, description)
    )
    return AddedClip.model_validate(clip).model_copy(update={"duplicate": duplicate})


@router.post(f"{SECTION}/clips/batch", dependencies=OPERATE, openapi_extra=uploads.DOCUMENTED_BATCH)
async def add_clips(
    service: Stethos, machine: Name, section: Name, facts: Annotated[ClipFacts, Query()], files: uploads.Uploads
) -> uploads.Batch[AddedClip]:
    """Many files in the field `file`, with a result for each."""
    options = ClipOptions(**facts.model_dump())
    return await uploads.each(files, lambda _, upload: add_clip(service, machine, section, options, upload))


@router.get("/clips", dependencies=READ)
def list_all_clips(db: Reader, filters: Annotated[ClipFilters, Query()]) -> Page[ClipOut]:
    kinds = filters.model_dump(include={"label", "domain", "test", "digest"}, exclude_none=True)
    return filters.page(db, filters.of(db, Clip).filter_by(**kinds), ClipOut.model_validate)


@router.get(f"{SECTION}/clips", dependencies=READ)
def list_clips(db: Reader, machine: Name, section: Name, kinds: Annotated[ClipKinds, Query()]) -> Page[ClipOut]:
    return list_all_clips(db, ClipFilters(machine=machine, section=section, **kinds.model_dump()))


@router.get("/clips/{id}", dependencies=READ)
def get_clip(db: Reader, id: Id) -> ClipOut:
    return ClipOut.model_validate(lookup.by_id(db, Clip, id))


@router.get("/clips/{id}/audio", dependencies=READ, response_class=StreamingResponse)
def get_clip_audio(service: Stethos, db: Reader, id: Id) -> StreamingResponse:
    """The file as it was uploaded."""
    clip = lookup.by_id(db, Clip, id)
    return download(clips.open_audio(service, clip.id, clip.audio), clip.name or f"clip-{id}.wav")


@router.get("/clips/{id}/playable", dependencies=READ, response_class=Response)
def get_playable(service: Stethos, db: Reader, id: Id) -> Response:
    """The channel that is judged, as a WAV file that any browser plays, at a level that suits the ear."""
    return Response(display.playable(clips.heard(service, lookup.by_id(db, Clip, id))), media_type="audio/wav")


@router.get("/clips/{id}/spectrogram", dependencies=READ)
def get_spectrogram(service: Stethos, db: Reader, id: Id) -> display.Spectrogram:
    return display.spectrogram(clips.heard(service, lookup.by_id(db, Clip, id)))


@router.patch("/clips/{id}", dependencies=OPERATE)
def change_clip(service: Stethos, id: Id, body: ClipFacts) -> ClipOut:
    """Changes the facts that are sent. The next training or refit takes them up."""
    return ClipOut.model_validate(clips.change(service, id, body.model_dump(exclude_unset=True)))


@router.delete("/clips/{id}", status_code=204, dependencies=OPERATE)
def delete_clip(service: Stethos, id: Id) -> None:
    """Deletes the clip and its audio. Its scores stay."""
    clips.remove(service, id)
