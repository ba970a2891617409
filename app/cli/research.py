"""Commands that compare methods on DCASE folders, with no server."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.terminal import Overrides, complain, overrides, progress_bar, say
from models.errors import Refusal

if TYPE_CHECKING:
    from models.evaluation.dcase_files import Edition, Place
    from models.recipes import Choice
    from models.scoring.manifest import Manifest
    from models.scoring.metrics import Answer
    from models.sound.sensor import Sensor

GroundTruth = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The labels of a DCASE evaluator, for blind names.")
]


def evaluate(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    out: Annotated[
        Path, typer.Option(help="Where the result files go. A stopped run goes on from what it left there.")
    ],
    recipes: Annotated[
        list[str] | None,
        typer.Option(
            "--recipe", help="fusion by default. Repeat it to select the best, as in --recipe 'convnext seed=1'."
        ),
    ] = None,
    settings: Overrides = None,
    ground_truth: GroundTruth = None,
    fallback: Annotated[
        str | None, typer.Option(help="The recipe for a machine type that --recipe cannot learn.")
    ] = None,
    divide: Annotated[
        str | None,
        typer.Option(metavar="source|target|accuracy", help="Choose outlier-exposure's positives by this figure."),
    ] = None,
    validation: Annotated[Path | None, typer.Option(metavar="DIR", help="Labelled test clips that choose.")] = None,
    validation_sections: Annotated[
        str | None, typer.Option(metavar="00,01", help="Sections whose test clips choose, and are not reported.")
    ] = None,
    optimistic: Annotated[bool, typer.Option("--optimistic", help="Choose and report on the same test clips.")] = False,
    array: Annotated[
        str | None,
        typer.Option(metavar="PRESET|JSON", help="The clips' array: a preset, or a section's `array` as JSON."),
    ] = None,
    reference_channel: Annotated[
        int | None, typer.Option(min=1, help="The channel that hears the hall, such as DCASE 2026's far microphone.")
    ] = None,
) -> None:
    """Train on each DIR/<machine>/train, score DIR/<machine>/test, and write DCASE's result files."""
    from app.settings import Settings
    from models.evaluation import dataset, dcase_files, html_report, selection
    from models.evaluation.run import Evaluation, Plan
    from models.progress import Progress

    plan = Plan(
        [parsed_choice(text, settings) for text in recipes or ["fusion"]],
        parsed_choice(fallback, []) if fallback else None,
    )
    if divide:
        plan = replace(plan, division=selection.checked_division(divide, plan.candidates))
    named = dataset.Validation(validation, validation_sections.split(",") if validation_sections else [], optimistic)
    named.check(needed=len(plan.candidates) > 1 or divide in ("source", "target"))
    sensor = _sensor(array, reference_channel)
    truth = dcase_files.ground_truth(ground_truth) if ground_truth else {}
    with progress_bar() as show:
        progress = Progress(lambda done, stage, loss: show(done, stage))
        data = dataset.load(folders, truth, named, progress.share(0, 0.02), complain, sensor)
        evaluation = Evaluation(data, out, Settings.load().device, complain)
        manifests = evaluation.run(plan, progress.share(0.02, 1))

    remarks = [f"{machine}: {_summary(manifest)}" for machine, manifest in manifests.items()]
    if optimistic:
        remarks.append("Optimistic: the reported clips also made the choices in choices.json.")
    answers = {place: found for place, found in dcase_files.answers(out, data.truth).items() if place in data.truth}
    (out / "report.html").write_text(html_report.page(answers, remarks, edition := dcase_files.edition(out)), "utf-8")
    say("\n".join([*remarks, f"The results and report.html are in {out}."]))
    if not _print_figures(answers, edition):
        say("There are no metrics: no section has test clips known to be normal and faulty. See --ground-truth.")


def parsed_choice(text: str, settings: list[str] | None) -> "Choice":
    """A recipe's name, and after it any settings of its own."""
    from models.recipes import Choice

    name, *own = text.split() or [""]
    choice = Choice(name, overrides([*(settings or []), *own]))
    choice.recipe()
    return choice


def _sensor(array: str | None, reference_channel: int | None) -> "Sensor":
    from pydantic import ValidationError

    from models.sound.sensor import Sensor
    from models.sound.spatial.geometry import MicrophoneArray
    from models.validation import message

    try:
        given = array if not array or array.lstrip().startswith("{") else json.dumps({"preset": array})
        return Sensor(
            array=MicrophoneArray.model_validate_json(given) if given else None, reference_channel=reference_channel
        )
    except ValidationError as error:
        raise Refusal(f"--array is wrong. {message(error.errors()[0]).rstrip('.')}.") from None


def _summary(manifest: "Manifest") -> str:
    facts = [manifest.recipe]
    if preset := manifest.settings.get("preset"):
        facts.append(f"{preset} preset")
    if positives := manifest.settings.get("positives"):
        facts.append(f"helped by {' and '.join(positives)}")
    if manifest.extractor and manifest.is_at_chance:
        facts.append(f"no better than chance on synthetic faults (an AUC of {manifest.extractor.sensitivity})")
    return ", ".join(facts)


def metrics(folder: Annotated[Path, typer.Argument(metavar="DIR")], ground_truth: GroundTruth = None) -> None:
    """Print the official DCASE metrics of a folder of score files."""
    from models.evaluation import dcase_files

    answers = dcase_files.answers(folder, dcase_files.ground_truth(ground_truth) if ground_truth else {})
    if not _print_figures(answers, dcase_files.edition(folder)):
        raise Refusal("No section has clips known to be normal and faulty. Give the labels with --ground-truth.")


def _print_figures(answers: "dict[Place, list[Answer]]", edition: "Edition") -> bool:
    from models.evaluation.score_table import headline, tables
    from models.scoring.metrics import figures

    sections = {place: found for place, members in answers.items() if (found := figures(members))}
    if not sections:
        return False
    for place in answers.keys() - sections.keys():
        complain(f"{' section '.join(place)} is left out: it needs labelled normal and faulty clips.")
    for title, table in tables(sections).items():
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        layout = "  ".join(f"{{:{'>' if index > 1 else '<'}{width}}}" for index, width in enumerate(widths))
        say("\n".join([title, *(layout.format(*row) for row in table), ""]))
    say(headline(sections, edition))
    return True
