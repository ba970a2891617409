"""`stethos score`: the gateway's, and with a downloaded model also without a server."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gateway import remote
from gateway.remote import AsJson, Files
from gateway.terminal import Rpm
from models.errors import Refusal


def score(
    machine: str,
    section: str,
    files: Files,
    as_json: AsJson = False,
    rpm: Rpm = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score with this downloaded model, and no server.")
    ] = None,
) -> None:
    """Score clips. The exit status is 1 if any file was refused."""
    if not bundle:
        remote.score(machine, section, files, as_json, rpm)
        return
    from gateway.client import Rejected, opened
    from models.scoring import bundle as bundles

    model = bundles.load(bundle, machine, section)

    def scored(path: Path) -> dict[str, Any]:
        with opened(path) as file:
            try:
                return model.score(file, rpm)
            except Refusal as refusal:
                raise Rejected(422, str(refusal)) from None

    remote.print_scores(files, scored, as_json)
