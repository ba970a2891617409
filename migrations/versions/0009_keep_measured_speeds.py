"""A clip and a score hold only a speed that was measured. The section's own was copied into them."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for table, scored in (("clips", "id IN (SELECT clip_id FROM scores) AND"), ("scores", "")):
        default = f"SELECT rpm FROM sections WHERE sections.id = {table}.section_id"
        op.execute(f"UPDATE {table} SET rpm = NULL WHERE {scored} rpm = ({default})")
