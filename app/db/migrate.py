"""Bring the database to this release's schema."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, inspect

from app.db import Database, postgresql
from models.errors import Refusal

_TIMEOUT = 600  # seconds; another host may be migrating


def config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


def is_current(connection: Connection) -> bool:
    """Refuses a database from a newer release."""
    scripts = ScriptDirectory.from_config(config(connection))
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise Refusal("The database was written by a newer release of Stethos. Upgrade to open it.")
    return revision == scripts.get_current_head()


def require_current(database: Database) -> None:
    with database.engine.connect() as connection:
        if not inspect(connection).get_table_names():
            raise Refusal(
                "There is no installation here. Check STETHOS_DATA_DIR or STETHOS_DATABASE_URL, or run "
                "`stethos migrate` to make one."
            )
        if not is_current(connection):
            raise Refusal("The database is not ready for this release. Run `stethos migrate` first.")


def migrate(database: Database) -> None:
    with database.engine.connect() as connection:
        if is_current(connection):
            return
    with database.engine.connect().execution_options(writes=_TIMEOUT) as connection:
        if database.is_sqlite:
            # With foreign keys on, rebuilding a table would delete the rows that hang from it.
            connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
            connection.detach()
        with connection.begin():
            if not database.is_sqlite:
                postgresql.take_turn(connection, _TIMEOUT, lasting=True)
            command.upgrade(config(connection), "head")
