"""`stethos demo`."""

import signal
import socket
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer


def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65_535, help="By default 8000, or any free one.")] = None,
    exit: Annotated[bool, typer.Option("--exit", help="Stop once the fault is found; fail if it is not.")] = False,
) -> None:
    """Train on a simulated plant, then watch one machine develop a fault. Nothing is kept."""
    from app.cli import showcase

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="stethos-demo-") as folder:
        try:
            showcase.run(Path(folder), _free(8000) if port is None else port, exit)
        except KeyboardInterrupt:
            raise typer.Exit(130 if exit else 0) from None


def _free(port: int) -> int:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return port
    return 0
