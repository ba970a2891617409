"""Readings from the plant, threads of notes, and missed failures. An alarm's note begins its thread."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create(name: str, owner: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("id", _ID, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column(f"{owner}_id", _ID, nullable=False),
        *columns,
        sa.ForeignKeyConstraint([f"{owner}_id"], [f"{owner}s.id"], name=f"fk_{name}_{owner}_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    _create(
        "readings",
        "machine",
        sa.Column("quantity", sa.String(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("stale_at", sa.BigInteger(), nullable=False),
        sa.Column("section_id", _ID),
    )
    op.create_index("ix_readings_machine_id_quantity_time", "readings", ["machine_id", "quantity", "time"])
    _create(
        "failures",
        "machine",
        sa.Column("failed_at", sa.BigInteger(), nullable=False),
        sa.Column("cause", sa.String()),
        sa.Column("by", sa.String(), nullable=False),
    )
    op.create_index("ix_failures_machine_id", "failures", ["machine_id"])
    _create(
        "notes",
        "alarm",
        sa.Column("by", sa.String()),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("photo", sa.LargeBinary()),
    )
    op.create_index("ix_notes_alarm_id", "notes", ["alarm_id"])
    # A note came with an acknowledgement or a resolution. Where two people did those, its author is not known.
    op.execute(
        """
        INSERT INTO notes (created_at, alarm_id, "by", text)
        SELECT coalesce(resolved_at, acknowledged_at, created_at), id,
               CASE WHEN resolved_by <> acknowledged_by THEN NULL ELSE coalesce(resolved_by, acknowledged_by) END, note
        FROM alarms WHERE note <> '' ORDER BY id
        """
    )
