from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api.access import READ, Reader, Stethos
from app.api.downloads import attachment
from app.api.fields import In, Name, Time
from app.api.routes.scores import ScoreOut
from app.api.routes.sections import SECTION
from app.api.routing import new_router
from app.db import lookup
from app.errors import NotFound
from app.learning import versions
from app.monitoring import history
from app.work import sheets
from models.sound.units import INCH
from models.sound.vibration.indicators import FIGURES, Figure
from models.types import Status

router = new_router("History")

_COLUMNS = (
    "machine",
    "section",
    "recorded_at",
    "id",
    "status",
    "score",
    "threshold",
    "domain",
    "model_id",
    "reason",
    "name",
)


class Times(In):
    since: Time | None = None
    until: Time | None = None

    def span(self, db: Reader, machine: str, section: str) -> history.Span:
        return history.Span.of(db, lookup.section(db, machine, section), self.since, self.until)


class Bucketing(Times):
    buckets: int = Field(500, ge=1, le=5_000)


class IndicatorBucketing(Bucketing):
    figure: Figure = "velocity_rms"


class Selection(Times):
    status: Status | None = None


class Export(Selection):
    inches: bool = Field(False, description="Velocities in inches a second")


class Newest(Selection):
    limit: int = Field(10, ge=1, le=10_000)


@router.get(f"{SECTION}/history", dependencies=READ)
def get_history(db: Reader, machine: Name, section: Name, times: Annotated[Bucketing, Query()]) -> list[history.Bucket]:
    """The scores of a span of time, in at most `buckets` stretches, each with its highest score."""
    return history.buckets(db, times.span(db, machine, section), times.buckets)


@router.get(f"{SECTION}/history/indicators", dependencies=READ)
def get_indicator_history(
    db: Reader, machine: Name, section: Name, which: Annotated[IndicatorBucketing, Query()]
) -> history.IndicatorHistory:
    """One indicator of vibration over time, in at most `buckets` stretches, each with every channel's highest."""
    return history.indicators(db, which.span(db, machine, section), which.buckets, which.figure)


@router.get(f"{SECTION}/history/latest", dependencies=READ)
def get_latest(db: Reader, machine: Name, section: Name, which: Annotated[Newest, Query()]) -> list[ScoreOut]:
    """The scores of a span of time that were recorded last, newest first."""
    scores = history.latest(db, which.span(db, machine, section), which.limit, which.status)
    return [ScoreOut.model_validate(score) for score in scores]


@router.get(f"{SECTION}/history/highest", dependencies=READ)
def get_highest(db: Reader, machine: Name, section: Name, times: Annotated[Times, Query()]) -> ScoreOut:
    """The score that stands for a span of time."""
    if score := history.highest(db, times.span(db, machine, section)):
        return ScoreOut.model_validate(score)
    raise NotFound("There is no score in that span of time. Widen it.")


@router.get(f"{SECTION}/history.csv", dependencies=READ, response_class=StreamingResponse)
def export_history(
    service: Stethos, db: Reader, machine: Name, section: Name, which: Annotated[Export, Query()]
) -> StreamingResponse:
    """Vibration has a `zone` too, and each axis's indicators."""
    span = which.span(db, machine, section)
    axes = history.axis_names(db, span)
    headings = [f"{name} {figure} {_unit(figure, which.inches)}".strip() for name in axes for figure in FIGURES]

    def cells(row: Any) -> list[Any]:
        time, *facts, zone, indicators = row
        measured = [
            _figure(axis, figure, which.inches) for axis in (indicators or [])[: len(axes)] for figure in FIGURES
        ]
        vibration = [zone, *measured, *[None] * (len(headings) - len(measured))] if axes else []
        return [machine, section, time.isoformat(), *facts, *vibration]

    def lines() -> Iterator[bytes]:
        yield sheets.to_csv([[*_COLUMNS, *["zone"] * bool(axes), *headings]])
        for page in history.rows(service, span, which.status):
            yield sheets.to_csv(map(cells, page), is_start=False)

    return StreamingResponse(lines(), media_type="text/csv", headers=attachment(f"{machine} {section}.csv"))


def _unit(figure: Figure, inches: bool) -> str:
    if figure.startswith("velocity"):
        return "(in/s)" if inches else "(mm/s)"
    return "" if figure in ("crest_factor", "kurtosis") else "(g)"


def _figure(axis: dict[str, Any], figure: Figure, inches: bool) -> float | None:
    value = axis.get(figure)
    return float(f"{value / INCH:.4g}") if value and inches and figure.startswith("velocity") else value


@router.get(f"{SECTION}/thresholds", dependencies=READ)
def preview_thresholds(service: Stethos, db: Reader, machine: Name, section: Name) -> list[history.Preview]:
    """What several false-alarm rates would have made of the latest scores. Empty without a model."""
    row = lookup.section(db, machine, section)
    served = versions.for_section(service, row)
    return history.previews(db, row, served) if served else []
