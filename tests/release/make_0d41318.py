"""Freeze release 0.2.0, from simulated sound.

Run it where commit 0d41318 is installed: `python make_0d41318.py 0d41318.tar.xz`.
"""

import sys
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread

import numpy as np
import soundfile
from freezing import freeze

from models.sound.simulator import BEARING, Fault, Machine

PUMP, CASING, MOTOR = Machine("rotating", 1), Machine("reciprocating", 2), Machine("rotating", 3)
FANS = {"left": Machine("rotating", 4), "right": Machine("reciprocating", 5)}
RPM = round(PUMP.rpm)  # the section's default; a measured speed is never exactly this
LISTS = ["machines", "sections", "clips", "scores", "alarms", "models"]
LISTS += [f"admin/{name}" for name in ("keys", "hooks", "trainings", "studies", "audit", "deliveries")]


def wav(*channels):
    """In coarse steps, which halves the archive."""
    soundfile.write(file := BytesIO(), np.round(np.stack(channels, 1) * 1_024) / 1_024, 16_000, format="WAV")
    return file.getvalue()


def inlet(take, faulty=False):
    return wav(PUMP.record(take, 1.0, fault=Fault("bearing") if faulty else None))


def stereo(take, faulty=False):
    """Its fault is on the second channel."""
    return wav(CASING.record(take, 1.0), MOTOR.record(take + 1_000, 1.0, fault=Fault("bearing") if faulty else None))


def fan(side, take):
    return wav(FANS[side].record(take, 2.3))


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()


def settle(api):
    for training in api.items("admin/trainings"):
        api.succeeded(f"admin/trainings/{training['id']}")


def add_pump(api):
    """Renamed after its trainings, so its first models hold its old name."""
    post, sections = partial(api.ok, "POST"), "machines/P-100/sections"
    post(sections, json={"name": "inlet", "silent_after_minutes": 0, "rpm": RPM, "bearing": BEARING})
    post(sections, json={"name": "stereo", "silent_after_minutes": 0, "false_alarm_rate": 0.02})
    for take in range(16):
        post(f"{sections}/inlet/clips", content=inlet(take), params={"rpm": RPM + 1} if take % 4 == 0 else {})
    for take in range(12):
        post(f"{sections}/stereo/clips", content=stereo(take))
    for take, label in enumerate(["anomaly"] * 4 + ["normal"] * 2, 50):
        facts = {"label": label, "test": True} | ({"cause": "Pitted race"} if label == "anomaly" else {})
        post(f"{sections}/inlet/clips", content=inlet(take, label == "anomaly"), params=facts)
    spectral = api.trained(machine_type="pump", recipe="spectral")
    api.trained(machine_type="pump", recipe="fusion", settings={"min_steps": 20, "max_steps": 20})
    api.succeeded(f"admin/studies/{post('admin/comparisons', json={'model_id': spectral['model_id']})['id']}")
    api.ok("PATCH", "machines/P-100", json={"name": "P-101"})


def add_fan(api):
    """Its network has a class for each section. One gets a new baseline, and the other a new name."""
    post, sections = partial(api.ok, "POST"), "machines/F-1/sections"
    for name, side in (("links", "left"), ("right", "right")):
        post(sections, json={"name": name, "silent_after_minutes": 0})
        for take in range(8):
            post(f"{sections}/{name}/clips", content=fan(side, take))
    settings = {"min_steps": 80, "max_steps": 80, "batch_size": 8, "threads": 1}
    api.trained(machine_type="fan", recipe="mobilenet", settings=settings)
    post(f"{sections}/right/baseline")
    for take in range(20, 26):
        post(f"{sections}/right/clips", content=fan("right", take))
    post(f"{sections}/right/baseline/finish")
    settle(api)
    api.ok("PATCH", f"{sections}/links", json={"name": "left"})


def fill(api):
    post, pump = partial(api.ok, "POST"), "machines/P-101/sections"
    post("machines", json={"name": "P-100", "type": "pump", "area": "Halle Süd"})
    post("machines", json={"name": "F-1", "type": "fan"})
    Thread(target=(receiver := HTTPServer(("127.0.0.1", 0), Receiver)).serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{receiver.server_port}/events"
    post("admin/hooks", json={"name": "pump crew", "url": url, "machines": ["P-100"]})
    add_pump(api)
    add_fan(api)

    for minute in range(14):
        measured = {"rpm": RPM + 1} if minute % 4 == 0 else {}
        api.score(f"{pump}/inlet", minute, inlet(100 + minute, faulty=minute > 2), **measured)
    alarm = f"alarms/{api.items('alarms')[0]['id']}"
    api.ok("GET", f"{alarm}/diagnosis")
    post(f"{alarm}/resolve", json={"verdict": "fault", "cause": "Lager für Süd", "note": "Replaced"})
    for minute in range(14, 17):
        api.score(f"{pump}/inlet", minute, inlet(100 + minute))
    for minute in range(2):
        api.score(f"{pump}/stereo", minute, stereo(100 + minute, faulty=minute > 0))
    for side in FANS:
        api.score(f"machines/F-1/sections/{side}", 0, fan(side, 100))

    keys = [
        post("admin/keys", json={"name": "recorder", "role": "device", "machine": "P-101"}),
        post("admin/keys", json={"name": "shift", "role": "operator"}),
    ]
    settle(api)
    while any(delivery["state"] == "pending" for delivery in api.items("admin/deliveries")):
        time.sleep(0.2)
    diagnosis = api.ok("GET", f"{alarm}/diagnosis")
    return api.answers(LISTS, keys) | {"diagnosis": diagnosis}


unheard = {
    f"{section.__name__}_{'faulty' if take > 302 else 'healthy'}_{take}.wav": section(take, take > 302)
    for section in (inlet, stereo)
    for take in range(300, 305)
}
unheard |= {f"{side}_healthy_{take}.wav": fan(side, take) for side in FANS for take in range(300, 302)}
freeze(fill, unheard, sys.argv[1])
