"""The HTTP API, its docs and the dashboard's files."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI

from app import logs
from app.admin import housekeeping
from app.api import pages, paths, problems, speed_feed
from app.api.access import PREFIX, Authentication
from app.api.full_disk import DiskReserveMiddleware
from app.api.metering import Metering
from app.api.routes import (
    alarms,
    arrays,
    assets,
    audit,
    baselines,
    clips,
    diagnosis,
    history,
    hooks,
    keys,
    listening,
    machines,
    models,
    notes,
    outputs,
    scores,
    sections,
    speeds,
    status,
    studies,
    trainings,
    work,
)
from app.infra.periodic import Periodic
from app.outputs import mqtt
from app.outputs.broker import Address
from app.service import Service
from app.settings import Settings
from app.work import weekly

_DESCRIPTION = """Listens to machines and says when one sounds wrong.

Send `Authorization: Bearer KEY`. Errors are RFC 9457 problem documents. Times are UTC.
A list answers `{items, next}`: pass `after=<next>` until `items` is empty."""


def create_app(service: Service | None = None) -> FastAPI:
    if service is None:  # one of several API processes
        service = Service.open(Settings.load())
        logs.configure(service.settings)
    if service.settings.mqtt_url:
        Address.parse(service.settings.mqtt_url)  # a wrong setting stops the start

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        feed = speed_feed.SpeedFeed(service)
        with (
            housekeeping.running(service),
            mqtt.publishing(service, {speed_feed.TOPICS: feed.receive}),
            Periodic(speed_feed.INTERVAL, feed.store_speeds),
            Periodic(weekly.INTERVAL, partial(weekly.send_weekly_report, service)),
        ):
            yield
        service.db.engine.dispose()

    app = FastAPI(
        title="Stethos",
        version=version("stethos"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service, app.state.admin_key = service, service.settings.server_key()
    app.state.uploads = 0
    app.add_middleware(DiskReserveMiddleware, disk_reserve=service.db.disk_reserve)
    app.add_middleware(Authentication, service=service, admin_key=app.state.admin_key)
    app.add_middleware(Metering)
    app.add_middleware(paths.KeepEncodedSlashes)
    problems.install(app)
    for module in (
        scores,
        machines,
        sections,
        speeds,
        arrays,
        baselines,
        clips,
        listening,
        history,
        diagnosis,
        alarms,
        notes,
        work,
        assets,
        trainings,
        studies,
        models,
        hooks,
        outputs,
        keys,
        audit,
        status,
    ):
        app.include_router(module.router, prefix=PREFIX, responses=problems.DOCUMENTED)
    app.include_router(outputs.scraping)
    app.include_router(status.probes)
    pages.install(app)
    return app
