"""How often a diagnosis names the right part and the right earlier fault, on real recordings, and what it costs.

The folder holds FLAC files: `rig/KIND_RPM.flac` and `speeds/KIND_RPM.flac`, where KIND is `healthy` or begins with
`outer`, `inner` or `ball`; `motor/KIND_RPM_LOAD.flac`, with three axes at 80 mV/g; and
`bearing-run/BEARING/TIME.flac`. A second folder holds recordings of a hall.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile
import soxr
import typer

from benchmarks.real_sets import ONSET
from models.diagnosis.bearing import Bearing
from models.diagnosis.comparison import Comparison, Excerpt
from models.diagnosis.diagnose import findings
from models.diagnosis.findings import PARTS, Finding
from models.diagnosis.signature import Signature, likeness
from models.diagnosis.spectra import Resolution, Spectra
from models.sound.simulator import BEARING, Fault, Machine

B6205 = {"outer": 3.585, "inner": 5.415, "ball": 4.714}  # of the rig
ZA2115 = {"outer": 7.092, "inner": 8.908, "ball": 8.395}  # of the bearing run
ER12K = {"outer": 3.048, "inner": 4.95, "ball": 3.984}  # of the motor
MICROPHONE = 16_000  # Hz


def excerpt(samples: np.ndarray, rate: int, rpm: float | None = None, measured: bool = True) -> Excerpt:
    return Excerpt(Spectra(samples, rate, Resolution.common(rate, len(samples) / rate)), rpm, measured)


def read(path: Path) -> tuple[np.ndarray, int]:
    return soundfile.read(path, dtype="float32")


def pieces(samples: np.ndarray, length: int) -> np.ndarray:
    return samples[: len(samples) // length * length].reshape(-1, length)


def recordings(folder: Path, seconds: int, speeds_given: bool = True) -> dict[tuple[str, int], list[Excerpt]]:
    """By kind and speed, in pieces."""
    found = {}
    for path in sorted(folder.glob("*.flac")):
        (kind, rpm), (samples, rate) = path.stem.split("_"), read(path)
        found[kind, int(rpm)] = [
            excerpt(piece, rate, int(rpm) if speeds_given else None) for piece in pieces(samples, seconds * rate)[:6]
        ]
    return found


def verdict(kind: str, clips: Iterable[Excerpt], normal: Sequence[Excerpt], bearing: dict[str, float]) -> str:
    return naming(kind, findings([Comparison.among(clip, normal) for clip in clips], Bearing.listed(bearing)))


def naming(kind: str, found: Sequence[Finding]) -> str:
    named = next((finding.kind for finding in found if finding.names_a_part), None)
    truth = PARTS.get(kind.rstrip("0123456789"))
    return "healthy, " * (not truth) + ("not named" if not named else "right" if named == truth else "wrong")


def show(title: str, verdicts: Iterable[str]) -> None:
    print(f"{title}: " + "; ".join(f"{name} {count}" for name, count in sorted(Counter(verdicts).items())), flush=True)


def rig(folder: Path) -> None:
    """Each second. The healthy recordings' first three are the normal clips."""
    seconds = recordings(folder / "rig", 1)
    for error in (0, -0.05, 0.08):
        given = {
            key: [Excerpt(t.spectra, key[1] * (1 + error), True) for t in excerpts] for key, excerpts in seconds.items()
        }
        normal = [clip for (kind, _), clips in given.items() if kind == "healthy" for clip in clips[:3]]
        tested = [(kind, clip) for (kind, _), clips in given.items() for clip in clips if clip not in normal]
        show(f"rig, speed given {error:+.0%} out", (verdict(kind, [clip], normal, B6205) for kind, clip in tested))


def run(folder: Path) -> None:
    """Every third clip, against twelve of the first day."""
    for bearing in sorted((folder / "bearing-run").iterdir()):
        paths = sorted(bearing.glob("*.flac"))[:-2]
        normal = [excerpt(*read(path), 2_000, False) for path in paths[6:144:12]]
        kinds = {path: "outer" if path.stem >= f"{ONSET:%Y%m%dT%H%M}" else "healthy" for path in paths[144::3]}
        verdicts = (verdict(kind, [excerpt(*read(path), 2_000, False)], normal, ZA2115) for path, kind in kinds.items())
        show(f"bearing {bearing.name}", verdicts)


def axes(samples: np.ndarray, rate: int, rpm: float, seconds: float | None = None) -> list[Excerpt]:
    """Of a record in g, to be compared with records of so many seconds."""
    resolution = Resolution.common(rate, seconds or len(samples) / rate, rpm)
    rows = samples.reshape(len(samples), -1).T
    return [
        Excerpt(Spectra(row, rate, resolution, "g"), rpm, True, axis) for axis, row in zip("xyz", rows, strict=False)
    ]


def motor(folder: Path) -> None:
    """Each second of the healthy records is a normal clip. Then the same records with no baseline."""
    records = []
    for path in sorted((folder / "motor").glob("*.flac")):
        (kind, speed, _), (volts, rate) = path.stem.split("_"), read(path)
        records.append((kind, int(speed), volts / 0.08, rate))
    normal = [
        axis
        for kind, rpm, x, rate in records
        if kind == "healthy"
        for half in np.split(x, 2)
        for axis in axes(half, rate, rpm)
    ]
    for title, usual in (("motor", normal), ("motor, no baseline", [])):
        verdicts = []
        for kind, rpm, samples, rate in records:
            if kind != "healthy" or not usual:
                each = axes(samples, rate, rpm, 1 if usual else None)
                pairs = [Comparison.among(one, [other for other in usual if other.axis == one.axis]) for one in each]
                found = findings(pairs, Bearing.listed(ER12K), limit=2.8)
                imbalance = bool(found) and "imbalance" in (found[0].suggestion or "")
                named = naming(kind, found).removeprefix("healthy, ")
                verdicts.append(f"{kind.rstrip('1234')}, {'imbalance suggested' if imbalance else named}")
        show(title, verdicts)


def day_one(folder: Path) -> None:
    """One record, and no healthy one."""
    run = sorted((folder / "bearing-run/1").glob("*.flac"))
    names = {path: path.stem.split("_") for path in sorted((folder / "rig").glob("*.flac"))}
    cases = [(kind, rpm, B6205, path) for path, (kind, rpm) in names.items()]
    cases += [("healthy", "2000", ZA2115, path) for path in run[:500:25]]
    cases += [("outer", "2000", ZA2115, path) for path in run[560:960:25]]
    show("day one", (verdict(kind, axes(*read(path), int(rpm)), [], bearing) for kind, rpm, bearing, path in cases))


def microphone(folder: Path, hall_folder: Path) -> None:
    """The rig's recordings, healthy and faulty at one loudness, under two seconds of a real hall."""
    whole = [soxr.resample(*read(path), MICROPHONE) for path in sorted(hall_folder.glob("*.flac"))]
    hall = [piece for noise in whole for piece in pieces(noise, 2 * MICROPHONE)]
    noises = cycle(hall[index] / hall[index].std() for index in np.random.default_rng(0).permutation(len(hall)))
    sounds = {
        tuple(path.stem.split("_")): soxr.resample(*read(path), MICROPHONE)
        for path in sorted((folder / "rig").glob("*.flac"))
    }

    def heard(kind: str, rpm: str, decibels: int, count: int) -> list[Excerpt]:
        sound = sounds[kind, rpm] * 10 ** (decibels / 20) / sounds[kind, rpm].std()
        starts = np.linspace(0, len(sound) - 2 * MICROPHONE, count, dtype=int)
        mixes = (noise + sound[at : at + len(noise)] for at, noise in zip(starts, islice(noises, count), strict=True))
        return [excerpt(mix, MICROPHONE, int(rpm)) for mix in mixes]

    for decibels in (0, -5, -10, -15, -20):
        normal = {rpm: heard(kind, rpm, decibels, 12) for kind, rpm in sounds if kind == "healthy"}
        cases = [(kind, heard(kind, rpm, decibels, 8), normal[rpm]) for kind, rpm in sounds]
        each = (verdict(kind, [clip], usual, B6205) for kind, clips, usual in cases for clip in clips)
        show(f"hall, {decibels} dB, one clip", each)
        show(f"hall, {decibels} dB, an alarm's eight", (verdict(*case, B6205) for case in cases))


def causes(folder: Path) -> None:
    """Each kind of fault is new in turn. The others are known at two speeds, and tested at the rest."""
    for name, seconds, known, speeds_given in (
        ("speeds", 2, (800, 1_200), False),
        ("rig", 1, (600, 1_200), False),
        ("rig", 1, (600, 1_200), True),
    ):
        excerpts = recordings(folder / name, seconds, speeds_given)
        normal = [clip for (kind, _), clips in excerpts.items() if kind == "healthy" for clip in clips[:3]]
        faults = [
            (kind[:5], rpm, Signature.of(clip, normal))
            for (kind, rpm), clips in excerpts.items()
            if kind != "healthy"
            for clip in clips
        ]
        kinds, verdicts = sorted({kind for kind, *_ in faults}), []
        for kind, rpm, signature in faults:
            if rpm not in known:
                alike = {
                    other: likeness([signature], [s for k, r, s in faults if k == other and r in known])
                    for other in kinds
                }
                best = max(alike, key=alike.__getitem__)
                verdicts.append(
                    "known, " + ("not matched" if not alike[best] else "right" if best == kind else "wrong")
                )
                verdicts.append("new, " + ("matched" if any(alike[k] for k in kinds if k != kind) else "not matched"))
        show(f"causes on {name}, speeds {'given' if speeds_given else 'not given'}", verdicts)


def cost() -> None:
    """Of a simulated ten seconds, without decoding; in CPU time."""

    def spent(action: Callable[[], object]) -> str:
        start = time.process_time()
        action()
        return f"{1000 * (time.process_time() - start):.0f} ms"

    pump = Machine("rotating", 1)
    for rate in (16_000, 48_000):
        for fault in ("bearing", "leak"):
            normal = [excerpt(pump.record(n, rate=rate), rate, pump.rpm, False) for n in range(12)]
            clips = [
                excerpt(pump.record(n, rate=rate, fault=Fault(fault)), rate, pump.rpm, False) for n in range(20, 26)
            ]
            times = [spent(lambda: verdict("", [clip], normal, BEARING)) for clip in clips]  # noqa: B023
            print(f"{rate} Hz, {fault}: first clip {times[0]}, then {', '.join(times[1:])}")


def main(folder: Path, hall: Path) -> None:
    for measure in (rig, run, causes, motor, day_one):
        measure(folder)
    microphone(folder, hall)
    cost()


if __name__ == "__main__":
    typer.run(main)
