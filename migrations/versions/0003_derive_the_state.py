"""Derive a section's state from its scores and people's decisions."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Integer = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("scores", sa.Column("pieces", sa.JSON()))
    op.add_column("scores", sa.Column("rpm", sa.Double()))
    op.add_column("scores", sa.Column("channel", Integer))
