"""The command's options."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.terminal import Columns, Rpm

_SOURCE = "A sound card's name or number, a stream's address (rtsp://, http://), or - for standard input."
_CONFIG = "A TOML file with these options, and a table for each section."


def listen(
    source: Annotated[str | None, typer.Argument(metavar="SOURCE", help=_SOURCE, show_default=False)] = None,
    machine: Annotated[str | None, typer.Option()] = None,
    section: Annotated[str | None, typer.Option()] = None,
    seconds: Annotated[float | None, typer.Option(help="The length of a clip.", show_default="10")] = None,
    every: Annotated[
        float | None, typer.Option(help="Seconds from one clip's start to the next; 0 for no gaps.", show_default="60")
    ] = None,
    channel: Annotated[int | None, typer.Option(help="Send only this one, counted from 1.", show_default="all")] = None,
    rate: Annotated[int | None, typer.Option(help="Of a card, raw input or a record.", show_default="its own")] = None,
    channels: Annotated[int | None, typer.Option(help="Of a sound card, or of raw input.")] = None,
    raw: Annotated[str | None, typer.Option(help="The format of input that has no header, such as S16_LE.")] = None,
    columns: Columns = None,
    stall: Annotated[
        float | None, typer.Option(help="Seconds without sound before reconnecting.", show_default="10")
    ] = None,
    insecure: Annotated[bool, typer.Option("--insecure", help="Accept any certificate from a stream.")] = False,
    rpm: Rpm = None,
    spool_mb: Annotated[float | None, typer.Option(help="Disk for clips that wait.", show_default="10000")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help=_CONFIG)] = None,
    check: Annotated[bool, typer.Option("--check", help="List the sound cards and measure the level.")] = False,
) -> None:
    """Record a sound card or a stream, and send its clips. They wait on disk while the server is away."""
    given = {name: value for name, value in locals().items() if value is not None and value is not False}
    from gateway.listening import levels, plan, threads

    for name in ("config", "check"):
        given.pop(name, None)
    if check:
        named = source or config
        raise typer.Exit(
            0 if levels.check(plan.read(config, given, needs_section=False).sources if named else None) else 1
        )
    raise typer.Exit(0 if threads.run(plan.read(config, given)) else 1)
