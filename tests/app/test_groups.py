from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, select
from sqlalchemy.exc import IntegrityError

from app.db import Database
from app.db.migrate import migrate
from app.db.tables import MachineType
from app.settings import Settings
from tests.support import until


@pytest.fixture
def database(tmp_path):
    migrate(database := Database(Settings(data_dir=tmp_path, database_url=None)))
    database.commits = []
    event.listen(database.engine, "commit", database.commits.append)
    return database


def added_together(database, names):
    def add(name):
        return database.groups.run(
            lambda db: db.add(MachineType(name=name)) or name,
            gather=lambda: until(lambda: len(database.groups._waiting) == len(names)),
        )

    with ThreadPoolExecutor(len(names)) as pool:
        outcomes = [pool.submit(add, name) for name in names]
    with database.read() as db:
        return outcomes, sorted(db.scalars(select(MachineType.name)))


def test_writes_that_wait_together_share_one_commit(database):
    outcomes, stored = added_together(database, "abcd")
    assert [outcome.result() for outcome in outcomes] == stored == list("abcd")
    assert len(database.commits) == 1


def test_a_write_that_fails_costs_the_others_nothing(database):
    outcomes, stored = added_together(database, "abac")
    assert stored == list("abc")
    assert [type(outcome.exception()) for outcome in outcomes if outcome.exception()] == [IntegrityError]
