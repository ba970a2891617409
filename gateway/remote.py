"""Commands that are clients of the HTTP API."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.errors import Refusal
from gateway.files.times import recorded_at, zone_named
from gateway.terminal import (
    Columns,
    Overrides,
    Rate,
    RecipeName,
    Rpm,
    Scale,
    Unit,
    Zone,
    complain,
    overrides,
    progress_bar,
    say,
)
from gateway.types import VIBRATION

if TYPE_CHECKING:
    from gateway.batches import Answer
    from gateway.client import Client

Files = Annotated[list[Path], typer.Argument(metavar="FILE...")]
AsJson = Annotated[bool, typer.Option("--json", help="Print each whole answer, one to a line.")]
IsDated = Annotated[
    bool | None,
    typer.Option(
        "--dated/--now",
        help="Date each score by its file's name or metadata, or as it arrives.",
        show_default="by its file for vibration, or with --timezone",
    ),
]
Trial = Annotated[bool, typer.Option("--trial", help="Only try the files: they count towards no alarm or baseline.")]


def connect() -> "Client":
    from gateway.client import Client
    from gateway.settings import ClientSettings

    return Client.of(ClientSettings.load())


def train(
    machine_type: Annotated[str, typer.Argument(metavar="TYPE")],
    recipe: RecipeName = "fusion",
    settings: Overrides = None,
    refit: Annotated[bool, typer.Option("--refit", help="Keep the extractor, and only take up new clips.")] = False,
    wait: Annotated[bool, typer.Option(help="Follow the training to its end.")] = True,
) -> None:
    """Train a machine type on its normal clips. The new model serves when it is ready."""
    client = connect()
    if not refit:
        training = client.post(
            "/admin/trainings", machine_type=machine_type, recipe=recipe, settings=overrides(settings)
        )
    elif settings or recipe != "fusion":
        raise Refusal("A refit keeps the model's recipe and settings. Leave out --refit to change them.")
    else:
        training = client.post("/admin/refits", machine_type=machine_type)
    if not wait:
        say(f"Training {training['id']} is queued.")
        return
    model = client.get(f"/models/{followed(client, training)['model_id']}")
    outcome = (
        f"now serves {machine_type}"
        if model["has_served"]
        else "is no better than chance, so it serves only if promoted"
    )
    say(f"Model {model['id']} ({model['recipe']}, version {model['number']}) {outcome}.")
    for section, entry in model["manifest"]["sections"].items():
        say(f"{section}: " + ", ".join(f"{domain['clips']} {name} clips" for name, domain in entry["domains"].items()))
        for note in entry["notes"]:
            say(f"  {note}")
    for section, cause in model["manifest"]["skipped"].items():
        say(f"{section} is still learning. It has {cause}.")


def followed(client: "Client", training: dict[str, Any]) -> dict[str, Any]:
    with progress_bar() as show:
        for latest in client.follow(training):
            show(latest["progress"], f"{latest['machine_type']}: {latest['stage'] or latest['state']}")
    return latest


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
) -> None:
    """Score clips or vibration records. The exit status is 1 if any file was refused."""
    from gateway import batches
    from gateway.client import section_path

    zone, client = zone_named(timezone) if timezone else None, connect()
    is_vibration = client.sensor_kind(machine, section) in VIBRATION
    if dated is None:
        dated = is_vibration or bool(zone)
    timed = [batches.Dated(file, recorded_at(file, zone, is_vibration) if dated else None) for file in files]
    params = {"rpm": rpm, "rate": rate, "columns": columns, "unit": unit, "scale": scale, "trial": trial or None}
    print_scores(files, batches.scored(client, section_path(machine, section), timed, **params), as_json)


def print_scores(files: list[Path], answers: Iterable["Answer"], as_json: bool) -> None:
    refused = 0
    for file, answer in zip(files, answers, strict=True):
        if isinstance(answer, dict):
            say(json.dumps({"file": str(file), **answer}) if as_json else f"{file}: {described(answer)}")
        elif answer.is_file_specific:
            complain(f"{file}: {answer}")
            refused += 1
        else:
            raise answer
    raise typer.Exit(1 if refused else 0)


def described(answer: dict[str, Any]) -> str:
    text = answer["status"]
    if answer.get("zone"):
        text += f", zone {answer['zone']}"
    if velocities := [axis["velocity_rms"] for axis in answer.get("indicators") or [] if axis["velocity_rms"]]:
        text += f", {max(velocities):.2f} mm/s"
    if answer["score"] is not None:
        text += f", score {answer['score']:.4f} (threshold {answer['threshold']:.2f}, like {answer['domain']})"
    if answer["status"] == "anomalous" and answer["explanation"] and (bands := answer["explanation"]["bands"]):
        text += ", {decibels:+.0f} dB at {low}-{high} Hz".format(**bands[0])
    return f"{text}. {answer['reason']}" if answer["reason"] else text


def link() -> None:
    """Print an address that signs a browser in to the dashboard, once."""
    say(connect().link())
