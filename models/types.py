"""Words that every layer shares. The command line imports this, so it loads nothing heavy."""

from typing import Literal

from gateway.types import SOURCE as SOURCE
from gateway.types import Label as Label

Status = Literal["normal", "anomalous", "off", "unusable", "learning"]
Device = Literal["auto", "cpu", "cuda"]
Basis = Literal["official", "source", "target", "accuracy"]  # the figure by which models are compared
