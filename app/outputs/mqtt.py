"""Publishing the states over MQTT. Of all API processes, the one that holds a lease in the database does it.

It compares what should be retained with what it has sent, so nothing that changes a state has to tell it.
"""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from app.db import OUTAGES
from app.db.base import now
from app.db.tables.notify import MqttLink
from app.errors import Conflict
from app.outputs import reports, topics
from app.outputs.broker import Address, Connection
from app.service import Service
from models.errors import Refusal

_LEASE = timedelta(seconds=10)
_PAUSES = 0.5, 4.0  # seconds between two looks: the longer a large fleet's takes, the longer the pause
_SHARE = 0.02  # of the process's time

log = logging.getLogger(__name__)


def link(db: Session) -> MqttLink:
    return db.get(MqttLink, 1) or MqttLink(id=1, installation=secrets.token_hex(6), topics=[], connected=False)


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
        if new and old and "password" not in credentials and replace(old, password=None) == new:
            new = old
        if new != old:
            row.url, row.connected, row.error = new.whole if new else None, False, None


@contextmanager
def publishing(service: Service) -> Iterator[None]:
    stop = threading.Event()
    (thread := threading.Thread(target=_Publisher(service).run, args=[stop], daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)


class _Publisher:
    def __init__(self, service: Service) -> None:
        self.service, self.name = service, secrets.token_hex(8)
        self.connection: Connection | None = None
        self.leased_until: datetime | None = None
        self.topics: set[str] = set()

    def run(self, stop: threading.Event) -> None:
        pause, failing = 0.0, False
        while not stop.wait(pause):
            start = time.thread_time()
            try:
                self._look()
                failing = False
            except Exception as error:  # an outage must not end the publishing, nor fill the log
                if not failing:
                    log.warning("MQTT could not be brought up to date: %s", getattr(error, "orig", error))
                failing = True
                if self.leased_until and self.leased_until < now():  # the states may be stale by now
                    self._go_offline()
            pause = min(max((time.thread_time() - start) / _SHARE, _PAUSES[0]), _PAUSES[1])
        if self.connection:
            self._go_offline()
            with suppress(*OUTAGES), self.service.db.write() as db:
                db.execute(update(MqttLink).filter_by(publisher=self.name).values(leased_until=None, connected=False))

    def _look(self) -> None:
        with self.service.db.read() as db:
            row = link(db)
        wanted = address(self.service, row)
        if self._held_by_another(row):
            self._close({})
            return
        if self.connection and self.connection.address != wanted:
            self._close(dict.fromkeys(self.topics, ""))  # or a state would stay there for ever, and be believed
        if not wanted:
            return
        if not self.connection:
            if taken := self._renew(None):
                self.topics = set(taken.topics)
                # With one id for all processes, the broker sends a dead one's last will before its successor connects.
                self.connection = Connection(wanted, f"stethos{taken.installation}")
            return
        self._publish(self.connection, row)

    def _publish(self, connection: Connection, row: MqttLink) -> None:
        messages = {}
        if connection.connected:
            with self.service.db.read() as db:
                messages = topics.messages(connection.address, row.installation, reports.of_all(self.service, db))
        if connection.error != row.error and (connection.error or connection.connected):
            log.log(logging.WARNING if connection.error else logging.INFO, "MQTT: %s", connection.error or "Connected.")
        self.topics |= messages.keys()  # they are noted before they are sent, so none can be left behind
        unchanged = (set(row.topics), row.connected, row.error) == (self.topics, connection.connected, connection.error)
        fresh = row.publisher == self.name and row.leased_until and row.leased_until > now() + _LEASE / 2
        if ((unchanged and fresh) or self._renew(connection)) and messages:
            self.topics -= connection.retain(dict.fromkeys(self.topics - messages.keys(), "") | messages)

    def _held_by_another(self, row: MqttLink) -> bool:
        return row.publisher != self.name and bool(row.leased_until and row.leased_until > now())

    def _renew(self, connection: Connection | None) -> MqttLink | None:
        with self.service.db.write() as db:
            if self._held_by_another(row := link(db)):
                return None
            db.add(row)
            row.publisher, row.leased_until, row.connected = self.name, now() + _LEASE, False
            if connection and connection.address == address(self.service, row):
                row.topics, row.connected, row.error = sorted(self.topics), connection.connected, connection.error
        self.leased_until = row.leased_until
        return row

    def _go_offline(self) -> None:
        if self.connection:
            self._close({self.connection.address.status_topic: "offline"})

    def _close(self, last: dict[str, str]) -> None:
        connection, self.connection = self.connection, None
        if connection:
            connection.close(last)
