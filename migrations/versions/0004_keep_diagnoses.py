"""Keep each alarm's diagnosis."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    integer = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "diagnoses",
        sa.Column("id", integer, nullable=False),
        sa.Column("alarm_id", integer, sa.ForeignKey("alarms.id", ondelete="CASCADE"), nullable=False),
        sa.Column("summary", sa.String(), nullable=False),
        sa.Column("severity", sa.String(), nullable=False),
        sa.Column("announced", sa.String(), nullable=False),
        sa.Column("times_threshold", sa.Double()),
        sa.Column("trend", sa.String()),
        sa.Column("doubling_hours", sa.Double()),
        sa.Column("last_score_id", integer, nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("signature", sa.JSON(), nullable=False),
        sa.Column("spectra", sa.JSON(none_as_null=True)),
        sa.Column("basis", sa.JSON(none_as_null=True)),
        sa.Column("source_alarm_id", integer, sa.ForeignKey("alarms.id", ondelete="SET NULL")),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_diagnoses")),
        sa.UniqueConstraint("alarm_id", name=op.f("uq_diagnoses_alarm_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_diagnoses_source_alarm_id"), "diagnoses", ["source_alarm_id"])
