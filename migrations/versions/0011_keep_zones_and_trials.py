"""A score may have vibration figures and a zone, or be a trial. An alarm may be assigned."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("scores", sa.Column("indicators", sa.JSON()))
    op.add_column("scores", sa.Column("zone", sa.String()))
    op.add_column("scores", sa.Column("trial", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("alarms", sa.Column("assignee", sa.String()))
    op.add_column("alarms", sa.Column("work_order", sa.String()))
