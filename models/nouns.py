"""Words that every layer shares. Clients import this, so it loads nothing heavy."""

from typing import Literal

SOURCE = "source"  # the usual domain

Label = Literal["normal", "anomaly", "off"]
Status = Literal["normal", "anomalous", "off", "unusable", "learning"]
Device = Literal["auto", "cpu", "cuda"]
Basis = Literal["official", "source", "target", "accuracy"]  # the figure by which models are compared
