"""Debian's MQTT broker on loopback, and a client that reads from it."""

import getpass
import json
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support import free_port, until

PROGRAM = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


class Mosquitto:
    """It keeps nothing across a restart. With a password, `tls_port` needs that and server.pem in the folder."""

    def __init__(self, folder, password=None):
        self.port, self.tls_port, self.config = free_port(), free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", "max_queued_messages 100000"]
        if password:
            subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", "plant", password], check=True)
            lines += [f"listener {self.tls_port} 127.0.0.1", f"password_file {folder / 'passwords'}"]
            lines += [f"{setting} {folder / 'server.pem'}" for setting in ("certfile", "keyfile")]
        lines += [f"listener {self.port} 127.0.0.1", "allow_anonymous true", f"acl_file {folder / 'acl'}"]
        self.config.write_text("\n".join([*lines, ""]))
        self.process = None
        self.allow("readwrite")

    def allow(self, access):
        """What anonymous clients may do, on every topic."""
        self.config.with_name("acl").write_text(f"topic {access} #\n")
        if self.process:
            self.process.send_signal(signal.SIGHUP)

    def __enter__(self):
        self.process = subprocess.Popen([PROGRAM, "-c", self.config], stderr=subprocess.DEVNULL)
        until(lambda: self.process.poll() is not None or self._listens())
        assert self.process.poll() is None
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextmanager
    def heard(self):
        """Every (topic, payload): first those that are retained, then those that come."""
        messages, client = [], Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda client, userdata, message: messages.append((message.topic, message.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=0)
        client.loop_start()
        try:
            client.publish("marker", "").wait_for_publish()
            until(lambda: ("marker", "") in messages)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self):
        with self.heard() as messages:
            early = messages[: messages.index(("marker", ""))]
        return {topic: payload for topic, payload in early if not topic.endswith("/echo")}

    def state(self, machine, section="00"):
        return json.loads(self.retained().get(f"stethos/{machine}/{section}/state", "{}"))
