"""Describe the plant, and log who changes it."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _describe_the_plant()
    _describe_the_outputs()
    _create_the_log()


def _create_table(name: str, *columns: sa.Column[Any] | sa.Constraint) -> None:
    op.create_table(
        name,
        sa.Column("id", _INTEGER, nullable=False),
        *columns,
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{name}")),
        sqlite_autoincrement=True,
    )


def _describe_the_plant() -> None:
    op.add_column("machines", sa.Column("area", sa.String()))
    op.add_column("sections", sa.Column("keep_routine_audio", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("sections", sa.Column("rpm", sa.Double()))
    op.add_column("sections", sa.Column("bearing", sa.JSON(none_as_null=True)))
    op.add_column("sections", sa.Column("baseline_since", sa.BigInteger()))
    op.add_column("sections", sa.Column("earlier_baseline", sa.JSON(none_as_null=True)))
    op.add_column("clips", sa.Column("provisional", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("clips", sa.Column("rpm", sa.Double()))
    op.add_column("clips", sa.Column("cause", sa.String()))
    op.add_column("clips", sa.Column("warning", sa.String()))
    _create_table(
        "former_names",
        sa.Column("machine", sa.String(), nullable=False),
        sa.Column("section", sa.String(), nullable=False),
        sa.Column("section_id", _INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["section_id"], ["sections.id"], name=op.f("fk_former_names_section_id"), ondelete="CASCADE"
        ),
        sa.UniqueConstraint("machine", "section", name=op.f("uq_former_names_machine_section")),
    )
    op.create_index("ix_former_names_section_id", "former_names", ["section_id"])


def _describe_the_outputs() -> None:
    op.add_column("hooks", sa.Column("choice", sa.JSON(none_as_null=True)))
    op.add_column("hooks", sa.Column("dashboard_url", sa.String()))
    op.add_column("hooks", sa.Column("delivered_at", sa.BigInteger()))
    op.add_column("hooks", sa.Column("failing_since", sa.BigInteger()))
    op.add_column("hooks", sa.Column("error", sa.String()))
    _create_table(
        "mqtt",
        sa.Column("url", sa.String()),
        sa.Column("installation", sa.String(), nullable=False),
        sa.Column("topics", sa.JSON(), nullable=False),
        sa.Column("publisher", sa.String()),
        sa.Column("leased_until", sa.BigInteger()),
        sa.Column("connected", sa.Boolean(), nullable=False),
        sa.Column("error", sa.String()),
    )


def _create_the_log() -> None:
    _create_table(
        "audit",
        *(sa.Column(name, sa.String(), nullable=False) for name in ("who", "role", "action", "text")),
        sa.Column("changes", sa.JSON(none_as_null=True)),
        sa.Column("routine", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.String()) for name in ("machine", "section")),
        *(sa.Column(f"{name}_id", _INTEGER) for name in ("key", "machine", "section", "alarm", "clip")),
    )
    for column in ("machine_id", "section_id", "alarm_id"):
        op.create_index(f"ix_audit_{column}", "audit", [column])

    refusal = "'The audit log is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for verb in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER audit_no_{verb} BEFORE {verb} ON audit BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
    else:
        op.execute(
            f"CREATE FUNCTION audit_refuse() RETURNS trigger AS $$ BEGIN RAISE {refusal}; END $$ LANGUAGE plpgsql"
        )
        op.execute(
            "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
            "EXECUTE FUNCTION audit_refuse()"
        )
