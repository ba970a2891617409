from datetime import timedelta

import pytest

from app.db import Database
from app.db.base import now
from app.db.migrate import migrate
from app.infra import leases
from tests.support import Server


@pytest.mark.parametrize("stores", ["embedded", "fleet"])
def test_a_lease_has_one_holder_until_it_expires_or_is_released_or_revoked(tmp_path, stores, request, monkeypatch):
    def at(seconds):
        monkeypatch.setattr(leases, "now", lambda: start + timedelta(seconds=seconds))

    server, start = Server(tmp_path / "data", fleet=stores == "fleet" and request.getfixturevalue("fleet")), now()
    migrate(database := Database(server.settings))
    first, second = (leases.Lease(database, "work", timedelta(seconds=60)) for _ in range(2))
    for seconds in (0, 50, 100):
        at(seconds)
        assert (first.acquire(), second.acquire(), second.renew()) == (True, False, False)
    at(161)
    assert (second.acquire(), first.renew(), first.acquire()) == (True, False, False)
    first.release()
    assert not first.acquire()
    second.release()
    assert first.acquire()
    with database.write() as db:
        assert leases.is_held(db, "work")
        leases.revoke(db, "work")
    assert not first.renew()
    database.engine.dispose()
