"""Microphone arrays: on MIMII's real recordings, in simulated rooms, and their cost. docs/arrays.md has the figures."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from statistics import fmean, harmonic_mean, median
from typing import Annotated

import numpy as np
import scipy
import soundfile
import soxr
import typer
from threadpoolctl import threadpool_limits

from benchmarks.real_sets import FOLDS, SECTION, Fit, fitted, recording, signal
from models.recipes import Choice
from models.scoring.metrics import Answer, areas
from models.scoring.model import Model
from models.scoring.verdict import Verdict
from models.sound.audio import Audio, encode
from models.sound.features import RATE
from models.sound.recordings import Recording
from models.sound.sensor import MICROPHONE, Sensor
from models.sound.spatial.directions import sources
from models.sound.spatial.simulator import circle
from models.training.aiming import lasting_map
from models.types import SOURCE

_AZIMUTHS = {"fan": 180, "pump": 90, "slider": 270, "valve": 0}  # where MIMII's machines stand
_ALL = tuple(range(8))


def _model(clips: Sequence[np.ndarray], sensor: Sensor) -> Model:
    files = [encode(clip) for clip in clips]
    facts = "machine", SECTION, len(clips[0]) / RATE, RATE
    normals = [
        Recording(sha256(file).hexdigest(), *facts, partial(BytesIO, file), channels=clips[0].shape[1], sensor=sensor)
        for file in files
    ]
    if sensor.array and sensor.array.azimuth is None and (shares := lasting_map(normals)) is not None:
        normals = [replace(normal, sensor=sensor.aimed(sources(shares, sensor.array)[0])) for normal in normals]
    return fitted(Choice("spectral"), normals)


def _judged(model: Model, clips: Sequence[np.ndarray]) -> list[Verdict]:
    return [model.judge(SECTION, model.read(SECTION, BytesIO(encode(clip)))) for clip in clips]


def _figures(healthy: list[Verdict], faulty: list[Verdict], *others: list[Verdict]) -> list[float]:
    """AUC, pAUC, and the share that is flagged of each list."""
    scores = (np.array([verdict.score or 0 for verdict in verdicts]) for verdicts in (healthy, faulty))
    flagged = (fmean([v.status == "anomalous" for v in verdicts] or [0]) for verdicts in (healthy, faulty, *others))
    return [*areas(*scores), *flagged]


def _read(folder: Path, label: str) -> list[np.ndarray]:
    return [soundfile.read(path, dtype="float32")[0] for path in sorted(folder.glob(f"{label}_*.flac"))]


def _mixed(own: list[np.ndarray], others: list[np.ndarray]) -> list[np.ndarray]:
    return [clip + np.resize(others[n % len(others)], clip.shape) for n, clip in enumerate(own)]


def _unit(folder: Path, channels: tuple[int, ...], aimed: bool, neighbour: str | None) -> list[float]:
    """Eight of ten healthy clips train, in five folds. The neighbour is the next kind of machine, and as loud."""
    kind, number = folder.name.split("_")
    beside = folder.with_name(f"{[*_AZIMUTHS, 'fan'][list(_AZIMUTHS).index(kind) + 1]}_{number}")
    healthy, faulty, well = _read(folder, "healthy"), _read(folder, "faulty"), _read(beside, "healthy")
    others = _mixed(healthy, well if neighbour == "new" else _read(beside, "faulty")) if neighbour else []
    if neighbour == "known":
        healthy, faulty = _mixed(healthy, well), _mixed(faulty, well[3:])
    healthy, faulty, others = ([clip[:, channels] for clip in clips] for clips in (healthy, faulty, others))
    array = circle(len(channels)).aimed(_AZIMUTHS[kind] if aimed else None) if channels[1:] else None
    verdicts: list[list[Verdict]] = [[], [], []]
    for fold in range(FOLDS):
        model = _model([clip for n, clip in enumerate(healthy) if n % FOLDS != fold], Sensor(array=array))
        for found, clips in zip(verdicts, (healthy[fold::FOLDS], faulty, others[fold::FOLDS]), strict=True):
            found += _judged(model, clips)
    return _figures(*verdicts)


def real(data: Path) -> Iterator[str]:
    for name, *how in (
        ("one microphone", (0,), True, None),
        ("eight microphones, with a new neighbour", _ALL, True, "new"),
        ("four microphones", _ALL[::2], True, None),
        ("unaimed", _ALL, False, None),
        ("a known neighbour, and its faults", _ALL, True, "known"),
    ):
        rows = np.array([_unit(folder, *how) for folder in sorted((data / "field/array").iterdir())])  # type: ignore[arg-type]
        healthy, faulty, others = 100 * rows[:, 2:].mean(axis=0)
        score = 100 * harmonic_mean(rows[:, :2].ravel().tolist())
        yield f"{name}: score {score:.1f}; faults {faulty:.0f}%, healthy {healthy:.0f}%, neighbour {others:.0f}%"


def plant_answers(data: Path, fit: Fit, beam: bool, folds: int) -> list[list[Answer]]:
    """By unit. Here the units are the sections of four types, so that networks can be trained on them."""
    heard: dict[tuple[str, str], list[list[Audio]]] = {}
    for folder in sorted((data / "field/array").iterdir()):
        kind = folder.name.split("_")[0]
        sensor = Sensor(array=circle(len(_ALL)).aimed(_AZIMUTHS[kind])) if beam else MICROPHONE
        heard[kind, folder.name] = [
            [sensor.audio(BytesIO(encode(clip if beam else clip[:, 0]))) for clip in _read(folder, label)]
            for label in ("healthy", "faulty")
        ]
    answers: dict[str, list[Answer]] = {unit: [] for _, unit in heard}
    for fold in range(folds):
        clips = [
            recording(a, *place) for place, (own, _) in heard.items() for n, a in enumerate(own) if n % FOLDS != fold
        ]
        models = {kind: fit(sorted(clips, key=lambda clip: clip.machine_type != kind)) for kind in _AZIMUTHS}
        for (kind, unit), (healthy, faulty) in heard.items():
            for is_faulty, tested in enumerate((healthy[fold::FOLDS], faulty)):
                verdicts = (models[kind].score(unit, signal(audio)) for audio in tested)
                answers[unit] += [
                    Answer(SOURCE, bool(is_faulty), v.score or 0, v.status == "anomalous") for v in verdicts
                ]
    return list(answers.values())


@dataclass(frozen=True)
class Room:
    """12 by 9 by 5 m. The hall's four sources are together 6 dB louder than the machine is at half a metre."""

    distance: float = 0.5  # metres
    reverberation: float = 0.4  # seconds
    fault_angle: float = 0.0  # degrees off the aim

    def responses(self) -> list[np.ndarray]:
        """The machine's, the fault's and the hall's, to eight microphones and a reference: each (taps, 9)."""
        import pyroomacoustics

        size, centre = [12, 9, 5], np.array([5.3, 4.1, 1.2])
        absorption, order = pyroomacoustics.inverse_sabine(self.reverberation, size)
        room = pyroomacoustics.ShoeBox(size, RATE, materials=pyroomacoustics.Material(absorption), max_order=order)
        for angle in np.radians([0, self.fault_angle]):
            room.add_source(centre + self.distance * np.array([np.cos(angle), np.sin(angle), 0]))
        for place in ([1, 1, 2], [10.5, 1.5, 1], [2, 8, 3], [9, 7.5, 1.5]):
            room.add_source(place)
        room.add_microphone_array((centre + np.vstack([circle().coordinates, [-2.5, 0.7, 0.5]])).T)
        room.compute_rir()
        taps = min(len(response) for microphone in room.rir for response in microphone)
        return [np.column_stack([microphone[n][:taps] for microphone in room.rir]) for n in range(6)]


def _pieces(path: Path) -> list[np.ndarray]:
    """Of 3 s, at one loudness. The first second only fills the room."""
    samples = soxr.resample(*soundfile.read(path, dtype="float32"), RATE)
    return [samples[at : at + 3 * RATE] / samples.std() for at in range(0, len(samples) - 3 * RATE, 2 * RATE)]


def _heard(sound: np.ndarray, response: np.ndarray) -> np.ndarray:
    return scipy.signal.fftconvolve(sound[:, None], response.astype(np.float32), axes=0)[RATE : 3 * RATE]


def rooms(data: Path) -> Iterator[str]:
    """A real rig's sound, with a real bearing fault 6 dB under it, and real factory noise."""
    own = _pieces(data / "field/speeds/healthy_1200.flac")
    faults = [
        cut / 2 for kind in ("ball", "inner", "outer") for cut in _pieces(data / f"field/speeds/{kind}_1200.flac")
    ]
    noises = [cut for path in sorted((data / "corpus/clips").glob("[fps][aul]*/*.flac")) for cut in _pieces(path)[:1]]
    level = _heard(own[0], Room().responses()[0])[:, 0].std()
    systems = {
        "one microphone": ([0], MICROPHONE),
        "reference": ([0, 8], Sensor(reference_channel=2)),
        "array": (list(_ALL), Sensor(array=circle().aimed(0))),
    }
    for room in (Room(), Room(1), Room(2), Room(reverberation=1), Room(1, 1), Room(fault_angle=30)):
        machine, fault, *around = room.responses()
        rng, clips = np.random.default_rng(0), []
        for number in range(60):
            hall = sum(_heard(noises[rng.integers(len(noises))], response) for response in around)
            sound = _heard(own[number % 16 if number < 16 else 16 + number % (len(own) - 16)], machine)
            sound += _heard(faults[number % len(faults)], fault) if number >= 40 else 0
            clips.append(0.01 * (sound / level + 2 * hall / np.std(hall)))
        cells = []
        for name, (channels, sensor) in systems.items():
            model = _model([clip[:, channels] for clip in clips[:16]], sensor)
            verdicts = _judged(model, [clip[:, channels] for clip in clips[16:]])
            auc, _, healthy, faulty = 100 * np.array(_figures(verdicts[:24], verdicts[24:]))
            cells.append(f"{name} AUC {auc:.0f}, faults {faulty:.0f}%, healthy {healthy:.0f}%")
        yield f"{room}: {'; '.join(cells)}"


def cost(data: Path) -> Iterator[str]:
    """The CPU time from a 10 s file to its verdict."""
    clips = {label: _read(data / "field/array/valve_00", label) for label in ("healthy", "faulty")}
    systems = [([0], MICROPHONE), (list(_ALL), Sensor(array=circle().aimed(0)))]
    models = [_model([clip[:, channels] for clip in clips["healthy"]], sensor) for channels, sensor in systems]
    for label, tried in clips.items():
        times: list[list[float]] = [[], []]
        for clip in tried * 4:
            for spent, model, (channels, _) in zip(times, models, systems, strict=True):
                file, start = BytesIO(encode(clip[:, channels])), time.thread_time()
                model.judge(SECTION, model.read(SECTION, file))
                spent.append(1_000 * (time.thread_time() - start))
        one, eight = map(median, times)
        yield f"{label}: one microphone {one:.1f} ms, eight {eight:.1f} ms, {eight / one:.1f} times as much"


def main(
    data: Annotated[Path, typer.Argument(help="Holds `corpus` and `field`.", exists=True, file_okay=False)],
    parts: Annotated[list[str] | None, typer.Argument(help="By default all: real, rooms, cost.")] = None,
) -> None:
    with threadpool_limits(1):
        for part in (real, rooms, cost):
            for line in part(data) if part.__name__ in (parts or [part.__name__]) else ():
                print(line, flush=True)


if __name__ == "__main__":
    typer.run(main)
