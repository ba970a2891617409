"""Track stored files."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "strays",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_strays"),
        sa.UniqueConstraint("key", name="uq_strays_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_strays_created_at", "strays", ["created_at"])
    op.add_column("site", sa.Column("audio_due_at", sa.BigInteger()))
    op.add_column("site", sa.Column("models_due_at", sa.BigInteger()))
    op.add_column("site", sa.Column("storage_fault", sa.String()))
    for name, column, condition in (
        ("ix_clips_audio", "audio", sa.text("audio IS NOT NULL")),
        ("ix_clips_routine", "id", sa.text("audio IS NOT NULL AND label IS NULL")),
    ):
        op.create_index(name, "clips", [column], sqlite_where=condition, postgresql_where=condition)
    op.execute(
        f"""INSERT INTO site (id, created_at, retained_to, stored_bytes, bytes_per_day, disk_low)
        SELECT 1, {time.time_ns() // 1_000}, 0, 0, 0, FALSE WHERE NOT EXISTS (SELECT 1 FROM site)"""
    )
