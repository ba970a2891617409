"""A process that freezes inside a write must not stop the others for long."""

import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from sqlalchemy import select, text, update

from app.db import OUTAGES, Database, postgresql
from app.db.migrate import migrate
from app.db.tables.admin import Site
from tests.support import Server, refused, until, wav

IN_A_BATCH = text("SELECT 1 FROM pg_stat_activity WHERE query = 'SELECT 1' AND datname = current_database()")
WRITER = """
import os, signal, sys
from app.db import OUTAGES, Database, postgresql
from app.settings import Settings

postgresql._SILENCE = int(sys.argv[2])
try:
    with Database(Settings()).write() as db:
        try:
            db.connection().exec_driver_sql("UPDATE site SET retention_days = 7")
            if sys.argv[1] == "batch":
                wire = db.connection().connection.driver_connection.pgconn
                wire.enter_pipeline_mode(), wire.send_query_params(b"SELECT 1", None), wire.flush()
        finally:  # a busy machine may have paused it for that long already
            os.kill(os.getpid(), signal.SIGSTOP)
except OUTAGES:
    sys.exit(75)
"""


@contextmanager
def frozen(env, where="pause", silence=600):
    with subprocess.Popen([sys.executable, "-c", WRITER, where, str(silence)], env=env) as process:
        try:
            until(lambda: (writer := psutil.Process(process.pid)).status() == psutil.STATUS_STOPPED and writer)
            yield process
        finally:
            process.kill()


def migrated(server):
    migrate(database := Database(server.settings))
    return database


def test_postgresql_cuts_a_frozen_writer_off_and_uploads_go_on(tmp_path, fleet):
    with Server(tmp_path / "data", "api", fleet=fleet) as server:
        section, database = server.section(), Database(server.settings)
        with frozen(server.env, silence=2) as writer:
            section.score(wav(0))
            psutil.Process(writer.pid).resume()
            assert writer.wait(60) == 75
        assert database.row(select(Site.retention_days)) == (None,)

        with frozen(server.env):
            refused(
                until(lambda: (ready := server.http.get(f"{server.url}/readyz")).is_error and ready), 503, "held up"
            )
        until(lambda: server.http.get(f"{server.url}/readyz").is_success)
    database.engine.dispose()


def test_a_writer_that_freezes_in_a_batch_is_cut_off_by_the_next(tmp_path, fleet, monkeypatch):
    database = migrated(server := Server(tmp_path / "data", fleet=fleet))
    monkeypatch.setattr(postgresql, "_SILENCE", 0)
    with frozen(server.env, "batch"):
        until(lambda: database.row(IN_A_BATCH))
        with pytest.raises(OUTAGES), database.write(timeout=0.2):
            pass
        with database.write() as db:
            db.execute(update(Site).values(retention_days=1))
    database.engine.dispose()


def test_on_sqlite_writers_give_up_and_readers_go_on(tmp_path):
    database = migrated(server := Server(tmp_path / "data", fleet=False))
    with frozen(server.env):
        with pytest.raises(OUTAGES), database.write(timeout=0.1):
            pass
        assert database.row(select(Site.retention_days)) == (None,)
    with database.write(), pytest.raises(OUTAGES), database.write(timeout=0.1):
        pass
