"""A history is read from one index, which must say which scores are trials, and which are in zone D."""

from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.drop_index("ix_scores_history", "scores")
    columns = ["section_id", "recorded_at", "status", "score", "threshold", "model_id", "trial", "zone"]
    op.create_index("ix_scores_history", "scores", columns)
