"""`stethos import`."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.errors import Refusal
from gateway.files.layouts import Entry, digest, is_record, scan
from gateway.files.times import recorded_at, zone_named
from gateway.remote import connect
from gateway.terminal import Columns, Rate, Rpm, Scale, Unit, Zone, complain, progress_bar, say
from gateway.types import MICROPHONE, VIBRATION

if TYPE_CHECKING:
    from gateway.client import Client

_CONCURRENCY = 8  # uploads, which the server then commits together


def import_(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    machine: Annotated[str | None, typer.Option(help="By default, its folder's name.")] = None,
    machine_type: Annotated[str | None, typer.Option("--type", help="By default, the machine's name.")] = None,
    section: Annotated[str | None, typer.Option(help="By default, as the paths say, or 00.")] = None,
    domain: Annotated[str | None, typer.Option(help="By default, as the names say, or source.")] = None,
    label: Annotated[
        str | None, typer.Option(help="normal, anomaly or off. By default, as the paths say, or normal.")
    ] = None,
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="Vouch for the clips, even odd ones and those from before a repair.")
    ] = False,
    cause: Annotated[str | None, typer.Option(help="What the fault was, in the clips labelled anomaly.")] = None,
    rpm: Rpm = None,
    sensor: Annotated[
        str | None, typer.Option(help="Of new sections: accelerometer or velocity. They keep --unit and --scale.")
    ] = None,
    unit: Unit = None,
    scale: Scale = None,
    rate: Rate = None,
    columns: Columns = None,
    timezone: Zone = None,
) -> None:
    """Upload a DCASE, MIMII or plain folder. Running it again adds nothing twice."""
    from gateway.client import Rejected

    if label not in (None, "normal", "anomaly", "off"):
        raise Refusal(f"There is no label {label!r}. Choose normal, anomaly or off.")
    if sensor not in (None, MICROPHONE, *VIBRATION):
        raise Refusal(f"There is no sensor {sensor!r}. Choose microphone, accelerometer or velocity.")
    zone, skipped = zone_named(timezone) if timezone else None, []

    def skip(path: str, why: str) -> None:
        skipped.append(path)
        complain(f"{path}: skipped, since {why}.")

    given = {"machine": machine, "section": section, "domain": domain, "label": label}
    found = scan(folder, machine, skip, records=True)
    entries = [replace(entry, **{k: v for k, v in given.items() if v}) for entry in found]  # type: ignore[arg-type]
    client = connect()
    sensors = _sensors(client, {entry.destination for entry in entries}, sensor)
    vibrating = {destination for destination, kind in sensors.items() if (kind or sensor) in VIBRATION}
    unsuitable = {entry for entry in entries if is_record(entry.path) and entry.destination not in vibrating}
    for entry in filter(unsuitable.__contains__, entries):
        skip(str(entry.path), "its section has no vibration sensor")
    if not (entries := [entry for entry in entries if entry not in unsuitable]):
        raise Refusal(
            f"There is no sound in {folder}. For vibration records in new sections, add --sensor accelerometer."
        )
    if cause and not any(entry.label == "anomaly" for entry in entries):
        raise Refusal("Only a faulty clip has a cause, and none of these is one. Add --label anomaly if they are.")
    destinations = sorted({entry.destination for entry in entries})
    if not vibrating.issuperset(destinations) and (unit or scale or rate or columns):
        raise Refusal("--unit, --scale, --rate and --columns are for vibration. For new sections, add --sensor too.")
    new_sensor = sensor and {"kind": sensor, "unit": unit, "scale": scale}
    known = {row["name"]: row["type"] for row in client.items("/machines")}
    for name, section_name in destinations:
        if machine_type and known.get(name, machine_type) != machine_type:
            raise Refusal(
                f"Machine {name!r} is of type {known[name]!r}. Leave out --type, or choose another --machine."
            )
        try:
            client.ensure_section(name, machine_type or name, section_name, sensor=new_sensor)
        except Rejected as rejection:
            raise Refusal(f"Section {section_name!r} of machine {name!r} cannot be added. {rejection}") from None

    def options(entry: Entry) -> dict[str, Any]:
        # A new section has the unit and the scale itself, so that correcting them there corrects these records.
        scaling = {"unit": unit, "scale": scale} if sensors[entry.destination] else {}
        return {"reviewed": reviewed, "rpm": rpm, "rate": rate, "columns": columns, **scaling}

    outcomes = _upload(client, entries, options, cause, lambda e: recorded_at(e.path, zone, e.destination in vibrating))
    taken = [entry for entry in entries if outcomes[entry] in ("added", "known")]
    for destination in destinations:
        kinds = Counter("test" if e.test else e.label for e in taken if e.destination == destination)
        say(f"{'/'.join(destination)}: {', '.join(f'{count} {kind}' for kind, count in kinds.items()) or 'none'}")
    counts = Counter(outcomes.values())
    left = f", {counts['left']} left as they were" if counts["left"] else ""
    passed = f", {len(skipped)} skipped" if skipped else ""
    say(f"{counts['added']} clips added, {counts['known']} already there{left}, {counts['refused']} refused{passed}.")
    raise typer.Exit(1 if counts["refused"] or (counts["left"] and (label or domain)) else 0)


def _sensors(client: "Client", sections: set[tuple[str, str]], wanted: str | None) -> dict[tuple[str, str], str | None]:
    """The kind that each section has, or None for one that is yet to be added."""
    kinds = {section: client.sensor_kind(*section) for section in sorted(sections)}
    for section, kind in kinds.items():
        if wanted and kind not in (None, wanted):
            raise Refusal(
                f"The sensor of {'/'.join(section)} is of the kind `{kind}`. "
                "Change that in its settings, or choose another --section."
            )
    return kinds


def _settled(client: "Client", section: str) -> set[tuple[object, ...]]:
    """The metadata of the clips that sending again would not change."""
    baseline = client.get(section)["baseline"]
    return {
        (clip["digest"], clip["label"], clip["domain"], clip["test"])
        for clip in client.items(f"{section}/clips", label="normal")
        if clip["has_audio"] and clip["baseline"] == baseline and not clip["presumed"]
    }


def _facts(entry: Entry) -> tuple[object, ...]:
    try:
        with entry.path.open("rb") as file:
            return digest(file), entry.label, entry.domain, entry.test
    except OSError:  # the upload says why
        return ()


def _upload(
    client: "Client",
    entries: list[Entry],
    options: Callable[[Entry], dict[str, Any]],
    cause: str | None,
    time_of: Callable[[Entry], datetime | None],
) -> dict[Entry, str]:
    from gateway.client import Rejected, section_path

    settled = {
        destination: _settled(client, section_path(*destination))
        for destination in {entry.destination for entry in entries}
    }

    def send(entry: Entry) -> str:
        given = options(entry)
        if not any(given.values()) and (known := settled[entry.destination]) and _facts(entry) in known:
            return "known"
        path = f"{section_path(entry.machine, entry.section)}/clips"
        facts: dict[str, Any] = given | {"domain": entry.domain, "label": entry.label, "test": entry.test}
        facts["cause"] = cause if entry.label == "anomaly" else None
        if time := time_of(entry):
            facts["recorded_at"] = time.isoformat()
        try:
            clip = client.upload(path, entry.path, **facts)
        except Rejected as rejection:
            if not rejection.is_file_specific:
                raise
            complain(f"{entry.path}: {rejection}")
            return "left" if rejection.status == 409 else "refused"
        return "known" if clip["duplicate"] else "added"

    outcomes: dict[Entry, str] = {}
    with progress_bar() as show, ThreadPoolExecutor(_CONCURRENCY) as pool:
        # Test clips go last, so that audio in both splits is a training clip, as it is for `evaluate`.
        for test in (False, True):
            split = [entry for entry in entries if entry.test == test]
            for entry, outcome in zip(split, pool.map(send, split), strict=True):
                outcomes[entry] = outcome
                show(len(outcomes) / len(entries), f"uploading clip {len(outcomes):,} of {len(entries):,}")
    return outcomes
