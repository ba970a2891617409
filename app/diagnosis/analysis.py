"""What some clips of one section show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from sqlalchemy.orm import Session

from app.db.tables.plant import Section
from app.diagnosis import bearings, excerpts
from app.diagnosis.excerpts import Pair, Subject
from app.service import Service
from models.diagnosis.bearing import Bearing
from models.diagnosis.comparison import Comparison
from models.diagnosis.diagnose import findings
from models.diagnosis.findings import Finding
from models.diagnosis.messages import headline
from models.diagnosis.plots import Plots
from models.diagnosis.signature import Signature
from models.diagnosis.spectra import FEWEST_SAMPLES
from models.diagnosis.velocity import ROUGH


class Setup(NamedTuple):
    """The settings that a diagnosis rests on."""

    rpm: float | None = None
    bearings: tuple[Bearing, ...] = ()
    limit: float = ROUGH  # mm/s, from which vibration is a fault by itself

    @classmethod
    def of(cls, section: Section) -> Self:
        return cls(section.rpm, tuple(bearings.of(section)), section.limits.edges[1] if section.limits else ROUGH)


@dataclass(frozen=True)
class Analysis:
    setup: Setup
    pairs: list[Pair]
    too_short: bool = False  # every clip has too few samples for a spectrum

    @classmethod
    def of(cls, service: Service, db: Session, setup: Setup, chosen: Sequence[Subject]) -> Self:
        too_short = bool(chosen) and all(one.clip.rate * one.clip.seconds < FEWEST_SAMPLES for one in chosen)
        return cls(setup, excerpts.with_normals(service, db, chosen, setup.rpm), too_short)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [Comparison.among(excerpt, normal, subject.is_judged) for excerpt, normal, subject in self.pairs]

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.comparisons, self.setup.bearings, self.setup.limit)

    @property
    def headline(self) -> str:
        if self.findings or any(pair.candidates for pair in self.pairs):
            return headline(self.findings)
        if self.too_short:
            return f"{headline([])}, as a diagnosis needs a record of {FEWEST_SAMPLES} samples or more"
        why = "healthy audio to compare with" if self.pairs else "audio that can be analysed"
        return f"{headline([])}, as there is no {why}"

    @property
    def rpm(self) -> float | None:
        shaft = self.comparisons[-1].shaft if self.pairs else None
        return shaft and round(60 * shaft, 1)

    @cached_property
    def signatures(self) -> list[Signature]:
        """One for each clip. It is of the first axis, so that those of two faults compare."""
        first = {pair.subject: pair for pair in reversed(self.pairs)}
        return [Signature.of(pair.excerpt, pair.candidates) for pair in reversed(first.values())]

    def plots(self, axis: str | None = None) -> Plots | None:
        return Plots.of(self.comparisons, self.findings, self.setup.bearings, axis) if self.pairs else None
