from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import Field

from app import lookup, scores
from app.api import uploads
from app.api.access import ADMIN, READ, UPLOAD, Reader, Stethos
from app.api.fields import Id, In, Name, Out, Page, RecordedAt, Text, Time, via
from app.api.filters import BySection
from app.api.machines import SECTION
from app.api.routing import new_router
from app.db.tables import Score
from models.explanation import Explanation
from models.nouns import Status

router = new_router("Scores")


class ScoreOptions(In):
    recorded_at: RecordedAt | None = Field(None, description="With a zone; the time of arrival by default")
    name: Text | None = Field(None, description="The file's name, for people")


class ScoreOut(Out):
    machine: str = via("section", "machine", "name")
    section: str = via("section", "name")
    status: Status
    score: float | None = Field(description="Near 0 for typical normal sound; null for a clip that was not judged")
    threshold: float | None = Field(description="1 at the default false-alarm rate")
    domain: str | None = Field(description="The domain that the clip sounds most like")
    model_id: int | None
    clip_id: int | None
    recorded_at: datetime
    reason: str | None
    explanation: Explanation | None


class ScoreFilters(BySection):
    since: Time | None = Field(None, description="Recorded at or after this")
    until: Time | None = Field(None, description="Recorded at or before this")
    status: Status | None = None


class Span(In):
    since: Time | None = None
    until: Time | None = None
    buckets: int = Field(500, ge=1, le=5_000)


@router.post(f"{SECTION}/scores", status_code=201, dependencies=UPLOAD, openapi_extra=uploads.DOCUMENTED)
def score_clip(
    service: Stethos, machine: Name, section: Name, options: Annotated[ScoreOptions, Query()], upload: uploads.OneUpload
) -> ScoreOut:
    """Judges a clip, and keeps both it and the verdict."""
    upload = replace(upload, name=options.name or upload.name)
    return ScoreOut.model_validate(scores.record(service, machine, section, upload, options.recorded_at))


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


@router.get(f"{SECTION}/history", dependencies=READ)
def get_history(db: Reader, machine: Name, section: Name, span: Annotated[Span, Query()]) -> list[scores.Bucket]:
    """The scores of a span of time, in at most `buckets` stretches, each with its highest score."""
    return scores.history(db, lookup.section(db, machine, section), span.since, span.until, span.buckets)
