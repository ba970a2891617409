"""Real stores freeze or go away. Each outage shows, and is told once."""

import errno
import signal
import sys
from datetime import timedelta
from unittest.mock import Mock

import httpx
import psutil
import pytest
from sqlalchemy import select, text, update

from app.admin import outages
from app.db import OUTAGES, watchdog
from app.db.base import now
from app.db.tables.admin import Site
from app.db.tables.plant import Section
from app.notify import heartbeat
from tests.fleet import Daemon
from tests.mosquitto import PROGRAM, Mosquitto
from tests.support import Server, refused, until, wav


def test_an_outage_of_either_store_shows_everywhere_and_is_told_once(tmp_path, fleet, receiver, missing):
    if not PROGRAM:
        missing("needs mosquitto")
    s3 = Daemon([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "{port}"])
    endpoint, broker = f"http://127.0.0.1:{s3.port}", Mosquitto(tmp_path)
    server = Server(tmp_path / "data", "api", fleet=fleet, lease_seconds=6, mqtt_url=broker.url)
    server.env |= {"AWS_ENDPOINT": endpoint, "STETHOS_STORAGE_URL": "s3://own"}

    def told(count):
        until(lambda: len(receiver.events()) >= count)
        until(lambda: broker.retained().get("stethos/status") == ("offline" if count % 2 else "online"))
        return receiver.bodies()[count - 1]["text"]

    try:
        httpx.put(f"{endpoint}/own", trust_env=False, timeout=120)
        with broker, server:
            server.ok("POST", "/admin/hooks", json={"name": "plant", "url": receiver.url})
            section = server.section()
            scores, ready = f"{section.path}/scores", f"{server.url}/readyz"
            server.ok("PATCH", section.path, json={"silent_after_minutes": 60})
            section.score(wav(0))

            s3.stop()
            refused(server.http.post(scores, content=wav(1)), 503, "Storage failed")
            assert "Storage failed" in told(1)
            refused(server.http.get(ready), 503, "Storage failed")
            assert "Storage failed" in server.get("/status")["notices"][0]["text"]
            assert "Stethos" in server.get(section.path)["reason"]
            assert "stethos_outage 1.0" in server.http.get(f"{server.url}/metrics").text
            s3.start()
            httpx.put(f"{endpoint}/own", trust_env=False, timeout=120)
            assert "takes clips again" in told(2)
            assert server.get("/status")["notices"] == []

            with fleet.postgres.frozen():
                refused(server.http.post(scores, content=wav(1)), 503, "database")
                refused(server.http.get(ready), 503, "database")
                assert "database" in told(3)
            told(4)
            section.score(wav(1))
            until(lambda: [item["state"] for item in server.get("/admin/deliveries")["items"]] == ["delivered"] * 4)
    finally:
        s3.stop()
    assert receiver.events() == ["outage.started", "outage.ended"] * 2
    assert "Traceback" not in server.log.read_text()


def test_a_long_query_goes_on_and_one_to_a_frozen_backend_ends(install, monkeypatch):
    monkeypatch.setattr(watchdog, "_QUIET", 0.3)
    database = install(kind="fleet").db
    assert database.row(text("SELECT 1, pg_sleep(1)"))[0] == 1
    with database.read() as db:
        backend = psutil.Process(db.scalar(text("SELECT pg_backend_pid()")))
        backend.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(OUTAGES, match="does not answer"):
                db.execute(text("SELECT 1"))
        finally:
            backend.resume()
    assert database.row(text("SELECT 1")) == (1,)


def test_no_recorder_is_blamed_for_the_time_that_the_service_was_away(install):
    (plant := install()).clip()
    overdue = {"heard_at": now() - timedelta(hours=1), "silent_at": now(), "silent_after_minutes": 10}
    plant.db.change(update(Section).values(overdue))
    (deadlines := outages.Deadlines(plant.service, interrupted=True)).check_deadlines()
    assert not plant.db.row(select(Section.silent)).silent
    plant.db.change(update(Section).values(overdue))
    deadlines.check_deadlines()
    assert plant.db.row(select(Section.silent)).silent


def test_the_heartbeat_comes_once_a_minute_and_only_while_clips_can_be_taken(install, receiver, monkeypatch):
    monkeypatch.setattr("app.infra.health._FRESH", 0)
    plant = install()
    heartbeat.configure(plant.service, receiver.url)

    def beat(minutes_later=1):
        heartbeat.send_heartbeat(plant.service)
        plant.db.change(update(Site).values(heartbeat_at=now() - timedelta(minutes=minutes_later)))
        return len(receiver.requests)

    assert [beat(0.5), beat(), beat()] == [1, 1, 2]
    with monkeypatch.context() as full:  # it can still be read
        full.setattr("os.fsync", Mock(side_effect=OSError(errno.EROFS, "Read-only file system")))
        plant.service.file_writer.failed.set()
        assert "Read-only" in plant.service.health.faults()["storage"]
        assert beat() == 2
    receiver.status = 404
    assert beat() == 3
    assert "404" in plant.db.row(select(Site.heartbeat_error)).heartbeat_error
