"""Folders of recordings: DCASE 2020 to 2025, MIMII, or plain."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from gateway.errors import Refusal
from gateway.files import times
from gateway.files.containers import CONTAINER_SUFFIXES
from gateway.types import SOURCE, Label

SUFFIXES = {
    ".wav",
    ".wave",
    ".bwf",
    ".rf64",
    ".w64",
    ".flac",
    ".aif",
    ".aiff",
    ".aifc",
    ".ogg",
    ".oga",
    ".opus",
    ".mp3",
}
SUFFIXES |= CONTAINER_SUFFIXES
TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
RECORD_SUFFIXES = {*TABLE_SUFFIXES, ".mat", ".tdms", ".uff", ".unv"}  # of vibration records

_TEST_FOLDERS = {"test", "source_test", "target_test"}
_SPLITS = {"train", *_TEST_FOLDERS}
_NOT_CLIPS = {"supplemental", "__macosx"}  # DCASE 2025's noise and clean sounds; an archive's leftovers
_FAULTY = ("anomaly", "anomalies", "anomalous", "abnormal", "fault", "faults", "faulty")
_LABELS: dict[str, Label] = {"normal": "normal", "healthy": "normal", "off": "off", **dict.fromkeys(_FAULTY, "anomaly")}
_DATE = re.compile(r"20\d\d([-_.T ]?\d\d)*")
_CONTENTS = re.compile(r"[-_ ](clips|recordings|sounds|samples|audio|wavs|files)$")
_NEGATED = re.compile(r"(?<![a-z])(no|non|not|without)_[a-z]+|[a-z]+_free")  # no_fault is no fault
_DOCUMENT = re.compile(r"(?i)read[-_ ]?me|licen[cs]e|notes?$")
_HASHED = 1 << 22  # bytes at a time; a clip in memory is then hashed where it lies
_SECTION = re.compile(r"(?:^|_)(?:section|id)_(\d+)(?:_|$)")


@dataclass(frozen=True)
class Name:
    """What a DCASE file name says."""

    section: str | None
    domain: str | None
    label: Label | None
    test: bool

    @classmethod
    def of(cls, file_name: str) -> "Name":
        stem = Path(file_name).stem.lower()
        section = _SECTION.search(stem)
        words = _NEGATED.sub("-", stem).split("_")[:5]  # attributes follow, and may be any word
        return cls(
            section[1] if section else None,
            next((word for word in words if word in (SOURCE, "target")), None) if section else None,
            next((_LABELS[word] for word in words if word in _LABELS and word != "off"), None),
            "test" in words and bool(section),
        )


@dataclass(frozen=True)
class Entry:
    path: Path
    machine: str
    section: str
    domain: str
    label: Label | None
    test: bool  # never trained on, whatever its label

    @property
    def destination(self) -> tuple[str, str]:
        return self.machine, self.section

    @property
    def recorded_at(self) -> datetime | None:
        return times.recorded_at(self.path)


Skipped = Callable[[str, str], object]  # is called with each skipped path and the reason


def is_record(path: str | Path) -> bool:
    """By its name. Only a section with a vibration sensor takes it."""
    return os.path.splitext(path)[1].lower() in RECORD_SUFFIXES


def recordings_in(folder: Path, skipped: Skipped = lambda path, why: None, records: bool = False) -> Iterator[str]:
    """Paths as text, which is several times quicker for a folder that is gone through every second."""

    def unreadable(error: OSError) -> None:
        skipped(error.filename, f"it cannot be read ({error.strerror})")

    for place, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        prefix = os.path.join(place, "")
        for name in [name for name in folders if name.startswith(".") or name.lower() in _NOT_CLIPS]:
            folders.remove(name)
            skipped(prefix + name, "folders of this name hold no clips")
        folders.sort()
        names = [
            (name, stem, (dot + end).lower()) for name in sorted(files) for stem, dot, end in [name.rpartition(".")]
        ]
        suffixes = SUFFIXES | RECORD_SUFFIXES if records else SUFFIXES
        # Text of the same name as a recording, as `a.txt` or `a.wav.txt`, describes it.
        described = {known for name, stem, end in names if end in suffixes and end != ".txt" for known in (name, stem)}
        for name, stem, suffix in names:
            if name.startswith("."):
                skipped(prefix + name, "it is hidden")
            elif suffix not in suffixes:
                skipped(prefix + name, "its name does not end as a recording's does")
            elif suffix == ".txt" and (stem in described or _DOCUMENT.match(stem)):
                skipped(prefix + name, "it is a note, by its name")
            else:
                yield prefix + name


def scan(
    folder: Path, machine: str | None = None, skipped: Skipped = lambda path, why: None, records: bool = False
) -> list[Entry]:
    """Every recording below the folder, with what its path says of it. All may be of one named machine."""
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Name the folder that holds the recordings.")
    root = Path(os.path.abspath(folder))
    entries = [_entry(root, Path(path), machine) for path in recordings_in(root, skipped, records)]
    if not entries:
        kinds = "WAV, FLAC, MP3, M4A or WebM files" + ", or CSV, MAT, UFF or TDMS records" * records
        raise Refusal(f"There are no recordings in {folder}. Name a folder that holds {kinds}.")
    return entries


def digest(file: BinaryIO) -> str:
    """The SHA-256 of a file's content."""
    file.seek(0)
    content = hashlib.sha256()
    while block := file.read(_HASHED):
        content.update(block)
    return content.hexdigest()


def readable(name: str) -> str:
    """A path's name or a quoted request as text, even if its bytes are not UTF-8."""
    return name.encode(errors="replace").decode()


def name_of(folder: str) -> str:
    """A machine's or a section's. A folder writes the slash of `P-101A/B` as `%2F`."""
    return re.sub("(?i)%2F", "/", readable(folder))


def _entry(root: Path, path: Path, machine: str | None) -> Entry:
    name = Name.of(path.name)
    # Climb past the folders that describe the clip; the next one names the machine.
    described = [_word(folder.name) for folder in takewhile(lambda f: _describes(f.name), path.parents)]
    inside = path.relative_to(root).parent.parts
    words = [*described, *map(_word, reversed(inside))]
    section = name.section or next((found[1] for word in described if (found := _SECTION.match(word))), None)
    if section or _SPLITS.intersection(described):
        names = [machine or path.parents[len(described)].name, section or "00"]
    else:  # a plain folder, laid out as for `watch`
        above = takewhile(lambda part: not (_word(part) in _SPLITS or _DATE.fullmatch(part)), inside)
        names = [part for part in above if not _describes(part)]
        names = [machine, *names] if machine else names
        names = [*(names or [next(f.name for f in (root, *root.parents) if not _describes(f.name))]), "00"]
    test = name.test or bool(_TEST_FOLDERS.intersection(words))
    label = next((_LABELS[word] for word in words if word in _LABELS), name.label)
    return Entry(
        path,
        name_of(names[0]) or "machine",
        name_of(names[1]),
        name.domain or ("target" if "target_test" in described else SOURCE),
        label or (None if test else "normal"),
        test,
    )


def _word(folder: str) -> str:
    """`Faulty clips` says what `faulty` does."""
    return _CONTENTS.sub("", folder.lower())


def _describes(folder: str) -> bool:
    return (word := _word(folder)) in _SPLITS or word in _LABELS or bool(_SECTION.match(word))
