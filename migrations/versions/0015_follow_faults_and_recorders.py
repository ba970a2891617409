"""What it takes to follow a known fault, and to tell of a stuck recorder, a late one, an outage or a lost model."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("scores", sa.Column("rms", sa.Double()))
    op.add_column("scores", sa.Column("velocity", sa.Double()))
    op.add_column("scores", sa.Column("repeated", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("decisions", sa.Column("detail", sa.JSON()))
    op.add_column("sections", sa.Column("repeats", sa.JSON()))
    op.add_column("sections", sa.Column("lateness", sa.Double(), nullable=False, server_default="0"))
    op.add_column("sections", sa.Column("outage", sa.String()))
    op.add_column("sections", sa.Column("unwatched_for", sa.String()))
