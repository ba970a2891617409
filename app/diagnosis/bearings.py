"""The bearings that have been entered."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.plant import Section
from models.diagnosis.bearing import Bearing


def of(section: Section) -> list[Bearing]:
    return Bearing.listed(section.bearing, *(section.bearings or ()))


def known(db: Session) -> dict[str, Bearing]:
    """Those with a part number, by its `spelling`. Where sections disagree, the newest section's holds."""
    rows = db.execute(select(Section.bearing, Section.bearings).order_by(Section.id))
    every = (bearing for first, more in rows for bearing in Bearing.listed(first, *(more or ())))
    return {spelling(b.part_number): b.model_copy(update={"ratio": 1.0}) for b in every if b.part_number}


def spelling(part_number: str) -> str:
    """`6205-2RS` and `6205 2rs` are one bearing."""
    return "".join(filter(str.isalnum, part_number.casefold())) or part_number
