"""Key a model's fits by section id and baseline, and convert what release 0.1.0 stored otherwise."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    _convert_figures(op.get_bind())


def _convert_figures(db: sa.Connection) -> None:
    """A trial's measurement was one bare number."""
    trainings = sa.Table("trainings", sa.MetaData(), autoload_with=db)
    for id, figures in db.execute(sa.select(trainings.c.id, trainings.c.figures).where(trainings.c.trial)).all():
        if figures:
            converted = {name: row if isinstance(row, dict) else {"figure": row} for name, row in figures.items()}
            db.execute(sa.update(trainings).filter_by(id=id).values(figures=converted))
