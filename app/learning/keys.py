"""A stored manifest knows a section by its key, `id.baseline`. People and bundles know it as `machine/section`."""

from collections.abc import Callable, Mapping

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.db.tables.learning import Model
from app.db.tables.plant import Section
from models.scoring.manifest import Manifest


def names(db: Session, *among: ColumnElement[bool]) -> dict[str, str]:
    """Each section's name, by its present key."""
    return {section.key: section.path for section in db.scalars(select(Section).join(Section.machine).where(*among))}


def namer(db: Session) -> Callable[[str], str]:
    return _by_id(names(db))


def named(db: Session, model: Model) -> Manifest:
    return _rekeyed(Manifest.load(model.manifest), namer(db))


def rebased(manifest: Manifest, present: Mapping[str, str]) -> Manifest:
    """Under these keys, so that a section keeps its embeddings and its network's output through a new baseline."""
    return _rekeyed(manifest, _by_id({key: key for key in present}))


def _by_id(values: Mapping[str, str]) -> Callable[[str], str]:
    """A look-up that ignores the baseline. A deleted section's key stands for itself."""
    by_id = {key.partition(".")[0]: value for key, value in values.items()}
    return lambda key: by_id.get(key.partition(".")[0], key)


def _rekeyed(manifest: Manifest, new: Callable[[str], str]) -> Manifest:
    fields = {field: getattr(manifest, field) for field in ("sections", "outdated", "skipped")}
    manifest = manifest.model_copy(update={field: {new(k): v for k, v in old.items()} for field, old in fields.items()})
    if extractor := manifest.extractor:
        manifest.extractor = extractor.model_copy(update={"classes": list(map(new, extractor.classes))})
    return manifest
