"""What to listen to: the command's options, over those of a file."""

import math
import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from gateway.errors import Refusal

Part = TypeVar("Part", "Source", "Section")

STDIN = "-"
MAX_CHANNELS = 64
MIN_SECONDS = 0.1  # of a vibration record
PADDED = "S24_LE"  # ALSA's name for 24 bits at the low end of 32
OWN_RATE = "A stream states its own rate and channels. Leave them out, or name its `raw` format."

_PROTOCOLS = ("rtsp", "rtsps", "http", "https")
_FFMPEG_RAW = ("u8", "s16le", "s16be", "s24le", "s24be", "s32le", "s32be", "f32le", "f32be", "alaw", "mulaw")
_ALSA_RAW = {"S16_LE": "s16le", "S24_3LE": "s24le", PADDED: "s32le", "S32_LE": "s32le", "FLOAT_LE": "f32le"}
_RAW = (*_FFMPEG_RAW, *_ALSA_RAW)
_NUMBERS: dict[str, tuple[type, float, float]] = {
    "seconds": (float, MIN_SECONDS, 600),
    "every": (float, 0, 86_400),
    "channel": (int, 1, MAX_CHANNELS),
    "channels": (int, 1, MAX_CHANNELS),
    "rate": (int, 100, 384_000),
    "stall": (float, 1, 3_600),
    "rpm": (float, 0, 1_000_000),
    "spool_mb": (float, 0.1, math.inf),
}
_TEXTS = ("source", "machine", "section", "raw", "columns")


@dataclass(frozen=True)
class Source:
    source: str = field(repr=False)  # a stream's password may stand anywhere in it, so it is never shown
    rate: int | None = None
    channels: int | None = None
    raw: str | None = None
    stall: float = 10.0
    insecure: bool = False

    @property
    def demuxer(self) -> str | None:
        return self.raw and _ALSA_RAW.get(self.raw, self.raw)

    @property
    def is_stream(self) -> bool:
        return "://" in self.source

    @property
    def is_card(self) -> bool:
        return self.source != STDIN and not self.is_stream


@dataclass(frozen=True)
class Section:
    machine: str = ""
    section: str = ""
    seconds: float = 10.0
    every: float = 60.0
    channel: int | None = None
    rpm: float | None = None
    rate: int | None = None  # this and the columns are for a record that does not say
    columns: str | None = None

    @property
    def destination(self) -> tuple[str, str]:
        return self.machine, self.section

    def __str__(self) -> str:
        return "/".join(self.destination)


@dataclass(frozen=True)
class Plan:
    sources: dict[Source, list[Section]]
    spool_mb: float = 10_000.0  # a day without gaps, of one channel at 48 kHz and 16 bits

    @property
    def sections(self) -> list[Section]:
        return [section for sections in self.sources.values() for section in sections]


def read(file: Path | None, given: dict[str, Any], needs_section: bool = True) -> Plan:
    """Without `needs_section`, a source need not say whose sound it is."""
    shared = _loaded(file) if file else {}
    tables = shared.pop("listen", [{}])
    if not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
        raise Refusal(f"In {file}, begin each section with the line [[listen]].")
    if any("spool_mb" in table for table in tables):
        raise Refusal(f"All sections share one spool. In {file}, put spool_mb above the first [[listen]].")
    sources: dict[str, tuple[Source, list[Section]]] = {}
    for number, table in enumerate(tables, 1):
        options = shared | table | given
        try:
            _check(options, needs_section)
        except Refusal as refusal:
            raise Refusal(f"{file}, section {number}: {refusal}" if file else str(refusal)) from None
        source, section = _part(Source, options), _part(Section, options)
        known, sections = sources.setdefault(source.source, (source, []))
        if known != source:
            raise Refusal(f"In {file}, section {number} opens a source otherwise than one before it. Make them agree.")
        sections.append(replace(section, every=max(section.every, section.seconds)))
    plan = Plan(dict(sources.values()), options.get("spool_mb", Plan.spool_mb))
    if needs_section and len({section.destination for section in plan.sections}) < len(plan.sections):
        raise Refusal(f"{file} names a section twice. Each microphone needs a section of its own.")
    return plan


def _loaded(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise Refusal(f"{file} is not TOML in UTF-8: {error}. Text needs quotes around it.") from None


def _part(kind: type[Part], options: dict[str, Any]) -> Part:
    return kind(**{part.name: options[part.name] for part in fields(kind) if part.name in options})


def _check(options: dict[str, Any], needs_section: bool) -> None:
    for name, value in options.items():
        if name in _NUMBERS:
            kind, low, high = _NUMBERS[name]
            if type(value) not in (int, kind) or not low <= value <= high:
                limit = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
                raise Refusal(f"`{name}` must be a {'whole ' * (kind is int)}number {limit}.")
        elif name in _TEXTS:
            if not (isinstance(value, str) and value.strip()):
                raise Refusal(f"`{name}` must be text, in quotes.")
        elif name != "insecure":
            raise Refusal(f"There is no option {name!r}. There are {', '.join([*_TEXTS, *_NUMBERS])} and insecure.")
        elif not isinstance(value, bool):
            raise Refusal("`insecure` must be true or false.")
    if "source" not in options:
        raise Refusal("Name a source: a sound card, a stream's address or -. `listen --check` lists the sound cards.")
    for name in ("machine", "section") * needs_section:
        if name not in options:
            raise Refusal("Say whose sound it is, with both --machine and --section.")
        if not re.fullmatch(r"(?!\.\.?$|\s)[^\0-\x1f\ud800-\udfff]{1,100}(?<!\s)", options[name]):
            raise Refusal(f"No {name} can be named {options[name]!r}. Write its name as the dashboard shows it.")
    source = _part(Source, options)
    if source.is_stream and not source.source.startswith(tuple(f"{name}://" for name in _PROTOCOLS)):
        raise Refusal("A stream's address begins with rtsp://, rtsps://, http:// or https://.")
    if source.raw and (source.raw not in _RAW or not source.rate or source.is_card):
        raise Refusal(f"`raw` is for a stream or standard input, needs a `rate`, and is one of {', '.join(_RAW)}.")
    # Standard input may yet turn out to be a record, which takes a rate.
    if (source.channels or (source.rate and source.is_stream)) and not (source.raw or source.is_card):
        raise Refusal(OWN_RATE)
    if "columns" in options and (source.source != STDIN or source.raw):
        raise Refusal("`columns` is for a vibration record on standard input. For sound, choose a `channel`.")
