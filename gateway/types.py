"""Words that the clients share with the service."""

from typing import Literal

SOURCE = "source"  # the usual domain
LOOPBACK = ("127.0.0.1", "localhost", "::1")  # hosts
MICROPHONE = "microphone"
VIBRATION = ("accelerometer", "velocity")  # the other kinds of sensor

Label = Literal["normal", "anomaly", "off"]
