"""The background tasks. Every process runs them, so that they go on while any one lives."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from app.admin.sweep import sweep_audio, sweep_models
from app.archive import retention
from app.diagnosis import alarms as diagnoses
from app.infra.periodic import Periodic
from app.monitoring import monitor
from app.monitoring.dispatch import Dispatcher
from app.service import Service

_INTERVAL = 1.0  # seconds


@contextmanager
def running(service: Service) -> Iterator[None]:
    """A task that may wait for something outside holds up only those on its own line."""
    with (
        Periodic(_INTERVAL, Dispatcher(service).dispatch, wake=service.outbox),
        Periodic(_INTERVAL, partial(monitor.check_deadlines, service), service.cache.expire),
        Periodic(_INTERVAL, partial(diagnoses.keep_current, service)),
        Periodic(
            _INTERVAL,
            service.db.disk_reserve.fill,
            partial(retention.retain, service),
            partial(retention.check, service),
        ),
        Periodic(_INTERVAL, partial(sweep_models, service), partial(sweep_audio, service)),
    ):
        yield
