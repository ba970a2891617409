"""Freeze release 0.1.0, from simulated sound.

Run it where commit 3f821a8 is installed: `python make_3f821a8.py 3f821a8.tar.xz`.
"""

import sys
from functools import partial

import numpy as np
from freezing import freeze
from models.audio import encode
from models.simulator import Fault, Machine

MACHINES = {"P-101": ("pump", Machine("rotating", 1)), "F-1": ("fan", Machine("reciprocating", 2))}
LISTS = ["machines", "sections", "clips", "scores", "alarms", "models", "admin/keys", "admin/hooks", "admin/trainings"]


def wav(name, take, faulty=False):
    return encode(MACHINES[name][1].record(take, 1.0, fault=Fault("bearing") if faulty else None))


def fill(api):
    post = partial(api.ok, "POST")

    def score(name, minute, audio, section="inlet"):
        api.score(f"machines/{name}/sections/{section}", minute, audio)

    for name, (kind, _) in MACHINES.items():
        post("machines", json={"name": name, "type": kind})
        post(f"machines/{name}/sections", json={"name": "inlet", "silent_after_minutes": 0})
        for take in range(16):
            post(f"machines/{name}/sections/inlet/clips", content=wav(name, take))
    api.trained(machine_type="pump", recipe="spectral")
    api.trained(machine_type="pump", recipe="fusion", settings={"min_steps": 20, "max_steps": 20})
    api.trained(machine_type="fan", recipe="spectral")
    api.ok("PATCH", "machines/F-1/sections/inlet", json={"false_alarm_rate": 0.02})

    for minute in range(14):
        score("P-101", minute, wav("P-101", 100 + minute, faulty=minute > 2))
    alarm = api.items("alarms")[0]
    post(f"alarms/{alarm['id']}/resolve", json={"verdict": "fault", "cause": "Lager für Süd", "note": "Replaced"})
    for minute in range(14, 17):
        score("P-101", minute, wav("P-101", 100 + minute))
    score("F-1", 0, wav("F-1", 100))
    score("F-1", 1, encode(np.zeros(16_000)))

    post("machines/F-1/sections", json={"name": "Süd", "self_learning": True, "silent_after_minutes": 0})
    for minute in range(3):
        score("F-1", minute, wav("F-1", 200 + minute), "Süd")

    keys = [
        post("admin/keys", json={"name": "recorder", "role": "device", "machine": "P-101"}),
        post("admin/keys", json={"name": "shift", "role": "viewer"}),
        post("admin/keys", json={"name": "shift", "role": "operator"}),
    ]
    post("admin/hooks", json={"name": "control room", "url": "http://127.0.0.1:9/events"})
    return api.answers(LISTS, keys)


unheard = {
    f"{name}_{'faulty' if take > 303 else 'healthy'}_{take}.wav": wav(name, take, take > 303)
    for name in MACHINES
    for take in range(300, 306)
}
freeze(fill, unheard, sys.argv[1])
