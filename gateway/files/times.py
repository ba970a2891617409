"""When a file was recorded. A time with a zone is preferred to one without, and metadata to the name."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO
from zoneinfo import ZoneInfo

from gateway.errors import Refusal
from gateway.files import riff
from gateway.files.containers import CONTAINER_SUFFIXES, open_container

EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)  # a recorder that has lost its clock starts before this

_DAY = r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
# Only offsets that zones have, so that a counter after the time is not taken for one.
_OFFSET = r"[+-](?:0\d|1[0-4])[:_]?[03]0|\+(?:05|08|12|13)[:_]?45|\+(?:0\d|1[0-4])"
_ZONE = rf"(?!\d)(?:[.,]\d+)?(?:(?:[-_ ]?(?:UTC|GMT)|[_ ])?({_OFFSET})(?!\d)|(Z|[-_ ]?(?:UTC|GMT))(?![a-zA-Z]))?"
_NAMED = (
    re.compile(rf"{_DAY}[-_T .]?(\d\d)[-_:.h]?(\d\d)[-_:.m]?(\d\d){_ZONE}"),
    re.compile(rf"{_DAY}\D.*?(?<!\d)(\d\d):(\d\d):(\d\d){_ZONE}"),  # words between the day and the time
    re.compile(rf"{_DAY}\D+(\d\d)[-_.](\d\d)[-_.](\d\d){_ZONE}"),
)
# After a time that is not written as in ISO 8601, a bare `-0900` is the 900th file.
_COUNTED = re.compile(r"[^T:]*\d-[\d_]+")
_HALF_OF_DAY = re.compile(r"[-_\s]?([AP])M(?![^\W_]|-\d)")  # but PM2 and PM-2 are machines
_UNIX = re.compile(r"(?<![^\W_])((?:1[3-9]|2\d)\d{8})(?:\d{3})?(?![^\W_])")  # seconds or milliseconds, since 2011
_AUDIOMOTH = re.compile(rb"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4}) (?:\(UTC([-+][\d:]+)?\) )?(?:by Audio|during)")
_METADATA_BYTES = 1 << 16
_TOLERANCE = timedelta(minutes=1)


def zone_named(name: str) -> tzinfo:
    with suppress(KeyError, OSError, ValueError):
        if not (offset := re.fullmatch(r"(?:UTC)?([+-])(\d\d?)[:_]?(\d\d)?", name)):
            return ZoneInfo(name)
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    raise Refusal(f"There is no time zone {name!r}. Write it like Europe/Berlin, UTC or +01:00.")


def recorded_at(path: Path, zone: tzinfo | None = None) -> datetime | None:
    """In UTC. A time that names no zone is in the given one, or else in this computer's."""
    times = [time for time in (*_in_metadata(path), _in_name(path.stem)) if time]
    for time in [t for t in times if t.tzinfo] + [t for t in reversed(times) if not t.tzinfo]:
        with suppress(OSError, OverflowError, ValueError):
            time = time.astimezone(UTC) if time.tzinfo else _localised(time, zone, path)
            if EARLIEST <= time <= datetime.now(UTC) + timedelta(days=1):
                return time
    return None


def _in_name(name: str) -> datetime | None:
    for found in filter(None, (pattern.search(name) for pattern in _NAMED)):
        with suppress(ValueError):
            offset = None if _COUNTED.fullmatch(found[0]) else found[7]
            zone = zone_named(offset) if offset else UTC if found[8] else None
            time = datetime(*map(int, found.groups()[:6]), tzinfo=zone)  # type: ignore[misc,arg-type]
            if time.hour <= 12 and (half := _HALF_OF_DAY.match(name, found.end())):
                return time.replace(hour=time.hour % 12 + 12 * (half[1] == "P"))
            return time
    return datetime.fromtimestamp(int(unix[1]), UTC) if (unix := _UNIX.search(name)) else None


def _in_metadata(path: Path) -> list[datetime | None]:
    with suppress(OSError), path.open("rb") as file:  # the upload says what is wrong with the file
        if path.suffix.lower() in CONTAINER_SUFFIXES:
            return [_in_container(file)]
        readers = {b"guan": _in_guano, b"LIST": _in_audiomoth_comment}
        return [
            readers[name](file.read(min(size, _METADATA_BYTES)))
            for name, _, size in riff.chunks(file)
            if name in readers
        ]
    return []


def _in_container(file: BinaryIO) -> datetime | None:
    import av

    with suppress(av.FFmpegError, KeyError, ValueError), open_container(file) as container:
        tags = container.metadata  # an iPhone renews `creation_time` when it exports a video
        return datetime.fromisoformat(tags.get("com.apple.quicktime.creationdate") or tags["creation_time"])
    return None


def _in_guano(chunk: bytes) -> datetime | None:
    import guano

    with suppress(KeyError, ValueError):
        time = guano.GuanoFile.from_string(chunk.decode(errors="replace"))["Timestamp"]
        return time if isinstance(time, datetime) else None  # one that it cannot read stays text
    return None


def _in_audiomoth_comment(chunk: bytes) -> datetime | None:
    """Each firmware words the rest of its comment anew, so only its start is read."""
    with suppress(Refusal, ValueError):
        if found := _AUDIOMOTH.search(chunk):
            zone = zone_named(found[2].decode()) if found[2] else UTC
            return datetime.strptime(found[1].decode(), "%H:%M:%S %d/%m/%Y").replace(tzinfo=zone)
    return None


def _readings(time: datetime, zone: tzinfo | None) -> tuple[datetime, datetime]:
    """The second is the later only in the hour that repeats in autumn."""
    return time.replace(tzinfo=zone).astimezone(UTC), time.replace(tzinfo=zone, fold=1).astimezone(UTC)


def _localised(time: datetime, zone: tzinfo | None, path: Path) -> datetime:
    first, second = _readings(time, zone)
    if second <= first:
        return first
    written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    if first - _TOLERANCE <= written < second + (second - first):
        return second if written >= second - _TOLERANCE else first
    # The file is a copy, so only its place among its neighbours can tell.
    return (
        second if path in _after_dst_change(path.parent, time.toordinal(), zone, path.parent.stat().st_mtime) else first
    )


@lru_cache(maxsize=8)
def _after_dst_change(folder: Path, day: int, zone: tzinfo | None, _version: float) -> set[Path]:
    """The files that follow the one step back in time, in the order of their names or else of their writing."""
    times = {path: time for path in folder.iterdir() if (time := _in_name(path.stem)) and time.toordinal() == day}
    repeated = sorted(path for path, time in times.items() if not time.tzinfo and len(set(_readings(time, zone))) == 2)
    for order in (repeated, sorted(repeated, key=lambda path: path.stat().st_mtime)):
        steps = [place for place in range(1, len(order)) if times[order[place]] <= times[order[place - 1]]]
        if len(steps) == 1:
            return set(order[steps[0] :])
    return set()
