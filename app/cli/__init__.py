"""The `stethos` command. Commands import what they need when they run, so that `--help` is quick."""

import sys
from collections.abc import Callable

import typer

from app.cli import backups, demo, research, serve
from gateway import importing, remote, watching
from gateway.terminal import complain
from models.errors import Refusal

cli = typer.Typer(
    help="Listens to machines and says when one sounds wrong.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Run the service": [demo.demo, serve.up, serve.api, serve.worker, serve.migrate, backups.backup, backups.restore],
    "Use a running service": [importing.import_, remote.train, remote.score, watching.watch, remote.link],
    "Compare methods": [research.evaluate, research.metrics],
}
for panel, commands in _PANELS.items():
    for command in commands:
        cli.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)


def main() -> None:
    try:
        cli(prog_name="stethos")
    except Refusal as refusal:
        complain(str(refusal))
        sys.exit(1)
    except OSError as error:
        complain(f"{error}. Check the path, its permissions and the free space.")
        sys.exit(1)
