"""The `stethos-gateway` command. Commands import what they need when they run, so that `--help` is quick."""

import io
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

import typer

from gateway import assets, importing, remote, watching
from gateway.errors import Refusal
from gateway.listening.command import listen
from gateway.terminal import complain

Command = Callable[..., None]

COMMANDS: list[Command] = [
    listen,
    watching.watch,
    assets.assets,
    importing.import_,
    remote.train,
    remote.score,
    remote.link,
]


def run(program: str, purpose: str, panels: Mapping[str, Sequence[Command]]) -> int:
    """Returns the exit status."""
    cli = typer.Typer(help=purpose, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for panel, commands in panels.items():
        for command in commands:
            cli.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may hold what the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name=program)
    except SystemExit as end:
        return int(end.code or 0)
    except Refusal as refusal:
        complain(str(refusal))
    except OSError as error:
        complain(f"{error}. Check the path, its permissions and the free space.")
    return 1


def leave(status: int) -> NoReturn:
    """Python's own teardown crashes if a background thread is then inside FFmpeg or SciPy."""
    if threading.active_count() == 1:
        sys.exit(status)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def main() -> None:
    purpose = "Records machines and sends their sound to a Stethos server."
    leave(run("stethos-gateway", purpose, {"Commands": COMMANDS}))
