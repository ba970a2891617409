"""The background tasks. Every process runs them, so that they go on while any one lives."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import partial

from app.admin import outages
from app.admin.pruning import prune
from app.admin.sweep import sweep_audio, sweep_models
from app.archive import retention
from app.db import OUTAGES
from app.db.base import now
from app.diagnosis import alarms as diagnoses
from app.infra.periodic import Periodic
from app.monitoring.dispatch import Dispatcher
from app.notify.escalation import release_held
from app.notify.heartbeat import send_heartbeat
from app.service import Service

_INTERVAL, _HEALTH_INTERVAL = 1.0, 2.0  # seconds


@contextmanager
def running(service: Service, api: bool = True) -> Iterator[None]:
    """A task that may wait for something outside holds up only those on its own line."""
    head_start = timedelta(seconds=0 if api else service.settings.lease_seconds)  # for an API that starts with a worker
    deadlines = outages.Deadlines(service, interrupted=api, not_before=now() + head_start)
    with (
        Periodic(_INTERVAL, partial(release_held, service), Dispatcher(service).dispatch, wake=service.outbox),
        Periodic(_INTERVAL, deadlines.check_deadlines, service.cache.expire),
        Periodic(_INTERVAL, partial(diagnoses.keep_current, service)),
        Periodic(
            _INTERVAL,
            service.db.disk_reserve.fill,
            partial(retention.retain, service),
            partial(retention.check, service),
        ),
        Periodic(_INTERVAL, partial(sweep_models, service), partial(sweep_audio, service), partial(prune, service)),
        _watching_health(service) if api else nullcontext(),
    ):
        yield


@contextmanager
def _watching_health(service: Service) -> Iterator[None]:
    """Only a process that takes clips can say whether that works."""
    announcer = outages.Announcer(service)
    with (
        Periodic(_HEALTH_INTERVAL, announcer.check_health),
        Periodic(_HEALTH_INTERVAL, partial(send_heartbeat, service)),
    ):
        yield
    with suppress(*OUTAGES):
        announcer.lease.release()
