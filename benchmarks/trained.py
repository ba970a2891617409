"""Recipes that train, on real recordings: the corpus by type, and the arrays with and without the beam."""

from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from app.cli.research import parsed_choice
from benchmarks import arrays
from benchmarks.ablation import remembering
from benchmarks.real_sets import FOLDS, Fit, fitted, fold_answers, summary
from models.scoring.metrics import Answer, areas
from models.scoring.model import Model
from models.sound.recordings import Recording

SETS = ("drone", "solenoid", "fan", "pump", "slider", "valve", "noisy-bearing", "microphone", "beam")


def _answers(data: Path, name: str, fit: Fit, folds: int) -> list[list[Answer]]:
    if name in ("microphone", "beam"):
        return arrays.plant_answers(data, fit, name == "beam", folds)
    folder, machines = (data / "field" / name, []) if name == "noisy-bearing" else (data / "corpus", [name])
    return list(fold_answers(folder, fit, machines=machines, folds=folds)[""].values())


def mean_auc(sections: list[list[Answer]]) -> float:
    """With a handful of clips a section, one poor section would decide the official score, a harmonic mean."""
    scores = ([np.array([a.score for a in own if a.faulty == kind]) for kind in (False, True)] for own in sections)
    return 100 * fmean(areas(*pair)[0] for pair in scores)


def main(
    data: Annotated[Path, typer.Argument(help="Holds `corpus` and `field`.")],
    sets: Annotated[list[str], typer.Argument(help=f"Some of {', '.join(SETS)}.")],
    recipe: Annotated[list[str], typer.Option(help="Such as 'convnext joined=true'.")],
    folds: Annotated[int, typer.Option(min=1, max=FOLDS)] = FOLDS,
) -> None:
    print(
        "| Set | Recipe | Official score | Mean AUC | Healthy flagged | Faulty flagged | Sensitivity |"
        + "\n|"
        + "---|" * 7
    )
    for name in sets:
        blobs: dict[str, bytes] = {}
        with threadpool_limits(1), remembering({}):
            for text in recipe:
                found: list[float] = []
                answers = _answers(data, name, partial(_fitted, text, blobs, found), folds)
                score, healthy, _, faulty = summary(answers)
                span = f"{min(found):.2f} to {max(found):.2f}" if found else ""
                cells = f"{score:.1f} | {mean_auc(answers):.1f} | {healthy:.1f}% | {faulty:.0f}% | {span}"
                print(f"| {name} | `{text}` | {cells} |", flush=True)


def _fitted(text: str, blobs: dict[str, bytes], sensitivities: list[float], recordings: list[Recording]) -> Model:
    model = fitted(parsed_choice(text, []), recordings, blobs)
    if (extractor := model.manifest.extractor) and extractor.sensitivity:
        sensitivities.append(extractor.sensitivity)
    return model


if __name__ == "__main__":
    typer.run(main)
