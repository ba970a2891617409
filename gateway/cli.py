"""The `stethos-gateway` command. Commands import what they need when they run, so that `--help` is quick."""

import io
import sys
from collections.abc import Callable, Mapping, Sequence

import typer

from gateway import importing, remote, watching
from gateway.errors import Refusal
from gateway.listening.command import listen
from gateway.terminal import complain

Command = Callable[..., None]

COMMANDS: list[Command] = [listen, watching.watch, importing.import_, remote.train, remote.score, remote.link]


def run(program: str, purpose: str, panels: Mapping[str, Sequence[Command]]) -> None:
    cli = typer.Typer(help=purpose, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for panel, commands in panels.items():
        for command in commands:
            cli.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may hold what the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name=program)
    except Refusal as refusal:
        complain(str(refusal))
        sys.exit(1)
    except OSError as error:
        complain(f"{error}. Check the path, its permissions and the free space.")
        sys.exit(1)


def main() -> None:
    run("stethos-gateway", "Records machines and sends their sound to a Stethos server.", {"Commands": COMMANDS})
