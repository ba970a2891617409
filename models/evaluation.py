"""Train on folders and score their test clips, with no server."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from models import results
from models.audio import Audio, decode, digest
from models.errors import Refusal
from models.layouts import Entry, scan
from models.manifest import Manifest
from models.model import Model
from models.nouns import Device
from models.parts import Parts
from models.progress import Progress
from models.recipes import Choice
from models.recordings import Recording
from models.section import check_enough
from models.training import Job, train


@dataclass(frozen=True)
class _Folder:
    """A shelf on disk: a large data set's parts would not fit in memory."""

    path: Path

    def __getitem__(self, name: str) -> bytes:
        if not (self.path / name).exists():
            raise KeyError(name)
        return (self.path / name).read_bytes()

    def __setitem__(self, name: str, data: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / "partial").write_bytes(data)
        (self.path / "partial").replace(self.path / name)


@dataclass(frozen=True)
class Evaluation:
    out: Path
    choice: Choice
    device: Device
    progress: Progress
    warn: Callable[[str], None]

    def run(self, folders: list[Path]) -> results.Truth:
        """Write the result files, and return the labels that the test clips' paths give."""
        self.choice.recipe()
        entries = list(dict.fromkeys(entry for folder in folders for entry in scan(folder)))
        tests = _by_place([entry for entry in entries if entry.test])
        recordings = self.recordings([entry for entry in entries if not entry.test and entry.label == "normal"])
        _check_sections(tests, recordings)
        self.out.mkdir(parents=True, exist_ok=True)
        machines = sorted({machine for machine, _ in tests})
        for index, machine in enumerate(machines):
            progress = self.progress.share(index / len(machines), (index + 1) / len(machines)).about(machine)
            with self.parts() as parts:
                manifest = train(Job(machine, recordings, parts, progress=progress.share(0, 0.9)), self.choice)
                self.write(Model(manifest, parts), tests, progress.share(0.9, 1))
        return {
            place: {e.path.name: (e.domain, e.label == "anomaly") for e in members if e.label}
            for place, members in tests.items()
        }

    @contextmanager
    def parts(self) -> Iterator[Parts]:
        with TemporaryDirectory(prefix="stethos-") as folder:
            yield Parts(_Folder(Path(folder)), self.device)

    def recordings(self, entries: list[Entry]) -> list[Recording]:
        """What the service would accept of these files: usable audio, each content once a section."""
        recordings: dict[tuple[str, str], Recording] = {}
        for done, entry in enumerate(entries):
            self.progress(0, f"reading clip {done + 1:,} of {len(entries):,}")
            try:
                audio = _audio(entry.path)
                if audio.defect:
                    raise Refusal(f"{entry.path}: {audio.defect}")
            except Refusal as refusal:
                self.warn(f"Left out {refusal}")
                continue
            with entry.path.open("rb") as file:
                name = digest(file)
            section = f"{entry.machine}/{entry.section}"
            opener = partial(_open, entry.path)
            recording = Recording(
                name, entry.machine, section, audio.seconds, audio.rate, opener, entry.domain, entry.label or "normal"
            )
            recordings.setdefault((section, name), recording)
        return list(recordings.values())

    def write(self, model: Model, tests: dict[results.Place, list[Entry]], progress: Progress) -> None:
        manifest: Manifest = model.manifest
        own = {place: entries for place, entries in tests.items() if place[0] == manifest.machine_type}
        for index, (place, entries) in enumerate(own.items()):
            section, rows = "/".join(place), []
            if section in manifest.skipped:
                raise Refusal(f"{section} cannot be scored: {manifest.skipped[section]}.")
            for done, entry in enumerate(entries):
                progress((index + done / len(entries)) / len(own), "scoring")
                audio = _audio(entry.path)
                if objection := model.objection(section, audio):
                    self.warn(
                        f"{entry.path} is scored, but the service would call it {objection.status}. {objection.reason}"
                    )
                verdict = model.score(section, audio)
                assert verdict.score is not None
                rows.append((entry.path.name, verdict.score, verdict.status == "anomalous"))
            results.write(self.out, place, rows)
        (self.out / f"model_{manifest.machine_type}.json").write_text(manifest.model_dump_json(indent=1), "utf-8")


def _open(path: Path) -> BinaryIO:
    return path.open("rb")


def _audio(path: Path) -> Audio:
    try:
        with path.open("rb") as file:
            return decode(file)
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None


def _by_place(tests: list[Entry]) -> dict[results.Place, list[Entry]]:
    places = defaultdict(list)
    for entry in sorted(tests, key=lambda entry: (entry.machine, entry.section, entry.path.name)):
        places[entry.machine, entry.section].append(entry)
    return dict(places)


def _check_sections(tests: dict[results.Place, list[Entry]], recordings: list[Recording]) -> None:
    """Find what would stop the run before any time is spent on training."""
    if not tests:
        raise Refusal("There are no test clips. Lay the folder out as <machine>/train and <machine>/test.")
    counts = Counter(recording.section for recording in recordings)
    for place, entries in tests.items():
        name, copies = Counter(entry.path.name for entry in entries).most_common(1)[0]
        if copies > 1:
            raise Refusal(f"{'/'.join(place)} has {copies} test clips named {name}. Rename them, or evaluate apart.")
        try:
            check_enough(counts["/".join(place)])
        except Refusal as refusal:
            raise Refusal(f"Section {'/'.join(place)} has test clips but {refusal}.") from None
