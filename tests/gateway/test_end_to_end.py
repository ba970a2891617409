from contextlib import ExitStack

import numpy as np
import pytest

from tests.gateway.rigs import INSTALLED, Camera, running
from tests.mosquitto import PROGRAM, Mosquitto
from tests.support import BEARING, PUMP, Server, environment, free_port, until


def sound(fault=None):
    return (PUMP.record(100, 60, fault=fault) * 32_767).astype(np.int16)


@pytest.mark.usefixtures("_mediamtx")
def test_a_fault_that_a_camera_hears_during_an_outage_ends_as_a_retained_alarm(tmp_path, missing):
    if not (INSTALLED.exists() and PROGRAM):
        missing("needs mosquitto, and the gateway as .ci/gateway installs it")
    own = tmp_path / "gateway"

    def spooled():
        return len(list(own.rglob("*.flac")))

    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path))
        camera = stack.enter_context(Camera(tmp_path, sound()))
        with Server(tmp_path / "data", "api", port=free_port(), mqtt_url=broker.url) as server:
            (section := server.section(20, seconds=1.0)).train()
            server.ok("PATCH", section.path, json={"min_alarm_minutes": 0})
            key = server.ok("POST", "/admin/keys", json={"name": "pi", "role": "device"})["key"]
            env = environment(own, url=server.url, key=key) | {"PYTHONPATH": ""}
            options = "--machine", section.machine, "--section", "00", "--seconds", 1, "--every", 0
            gateway = stack.enter_context(running(tmp_path, env, "listen", camera.url, *options, program=INSTALLED))
            gateway.says(", score ", 2)
            until(lambda: broker.state(section.machine).get("state") == "healthy")
        camera.samples, before = sound(BEARING), spooled()
        until(lambda: spooled() >= before + 14)
        failures = gateway.log.count("Trying again")
        camera.kill()  # so that the alarm can only come from the spool
        gateway.says("Trying again", failures + 1)  # by now it has spooled all that it heard
        with server:
            until(lambda: not spooled())
            until(lambda: broker.state(section.machine).get("state") == "alarm")
            times = [score["recorded_at"] for score in server.get("/scores")["items"]]
            gateway.says(", score ", len(times))
            assert gateway.stop() == 0
    assert len(set(times)) == len(times) == gateway.log.count(", score ") >= 16
    assert "dropped" not in gateway.log
