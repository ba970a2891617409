"""Scoring over HTTP beside the peer: one microphone with and without a network, an array, and vibration as CSV."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.service import decoded, distinct, serving, teach, trained
from benchmarks.speed import peer
from benchmarks.speed.load import loads
from benchmarks.speed.timing import row
from gateway.client import Client, section_path
from models.sound.audio import encode
from models.sound.simulator import Fault, Machine
from models.sound.spatial.simulator import circle, recorded
from models.sound.vibration import simulator as accelerometer

CLIPS = 100  # normal ones of a microphone, which are enough for the network to take part
CLIENTS = 16

_FEW = 12  # normal clips of the other sensors, and as many to score
_STEPS = 10  # of training; the network's weights do not change its time
_MACHINE, _FAULT = Machine("rotating"), Fault("bearing", 2)
_ARRAY = circle().aimed(60)


def _from_array(clip: bytes, take: int) -> bytes:
    sound = decoded(clip).audio()
    hall = np.random.default_rng(take).normal(0, sound.samples.std() / 3, len(sound.samples))
    return encode(recorded(_ARRAY, {60: sound.samples}, hall, sound.rate, take), sound.rate)


def _with_fault(clip: bytes, take: int) -> bytes:
    sound = decoded(clip).audio()
    faulty = _MACHINE.record(take, sound.seconds, sound.rate, _FAULT)[: len(sound.samples)]
    return encode(sound.samples + faulty * sound.samples.std() / faulty.std(), sound.rate)


def _record(take: int, fault: Fault | None = None) -> bytes:
    return accelerometer.as_csv(accelerometer.record(_MACHINE, take, fault=fault))


def _titled(records: list[bytes]) -> Iterator[bytes]:
    """Over and over, each under another title, so that none is ever known already."""
    return map(lambda number, record: b"Record %d\n" % number + record, itertools.count(), itertools.cycle(records))


def prepare(client: Client, normals: list[bytes], fresh: list[bytes]) -> dict[str, Iterator[bytes]]:
    """Gives each machine's uploads. The microphones' have a fault, so their alarms stay open."""
    in_array = [_from_array(clip, take) for take, clip in enumerate(normals[: 2 * _FEW])]
    records = [_record(take) for take in range(2 * _FEW)]
    for name, clips, settings in (
        ("spectral", normals[:CLIPS], {}),
        ("network", normals[:CLIPS], {}),
        ("array", in_array[:_FEW], {"array": _ARRAY.model_dump()}),
        ("vibration", records[:_FEW], {"sensor": {"kind": "accelerometer"}, "rpm": _MACHINE.rpm}),
    ):
        teach(client, name, clips, name, min_alarm_minutes=0, **settings)
        trained(client, name, "fusion", max_steps=_STEPS) if name == "network" else trained(client, name)
    faulty = distinct([_with_fault(clip, take) for take, clip in enumerate(fresh[:_FEW])])
    others = {"array": distinct(in_array[_FEW:]), "vibration": _titled(records[_FEW:])}
    return {"spectral": faulty, "network": faulty, **others}


def _scores(client: Client, machine: str) -> str:
    return f"{client.url}/api/v1{section_path(machine, '00')}/scores"


def compare(folder: Path, normals: list[bytes], fresh: list[bytes], workers: int) -> None:
    with serving(folder) as (client, _):
        clips = prepare(client, normals, fresh)
        key = client.post("/admin/keys", name="recorder", role="device")["key"]
        [alone] = loads({_scores(client, "spectral"): clips["spectral"]}, key, CLIENTS).values()
    with serving(folder, "api", "--workers", str(workers)) as (client, _), peer.serving(folder, workers) as peers:
        urls = {name: _scores(client, name) for name in clips}
        theirs = dict.fromkeys(peers, clips["spectral"])
        many = loads({urls[name]: clips[name] for name in clips} | theirs, key, CLIENTS)
        one = loads({urls["spectral"]: clips["spectral"]} | theirs, key, 1)
        assert all(client.get(section_path(name, "00"))["alarm_id"] for name in ("spectral", "network"))
    for path, results, name in (
        (f"HTTP, {CLIENTS} clients, an open alarm, no network", many, "spectral"),
        ("The same, with the default's network", many, "network"),
        ("HTTP, one client, an open alarm, no network", one, "spectral"),
        (f"Eight channels through a beam, {CLIENTS} clients", many, "array"),
        (f"Three axes of 2 s at 12.8 kHz as CSV, {CLIENTS} clients", many, "vibration"),
    ):
        ours, best = results[urls[name]], max((results[url] for url in peers), key=lambda load: load.rate)
        row(path, str(ours), str(best), ours.rate / best.rate)
    beam, mono = many[urls["array"]].rate, many[urls["spectral"]].rate
    row("That beam, against one channel", f"{beam:.0f} a second", f"{mono:.0f} a second", beam / mono)
    row(
        f"{workers} API processes, against one", f"{mono:.0f} a second", f"{alone.rate:.0f} a second", mono / alone.rate
    )
