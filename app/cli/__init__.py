"""The `stethos` command. Commands import what they need when they run, so that `--help` is quick."""

from app.cli import backups, demo, research, scoring, serve
from gateway import remote
from gateway.cli import COMMANDS, Command, leave, run

_PANELS: dict[str, list[Command]] = {
    "Run the service": [
        demo.demo,
        serve.up,
        serve.api,
        serve.worker,
        serve.migrate,
        backups.backup,
        backups.restore,
        backups.verify,
    ],
    "Use a running service": [scoring.score if command is remote.score else command for command in COMMANDS],
    "Compare methods": [research.evaluate, research.metrics],
}


def execute() -> int:
    return run("stethos", "Listens to machines and says when one sounds wrong.", _PANELS)


def main() -> None:
    leave(execute())
