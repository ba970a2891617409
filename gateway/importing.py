"""`stethos import`."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.errors import Refusal
from gateway.files.layouts import Entry, digest, scan
from gateway.files.times import recorded_at, zone_named
from gateway.remote import connect
from gateway.terminal import Rpm, Zone, complain, progress_bar, say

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
    timezone: Zone = None,
) -> None:
    """Upload a DCASE, MIMII or plain folder. Running it again adds nothing twice."""
    from gateway.client import Rejected

    if label not in (None, "normal", "anomaly", "off"):
        raise Refusal(f"There is no label {label!r}. Choose normal, anomaly or off.")
    zone, skipped = zone_named(timezone) if timezone else None, []

    def skip(path: Path, why: str) -> None:
        skipped.append(path)
        complain(f"{path}: skipped, since {why}.")

    given = {"machine": machine, "section": section, "domain": domain, "label": label}
    entries = [replace(entry, **{k: v for k, v in given.items() if v}) for entry in scan(folder, machine, skip)]  # type: ignore[arg-type]
    if cause and not any(entry.label == "anomaly" for entry in entries):
        raise Refusal("Only a faulty clip has a cause, and none of these is one. Add --label anomaly if they are.")
    client = connect()
    destinations = sorted({(entry.machine, entry.section) for entry in entries})
    known = {row["name"]: row["type"] for row in client.items("/machines")}
    for name, section_name in destinations:
        if machine_type and known.get(name, machine_type) != machine_type:
            raise Refusal(
                f"Machine {name!r} is of type {known[name]!r}. Leave out --type, or choose another --machine."
            )
        try:
            client.ensure_section(name, machine_type or name, section_name)
        except Rejected as rejection:
            raise Refusal(f"Section {section_name!r} of machine {name!r} cannot be added. {rejection}") from None

    outcomes = _upload(client, entries, zone, reviewed, rpm, cause)
    taken = [entry for entry in entries if outcomes[entry] in ("added", "known")]
    for destination in destinations:
        kinds = Counter("test" if e.test else e.label for e in taken if (e.machine, e.section) == destination)
        say(f"{'/'.join(destination)}: {', '.join(f'{count} {kind}' for kind, count in kinds.items()) or 'none'}")
    counts = Counter(outcomes.values())
    left = f", {counts['left']} left as they were" if counts["left"] else ""
    passed = f", {len(skipped)} skipped" if skipped else ""
    say(f"{counts['added']} clips added, {counts['known']} already there{left}, {counts['refused']} refused{passed}.")
    raise typer.Exit(1 if counts["refused"] or (counts["left"] and (label or domain)) else 0)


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
    client: "Client", entries: list[Entry], zone: tzinfo | None, reviewed: bool, rpm: float | None, cause: str | None
) -> dict[Entry, str]:
    from gateway.client import Rejected, section_path

    settled = {
        destination: _settled(client, section_path(*destination))
        for destination in {(e.machine, e.section) for e in entries}
    }

    def send(entry: Entry) -> str:
        if not (reviewed or rpm) and (known := settled[entry.machine, entry.section]) and _facts(entry) in known:
            return "known"
        path = f"{section_path(entry.machine, entry.section)}/clips"
        facts: dict[str, Any] = {"domain": entry.domain, "label": entry.label, "test": entry.test, "reviewed": reviewed}
        facts |= {"rpm": rpm, "cause": cause if entry.label == "anomaly" else None}
        if time := recorded_at(entry.path, zone):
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
