"""Describe the plant, and log who changes it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _describe_the_plant()


def _describe_the_plant() -> None:
    op.add_column("machines", sa.Column("area", sa.String()))
    op.add_column("sections", sa.Column("keep_routine_audio", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("sections", sa.Column("rpm", sa.Double()))
    op.add_column("sections", sa.Column("bearing", sa.JSON(none_as_null=True)))
    op.add_column("sections", sa.Column("baseline_since", sa.BigInteger()))
    op.add_column("sections", sa.Column("earlier_baseline", sa.JSON(none_as_null=True)))
    op.add_column("sections", sa.Column("heard_seconds", sa.Double(), nullable=False, server_default="0"))
    op.add_column("clips", sa.Column("provisional", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("clips", sa.Column("rpm", sa.Double()))
    op.add_column("clips", sa.Column("cause", sa.String()))
