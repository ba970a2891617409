"""People sign in by name, and a training says whether it rolls back."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "people",
        sa.Column("id", _ID, nullable=False),
        *(sa.Column(name, sa.String(), nullable=False) for name in ("issuer", "subject", "name")),
        *(sa.Column(name, sa.String()) for name in ("email", "role")),
        sa.Column("groups", sa.JSON(), nullable=False),
        sa.Column("blocked", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("seen_at", "created_at")),
        sa.PrimaryKeyConstraint("id", name="pk_people"),
        sa.UniqueConstraint("issuer", "subject", name="uq_people_issuer_subject"),
        sqlite_autoincrement=True,
    )
    for table in ("keys", "audit"):
        op.add_column(table, sa.Column("person_id", _ID))

    op.add_column("trainings", sa.Column("rolls_back", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(  # what served at the time is what the training before it had made
        """UPDATE trainings SET rolls_back = TRUE
        WHERE (SELECT number FROM models WHERE id = trainings.from_model_id) < (
            SELECT models.number FROM trainings AS earlier JOIN models ON models.id = earlier.model_id
            WHERE earlier.type_id = trainings.type_id AND earlier.id < trainings.id AND NOT earlier.trial
            ORDER BY earlier.id DESC LIMIT 1
        )"""
    )
