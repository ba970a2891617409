"""Commands that compare methods on DCASE folders, with no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.terminal import Overrides, RecipeName, complain, overrides, progress_bar, say
from models.errors import Refusal

if TYPE_CHECKING:
    from models.metrics import Answer
    from models.results import Place

GroundTruth = Annotated[
    Path | None, typer.Option(metavar="DIR", help="DCASE's ground_truth_data and ground_truth_domain, for blind names.")
]


def evaluate(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    out: Annotated[Path, typer.Option(help="Where the result files go.")],
    recipe: RecipeName = "fusion",
    settings: Overrides = None,
    ground_truth: GroundTruth = None,
) -> None:
    """Train on each DIR/<machine>/train, score DIR/<machine>/test, and write DCASE's result files."""
    from app.settings import Settings
    from models import results
    from models.evaluation import Evaluation
    from models.progress import Progress
    from models.recipes import Choice

    truth = results.ground_truth(ground_truth) if ground_truth else {}
    with progress_bar() as show:
        progress = Progress(lambda done, stage, loss: show(done, stage))
        told = Evaluation(out, Choice(recipe, overrides(settings)), Settings.load().device, progress, complain).run(
            folders
        )
    say(f"The results are in {out}.")
    answers = {place: found for place, found in results.answers(out, told | truth).items() if place in told}
    if not _print_figures(answers):
        say("There are no metrics: no section has test clips known to be normal and faulty. See --ground-truth.")


def metrics(folder: Annotated[Path, typer.Argument(metavar="DIR")], ground_truth: GroundTruth = None) -> None:
    """Print the official DCASE metrics of a folder of score files."""
    from models import results

    if not _print_figures(results.answers(folder, results.ground_truth(ground_truth) if ground_truth else {})):
        raise Refusal("No section has clips known to be normal and faulty. Give the labels with --ground-truth.")


def _print_figures(answers: "dict[Place, list[Answer]]") -> bool:
    from models.metrics import figures, official_score
    from models.tables import rows

    sections = {place: found for place, members in answers.items() if (found := figures(members))}
    if not sections:
        return False
    for place in answers.keys() - sections.keys():
        complain(f"{' section '.join(place)} is left out: it needs labelled normal and faulty clips.")
    table = rows(sections)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        say(
            "  ".join(
                cell.rjust(width) if i > 1 else cell.ljust(width)
                for i, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
        )
    say(f"Official score (%): {100 * official_score(list(sections.values())):.2f}")
    return True
