"""A section may listen through an array, or against a reference microphone."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("sections", sa.Column("array", sa.JSON()))
    op.add_column("sections", sa.Column("found_direction", sa.JSON()))
    op.add_column("sections", sa.Column("reference_channel", _ID))
    several = sa.text("channels > 1")
    op.create_index("ix_clips_shared", "clips", ["digest"], sqlite_where=several, postgresql_where=several)
