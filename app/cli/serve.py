"""Commands that run the service."""

import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.terminal import say
from models.errors import Refusal

if TYPE_CHECKING:
    from fastapi import FastAPI

    from app.service import Service

Host = Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 opens it to the network.")]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")]


def up(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Migrate, then run the API and a worker."""
    from app.infra.processes import supervised

    with _listening(host, port) as listener:
        service = open_service(migrate=True)
        _announce(service, listener)
        with _until_stopped(), supervised(_workers(None), _frozen_after(service)):
            _serve(service, listener, 1)


def api(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="API processes; one for each core is best.")] = 1,
) -> None:
    """Run the API alone."""
    with _listening(host, port) as listener:
        service = open_service()
        _announce(service, listener)
        with _until_stopped():
            _serve(service, listener, workers)


def worker(queue: Annotated[str | None, typer.Option(help="Take only `trainings` or only `refits`.")] = None) -> None:
    """Run a worker alone."""
    from app.infra.processes import supervised

    commands = _workers(queue)
    service = open_service()
    say(f"Worker started. Data: {service.settings.data_dir}")
    with _until_stopped(), supervised(commands, _frozen_after(service)):
        threading.Event().wait()


def migrate() -> None:
    """Create or upgrade the database, and refit the models that an earlier release made."""
    say(f"The database is up to date. Data: {open_service(migrate=True).settings.data_dir}")


def open_service(migrate: bool = False) -> "Service":
    """With models that are ready to judge."""
    from app.learning import refits

    service = open_stores(migrate)
    (refits.upgrade if migrate else refits.require_current)(service)
    return service


def open_stores(migrate: bool = False) -> "Service":
    from sqlalchemy.exc import DatabaseError

    from app import logs
    from app.db import migrate as migration
    from app.service import Service
    from app.settings import Settings

    service = Service.open(Settings.load())
    logs.configure(service.settings)
    try:
        with service.db.disk_reserve.lent():
            (migration.migrate if migrate else migration.require_current)(service.db)
    except DatabaseError as error:
        raise Refusal(
            f"The database cannot be opened ({error.orig}). Check STETHOS_DATABASE_URL or the data folder."
        ) from None
    return service


def _workers(queue: str | None) -> list[list[str]]:
    from app.learning.trainings import QUEUES

    if queue and queue not in QUEUES.values():
        raise Refusal(f"There is no queue {queue!r}. Choose {' or '.join(QUEUES.values())}.")
    return [["worker", name] for name in QUEUES.values() if queue in (None, name)]


def _frozen_after(service: "Service") -> float:
    """Seconds. An idle worker uses so little CPU time that a very short lease might show none."""
    return max(service.settings.lease_seconds, 10)


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2_048
        )
    except OSError as error:
        raise Refusal(f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host.") from None
    # Connections inherit it. uvicorn's workers would not set it, and each answer would then wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(service: "Service", listener: socket.socket) -> None:
    from app.access import keys

    settings = service.settings
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    admin_key = settings.server_key()
    with service.db.disk_reserve.lent():
        settings.file(settings.url_file.name).write_text(url)
        link = sys.stdout.isatty() and keys.sign_in(service, admin_key, keys.ADMIN, "link")[1]  # never for a log
    say(f"Stethos is at {url}, and its API docs at {url}/docs")
    say(f"Data:      {settings.data_dir}")
    say(f"Admin key: {'from STETHOS_ADMIN_KEY' if settings.admin_key else f'in {settings.key_file}'}")
    if link:
        say(f"Sign in:   {url}/#link={link}")
    else:
        say("Sign in:   with that key, or the address that `stethos link` prints")


def _serve(service: "Service", listener: socket.socket, workers: int) -> None:
    import uvicorn

    from app.api import create_app, metering

    options = {"log_config": None, "access_log": False, "timeout_graceful_shutdown": 5}
    if workers == 1:
        uvicorn.Server(uvicorn.Config(create_app(service), **options)).run([listener])  # type: ignore[arg-type]
    else:
        options["timeout_worker_healthcheck"] = round(_frozen_after(service))  # uvicorn's 5 s would kill a busy one
        with metering.shared(service.settings.folder() / f"metrics-{listener.getsockname()[1]}"):
            uvicorn.run(f"{__name__}:_api_process", factory=True, fd=listener.fileno(), workers=workers, **options)  # type: ignore[arg-type]


def _api_process() -> "FastAPI":
    """One of several. Left alone, it would outlive a killed parent and hold the port."""
    from app.infra.processes import stop_with_parent

    stop_with_parent()
    from app.api import create_app

    return create_app()


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM both end the block, and neither is a failure."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
