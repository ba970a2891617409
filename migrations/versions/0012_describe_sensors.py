"""A section may have a vibration sensor, velocity limits and several bearings; a machine has a criticality."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for column in ("transducer", "bearings", "velocity_limits"):
        op.add_column("sections", sa.Column(column, sa.JSON()))
    op.add_column("clips", sa.Column("file_options", sa.JSON()))
    op.add_column("machines", sa.Column("criticality", sa.String(), nullable=False, server_default="medium"))
    aside = sa.text("reviewed AND label IS NULL")
    op.create_index("ix_clips_set_aside", "clips", ["section_id"], sqlite_where=aside, postgresql_where=aside)
