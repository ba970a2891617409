"""Commands that are clients of the HTTP API."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.errors import Refusal
from gateway.terminal import Overrides, RecipeName, Rpm, complain, overrides, progress_bar, say

if TYPE_CHECKING:
    from gateway.client import Client

Files = Annotated[list[Path], typer.Argument(metavar="FILE...")]
AsJson = Annotated[bool, typer.Option("--json", help="Print each whole answer, one to a line.")]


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
    say(f"Model {model['id']} ({model['recipe']}, version {model['number']}) now serves {machine_type}.")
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


def score(machine: str, section: str, files: Files, as_json: AsJson = False, rpm: Rpm = None) -> None:
    """Score clips. The exit status is 1 if any file was refused."""
    from gateway.client import section_path

    client = connect()
    print_scores(files, lambda file: client.upload(f"{section_path(machine, section)}/scores", file, rpm=rpm), as_json)


def print_scores(files: list[Path], scored: Callable[[Path], dict[str, Any]], as_json: bool) -> None:
    from gateway.client import Rejected

    refused = 0
    for file in files:
        try:
            answer = scored(file)
        except Rejected as rejection:
            if not rejection.is_file_specific:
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
