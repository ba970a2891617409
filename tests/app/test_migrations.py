import pytest
from alembic import command

from app.db import Database
from app.db.migrate import config, migrate
from app.settings import Settings
from models.errors import Refusal


@pytest.fixture
def database(tmp_path):
    database = Database(Settings(data_dir=tmp_path, database_url=None))
    migrate(database)
    return database


def test_the_migrations_give_the_tables_and_leave_foreign_keys_on(database):
    with database.engine.connect() as connection:
        command.check(config(connection))
        assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1


def test_a_newer_database_is_refused_untouched(database):
    with database.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match="newer release"):
        migrate(database)
    with database.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == "9999"
