"""Counts and times requests, for Prometheus."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prometheus_client import REGISTRY, CollectorRegistry, Histogram
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_REQUESTS = Histogram("stethos_request_seconds", "Requests to this server's API processes", ["route", "status"])


@contextmanager
def shared(folder: Path) -> Iterator[None]:
    """Processes that start in this block count in files there, so that any one of them can answer for all."""
    shutil.rmtree(folder, ignore_errors=True)  # what a killed server left
    folder.mkdir()
    os.environ[_FOLDER] = str(folder)
    try:
        yield
    finally:
        del os.environ[_FOLDER]
        shutil.rmtree(folder, ignore_errors=True)


def requests() -> CollectorRegistry:
    if _FOLDER not in os.environ:
        return REGISTRY
    MultiProcessCollector(registry := CollectorRegistry())
    return registry


class Metering:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def metered(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("endpoint"), "__name__", "none")  # never the path, which users choose
                _REQUESTS.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self.app(scope, receive, metered)
