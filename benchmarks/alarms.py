"""Play machines in the order of their time through the code that scores clips and raises alarms."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from io import BytesIO
from pathlib import Path
from statistics import fmean, median
from typing import Annotated

import numpy as np
import soundfile
import soxr
import typer

from app.monitoring import state
from app.monitoring.evidence import Decision, Observation, Size, Tally, replay
from app.monitoring.known_faults import as_confirmed
from benchmarks import real_sets
from benchmarks.real_sets import ONSET, WORKING
from benchmarks.service import decoded, recording
from benchmarks.site import DAY, HOUR, WEEK, Site
from benchmarks.thresholds import fitted
from models.scoring.model import Model
from models.sound.audio import encode
from models.sound.features import RATE
from models.sound.signal import Signal
from models.sound.simulator import FAULTS, Fault

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
TIMEOUT = 180  # minutes after which a fault counts as missed
CONFIRMED = timedelta(hours=45)  # before the end of the bearing run, just after its score has tripled
COMPRESSOR_ONSET = datetime(2026, 3, 30, 12, tzinfo=UTC)

Dated = list[tuple[datetime, bytes]]

cli = typer.Typer(help=__doc__)


def learned(clips: Dated) -> Model:
    """As a section learns by itself: from every clip, stops and noises too."""
    return fitted([recording(clip, recorded_at=time, presumed=True) for time, clip in clips])


def judged(model: Model, time: datetime, signal: Signal) -> Observation:
    verdict, audio = model.judge("section", signal), signal.audio()
    size = Size(float(audio.samples.std()))
    return Observation(time.timestamp(), verdict.status, verdict.score, verdict.threshold, audio.seconds, size=size)


def warned(clips: Iterable[Observation]) -> list[Observation]:
    """The clips after which the section shows a warning, or worse."""
    tally, found = Tally(), []
    for clip in clips:
        tally.observe(clip)
        found += [clip] * bool(state.sound(tally.evidence))
    return found


def later_alarms(clips: list[Observation], confirmed: float) -> list[float]:
    """When new alarms come, if the one that sounds at this time is confirmed as a fault."""
    past = replay(clip for clip in clips if clip.time <= confirmed).episodes
    peak, size = as_confirmed([c for c in clips if past[-1].since <= c.time <= confirmed and c.status == "anomalous"])
    alarms = replay(clips, [Decision(confirmed, "fault", peak, list(size))]).episodes
    return [alarm.raised_at for alarm in alarms[len(past) :]]


def flagged(clips: Iterable[Observation]) -> float:
    return fmean(clip.status == "anomalous" for clip in clips if clip.status != "off")


def after_learning(clips: Dated, days: float) -> list[Observation]:
    end = clips[0][0] + timedelta(days=days)
    model = learned([(time, clip) for time, clip in clips if time <= end])
    return [judged(model, time, decoded(clip)) for time, clip in clips if time > end]


def dated(folder: Path) -> Dated:
    return [(time, path.read_bytes()) for time, path in real_sets.dated(folder)]


def with_faint_fault(clips: Dated, fault_file: Path) -> Dated:
    """A real bearing fault, 25 dB under the idling compressor."""
    mixed, (fault, fault_rate) = [], soundfile.read(fault_file, dtype="float32")
    for number, (time, clip) in enumerate(clips):
        samples, rate = soundfile.read(BytesIO(clip), dtype="float32")
        if time >= COMPRESSOR_ONSET and samples.std() > WORKING:
            faint = np.roll(soxr.resample(fault, fault_rate, rate), 7_919 * number)
            clip = encode(samples + 0.008 / faint.std() * faint[: len(samples)], rate)
        mixed.append((time, clip))
    return mixed


def compressor(field: Path) -> Iterator[str]:
    healthy = dated(field / "compressor")
    for days in (1, 2, 3.5):
        clips = after_learning(healthy, days)
        yield f"compressor, {days} days' learning: {len(replay(clips).episodes)} alarms; {flagged(clips):.1%} flagged"
        yield f"compressor, {days} days' learning: a warning or an alarm after {len(warned(clips))} clips"
    clips = after_learning(with_faint_fault(healthy, field / "speeds/outer_1200.flac"), 3.5)
    counts = [
        sum(COMPRESSOR_ONSET.timestamp() <= clip.time <= alarm.raised_at and clip.status != "off" for clip in clips)
        for alarm in replay(clips).episodes
    ]
    yield f"compressor with a faint fault: alarms at faulty clips {counts}"


def bearing_run(field: Path) -> Iterator[str]:
    for folder in sorted((field / "bearing-run").iterdir()):
        alarms = replay(clips := after_learning(dated(folder), 1)).episodes
        hours = [round((alarm.raised_at - ONSET.timestamp()) / 3_600, 1) for alarm in alarms]
        yield f"bearing {folder.name}: alarms at {hours} hours from bearing 1's first sign"
        if alarms and alarms[0].raised_at < (confirmed := clips[-1].time - CONFIRMED.total_seconds()):
            hours = [round((clips[-1].time - time) / 3_600, 1) for time in later_alarms(clips, confirmed)]
            yield f"bearing {folder.name}, confirmed 45 hours before the end: told again {hours} hours before it"


@cli.command()
def real(data: Annotated[Path, typer.Argument(help="Holds compressor/, bearing-run/ and speeds/.")]) -> None:
    """Real machines, whose files are named by their time."""
    print(*compressor(data), *bearing_run(data), sep="\n")


def first_week(site: Site) -> Model:
    return learned([(MONDAY + timedelta(minutes=m), encode(site.samples(m))) for m in range(0, WEEK, 10)])


def heard(site: Site, model: Model, minutes: range, fault: Fault | None = None) -> Iterator[Observation]:
    for minute in minutes:
        yield judged(model, MONDAY + timedelta(minutes=minute), Signal.of(site.samples(minute, fault), RATE))


def half_flagged(site: Site, model: Model, fault: Fault, minutes: range) -> Fault:
    """The severity at which half of these clips are flagged."""
    low, high = 0.0, 1.5
    for _ in range(7):
        fault = replace(fault, severity=(low + high) / 2)
        share = flagged(heard(site, model, minutes, fault))
        low, high = (fault.severity, high) if share < 0.5 else (low, fault.severity)
    return fault


def until_the_alarm(clips: Iterable[Observation]) -> list[Observation]:
    tally, taken = None, []
    for clip in clips:
        tally = tally or Tally(previous=clip.time - 60)
        tally.observe(clip)
        taken.append(clip)
        if tally.episodes:
            break
    return taken


@cli.command()
def leak(section: int = 7) -> None:
    """A simulated machine whose leak stays under the threshold: a healthy week, and then a day with the leak."""
    model = first_week(site := Site(section, 1.0, weeks=4))
    healthy = list(heard(site, model, range(WEEK, 2 * WEEK, 5)))
    leaking = list(heard(site, model, range(2 * WEEK, 2 * WEEK + DAY, 2), Fault("leak")))
    hours = next(((clip.time - leaking[0].time) / 3_600 for clip in warned(leaking)), float("inf"))
    print(f"healthy: a warning after {len(warned(healthy))} of {len(healthy):,} clips")
    print(f"leak: median score {median(clip.score or 0 for clip in leaking):.2f}; a warning after {hours:.1f} hours")


@cli.command()
def simulated(
    sections: int = 12,
    clips: Annotated[int, typer.Option(help="Healthy clips in all.")] = 201_600,
    seconds: float = 1.0,
) -> None:
    """Simulated machines at one clip a minute, after a week's learning from every tenth clip."""
    false_alarms, shares = 0, []
    faults: dict[str, list[list[Observation]]] = {"half-flagged": [], "blatant": []}
    healthy = range(WEEK, WEEK + clips // sections)
    for number in range(sections):
        model = first_week(site := Site(number, seconds, weeks=healthy.stop // WEEK + 2))
        later = list(heard(site, model, healthy))
        false_alarms += (alarms := len(replay(later).episodes))
        shares.append(flagged(later))
        blatant = Fault(FAULTS[number // 3 % len(FAULTS)])
        for onset in range(WEEK + DAY + 12 * HOUR, WEEK + 4 * DAY, DAY):
            faint = half_flagged(site, model, blatant, range(onset - 40, onset))
            for runs, fault in zip(faults.values(), (faint, blatant), strict=True):
                runs.append(until_the_alarm(heard(site, model, range(onset, onset + TIMEOUT), fault)))
        delays = {name: [len(run) for run in runs[-3:]] for name, runs in faults.items()}
        print(f"section {number}: {shares[-1]:.1%} flagged, {alarms} false alarms; minutes {delays}", flush=True)
    print(f"{false_alarms} false alarms in {len(healthy) * sections:,} healthy clips; {fmean(shares):.1%} flagged")
    for (name, runs), target in zip(faults.items(), (30, 10), strict=True):
        minutes = [len(run) for run in runs]
        print(
            f"{len(runs)} {name} faults, {median(map(flagged, runs)):.0%} flagged: median {median(minutes):g} minutes "
            f"to the alarm, longest {max(minutes)}; {sum(m <= target for m in minutes)} within {target}"
        )


if __name__ == "__main__":
    cli()
