"""Number model versions by their training, and say whose sections they hold."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("models", sa.Column("number", _ID, nullable=False, server_default="0"))
    op.add_column("models", sa.Column("borrowed", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("models", sa.Column("automatic", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("pruned", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("served_at", sa.BigInteger()))
    op.add_column("studies", sa.Column("serve", sa.Boolean(), nullable=False, server_default=sa.true()))

    db = op.get_bind()
    models = sa.Table("models", sa.MetaData(), autoload_with=db)
    paths = "SELECT s.id, m.name || '/' || s.name FROM sections s JOIN machines m ON m.id = s.machine_id"
    names = {str(id): name for id, name in db.execute(sa.text(paths))}
    trained = set(db.scalars(sa.text("SELECT model_id FROM trainings WHERE kind = 'train'")))
    served = set(
        db.scalars(sa.text("SELECT model_id FROM trainings WHERE NOT trial UNION SELECT model_id FROM machine_types"))
    )
    tried = set(db.scalars(sa.text("SELECT model_id FROM trainings WHERE trial")))
    numbers: dict[int, list[object]] = {}  # for each type, what each of its trainings made
    for id in db.scalars(sa.select(models.c.id).order_by(models.c.id)).all():
        model = db.execute(sa.select(models).filter_by(id=id)).one()
        made = [model.manifest.get(part) for part in ("recipe", "settings", "extractor")]
        earlier = numbers.setdefault(model.type_id, [])
        if id in trained or made not in earlier:
            earlier.append(made)
        values = {
            "number": len(earlier) - earlier[::-1].index(made),
            "section_keys": {key: name for key in model.section_keys if (name := names.get(key.partition(".")[0]))},
            "served_at": model.created_at if id in served or id not in tried else None,
        }
        db.execute(sa.update(models).filter_by(id=id).values(values))
