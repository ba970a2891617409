"""Score recipes and their variants on DCASE folders. Several folders are folds: each section's answers are pooled."""

import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from app.cli.research import parsed_choice
from models.evaluation import dataset, dcase_files
from models.evaluation.run import Evaluation, Plan
from models.progress import Progress
from models.scoring.metrics import Answer, Figures, figures, official_score


def pooled(folds: list[dataset.Dataset], recipe: str) -> list[Figures]:
    answers: dict[dcase_files.Place, list[Answer]] = defaultdict(list)
    for fold in folds:
        with TemporaryDirectory() as out:
            Evaluation(fold, Path(out), warn=lambda text: None).run(Plan([parsed_choice(recipe, [])]), Progress())
            for place, members in dcase_files.answers(Path(out), fold.truth).items():
                answers[place] += members
    return [found for members in answers.values() if (found := figures(members))]


def main(
    folders: list[Path],
    recipe: Annotated[list[str], typer.Option(help="Such as 'fusion mixup=0'.")],
) -> None:
    folds = [dataset.load([folder], {}, dataset.Validation(), Progress(), print) for folder in folders]
    print("| Recipe | Official score | False alarms, source / target | Recall | Seconds |\n|---|---|---|---|---|")
    for variant in recipe:
        start = time.monotonic()
        sections = pooled(folds, variant)
        rates = [
            [s.false_alarms[domain] for s in sections if domain in s.false_alarms] for domain in ("source", "target")
        ]
        false_alarms = " / ".join(f"{fmean(shares):.1%}" if shares else "-" for shares in rates)
        recall = fmean(section.recall or 0 for section in sections)
        figure = 100 * official_score(sections)
        print(
            f"| `{variant}` | {figure:.1f} | {false_alarms} | {recall:.0%} | {time.monotonic() - start:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
