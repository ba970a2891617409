"""Real recordings, each set with its protocol. benchmarks/README.md gives their origins."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import soundfile
import soxr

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

_FOLDS = 5
WORKING = 0.04  # RMS above which the compressor runs
ONSET = datetime(2004, 2, 16, 3, 12, tzinfo=UTC)  # model-labelled, from bearing 1's envelope spectrum


def fitted(choice: Choice, recordings: list[Recording]) -> Model:
    artifacts = Artifacts({})
    return Model(train(Job(recordings[0].machine_type, recordings, artifacts), choice), artifacts)


@cache
def sound(path: Path) -> Audio:
    with path.open("rb") as file:
        return MICROPHONE.audio(file)


def signal(audio: Audio) -> Signal:
    return Signal.of(audio.samples, audio.rate)


def recording(audio: Audio, **facts: Any) -> Recording:
    def opened() -> BytesIO:
        soundfile.write(file := BytesIO(), audio.samples, audio.rate, "FLOAT", format="WAV")
        return file

    name = sha256(audio.samples[: audio.rate].tobytes()).hexdigest()
    made = Recording(name, "machine", SECTION, audio.seconds, audio.rate, opened, **facts)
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


def folds(folder: Path, fit: Fit, changes: tuple[str, ...]) -> Iterator[str]:
    """Source normals train in four folds of five, and target normals in one."""
    sections = defaultdict(list)
    for row in csv.DictReader((folder / "clips.csv").read_text("utf-8").splitlines()):
        sections[row["machine"], row["section"]].append(row)
    answers: dict[str, dict[object, list[Answer]]] = {change: defaultdict(list) for change in changes}
    for section, rows in sections.items():
        faults = [row for row in rows if row["label"] == "anomaly"]
        for fold in range(_FOLDS):
            normals = [row for row in rows if row["label"] == "normal"]
            learned = [row for row in normals if (int(row["fold"]) == fold) == (row["domain"] == "target")]
            model = fit([recording(sound(folder / r["file"]), domain=r["domain"]) for r in learned])
            for number, row in enumerate(rows):
                for change in changes if row not in learned else ():
                    clip = changed(sound(folder / row["file"]), change, (-1) ** number)
                    verdict = model.score(SECTION, signal(clip))
                    answer = Answer(row["domain"], row in faults, verdict.score or 0, verdict.status == "anomalous")
                    answers[change][section].append(answer)
    for change in changes:
        found = [figure for members in answers[change].values() if (figure := figures(members))]
        source, target = (fmean(f.false_alarms[d] for f in found if d in f.false_alarms) for d in ("source", "target"))
        recall = fmean(figure.recall or 0 for figure in found)
        whole = f"{100 * official_score(found):.1f}, {100 * source:.1f} / {100 * target:.1f}, {100 * recall:.0f}"
        yield f"{100 * source:.1f}, {100 * recall:.0f}" if change else whole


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


def speeds(field: Path, fit: Fit) -> Iterator[str]:
    """Each inner speed is left out in turn: its healthy clips flagged, and its faults."""

    def cuts(kind: str, rpm: int) -> list[Audio]:
        whole = sound(field / f"speeds/{kind}_{rpm}.flac")
        starts = range(0, len(whole.samples) - 2 * whole.rate + 1, 2 * whole.rate)
        return [replace(whole, samples=whole.samples[start : start + 2 * whole.rate]) for start in starts]

    healthy, faulty = [], []
    for new in (1000, 1200):
        learned = {800, 1000, 1200, 1400} - {new}
        model = fit([recording(cut, rpm=rpm) for rpm in sorted(learned) for cut in cuts("healthy", rpm)])
        healthy.append(_flagged(model, cuts("healthy", new), new))
        faulty += [_flagged(model, cuts(kind, new), new) for kind in ("ball", "inner", "outer")]
    yield f"{' / '.join(healthy)}, {fmean(map(float, faulty)):.0f}"


def cells(data: Path, name: str, fit: Fit, changes: tuple[str, ...] = CHANGES) -> Iterator[str]:
    """A set's figures, as `figures` and `ablation` print them."""
    field = data / "field"
    if name == "corpus":
        return folds(data / name, fit, changes)
    if name == "noisy-bearing":
        return folds(field / name, fit, ("",))
    return {"compressor": compressor, "bearing-run": bearing_run, "speeds": speeds}[name](field, fit)
