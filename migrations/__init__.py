"""Alembic migrations; `stethos migrate` runs them."""
