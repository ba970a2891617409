"""Words that the clients share with the service."""

from typing import Literal

SOURCE = "source"  # the usual domain
MICROPHONE = "microphone"
VIBRATION = ("accelerometer", "velocity")  # the other kinds of sensor

Label = Literal["normal", "anomaly", "off"]
