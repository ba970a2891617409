from datetime import UTC, datetime

import pytest
from alembic import command
from sqlalchemy import MetaData, func, insert, select

from app.db import Database
from app.db.base import Row
from app.db.migrate import config, migrate
from app.db.tables.monitoring import Score
from app.settings import Settings
from models.errors import Refusal
from models.scoring.manifest import FORMAT, Manifest

FIRST = "0001"


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = (
        request.getfixturevalue("fleet").environment(tmp_path)["STETHOS_DATABASE_URL"]
        if request.param != "sqlite"
        else None
    )
    database = Database(Settings(data_dir=tmp_path, database_url=url))
    yield database
    database.engine.dispose()


def fill(connection):
    """One row in every table of the schema as it stands, with each reference pointing at a row."""
    (schema := MetaData()).reflect(connection)
    samples = {int: 1, float: 0.5, bool: True, str: "Süd", dict: {}, object: {}}
    tables = [table for table in schema.sorted_tables if table.name != "alembic_version"]
    for table in tables:
        connection.execute(insert(table), {column.name: samples[column.type.python_type] for column in table.columns})
    return [Row.metadata.tables[table.name] for table in tables]


def test_the_first_releases_data_opens_whole_and_the_migrations_give_the_tables(database):
    with database.engine.begin() as connection:
        command.upgrade(config(connection), FIRST)
        filled = fill(connection)
    migrate(database)
    with database.engine.connect() as connection:
        command.check(config(connection))
        assert {connection.scalar(select(func.count()).select_from(table)) for table in filled} == {1}
        assert not database.is_sqlite or connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1
    with database.read() as db:
        score = db.get(Score, 1)
        assert (score.section.path, score.score) == ("Süd/Süd", 0.5)
        assert score.recorded_at == datetime(1970, 1, 1, microsecond=1, tzinfo=UTC)


def test_a_newer_database_is_refused_untouched(database):
    migrate(database)
    with database.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match="newer release"):
        migrate(database)
    with database.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == "9999"


def test_a_newer_model_is_refused():
    with pytest.raises(Refusal, match="newer release"):
        Manifest.load({"format": FORMAT + 1})
