"""How much machine sound is silenced as speech, and how much speech is silenced under it."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Annotated

import numpy as np
import soxr
import typer

from app.archive import speech
from benchmarks.real_sets import sound
from models.sound.audio import Audio

RATIOS = (20, 5, 0, -5, -10)  # dB of the voice over the machine
MIXED = 100  # clips for each ratio
SPOKEN = 3.0  # seconds


def read(folder: Path) -> list[Audio]:
    return [sound(path) for path in sorted(folder.rglob("*")) if path.suffix in (".wav", ".flac")]


def silenced_share(machine: Audio, voice: Audio, ratio: float) -> float:
    """Of the voice's energy."""
    words = soxr.resample(voice.samples, voice.rate, machine.rate)[: int(min(SPOKEN, machine.seconds) * machine.rate)]
    before = (len(machine.samples) - len(words)) // 2
    track = np.pad(words / words.std(), (before, len(machine.samples) - len(words) - before))
    spans = speech.find(replace(machine, samples=machine.samples + track * machine.samples.std() * 10 ** (ratio / 20)))
    return 1 - float(
        np.square(speech.silenced(replace(machine, samples=track), spans).samples).sum() / np.square(track).sum()
    )


def main(
    machines: Annotated[Path, typer.Argument(help="A folder of machine sound with nobody talking.")],
    voices: Annotated[Path, typer.Argument(help="A folder of clean speech.")],
) -> None:
    clips, spoken = read(machines), read(voices)
    lost = [speech.seconds(speech.find(clip)) for clip in clips]
    share = sum(lost) / sum(clip.seconds for clip in clips)
    print(f"Machine sound silenced: {share:.2%}, in {np.count_nonzero(lost)} of {len(clips)} clips")
    some = [clips[index] for index in np.random.default_rng(1).permutation(len(clips))[:MIXED]]
    for ratio in RATIOS:
        shares = [silenced_share(clip, voice, ratio) for clip, voice in zip(some, cycle(spoken))]
        print(f"Speech silenced at {ratio:+} dB: {np.mean(shares):.0%}")


if __name__ == "__main__":
    typer.run(main)
