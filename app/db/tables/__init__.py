"""The tables, by the package that writes them. All load together, since they refer to each other."""

from app.db.tables import access, admin, diagnosis, learning, monitoring, notify, plant, work

__all__ = ["access", "admin", "diagnosis", "learning", "monitoring", "notify", "plant", "work"]
