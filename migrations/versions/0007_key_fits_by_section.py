"""Key a model's fits by section id and baseline, and convert what release 0.1.0 stored otherwise."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    _convert_models(op.get_bind())
    op.drop_column("models", "section_keys")
    _convert_figures(op.get_bind())


def _convert_models(db: sa.Connection) -> None:
    models = sa.Table("models", sa.MetaData(), autoload_with=db)
    former = "SELECT f.machine, f.section, s.id, s.baseline FROM former_names f JOIN sections s ON s.id = f.section_id"
    present = "SELECT m.name, s.name, s.id, s.baseline FROM sections s JOIN machines m ON m.id = s.machine_id"
    rows = [row for query in (former, present) for row in db.execute(sa.text(query))]
    known = {f"{machine}/{section}": f"{id}.{baseline}" for machine, section, id, baseline in rows}
    existing = set(map(_id, known.values()))
    for id in db.scalars(sa.select(models.c.id)).all():
        model = db.execute(sa.select(models).filter_by(id=id)).one()
        # `section_keys` has the fitted sections. Any other is found by its name, and a deleted one keeps its name.
        fitted = set(map(_id, model.section_keys))
        keys = {name: key for name, key in known.items() if _id(key) not in fitted}
        keys |= {name: name for name in model.manifest.get("sections", {})}
        keys |= {name: key for key, name in model.section_keys.items() if _id(key) in existing}
        manifest = model.manifest and _converted(model.manifest, keys)
        borrowed = {key: lender for key, (lender, _) in model.borrowed.items()}
        db.execute(sa.update(models).filter_by(id=id).values(manifest=manifest, borrowed=borrowed))


def _id(key: str) -> str:
    return key.partition(".")[0]


def _converted(manifest: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    for field in ("sections", "skipped"):
        manifest[field] = {keys.get(name, name): value for name, value in manifest[field].items()}
    settings, extractor = manifest["settings"], manifest["extractor"]
    if manifest["format"] == 1 and "network_weight" in settings:
        settings["network_weight"] /= 30  # that format's default, which is 1 now
    if extractor:
        extractor["classes"] = [keys.get(name, name) for name in extractor["classes"]]
        # The impact classifier's input is the one with 16 bands.
        if manifest["recipe"] == "fusion" and all(each["mels"] != 16 for each in extractor["intake"]["frontends"]):
            settings["without"] = [*settings.get("without", []), "impact_classifier"]
    return manifest | {"format": 3}


def _convert_figures(db: sa.Connection) -> None:
    """A trial's measurement was one bare number."""
    trainings = sa.Table("trainings", sa.MetaData(), autoload_with=db)
    for id, figures in db.execute(sa.select(trainings.c.id, trainings.c.figures).where(trainings.c.trial)).all():
        if figures:
            converted = {name: row if isinstance(row, dict) else {"figure": row} for name, row in figures.items()}
            db.execute(sa.update(trainings).filter_by(id=id).values(figures=converted))
