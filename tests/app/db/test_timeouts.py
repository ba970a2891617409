from sqlalchemy import text

from app.db import Database
from app.settings import Settings


def test_each_writer_waits_for_sqlite_as_long_as_it_says_whatever_the_one_before_said(tmp_path):
    database, waits = Database(Settings(data_dir=tmp_path, database_url=None)), []
    for seconds in (20, 5, 5, 20):
        with database.write(timeout=seconds) as db:
            waits.append(db.scalar(text("PRAGMA busy_timeout")))
    database.engine.dispose()
    assert waits == [20_000, 5_000, 5_000, 20_000]
