"""Take each part of the method away in turn, and score what is left on every set of real recordings."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np
import typer

from app.cli.research import parsed_choice
from benchmarks.real_sets import SETS, cells, fitted
from models.baseline.quality import SignalQuality
from models.sound.features import Features, Window
from models.training.screening import Outliers
from models.views.spectral import Spectral

VIEWS = ("peaks", "events", "falls", "impacts", "joint", "loudness")
# A recipe with its settings, and the code that is replaced.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "fusion": ("fusion", {}),
    "spectral": ("spectral", {}),
    **{f"no {view}": (f'spectral without=["{view}"]', {}) for view in VIEWS},
    "mean of views": ("spectral", {"models.baseline.calibration._SHARPEST": 0.001}),
    "level left in": ("spectral", {"models.views.spectral.level": lambda peaks: np.zeros((1, 1), np.float32)}),
    "no perturbations": ("spectral", {"models.training.fit_channel._PERTURBED": 0}),
    "no speed curves": ("spectral", {"models.training.embeddings.log_speed": lambda rpm: np.nan}),
    "no speed allowance": ("spectral", {"models.scoring.window_fit.allowance": lambda growth, gaps: 0}),
    "no blocks of time": ("spectral", {"models.baseline.near_copies._stretches": lambda recordings, keys: {}}),
    "no grouping by sound": ("spectral", {"models.baseline.near_copies._MOST_COMPARED": 0}),
    "recurring sounds left out": ("spectral", {"models.baseline.outliers._ALIKE": 2}),
    "no screening": ("spectral", {"models.training.fit_channel.screened": lambda *clips: Outliers()}),
    "lone clips kept": ("spectral", {"models.training.fit_channel.lone_clips": lambda *clips: {}}),
    "lof": ("spectral detector=lof", {}),
    "gmm": ("spectral detector=gmm", {}),
}


@contextmanager
def remembering(memory: dict[object, Any]) -> Iterator[None]:
    """Most of the time would go into the same spectrograms, fold after fold."""
    embedders, halves, quality = Spectral.embedders, Spectral.halves, SignalQuality.of

    def recalled(key: object, sound: Features, compute: Callable[[], Any]) -> Any:
        key = key, sound.audio.samples[1_000:1_032].tobytes(), len(sound.audio.samples), sound.audio.rate
        if key not in memory:
            memory[key] = compute()
        return memory[key]

    def embedded(key: str, embed: Callable[[Window], np.ndarray], window: Window) -> Any:
        return recalled((key, window.start, window.seconds), window.features, lambda: embed(window))

    def remembered(spectral: Spectral, views: list[Any]) -> dict[str, Any]:
        learned = {view.key for view in views if view.learned}
        return {k: e if k in learned else partial(embedded, k, e) for k, e in embedders(spectral, views).items()}

    with (
        patch.object(Spectral, "embedders", remembered),
        patch.object(Spectral, "halves", lambda own, sound: recalled("halves", sound, lambda: halves(own, sound))),
        patch.object(SignalQuality, "of", lambda sound, own: recalled("quality", sound, lambda: quality(sound, own))),
        patch("models.training.fit_channel._LENGTHS", (10.0,)),  # every set's clips are of one length
        patch("models.scoring.channel_score.differing_moments", lambda *windows: []),
    ):
        yield


def main(
    data: Annotated[Path, typer.Argument(help="Holds `corpus` and `field`.")],
    variant: Annotated[list[str] | None, typer.Option(help=f"A recipe, or one of: {', '.join(VARIANTS)}.")] = None,
    only: Annotated[list[str] | None, typer.Option(help=f"One of: {', '.join(SETS)}.")] = None,
) -> None:
    print("| Variant |", " | ".join(only or SETS).replace("corpus", "corpus | gain | speed"), "|")
    shared: dict[object, Any] = {}
    for name in variant or VARIANTS:
        recipe, replaced = VARIANTS.get(name, (name, {}))
        with ExitStack() as stack:
            stack.enter_context(remembering({} if any(".views." in path for path in replaced) else shared))
            for path, value in replaced.items():
                stack.enter_context(patch(path, value))
            fit = partial(fitted, parsed_choice(recipe, []))
            row = [cell for chosen in only or SETS for cell in cells(data, chosen, fit)]
        print(f"| {name} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
