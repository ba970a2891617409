"""Tells recipients, once, when Stethos cannot take clips and when it can again. No recorder is blamed meanwhile."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.archive.retention import site
from app.db import OUTAGES
from app.db.base import now
from app.db.tables.admin import Site
from app.db.tables.notify import Hook
from app.infra import orphans
from app.infra.leases import Lease
from app.monitoring import monitor
from app.notify import deliveries, events, recipients
from app.service import Service

_RETRY = timedelta(seconds=30)  # for a recipient that could not be reached while the database is down

log = logging.getLogger(__name__)


@dataclass
class _Unrecorded:
    """The event of an outage that the database could not take."""

    event: dict[str, Any]
    reached: set[int] = field(default_factory=set)
    due_at: datetime = field(default_factory=now)


class Announcer:
    """Every API process watches, and the one that holds the lease tells. It keeps the recipients in memory for that."""

    def __init__(self, service: Service) -> None:
        lease_time = timedelta(seconds=service.settings.lease_seconds)
        self.service, self.lease = service, Lease(service.db, "outages", lease_time / 4)
        self._debounce = lease_time / 6
        self._failing, self._since = False, now()
        self._leads, self._announced, self._hooks = False, False, list[Hook]()
        self._unrecorded: _Unrecorded | None = None

    def check_health(self) -> None:
        faults = self.service.health.faults()
        seen_at = now()
        if bool(faults) != self._failing:
            self._failing, self._since = bool(faults), seen_at
        settled = seen_at - self._since >= self._debounce
        text = " ".join(["Stethos cannot take clips, so no machine is watched.", *faults.values()])
        if "database" not in faults:
            self._catch_up()
            if self._leads and settled and self._failing != self._announced:
                with self.service.db.write() as db:
                    if self._failing:
                        _begin(db, _Unrecorded(events.of_site("outage.started", text, self._since)))
                    else:
                        _end(db, self._since)
                self._announced = self._failing
        elif self._leads and settled and not self._announced:
            self._unrecorded = self._unrecorded or _Unrecorded(events.of_site("outage.started", text, self._since))
            self._send(self._unrecorded)

    def _catch_up(self) -> None:
        if self._unrecorded:
            with self.service.db.write() as db:
                _begin(db, self._unrecorded)
            self._unrecorded = None
        self._leads = self.lease.acquire()
        with self.service.db.read() as db:
            self._announced, self._hooks = bool(site(db).outage), recipients.subscribed(db, "outage")

    def _send(self, outage: _Unrecorded) -> None:
        hooks = [hook for hook in self._hooks if hook.id not in outage.reached]
        if hooks and now() >= outage.due_at:
            with ThreadPoolExecutor(len(hooks)) as pool:
                failures = pool.map(lambda hook: deliveries.send(self.service.settings, hook, outage.event), hooks)
                outage.reached |= {hook.id for hook, failure in zip(hooks, failures, strict=True) if not failure}
            outage.due_at = now() + _RETRY


def _begin(db: Session, outage: _Unrecorded) -> None:
    if (row := site(db)).outage:
        return
    row.outage, row.outage_since = outage.event["text"], datetime.fromisoformat(outage.event["time"])
    log.error(row.outage)
    monitor.outage_began(db, outage.event["text"])
    for delivery in events.queue(db, recipients.subscribed(db, "outage"), outage.event):
        if delivery.hook.id in outage.reached:
            delivery.state, delivery.attempts = "delivered", 1


def _end(db: Session, at: datetime) -> None:
    if not (since := (row := site(db)).outage_since):
        return
    row.outage = row.outage_since = None
    seconds = max(0.0, (at - since).total_seconds())
    log.info(text := f"Stethos takes clips again, after {events.duration(seconds)}.")
    monitor.outage_ended(db)
    orphans.sweep_soon(db)
    event = events.of_site("outage.ended", text, at, duration_seconds=seconds)
    events.queue(db, recipients.subscribed(db, "outage"), event)


@dataclass
class Deadlines:
    """Another process may meet the database first after an outage, so each one notes that for itself."""

    service: Service
    interrupted: bool  # at an API's start too: no clip could come before
    not_before: datetime = field(default_factory=now)

    def check_deadlines(self) -> None:
        try:
            if now() < self.not_before or self.service.db.row(select(Site.outage)).outage:
                return
            if self.interrupted:
                with self.service.db.write() as db:
                    monitor.outage_ended(db)
                self.interrupted = False
            monitor.check_deadlines(self.service)
        except OUTAGES:
            self.interrupted = True
            raise
