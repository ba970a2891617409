"""A section's false-alarm rate in its model. It needs the fit from storage, so it is worked out before the write."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.tables.plant import Section
from app.learning import trainings, versions
from app.service import Service
from models.scoring.manifest import Manifest, SectionEntry
from models.scoring.thresholds import at_rate


def pending(db: Session, manifest: Manifest) -> dict[str, float]:
    """The rates that sections ask for and that the manifest does not have, by key."""
    wanted = {section.key: section.false_alarm_rate for section in db.scalars(select(Section))}
    entries = manifest.sections
    return {key: rate for key, rate in wanted.items() if key in entries and entries[key].false_alarm_rate != rate}


def apply(service: Service, manifest: Manifest) -> None:
    with service.db.read() as db:
        changed = pending(db, manifest)
    for key, rate in changed.items():
        manifest.sections[key] = at_rate(manifest.sections[key], rate, service.artifacts)


def prepare(service: Service, machine: str, name: str, rate: float | None) -> SectionEntry | None:
    """The section's serving entry at a new rate."""
    if rate is None:
        return None
    with service.db.read() as db:
        section = lookup.section(db, machine, name)
        served = versions.for_section(service, section)
    return at_rate(served.entry, rate, service.artifacts) if served else None


def publish(db: Session, section: Section, prepared: SectionEntry | None) -> None:
    if not (model := versions.serving(db, section.machine.type)):
        return
    manifest = Manifest.load(model.manifest)
    entry = manifest.sections.get(section.key)
    if prepared and entry and (entry.clips, entry.channels) == (prepared.clips, prepared.channels):
        manifest.sections[section.key] = prepared
        versions.publish(db, section.machine.type, manifest, model)
    elif entry or section.key in model.borrowed:  # the fit is another model's
        trainings.queue_refit(db, section.machine.type)
