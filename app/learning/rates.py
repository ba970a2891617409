"""A section's false-alarm rate in its model. That takes its fit from storage, so it is worked out between turns."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.tables.plant import Section
from app.learning import trainings, versions
from app.learning.versions import Fitted
from app.service import Service
from models.scoring.manifest import SectionEntry
from models.scoring.thresholds import at_rate


def _changed(db: Session, fitted: Fitted) -> dict[str, float]:
    wanted = {section.key: section.false_alarm_rate for section in db.scalars(select(Section))}
    entries = fitted.manifest.sections
    rates = {name: wanted[key] for key, name in fitted.names.items() if key in wanted and name in entries}
    return {name: rate for name, rate in rates.items() if entries[name].false_alarm_rate != rate}


def apply(service: Service, fitted: Fitted) -> None:
    with service.db.read() as db:
        changed = _changed(db, fitted)
    for name, rate in changed.items():
        fitted.manifest.sections[name] = at_rate(fitted.manifest.sections[name], rate, service.artifacts)


def are_current(db: Session, fitted: Fitted) -> bool:
    return not _changed(db, fitted)


def prepare(service: Service, machine: str, name: str, rate: float | None) -> SectionEntry | None:
    """The section's serving entry at a new rate."""
    if rate is None:
        return None
    with service.db.read() as db:
        section = lookup.section(db, machine, name)
        served = versions.for_section(service, section)
    return at_rate(served.entry, rate, service.artifacts) if served else None


def publish(db: Session, section: Section, prepared: SectionEntry | None) -> None:
    model = versions.serving(db, section.machine.type)
    if not model or section.key not in model.section_keys | model.borrowed:
        return
    fitted = Fitted.of(model)
    entry = fitted.manifest.sections.get(name := fitted.names.get(section.key, ""))
    if prepared and entry and (entry.fits, entry.clips) == (prepared.fits, prepared.clips):
        fitted.manifest.sections[name] = prepared
        versions.publish(db, section.machine.type, fitted, model)
    else:  # another model has come to serve meanwhile
        trainings.queue_refit(db, section.machine.type)
