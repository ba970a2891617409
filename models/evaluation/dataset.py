"""Folders as an evaluation sees them: clips that train, clips that choose, and clips that are reported."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from gateway.files.layouts import Entry, digest, readable, scan
from models.errors import Refusal, Unfittable
from models.evaluation.dcase_files import Place, Truth
from models.progress import Progress
from models.sound.audio import Audio
from models.sound.recordings import Recording, by_section
from models.sound.sensor import MICROPHONE, Sensor
from models.sound.spatial.directions import sources
from models.training.aiming import lasting_map
from models.training.preflight import check_enough, counted


@dataclass(frozen=True)
class Validation:
    """Which labelled clips may choose between models."""

    folder: Path | None = None
    sections: list[str] = field(default_factory=list)
    optimistic: bool = False  # the reported clips themselves

    def check(self, needed: bool) -> None:
        given = bool(self.folder) + bool(self.sections) + self.optimistic
        if needed and given != 1:
            raise Refusal(
                "Choosing reads labelled faults. Name them with one of --validation DIR and --validation-sections, "
                "or pass --optimistic to choose on the reported clips."
            )
        if given and not needed:
            raise Refusal("Validation clips only serve a choice. Add --divide source or target, or a second --recipe.")


@dataclass(frozen=True)
class Dataset:
    training: list[Recording]
    tests: dict[Place, list[Entry]]
    validation: list[Recording]
    truth: Truth  # of the reported sections
    optimistic: bool

    @property
    def machines(self) -> list[str]:
        return sorted({machine for machine, _ in self.tests})


def load(
    folders: list[Path],
    truth: Truth,
    named: Validation,
    progress: Progress,
    warn: Callable[[str], None],
    sensor: Sensor = MICROPHONE,
) -> Dataset:
    """Merge the folders by machine type."""
    entries = [_with_truth(entry, truth) for entry in dict.fromkeys(e for folder in folders for e in scan(folder))]
    tests = [entry for entry in entries if entry.test]
    if unknown := set(named.sections) - {entry.section for entry in tests}:
        raise Refusal(f"No section {min(unknown)!r} has test clips. Write the validation sections like 00,01.")
    choosers = tests if named.optimistic else [entry for entry in tests if entry.section in named.sections]
    if named.folder:
        choosers = [entry for entry in scan(named.folder) if entry.test]
    reported = _by_place([entry for entry in tests if named.optimistic or entry.section not in named.sections])
    training = _aimed(
        _recordings([e for e in entries if not e.test and e.label == "normal"], sensor, progress, warn), warn
    )
    validation = _recordings([entry for entry in choosers if entry.label], sensor, progress.share(1, 1), warn)
    _check_sections(reported, training)
    if named.folder:
        _check_apart(validation, reported)
    labels = {
        place: {readable(e.path.name): (e.domain, e.label == "anomaly") for e in members if e.label}
        for place, members in reported.items()
    }
    return Dataset(training, reported, validation, labels, named.optimistic)


def _audio_of(path: Path, sensor: Sensor = MICROPHONE) -> tuple[Audio, int]:
    """Its first live channel, and how many it has."""
    try:
        with _open(path) as file:
            return (signal := sensor.read(file)).audio(), signal.recorded_channels
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


def _open(path: Path) -> BinaryIO:
    return path.open("rb")


def _digest(path: Path) -> str:
    with _open(path) as file:
        return digest(file)


def _with_truth(entry: Entry, truth: Truth) -> Entry:
    if entry.test and (known := truth.get((entry.machine, entry.section), {}).get(entry.path.name)):
        return replace(entry, domain=known[0], label="anomaly" if known[1] else "normal")
    return entry


def _recordings(
    entries: list[Entry], sensor: Sensor, progress: Progress, warn: Callable[[str], None]
) -> list[Recording]:
    """What the service would accept of these files: usable audio, each content once a section."""
    recordings: dict[tuple[str, str], Recording] = {}
    for done, entry in enumerate(entries):
        progress(done / len(entries), f"reading clip {done + 1:,} of {len(entries):,}")
        try:
            audio, channels = _audio_of(entry.path, sensor)
            if audio.defect:
                raise Refusal(f"{entry.path}: {audio.defect}")
        except Refusal as refusal:
            warn(f"Left out {refusal}")
            continue
        section, name, label = f"{entry.machine}/{entry.section}", _digest(entry.path), entry.label or "normal"
        recording = Recording(
            name, entry.machine, section, audio.seconds, audio.rate, partial(_open, entry.path), entry.domain, label
        )
        recordings.setdefault(
            (section, name), replace(recording, recorded_at=entry.recorded_at, channels=channels, sensor=sensor)
        )
    return list(recordings.values())


def _aimed(normals: list[Recording], warn: Callable[[str], None]) -> list[Recording]:
    """An array with no azimuth finds each section's machine from its own clips."""
    aimed = []
    for section, clips in by_section(normals).items():
        sensor = clips[0].sensor
        if sensor.array and sensor.array.azimuth is None and (shares := lasting_map(clips)) is not None:
            first, *others = sources(shares, sensor.array)
            warn(f"{section} is heard at {first:.0f} degrees." + "".join(f" It may be at {a:.0f}." for a in others))
            sensor = sensor.aimed(first)
        aimed += [replace(clip, sensor=sensor) for clip in clips]
    return aimed


def _by_place(tests: list[Entry]) -> dict[Place, list[Entry]]:
    ordered = sorted(tests, key=lambda entry: (entry.machine, entry.section, entry.path.name))
    return {place: list(entries) for place, entries in groupby(ordered, lambda entry: (entry.machine, entry.section))}


def _check_sections(tests: dict[Place, list[Entry]], training: list[Recording]) -> None:
    """Find what would stop the run before any time is spent on training."""
    if not tests:
        raise Refusal("There are no test clips to report on. Lay the folder out as <machine>/train and <machine>/test.")
    sections = by_section(training)
    for place, entries in tests.items():
        name, copies = Counter(readable(entry.path.name) for entry in entries).most_common(1)[0]
        if copies > 1:
            raise Refusal(f"{'/'.join(place)} has {copies} test clips named {name}. Rename them, or evaluate apart.")
        try:
            check_enough(counted(sections.get("/".join(place), [])))
        except Unfittable as cause:
            raise Refusal(f"Section {'/'.join(place)} has test clips but {cause}.") from None
        for entry in entries:
            _audio_of(entry.path)


def _check_apart(validation: list[Recording], tests: dict[Place, list[Entry]]) -> None:
    choosers = {recording.digest for recording in validation}
    for entry in (entry for entries in tests.values() for entry in entries):
        if _digest(entry.path) in choosers:
            raise Refusal(f"{entry.path} is a validation clip too. Keep the two apart, or pass --optimistic instead.")
