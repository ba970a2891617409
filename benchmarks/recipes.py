"""Score recipes and their variants on DCASE folders. Several folders are folds: each section's answers are pooled."""

import math
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from app.cli.research import parsed_choice
from benchmarks.real_sets import summary
from models.evaluation import dataset, dcase_files
from models.evaluation.run import Evaluation, Plan
from models.progress import Progress
from models.scoring.metrics import Answer


def pooled(folds: list[dataset.Dataset], recipe: str) -> list[list[Answer]]:
    answers: dict[dcase_files.Place, list[Answer]] = defaultdict(list)
    for fold in folds:
        with TemporaryDirectory() as out:
            Evaluation(fold, Path(out), warn=lambda text: None).run(Plan([parsed_choice(recipe, [])]), Progress())
            for place, members in dcase_files.answers(Path(out), fold.truth).items():
                answers[place] += members
    return list(answers.values())


def main(
    folders: list[Path],
    recipe: Annotated[list[str], typer.Option(help="Such as 'fusion mixup=0'.")],
) -> None:
    folds = [dataset.load([folder], {}, dataset.Validation(), Progress(), print) for folder in folders]
    print("| Recipe | Official score | False alarms, source / target | Recall | Seconds |\n|---|---|---|---|---|")
    for variant in recipe:
        start = time.monotonic()
        score, *rates, recall = summary(pooled(folds, variant))
        false_alarms = " / ".join("-" if math.isnan(rate) else f"{rate:.1f}%" for rate in rates)
        seconds = time.monotonic() - start
        print(f"| `{variant}` | {score:.1f} | {false_alarms} | {recall:.0f}% | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
