"""Keep every lease in one table, name orphans so, and give every key a name of its own."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    db = op.get_bind()
    if db.dialect.name == "sqlite":  # the disk reserve, which is made again under its new name
        Path(str(db.engine.url.database)).with_name("stethos.ballast").unlink(missing_ok=True)

    # These mattered only to processes that have been stopped.
    op.drop_table("strays")
    for column in ("site.audio_due_at", "site.models_due_at", "mqtt.publisher", "mqtt.leased_until"):
        op.drop_column(*column.split("."))
    _create("orphans", "key")
    op.create_index("ix_orphans_created_at", "orphans", ["created_at"])
    _create(
        "leases",
        "name",
        sa.Column("holder", sa.String(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
    )

    # Keys that share a name get the one that the audit log has given them, and so do their sign-ins.
    shared = "SELECT name FROM keys WHERE purpose = 'api' GROUP BY name HAVING count(*) > 1"
    namesakes = sa.text(f"SELECT id, name FROM keys WHERE purpose = 'api' AND name IN ({shared})")
    for id, name in db.execute(namesakes).all():
        rename = sa.text("UPDATE keys SET name = :name WHERE id = :id OR parent_id = :id")
        db.execute(rename, {"id": id, "name": f"{name} (key {id})"})


def _create(table: str, unique: str, *columns: sa.Column[str] | sa.Column[int]) -> None:
    op.create_table(
        table,
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column(unique, sa.String(), nullable=False),
        *columns,
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        sa.UniqueConstraint(unique, name=f"uq_{table}_{unique}"),
        sqlite_autoincrement=True,
    )
