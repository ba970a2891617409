from typing import Any, Literal

from alembic import context

import app.db.tables  # noqa: F401  (it fills the metadata)
from app.db.base import Instant, Row


def render_item(kind: str, item: Any, autogen_context: Any) -> str | Literal[False]:
    """Migrations name plain types, so that they still run when the application's have changed."""
    return "sa.BigInteger()" if kind == "type" and isinstance(item, Instant) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Row.metadata,
    render_as_batch=True,
    render_item=render_item,
)
context.run_migrations()
