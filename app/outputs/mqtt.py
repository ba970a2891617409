"""Publishing the states over MQTT. Of all API processes, the one that holds a lease in the database does it.

It compares what should be retained with what it has sent, so nothing that changes a state has to tell it.
"""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db import OUTAGES
from app.db.tables.admin import Site
from app.db.tables.notify import MqttLink
from app.errors import Conflict
from app.infra import leases
from app.infra.periodic import Periodic
from app.outputs import reports, topics
from app.outputs.broker import Address, Connection, Subscriptions
from app.service import Service
from models.errors import Refusal

_LEASE = "mqtt", timedelta(seconds=10)
_PAUSES = 0.5, 4.0  # seconds between two updates: the longer a large fleet's takes, the longer the pause
_SHARE = 0.02  # of the process's time

log = logging.getLogger(__name__)


def link(db: Session) -> MqttLink:
    return db.get(MqttLink, 1) or MqttLink(id=1, installation=secrets.token_hex(6), topics=[], connected=False)


def is_connected(db: Session, row: MqttLink) -> bool:
    return row.connected and leases.is_held(db, _LEASE[0])


def address(service: Service, row: MqttLink) -> Address | None:
    url = service.settings.mqtt_url or row.url
    return Address.parse(url) if url else None


def configure(service: Service, url: str | None, credentials: dict[str, str | None]) -> None:
    """A password that is left out stays, unless it would go to another broker or user."""
    if service.settings.mqtt_url:
        raise Conflict(
            "The broker is set where the server is started, and can only be changed there. See `STETHOS_MQTT_URL`."
        )
    new = replace(Address.parse(url), **credentials) if url else None  # type: ignore[arg-type]
    if new and new.password and not new.username:
        raise Refusal("A password needs a user name. Give both, or neither.")
    with service.db.write() as db:
        db.add(row := link(db))
        old = address(service, row)
        if new and old and "password" not in credentials and not new.password and new.takes_password_of(old):
            new = replace(new, password=old.password)
        if new != old:
            row.url, row.connected, row.error = new.whole if new else None, False, None


@contextmanager
def publishing(service: Service, subscriptions: Subscriptions | None = None) -> Iterator[None]:
    publisher = _Publisher(service, subscriptions)
    try:
        with publisher.loop:
            yield
    finally:
        publisher.loop.thread.join(5)
        publisher.stop()


class _Publisher:
    def __init__(self, service: Service, subscriptions: Subscriptions | None) -> None:
        self.subscriptions = subscriptions
        self.service, self.lease = service, leases.Lease(service.db, *_LEASE)
        self.loop = Periodic(_PAUSES[0], self.update_mqtt)
        self.connection: Connection | None = None
        self.updated = time.monotonic()
        self.topics: set[str] = set()

    def update_mqtt(self) -> None:
        start = time.thread_time()
        try:
            self._update()
            self.updated = time.monotonic()
        finally:
            if time.monotonic() - self.updated > self.lease.duration.total_seconds():  # the states may be stale by now
                self._go_offline()
            self.loop.interval = min(max((time.thread_time() - start) / _SHARE, _PAUSES[0]), _PAUSES[1])

    def stop(self) -> None:
        if self.connection:
            self._go_offline()
            with suppress(*OUTAGES):
                self.lease.release()

    def _update(self) -> None:
        with self.service.db.read() as db:
            row = link(db)
        wanted = address(self.service, row)
        if not (wanted or self.connection) or not self.lease.acquire():
            self._close({})
            return
        if self.connection and self.connection.address != wanted:
            self._close(dict.fromkeys(self.topics, ""))  # or a state would stay there for ever, and be believed
        if self.connection:
            self._publish(self.connection, row)
        elif wanted:
            row = self._record(None)
            self.topics = set(row.topics)
            # With one id for all processes, the broker sends a dead one's last will before its successor connects.
            self.connection = Connection(wanted, f"stethos{row.installation}", self.subscriptions)

    def _publish(self, connection: Connection, row: MqttLink) -> None:
        connection.check()
        messages = {}
        if connection.connected:
            with self.service.db.read() as db:
                messages = topics.messages(connection.address, row.installation, reports.of_all(self.service, db))
                if db.scalar(select(Site.outage)):
                    messages[connection.address.status_topic] = "offline"
        if connection.error != row.error and (connection.error or connection.working):
            log.log(logging.WARNING if connection.error else logging.INFO, "MQTT: %s", connection.error or "Connected.")
        if not self.lease.renew():  # the reports may have taken long
            return
        self.topics |= messages.keys()  # they are recorded before they are sent, so none can be left behind
        if (set(row.topics), row.connected, row.error) != (self.topics, connection.working, connection.error):
            self._record(connection)
        if messages:
            self.topics -= connection.retain(dict.fromkeys(self.topics - messages.keys(), "") | messages)

    def _record(self, connection: Connection | None) -> MqttLink:
        with self.service.db.write() as db:
            db.add(row := link(db))
            row.connected = False
            if connection and connection.address == address(self.service, row):
                row.topics, row.connected, row.error = sorted(self.topics), connection.working, connection.error
        return row

    def _go_offline(self) -> None:
        if self.connection:
            self._close({self.connection.address.status_topic: "offline"})

    def _close(self, last: dict[str, str]) -> None:
        connection, self.connection = self.connection, None
        if connection:
            connection.close(last)
