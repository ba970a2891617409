"""Names that differ only in case, accents, spaces or punctuation are probably meant to be one."""

import unicodedata
from collections.abc import Iterable, Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.plant import Clip, Machine, MachineType, Section
from models.types import SOURCE


def _skeleton(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold()))) or name


def warning(noun: str, name: str | None, others: Iterable[str | None]) -> str | None:
    for other in others:
        if name and other and other != name and _skeleton(other) == _skeleton(name):
            return f"The {noun} {name!r} is kept apart from {other!r}. If they are the same, correct the name."
    return None


def among(noun: str, names: Iterable[str]) -> Iterator[str]:
    firsts: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if text := warning(noun, name, [firsts.setdefault(_skeleton(name), name)]):
            yield text


def of_machine(db: Session, machine: Machine) -> str | None:
    return (
        warning("machine", machine.name, db.scalars(select(Machine.name)))
        or warning("machine type", machine.type.name, db.scalars(select(MachineType.name)))
        or warning("area", machine.area, db.scalars(select(Machine.area).distinct()))
    )


def of_section(db: Session, section: Section) -> str | None:
    return warning("section", section.name, db.scalars(select(Section.name).filter_by(machine_id=section.machine_id)))


def of_domain(db: Session, clip: Clip) -> str | None:
    if clip.domain == SOURCE:  # most uploads, which are spared the query
        return None
    return warning("operating condition", clip.domain, [SOURCE, *domains(db, clip.section)])


def domains(db: Session, section: Section) -> list[str]:
    return sorted(
        db.scalars(select(Clip.domain).where(Clip.section_id == section.id, Clip.label.is_not(None)).distinct())
    )
