"""`stethos score`: the gateway's, and with a downloaded model also without a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway import remote
from gateway.remote import AsJson, Files, IsDated, Trial
from gateway.terminal import Columns, Rate, Rpm, Scale, Unit, Zone
from models.errors import Refusal

if TYPE_CHECKING:
    from gateway.batches import Answer


def score(
    machine: str,
    section: str,
    files: Files,
    as_json: AsJson = False,
    rpm: Rpm = None,
    rate: Rate = None,
    columns: Columns = None,
    unit: Unit = None,
    scale: Scale = None,
    dated: IsDated = None,
    timezone: Zone = None,
    trial: Trial = False,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score with this downloaded model, and no server.")
    ] = None,
) -> None:
    """Score clips or vibration records. The exit status is 1 if any file was refused."""
    if not bundle:
        remote.score(machine, section, files, as_json, rpm, rate, columns, unit, scale, dated, timezone, trial)
        return
    if rpm == 0:
        raise Refusal("A machine that stands is not judged. Leave out --rpm 0.")
    from gateway.client import Rejected, opened
    from models.scoring import bundle as bundles

    model = bundles.load(bundle, machine, section)

    def scored(path: Path) -> "Answer":
        try:
            with opened(path) as file:
                return model.score(file, rpm, rate=rate, columns=columns, unit=unit, scale=scale)
        except Refusal as refusal:
            return Rejected(422, str(refusal))

    remote.print_scores(files, map(scored, files), as_json)
