"""From a queued event to its recipient: diagnose its alarm, then send it.

The commit that queues an event wakes this. What a killed process left is found by the next periodic run of any other.
"""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from app.db import OUTAGES
from app.db.base import now
from app.db.tables.notify import Delivery
from app.diagnosis import alarms as diagnoses
from app.infra.leases import Lease
from app.notify import deliveries
from app.service import Service

_LEASE = timedelta(seconds=60)

log = logging.getLogger(__name__)


@dataclass
class Dispatcher:
    service: Service
    _diagnosing: threading.Lock = field(default_factory=threading.Lock)  # recipients share one analysis

    def dispatch(self) -> None:
        """Each recipient gets a thread, so that a slow one delays no other."""
        for delivery in deliveries.due(self.service):
            threading.Thread(target=self.deliver, args=[delivery.hook_id], daemon=True).start()

    def deliver(self, hook_id: int) -> None:
        """One recipient's events, in order."""
        lease = Lease(self.service.db, f"hook/{hook_id}", _LEASE)
        with suppress(*OUTAGES):  # the next run finds what is left
            try:
                while lease.acquire() and (due := deliveries.due(self.service, hook_id)):
                    self._diagnose(due[0])
                    if lease.renew():
                        deliveries.attempt(self.service, due[0].id)
            finally:
                lease.release()

    def _diagnose(self, delivery: Delivery) -> None:
        """Storing an alarm's first diagnosis also writes it into the events that have not been sent."""
        if delivery.event["type"] == "alarm.started" and not delivery.event.get("severity") and not delivery.attempts:
            (thread := threading.Thread(target=self._refresh, args=[delivery.event["alarm_id"]], daemon=True)).start()
            thread.join((delivery.created_at + deliveries.DIAGNOSIS_TIMEOUT - now()).total_seconds())

    def _refresh(self, alarm_id: int) -> None:
        try:
            with self._diagnosing:
                diagnoses.refresh(self.service, alarm_id)
        except Exception as error:
            log.warning("Alarm %d is sent without its diagnosis: %s", alarm_id, getattr(error, "orig", error))
