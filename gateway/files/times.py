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
_SHORT_YEAR = re.compile(r"(?<!\d)(\d\d)(\d\d)(\d\d)[-_T ](\d\d)(\d\d)(\d\d)(?!\d)")  # 260301_083000
# A route's records are named by their minute, their day or their month.
_COARSE = (
    re.compile(rf"{_DAY}[-_T .](\d\d)[-_:.h]?(\d\d)(?!\d)"),
    re.compile(rf"{_DAY}(?!\d)"),
    re.compile(r"(?<!\d)(20\d\d)[-_.](\d\d)(?![-_.]?\d)"),
)
# After a time that is not written as in ISO 8601, a bare `-0900` is the 900th file.
_COUNTED = re.compile(r"[^T:]*\d-[\d_]+")
_HALF_OF_DAY = re.compile(r"[-_\s]?([AP])M(?![^\W_]|-\d)")  # but PM2 and PM-2 are machines
_UNIX = re.compile(r"(?<![^\W_])((?:1[3-9]|2\d)\d{8})(?:\d{3})?(?![^\W_])")  # seconds or milliseconds, since 2011
_AUDIOMOTH = re.compile(rb"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4}) (?:\(UTC([-+][\d:]+)?\) )?(?:by Audio|during)")
_GUANO = re.compile(rb"(?m)^[ \t]*Timestamp[ \t]*:[ \t]*([^\0\r\n]+)")
_BWF = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)")  # any character may part the numbers
_BEXT_TIME = 320  # bytes into the chunk, after a description and two names
_ZONE_STEP = timedelta(minutes=15)
_STAMP_DELAY = timedelta(seconds=3)  # that a phone takes to begin a file and to end it
_METADATA_BYTES = 1 << 16
_TOLERANCE = timedelta(minutes=1)


def zone_named(name: str) -> tzinfo:
    with suppress(KeyError, OSError, ValueError):
        if not (offset := re.fullmatch(r"(?:UTC)?([+-])(\d\d?)[:_]?(\d\d)?", name)):
            return ZoneInfo(name)
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    raise Refusal(f"There is no time zone {name!r}. Write it like Europe/Berlin, UTC or +01:00.")


def recorded_at(path: Path, zone: tzinfo | None = None, by_day: bool = False) -> datetime | None:
    """In UTC. A time that names no zone is in the given one, or else in this computer's.

    With `by_day`, a name that has no seconds will do, if nothing else gives the time.
    """
    name = path.name if path.suffix[1:].isdigit() else path.stem
    named = _in_name(name) or _with_short_year(name, zone, path)
    times = [time for time in (*_in_metadata(path, named), named) if time]
    times = [t for t in times if t.tzinfo] + [t for t in reversed(times) if not t.tzinfo]
    for time in filter(None, (*times, _coarse(name, zone, path) if by_day else None)):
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


def _with_short_year(name: str, zone: tzinfo | None, path: Path) -> datetime | None:
    """The year comes first, unless the file was written on the day that the digits give in another order."""
    with suppress(OSError):
        if found := _SHORT_YEAR.search(name):
            a, b, c, *clock = map(int, found.groups())
            times = [_naive(2000 + year, month, day, *clock) for year, month, day in ((a, b, c), (c, b, a), (c, a, b))]
            written = _written(path).astimezone(zone).date()
            return next((time for time in times if time and time.date() == written), times[0] if a >= 10 else None)
    return None


def _coarse(name: str, zone: tzinfo | None, path: Path) -> datetime | None:
    """The start of what the name gives; but a file that was written on its day has that time."""
    for found in filter(None, (pattern.search(name) for pattern in _COARSE)):
        if time := _naive(*map(int, found.groups())):
            with suppress(OSError):
                if found.lastindex == 3 and _written(path).astimezone(zone).date() == time.date():
                    return _written(path)
            return time
    return None


def _naive(year: int, month: int, day: int = 1, hour: int = 0, minute: int = 0, second: int = 0) -> datetime | None:
    with suppress(ValueError):
        return datetime(year, month, day, hour, minute, second)  # noqa: DTZ001
    return None


def _written(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _in_metadata(path: Path, named: datetime | None) -> list[datetime | None]:
    with suppress(OSError), path.open("rb") as file:  # the upload says what is wrong with the file
        if path.suffix.lower() in CONTAINER_SUFFIXES:
            return [_in_container(file, named)]
        readers = {b"guan": _in_guano, b"LIST": _in_audiomoth_comment, b"bext": _in_bext, b"iXML": _in_ixml}
        return [
            readers[name](file.read(min(size, _METADATA_BYTES)))
            for name, _, size in riff.chunks(file)
            if name in readers
        ]
    return []


def _in_container(file: BinaryIO, named: datetime | None) -> datetime | None:
    """Android stamps a file as it ends. Its tag tells that, or else a name that gives the start, in whatever zone."""
    import av

    with suppress(av.FFmpegError, KeyError, OverflowError, ValueError), open_container(file) as container:
        tags = container.metadata  # an iPhone renews `creation_time` when it exports a video
        stamp = datetime.fromisoformat(tags.get("com.apple.quicktime.creationdate") or tags["creation_time"])
        start = stamp - timedelta(seconds=(container.duration or 0) / av.time_base)
        if named and abs(_ahead(start, named)) <= min(_STAMP_DELAY, abs(_ahead(stamp, named))):
            return start - _ahead(start, named)
        return start if "com.android.version" in tags else stamp
    return None


def _ahead(time: datetime, other: datetime) -> timedelta:
    """Less any difference that zones can make."""
    return (time.replace(tzinfo=None) - other.replace(tzinfo=None) + _ZONE_STEP / 2) % _ZONE_STEP - _ZONE_STEP / 2


def _in_guano(chunk: bytes) -> datetime | None:
    with suppress(ValueError):
        if found := _GUANO.search(chunk):
            return datetime.fromisoformat(found[1].decode().strip())
    return None


def _in_bext(chunk: bytes) -> datetime | None:
    return _origination(chunk[_BEXT_TIME:])


def _in_ixml(chunk: bytes) -> datetime | None:
    fields = (re.search(rb"<BWF_ORIGINATION_%b>\s*([^<]*?)\s*<" % name, chunk) for name in (b"DATE", b"TIME"))
    return _origination(b"".join(found[1] for found in fields if found))


def _origination(text: bytes) -> datetime | None:
    return _naive(*map(int, found.groups())) if (found := _BWF.match(text)) else None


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
    written = _written(path)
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
