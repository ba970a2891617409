"""Derive a section's state from its scores and people's decisions."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
