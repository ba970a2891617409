"""What the commands share: options, messages and progress."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from gateway.errors import Refusal

RecipeName = Annotated[str, typer.Option("--recipe", help="Such as fusion or spectral.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one of the recipe's settings.")
]


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("Give a number above 0.")
    return value


def _speed(value: float | None) -> float | None:
    return value and _positive(value)


Rpm = Annotated[
    float | None,
    typer.Option(callback=_speed, help="The shaft's speed; 0 if it stands. By default, the section's setting."),
]
Rate = Annotated[float | None, typer.Option(callback=_positive, help="Samples a second, for records that do not say.")]
Columns = Annotated[
    str | None, typer.Option(help="A record's columns or variables to read, by name or from 1 on: x,y,z or 2,3,4.")
]
Unit = Annotated[str | None, typer.Option(help="Such as g, m/s2 or mm/s, for records that do not say.")]
Scale = Annotated[float | None, typer.Option(callback=_positive, help="A record's numbers times this are in the unit.")]
Zone = Annotated[
    str | None,
    typer.Option("--timezone", help="Of times that name no zone, such as Europe/Berlin. By default, this computer's."),
]

_LOG_EVERY = 10.0  # seconds between lines of progress in a log


def overrides(pairs: list[str] | None) -> dict[str, Any]:
    """Values are JSON, or else plain text."""
    settings = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise Refusal(f"--set {pair} has no value. Write it like --set seed=1.")
        try:
            settings[key] = json.loads(value, parse_constant=str)
        except ValueError:
            settings[key] = value
    return settings


def say(text: str) -> None:
    print(f"{text}\n", end="", flush=True)  # in one piece, so that threads' lines stay apart


def complain(text: str) -> None:
    print(f"{text}\n", end="", file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=sys.stdout.isatty()
    )
    task, logged = bar.add_task("", total=1), -_LOG_EVERY

    def show(done: float, stage: str) -> None:
        nonlocal logged
        bar.update(task, completed=done, description=stage)
        if not console.is_terminal and time.monotonic() - logged >= _LOG_EVERY:
            logged = time.monotonic()
            complain(f"{done:4.0%} {stage}")

    with bar:
        yield show
