"""Write a simulated data set whose division has one right answer: `fan` helps `blower`, and nothing else helps.

A type's sections are one machine, told apart only by a faint hiss in a band of their own, and a fault moves the hiss
to the next section's band. So a network hears the faults only of types whose bands it has learned. Fans and blowers
are the same machine with the same bands, and valves have others. Equation 5 asks for a model that does better on
another type than on its own, so half the fans' faults are inaudible.
"""

from itertools import product
from pathlib import Path

import typer

from models.sound.audio import encode
from models.sound.simulator import Fault, Machine

TYPES = {  # the machine, where its first band starts in Hz, and its hiss's severity
    "fan": (Machine("rotating"), 2_000, 0.14),
    "blower": (Machine("rotating"), 2_000, 0.14),
    "valve": (Machine("reciprocating"), 4_500, 0.065),
}
SECTIONS, BAND = 3, 300


def main(out: Path, clips: int = 120, test_clips: int = 30) -> None:
    """OUT/data holds the training and test clips, and OUT/validation the clips that choose."""
    plan = [("data", "train", "normal")] * clips
    plan += list(product(("data", "validation"), ["test"], ("normal", "anomaly") * test_clips))
    for take, (name, section, (folder, split, label)) in enumerate(product(TYPES, range(SECTIONS), plan)):
        machine, first, hiss = TYPES[name]
        audible = label == "anomaly" and (name != "fan" or take % 4 < 2)
        low = first + BAND * ((section + audible) % SECTIONS)
        path = out / folder / name / split / f"section_{section:02d}_source_{split}_{label}_{take:04d}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(machine.record(take, 2.0, fault=Fault("leak", hiss, (low, low + BAND)))))


if __name__ == "__main__":
    typer.run(main)
