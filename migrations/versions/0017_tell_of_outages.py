"""Outages, the heartbeat, a webhook's own headers, and the subject within which events keep their order."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    for name in ("outage", "heartbeat_url", "heartbeat_error"):
        op.add_column("site", sa.Column(name, sa.String()))
    for name in ("outage_since", "heartbeat_at"):
        op.add_column("site", sa.Column(name, sa.BigInteger()))
    with op.batch_alter_table("site", table_kwargs={"sqlite_autoincrement": True}) as site:
        site.drop_column("retained_to")
    op.add_column("hooks", sa.Column("headers", sa.JSON()))
    op.add_column("deliveries", sa.Column("subject", sa.String(), nullable=False, server_default=""))
    op.create_index("ix_deliveries_subject", "deliveries", ["subject"])

    db = op.get_bind()
    deliveries = sa.table("deliveries", sa.column("id"), sa.column("event", sa.JSON()), sa.column("subject"))
    for id, event in db.execute(sa.select(deliveries.c.id, deliveries.c.event)).all():
        kind = event.get("type", "").partition(".")[0]
        about = event.get("alarm_id") or (f"{event['machine']}/{event['section']}" if "machine" in event else "")
        db.execute(deliveries.update().where(deliveries.c.id == id).values(subject=f"{kind}:{about}"))

    # Whoever was told of silent sections or a full disk is told of the new ways in which watching stops.
    hooks = sa.table("hooks", sa.column("id"), sa.column("choice", sa.JSON(none_as_null=True)))
    for id, choice in db.execute(sa.select(hooks)).all():
        if {"silent", "disk_low"} & set(kinds := (choice or {}).get("kinds") or []):
            choice["kinds"] = [*kinds, "outage", *["unwatched"] * ("silent" in kinds)]
            db.execute(hooks.update().where(hooks.c.id == id).values(choice=choice))
