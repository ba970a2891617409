"""Real recordings, each set with its protocol. benchmarks/README.md gives their origins."""

import csv
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256
from io import BytesIO
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import soundfile
import soxr

from models.evaluation.dcase_files import Place
from models.recipes import Choice
from models.scoring.artifacts import Artifacts
from models.scoring.metrics import Answer, figures, official_score
from models.scoring.model import Model
from models.sound.audio import Audio
from models.sound.recordings import Recording
from models.sound.sensor import MICROPHONE
from models.sound.signal import Signal
from models.training.pipeline import train
from models.training.refit import Job

SECTION = "machine/00"
SETS = ("corpus", "noisy-bearing", "compressor", "bearing-run", "speeds")
CHANGES = ("", "gain", "speed")  # of the corpus's test clips
Fit = Callable[[list[Recording]], Model]

FOLDS = 5
WORKING = 0.04  # RMS above which the compressor runs
ONSET = datetime(2004, 2, 16, 3, 12, tzinfo=UTC)  # model-labelled, from bearing 1's envelope spectrum


def fitted(choice: Choice, recordings: list[Recording], blobs: dict[str, bytes] | None = None) -> Model:
    """For the first recording's type. Calls that share their `blobs` train no network twice."""
    artifacts = Artifacts(blobs := {} if blobs is None else blobs)
    return Model(train(Job(recordings[0].machine_type, recordings, artifacts, checkpoints=blobs), choice), artifacts)


@cache
def sound(path: Path) -> Audio:
    with path.open("rb") as file:
        return MICROPHONE.audio(file)


def signal(audio: Audio) -> Signal:
    return Signal.of(audio.samples, audio.rate)


def recording(audio: Audio, machine: str = "machine", section: str = SECTION, **facts: Any) -> Recording:
    def opened() -> BytesIO:
        soundfile.write(file := BytesIO(), audio.samples, audio.rate, "FLOAT", format="WAV")
        return file

    name = sha256(audio.samples[: audio.rate].tobytes()).hexdigest()
    made = Recording(name, machine, section, audio.seconds, audio.rate, opened, **facts)
    object.__setattr__(made, "audio", lambda channel=None: audio)
    object.__setattr__(made, "live_channels", lambda: [1])
    return made


def changed(audio: Audio, change: str, sign: int) -> Audio:
    """An everyday change: 3 dB of gain, or 2% of speed."""
    if change == "gain":
        return replace(audio, samples=audio.samples * np.float32(10 ** (sign * 3 / 20)))
    if change == "speed":
        return replace(audio, samples=soxr.resample(audio.samples, audio.rate * 1.02**sign, audio.rate))
    return audio


def fold_answers(
    folder: Path, fit: Fit, changes: tuple[str, ...] = ("",), machines: Collection[str] = (), folds: int = FOLDS
) -> dict[str, dict[Place, list[Answer]]]:
    """By change. Source normals train in four folds of five, and target normals in one. Each type has its own model."""
    rows = _rows(folder)
    answers: dict[str, dict[Place, list[Answer]]] = {change: defaultdict(list) for change in changes}
    for fold in range(folds):
        normals = [row for row in rows if row["label"] == "normal"]
        learned = [row for row in normals if (int(row["fold"]) == fold) == (row["domain"] == "target")]
        clips = [recording(sound(folder / r["file"]), r["machine"], _section(r), domain=r["domain"]) for r in learned]
        for machine in machines or dict.fromkeys(row["machine"] for row in rows):
            model = fit(sorted(clips, key=lambda clip: clip.machine_type != machine))
            for section in model.manifest.sections:
                for number, row in enumerate(row for row in rows if _section(row) == section):
                    for change in changes if row not in learned else ():
                        verdict = model.score(
                            section, signal(changed(sound(folder / row["file"]), change, (-1) ** number))
                        )
                        facts = row["label"] == "anomaly", verdict.score or 0, verdict.status == "anomalous"
                        answers[change][machine, section].append(Answer(row["domain"], *facts))
    return answers


def _rows(folder: Path) -> list[dict[str, str]]:
    return list(csv.DictReader((folder / "clips.csv").read_text("utf-8").splitlines()))


def _section(row: dict[str, str]) -> str:
    return f"{row['machine']}/{row['section']}"


def summary(sections: Iterable[list[Answer]]) -> tuple[float, float, float, float]:
    """In percent: the official score, false alarms in source and target, and recall."""
    found = [figure for members in sections if (figure := figures(members))]
    rates = ([f.false_alarms[d] for f in found if d in f.false_alarms] for d in ("source", "target"))
    source, target = (fmean(own or [math.nan]) for own in rates)
    recall = fmean(figure.recall or 0 for figure in found)
    return 100 * official_score(found), 100 * source, 100 * target, 100 * recall


def folds(folder: Path, fit: Fit, changes: tuple[str, ...]) -> Iterator[str]:
    for change, answers in fold_answers(folder, fit, changes).items():
        score, source, target, recall = summary(answers.values())
        yield f"{source:.1f}, {recall:.0f}" if change else f"{score:.1f}, {source:.1f} / {target:.1f}, {recall:.0f}"


def dated(folder: Path) -> list[tuple[datetime, Path]]:
    return [(datetime.fromisoformat(path.stem.split("_")[0]), path) for path in sorted(folder.glob("*.flac"))]


def _decoded(folder: Path) -> list[tuple[datetime, Audio]]:
    return [(time, sound(path)) for time, path in dated(folder)]


def _flagged(model: Model, clips: list[Audio], rpm: float | None = None) -> str:
    return f"{100 * fmean(model.score(SECTION, signal(clip), rpm).status == 'anomalous' for clip in clips):.0f}"


def compressor(field: Path, fit: Fit) -> Iterator[str]:
    """Healthy clips flagged after learning for 2 and 3.5 days; then, with a bearing fault 46 dB under the machine."""
    start = (clips := _decoded(field / "compressor"))[0][0]
    clips = [(time, audio) for time, audio in clips if audio.samples.std() > WORKING]
    healthy = []
    for days in (2, 3.5):
        end = start + timedelta(days=days)
        model = fit([recording(audio, recorded_at=time) for time, audio in clips if time <= end])
        later = [audio for time, audio in clips if time > end + timedelta(days=0.1)]
        healthy.append(_flagged(model, later))
    ball = sound(field / "speeds/ball_1200.flac")
    fault = soxr.resample(ball.samples, ball.rate, later[0].rate)
    fault *= 0.0007 / fault.std()
    mixed = [replace(a, samples=a.samples + np.roll(fault, n * 7_919)[: len(a.samples)]) for n, a in enumerate(later)]
    yield f"{' / '.join(healthy)}, {_flagged(model, mixed)}"


def bearing_run(field: Path, fit: Fit) -> Iterator[str]:
    """After one day's learning: flagged before the fault's first sign, and in the 12 hours after."""
    clips = _decoded(field / "bearing-run/1")
    end = clips[0][0] + timedelta(days=1)
    model = fit([recording(audio, recorded_at=time) for time, audio in clips if time <= end])
    spans = (end, ONSET), (ONSET, ONSET + timedelta(hours=12))
    yield ", ".join(_flagged(model, [audio for time, audio in clips if a < time <= b]) for a, b in spans)


def _cuts(whole: Audio) -> list[Audio]:
    starts = range(0, len(whole.samples) - 2 * whole.rate + 1, 2 * whole.rate)
    return [replace(whole, samples=whole.samples[start : start + 2 * whole.rate]) for start in starts]


def speeds(field: Path, fit: Fit) -> Iterator[str]:
    """Each inner speed is left out in turn: its healthy clips flagged, and its faults."""

    def cuts(kind: str, rpm: int) -> list[Audio]:
        return _cuts(sound(field / f"speeds/{kind}_{rpm}.flac"))

    healthy, faulty = [], []
    for new in (1000, 1200):
        learned = {800, 1000, 1200, 1400} - {new}
        model = fit([recording(cut, rpm=rpm) for rpm in sorted(learned) for cut in cuts("healthy", rpm)])
        healthy.append(_flagged(model, cuts("healthy", new), new))
        faulty += [_flagged(model, cuts(kind, new), new) for kind in ("ball", "inner", "outer")]
    yield f"{' / '.join(healthy)}, {fmean(map(float, faulty)):.0f}"


def one_recording(corpus: Path, fit: Fit) -> Iterator[str]:
    """Each MIMII section learns five cuts of 2 s of one clip, with a group and without. Healthy and faulty flagged."""
    sections: dict[str, dict[str, list[Audio]]] = defaultdict(lambda: defaultdict(list))
    for row in _rows(corpus):
        if row["machine"] in ("fan", "pump", "slider", "valve"):
            sections[_section(row)][row["label"]].append(sound(corpus / row["file"]))
    for group in ("one", None):
        shares = []
        for own, first in product(sections.values(), range(3)):
            others = own["normal"][:first] + own["normal"][first + 1 :]
            model = fit([recording(cut, group=group) for cut in _cuts(own["normal"][first])])
            shares.append([float(_flagged(model, [_cuts(a)[2] for a in clips])) for clips in (others, own["anomaly"])])
        yield "{:.0f}, {:.0f}".format(*np.mean(shares, axis=0))


def cells(data: Path, name: str, fit: Fit, changes: tuple[str, ...] = CHANGES) -> Iterator[str]:
    """A set's figures, as `figures` and `ablation` print them."""
    field = data / "field"
    if name == "corpus":
        return folds(data / name, fit, changes)
    if name == "noisy-bearing":
        return folds(field / name, fit, ("",))
    return {"compressor": compressor, "bearing-run": bearing_run, "speeds": speeds}[name](field, fit)
