"""Words that the clients share with the service."""

from typing import Literal

SOURCE = "source"  # the usual domain

Label = Literal["normal", "anomaly", "off"]
