from asyncio import wrap_future
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Self

from fastapi import Header, Query
from pydantic import AliasPath, Field, model_validator

from app.api import uploads
from app.api.access import ADMIN, READ, UPLOAD, Reader, Stethos
from app.api.fields import Id, MeasuredRpm, Name, Out, Page, RecordedAt, Text, Time, via
from app.api.filters import BySection
from app.api.routes.sections import SECTION
from app.api.routing import new_router
from app.db import lookup
from app.db.tables.monitoring import Score
from app.intake import scores
from app.intake.uploads import Upload, submit
from gateway.plurals import plural
from models.errors import Refusal
from models.scoring.explanation import Explanation
from models.sound.vibration.indicators import Indicators
from models.sound.vibration.zones import Zone
from models.types import Status

router = new_router("Scores")


Running = Annotated[bool | None, Field(description="Whether the machine should be running")]
Speed = Annotated[MeasuredRpm | None, Field(description="The shaft's speed, or 0 for a stop; the section's by default")]
Trial = Annotated[bool, Field(description="True to judge the clip, and let it count for no state, alarm or learning")]
Learn = Annotated[bool, Field(description="False keeps a section that learns by itself from taking the clip")]
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, pattern=r"^[ -~]*$", description="A retry with the same key counts once")
]


class ScoreOptions(uploads.FileQuery):
    recorded_at: RecordedAt | None = Field(None, description="With a zone; the time of arrival by default")
    running: Running = None
    rpm: Speed = None
    learn: Learn = True
    trial: Trial = False
    name: Text | None = Field(None, description="The file's name, for people")


class BatchOptions(uploads.FileQuery):
    recorded_at: list[RecordedAt] = Field([], description="One for each file, in the files' order")
    running: Running = None
    rpm: Speed = None
    learn: Learn = True
    trial: Trial = False


class ScoreOut(Out):
    machine: str = via("section", "machine", "name")
    section: str = via("section", "name")
    status: Status
    score: float | None = Field(description="Near 0 for typical normal sound; null for a clip that was not judged")
    threshold: float | None = Field(description="1 at the default false-alarm rate")
    domain: str | None = Field(description="The domain that the clip sounds most like")
    channel: int | None = Field(description="The channel that gave the score")
    rpm: float | None = Field(description="The upload's, or else the section's")
    model_id: int | None
    clip_id: int | None
    name: str | None = Field(description="The clip's")
    recorded_at: datetime
    reason: str | None
    explanation: Explanation | None
    indicators: list[Indicators] | None = Field(description="Of vibration, for each channel, in mm/s and g")
    zone: Zone | None = Field(description="Of the highest channel's velocity, by the section's limits")
    trial: bool = Field(description="A trial counts for nothing")
    audio_kept: bool = Field(description="False if the disk was too full for it, or the section keeps no such audio")
    keep_routine_audio: bool = via("section", "keep_routine_audio")
    section_rpm: float | None = Field(None, validation_alias=AliasPath("section", "rpm"), exclude=True)

    @model_validator(mode="after")
    def _at_the_sections_speed(self) -> Self:
        self.rpm = self.section_rpm if self.rpm is None else self.rpm
        return self


class ScoreFilters(BySection):
    since: Time | None = Field(None, description="Recorded at or after this")
    until: Time | None = Field(None, description="Recorded at or before this")
    status: Status | None = None


@router.post(f"{SECTION}/scores", status_code=201, dependencies=UPLOAD, openapi_extra=uploads.DOCUMENTED)
async def score_clip(
    service: Stethos,
    machine: Name,
    section: Name,
    options: Annotated[ScoreOptions, Query()],
    upload: uploads.OneUpload,
    idempotency_key: IdempotencyKey = None,
) -> ScoreOut:
    """Judges a clip, and keeps both it and the verdict."""
    metadata = scores.ScoreRequest(**options.model_dump(exclude={"name"}), idempotency_key=idempotency_key or None)
    named = replace(upload, name=options.name or upload.name)
    return ScoreOut.model_validate(await wrap_future(submit(service, machine, section, named, metadata)))


@router.post(f"{SECTION}/scores/batch", dependencies=UPLOAD, openapi_extra=uploads.DOCUMENTED_BATCH)
async def score_clips(
    service: Stethos,
    machine: Name,
    section: Name,
    options: Annotated[BatchOptions, Query()],
    files: uploads.Uploads,
    idempotency_key: IdempotencyKey = None,
) -> uploads.Batch[ScoreOut]:
    """Many files in the field `file`, with a result for each."""
    if len(options.recorded_at) not in (0, len(files)):
        raise Refusal(
            f"The upload has {plural(len(files), 'file')} and {plural(len(options.recorded_at), 'time')}. "
            "Give one `recorded_at` a file."
        )

    async def score(index: int, upload: Upload) -> ScoreOut:
        when = options.recorded_at[index] if options.recorded_at else None
        own = ScoreOptions(**options.model_dump(exclude={"recorded_at"}), recorded_at=when)
        key = f"{idempotency_key}/{index}" if idempotency_key else None
        return await score_clip(service, machine, section, own, upload, key)

    return await uploads.each(files, score)


@router.get("/scores", dependencies=READ)
def list_scores(db: Reader, filters: Annotated[ScoreFilters, Query()]) -> Page[ScoreOut]:
    """In order of arrival. Polling with `after=<next>` sees every score exactly once."""
    query = filters.of(db, Score)
    if filters.since:
        query = query.where(Score.recorded_at >= filters.since)
    if filters.until:
        query = query.where(Score.recorded_at <= filters.until)
    if filters.status:
        query = query.where(Score.status == filters.status)
    return filters.page(db, query, ScoreOut.model_validate)


@router.get("/scores/{id}", dependencies=READ)
def get_score(db: Reader, id: Id) -> ScoreOut:
    return ScoreOut.model_validate(lookup.by_id(db, Score, id))


@router.delete("/scores/{id}", status_code=204, dependencies=ADMIN)
def delete_score(service: Stethos, id: Id) -> None:
    """Its clip stays."""
    scores.remove(service, id)
