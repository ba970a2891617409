"""Types that the routes share."""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Path
from pydantic import AfterValidator, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import Select
from sqlalchemy.orm import Session

from app.db.base import now
from gateway.files.times import EARLIEST

Item = TypeVar("Item")

LARGEST_ID = 2**63 - 1
_CLOCK_SLACK = timedelta(days=1)


def _text(text: str) -> str:
    if any(unicodedata.category(letter) in ("Cc", "Cs") and letter not in "\n\r\t" for letter in text):
        raise ValueError("Leave out control characters")
    return unicodedata.normalize("NFC", text)  # macOS spells accents in file names the other way


def _name(name: str) -> str:
    if re.search(r"[\n\r\t]", name) or name != name.strip() or {"", ".", ".."} & set(name.split("/")):
        raise ValueError(
            "A name has no line break or outer space, is not '.' or '..', and has a slash only between parts"
        )
    return name


def _restore_plus(value: Any) -> Any:
    """In a URL, the + of an offset arrives as a space."""
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", value) if isinstance(value, str) else value


def _zoned(time: datetime) -> datetime:
    if time.tzinfo is None:
        raise ValueError("The time has no zone. Add Z for UTC, or an offset such as +01:00")
    if not 1 < time.year < 9999:
        raise ValueError("The year is out of range")
    return time.astimezone(UTC)


def _past(time: datetime) -> datetime:
    if not EARLIEST <= time <= now() + _CLOCK_SLACK:
        raise ValueError(
            f"The time is before 2000 or far in the future; it is now {now():%Y-%m-%dT%H:%MZ}. Set the recorder's clock"
        )
    return time


Text = Annotated[str, Field(max_length=2_000), AfterValidator(_text)]
Name = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_text), AfterValidator(_name)]
Time = Annotated[datetime, BeforeValidator(_restore_plus), AfterValidator(_zoned)]
RecordedAt = Annotated[Time, AfterValidator(_past)]
Rpm = Annotated[float, Field(gt=0, le=1_000_000, description="The shaft's speed, in revolutions a minute")]
MeasuredRpm = Annotated[float, Field(ge=0, le=1_000_000, description="The shaft's speed; 0 if the machine stands")]
Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]


class In(BaseModel):
    """A misspelt field is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Out(BaseModel):
    model_config = ConfigDict(from_attributes=True, validate_by_name=True)

    id: int
    created_at: datetime


def via(*path: str) -> Any:
    """A field that is read from a related row."""
    return Field(validation_alias=AliasPath(*path))


def unchanged(description: str) -> Any:
    """A field of a PATCH that may be left out, but not be null."""
    return Field(default_factory=lambda: None, description=description)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: int = Field(description="Pass it as `after` for what follows, now or later")


class Paging(In):
    after: int = Field(0, ge=0, le=LARGEST_ID, description="The `next` of the page before")
    before: int | None = Field(None, ge=0, le=LARGEST_ID, description="Only items with a lower id, to page backwards")
    limit: int = Field(1_000, ge=1, le=10_000)
    newest: bool = Field(False, description="Give the last `limit` items instead of the first")

    def page(self, db: Session, query: Select[Any], show: Callable[[Any], Item]) -> Page[Item]:
        id = query.column_descriptions[0]["entity"].id
        query = query if self.before is None else query.where(id < self.before)
        query = query.where(id > self.after).order_by(id.desc() if self.newest else id).limit(self.limit)
        rows = db.scalars(query).all()[:: -1 if self.newest else 1]
        return Page(items=[show(row) for row in rows], next=rows[-1].id if rows else self.after)
