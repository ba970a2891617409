"""The demo's story, told through the real API and worker."""

import os
import subprocess
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from app.infra.processes import child
from app.settings import Settings
from gateway.client import Client, section_path
from gateway.remote import followed
from gateway.terminal import progress_bar, say
from models.errors import Refusal
from models.sound.audio import encode
from models.sound.simulator import BEARING, Fault, Machine
from models.sound.spatial.simulator import circle, recorded
from models.sound.vibration import simulator as accelerometer

# machine, type, section
PLANT = {
    ("P-101", "pump", "motor end"): Machine("rotating", 1),
    ("P-102", "pump", "motor end"): Machine("rotating", 2),
    ("C-201", "compressor", "head"): Machine("reciprocating", 1),
    ("P-103", "pump", "array"): Machine("rotating", 3, noise_db=-60),
}
FAILING = next(iter(PLANT))

_ARRAY, _AZIMUTH = circle(), 60  # it is not aimed, and finds the machine in a hall that is twice as loud
_HALL = Machine("rotating", 9, noise_db=6)

_ROUTE = ("F-301", "fan", "drive end"), Machine("rotating", 4)  # an accelerometer, with limits and no model
_ROUTE_MONTHS = 12

_SECONDS = 4.0
_NORMAL_CLIPS = 40
_FAULTY_CLIPS, _LONG_AGO = 3, 1_000_000  # and the first of their takes
_HEALTHY_ROUNDS = 30
_WEAR_ROUNDS = 15  # until the fault is at its worst
_LAST_ROUND = 70


def run(folder: Path, port: int, exit_when_found: bool) -> None:
    # The user's own database, broker, storage and key must stay out of it.
    env = {name: "" for name in os.environ if name.upper().startswith("STETHOS_") and name != "STETHOS_DEVICE"}
    env |= {"STETHOS_DATA_DIR": str(folder), "STETHOS_LOG_LEVEL": "warning"}
    with child("app.cli", "up", "--port", str(port), env=env) as server:
        client = _connect(Settings(data_dir=folder, url=None, key=None, admin_key=None), server)
        say(f"\nAll sound in this demo is simulated. Open the dashboard: {client.link()}\n")
        _add_route(client)
        _train(client)
        _listen(client, exit_when_found)


def _connect(settings: Settings, server: subprocess.Popen[bytes]) -> Client:
    while not (settings.url_file.exists() and settings.url_file.read_text()):
        if server.poll() is not None:
            raise Refusal("The demo's server did not start.")
        time.sleep(0.1)
    return Client.of(settings)


def _clip(place: tuple[str, str, str], take: int, wear: float = 0.0) -> bytes:
    sound = PLANT[place].record(take, _SECONDS, fault=Fault("bearing", wear) if wear else None)
    if place[2] == "array":
        sound = recorded(_ARRAY, {_AZIMUTH: sound}, _HALL.record(take, _SECONDS, stopped=True), seed=take)
    return encode(sound)


def _add_route(client: Client) -> None:
    """A CSV file a month, while dirt builds up on the blades."""
    (machine, machine_type, section), simulated = _ROUTE
    client.ensure_section(machine, machine_type, section)
    limits, path = {"group": 2, "support": "rigid"}, section_path(machine, section)
    settings = {"sensor": {"kind": "accelerometer"}, "velocity_limits": limits, "rpm": round(simulated.rpm)}
    client.request("PATCH", path, json=settings)
    for month in range(1, _ROUTE_MONTHS + 1):
        samples = accelerometer.record(
            simulated, month, 1, fault=Fault("imbalance", 0.62 * (month / _ROUTE_MONTHS) ** 4)
        )
        when = datetime.now(UTC) - timedelta(days=30 * (_ROUTE_MONTHS - month))
        params = {"recorded_at": when.isoformat(), "name": f"{machine} {when:%Y-%m-%d}.csv"}
        client.request("POST", f"{path}/scores", content=accelerometer.as_csv(samples), params=params)
    say(f"A year of {machine}'s monthly vibration records is in, and has reached zone D.")


def _train(client: Client) -> None:
    with progress_bar() as show:
        for index, ((machine, machine_type, section), simulated) in enumerate(PLANT.items()):
            client.ensure_section(machine, machine_type, section)
            path = section_path(machine, section)
            if simulated.kind == "rotating":
                shaft = {"rpm": round(simulated.rpm), "bearing": BEARING}
                client.request("PATCH", path, json=shaft)
            if section == "array":
                client.request("PATCH", path, json={"array": {"positions": _ARRAY.positions}})
            for take in range(_NORMAL_CLIPS):
                show((index + take / _NORMAL_CLIPS) / len(PLANT), f"uploading healthy clips of {machine}")
                client.request("POST", f"{path}/clips", content=_clip((machine, machine_type, section), take))
    _add_past_fault(client)
    types = dict.fromkeys(machine_type for _, machine_type, _ in PLANT)
    for training in [client.post("/admin/trainings", machine_type=machine_type) for machine_type in types]:
        say(f"Trained {training['machine_type']}: model {followed(client, training)['model_id']} serves.")


def _add_past_fault(client: Client) -> None:
    """The same fault as it was recorded last year, so that the alarm has something to sound like."""
    known = {"label": "anomaly", "cause": "Pitted bearing, from water in the grease"}
    for take in range(_FAULTY_CLIPS):
        clip = _clip(FAILING, _LONG_AGO + take, 0.8)
        when = datetime.now(UTC) - timedelta(days=400, hours=take)
        path = f"{section_path(FAILING[0], FAILING[2])}/clips"
        client.request("POST", path, content=clip, params=known | {"recorded_at": when.isoformat()})


def _explain(client: Client) -> None:
    *_, alarm = client.items("/alarms", machine=FAILING[0])
    diagnosis = client.get(f"/alarms/{alarm['id']}/diagnosis")
    say(f"Fault found on {FAILING[0]}, and an alarm raised ({diagnosis['severity']}). {diagnosis['summary']}")
    if like := diagnosis["sounds_like"]:
        say(f"It sounds like an earlier fault: {like['cause']}.")


def _listen(client: Client, exit_when_found: bool) -> None:
    """One clip a minute from every machine: the last hour at speed, and then live."""
    start, found = datetime.now(UTC) - timedelta(minutes=_LAST_ROUND), False
    for minute in count():
        wear = min(1.0, max(0, minute - _HEALTHY_ROUNDS) / _WEAR_ROUNDS)
        if minute == _HEALTHY_ROUNDS:
            say(f"A bearing of {FAILING[0]} starts to wear.")
        when = min(start + timedelta(minutes=minute), datetime.now(UTC))
        for place in PLANT:
            clip = _clip(place, _NORMAL_CLIPS + minute, wear * (place == FAILING))
            path = f"{section_path(place[0], place[2])}/scores"
            client.request("POST", path, content=clip, params={"recorded_at": when.isoformat()})
        if not found and wear and client.get(section_path(FAILING[0], FAILING[2]))["state"] == "alarm":
            found = True
            _explain(client)
            if exit_when_found:
                return
            say("See it under Alarms in the dashboard. Clips keep coming; press Ctrl-C to stop.")
        if minute == _LAST_ROUND and not found:
            raise Refusal(f"The fault on {FAILING[0]} was not found.")
        time.sleep(0 if exit_when_found or minute < _HEALTHY_ROUNDS else 0.3 if minute < _LAST_ROUND else 5)
