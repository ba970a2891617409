"""Commands that are clients of the HTTP API."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.terminal import Overrides, RecipeName, complain, overrides, progress_bar, say
from models.errors import Refusal

if TYPE_CHECKING:
    from gateway.client import Client

FILE_FAULTS = (400, 409, 413, 415, 422)  # refusals of one file, after which the others can go on


def connect() -> "Client":
    from app.settings import Settings
    from gateway.client import Client

    return Client.of(Settings.load())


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
    say(f"Model {model['id']} ({model['recipe']}, version {model['version']}) now serves {machine_type}.")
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
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    as_json: Annotated[bool, typer.Option("--json", help="Print each whole answer, one to a line.")] = False,
) -> None:
    """Score clips. The exit status is 1 if any file was refused."""
    from gateway.client import Rejected, section_path

    client, refused = connect(), 0
    for file in files:
        try:
            answer = client.upload(f"{section_path(machine, section)}/scores", file)
        except Rejected as rejection:
            if rejection.status not in FILE_FAULTS:
                raise
            complain(f"{file}: {rejection}")
            refused += 1
        else:
            say(json.dumps({"file": str(file), **answer}) if as_json else f"{file}: {described(answer)}")
    raise typer.Exit(1 if refused else 0)


def described(answer: dict[str, Any]) -> str:
    text = answer["status"]
    if answer["score"] is not None:
        text += f", score {answer['score']:.4f} (threshold {answer['threshold']:.2f}, like {answer['domain']})"
    if answer["status"] == "anomalous" and (bands := answer["explanation"]["bands"]):
        text += ", {decibels:+.0f} dB at {low}-{high} Hz".format(**bands[0])
    return f"{text}. {answer['reason']}" if answer["reason"] else text


def link() -> None:
    """Print an address that signs a browser in to the dashboard, once."""
    say(connect().link())
