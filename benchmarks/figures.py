"""Print the figures on real recordings that the README and the docs quote: detection, alarms and diagnosis.

Run it before and after a change of method. Nothing is patched, so it measures the code as it serves.
"""

import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from app.cli.research import parsed_choice
from benchmarks import alarms, arrays, diagnosis, real_sets
from models.recipes import DEFAULT_RECIPE, Choice

_SPECTRAL = partial(real_sets.fitted, Choice("spectral"))
_OFFICIAL = "official score, false alarms in source / target, recall"
_CHANGED = "false alarms in source, recall"
CORPUS = {"corpus": "", "corpus-gain": "gain", "corpus-speed": "speed"}  # each one's change to the test clips
DETECTION = {
    "corpus": _OFFICIAL,
    "corpus-gain": _CHANGED,
    "corpus-speed": _CHANGED,
    "noisy-bearing": _OFFICIAL,
    "compressor": "healthy clips flagged after 2 / 3.5 days' learning, faintly faulty ones",
    "bearing-run": "flagged before the first sign, in the next 12 hours",
    "speeds": "healthy clips flagged at 1,000 / 1,200 rpm, faulty ones",
}
OTHERS: dict[str, Callable[[Path], None]] = {
    "compressor-alarms": lambda data: _show(alarms.compressor(data / "field")),
    "bearing-alarms": lambda data: _show(alarms.bearing_run(data / "field")),
    "rig": lambda data: diagnosis.rig(data / "field"),
    "bearing-diagnosis": lambda data: diagnosis.run(data / "field"),
    "causes": lambda data: diagnosis.causes(data / "field"),
    "hall": lambda data: diagnosis.microphone(data / "field", data / "corpus/clips/pump"),
    "one-recording": lambda data: _show(
        f"one-recording: {cell} (healthy and faulty clips flagged, {case} a group; %)"
        for case, cell in zip(("with", "without"), real_sets.one_recording(data / "corpus", _SPECTRAL), strict=True)
    ),
    "motor": lambda data: diagnosis.motor(data / "field"),
    "day-one": lambda data: diagnosis.day_one(data / "field"),
    "arrays": lambda data: _show(arrays.real(data)),
}
SETS = [*DETECTION, *OTHERS]


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


def _detection(data: Path, names: list[str], fit: real_sets.Fit) -> Iterable[str]:
    on_corpus = [name for name in names if name in CORPUS]  # measured together, since they share their fits
    if on_corpus:
        cells = real_sets.cells(data, "corpus", fit, tuple(CORPUS[name] for name in on_corpus))
        yield from (f"{name}: {cell} ({DETECTION[name]}; %)" for name, cell in zip(on_corpus, cells, strict=True))
    for name in names:
        if name in DETECTION and name not in CORPUS:
            yield f"{name}: {next(real_sets.cells(data, name, fit))} ({DETECTION[name]}; %)"


def main(
    data: Annotated[Path, typer.Argument(help="Holds `corpus` and `field`.", exists=True, file_okay=False)],
    sets: Annotated[list[str] | None, typer.Argument(help=f"By default all: {', '.join(SETS)}.")] = None,
    recipe: Annotated[str, typer.Option(help="For detection. `spectral` saves training networks.")] = DEFAULT_RECIPE,
) -> None:
    names = sets or SETS
    if unknown := set(names) - set(SETS):
        raise typer.BadParameter(f"There is no set {', '.join(sorted(unknown))}. Choose from {', '.join(SETS)}.")
    with threadpool_limits(1):  # the matrices are small, so further threads would only spin
        _show(_detection(data, names, partial(real_sets.fitted, parsed_choice(recipe, []))))
        for name in names:
            if name in OTHERS:
                OTHERS[name](data)
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    typer.run(main)
