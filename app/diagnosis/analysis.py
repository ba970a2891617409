"""What some clips of one section show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy.orm import Session

from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from app.diagnosis import excerpts
from app.service import Service
from models.diagnosis.comparison import Comparison, Excerpt
from models.diagnosis.diagnose import findings
from models.diagnosis.findings import Finding
from models.diagnosis.messages import headline
from models.diagnosis.plots import Plots
from models.diagnosis.signature import Signature


@dataclass(frozen=True)
class Analysis:
    section: Section
    pairs: list[tuple[Excerpt, list[Excerpt]]]  # each clip, and the normal ones that it may be compared with
    has_audio: bool

    @classmethod
    def of(cls, service: Service, db: Session, section: Section, scores: Sequence[Score]) -> "Analysis":
        chosen = excerpts.subjects(db, scores)
        return cls(section, excerpts.with_normals(service, db, chosen), bool(chosen))

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [Comparison.among(*pair) for pair in self.pairs]

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.comparisons, self.section.bearing)

    @property
    def headline(self) -> str:
        if self.pairs:
            return headline(self.findings)
        return f"{headline([])}, as there is no {'healthy audio to compare with' if self.has_audio else 'audio'}"

    @property
    def rpm(self) -> float | None:
        shaft = self.comparisons[-1].shaft if self.pairs else None
        return shaft and round(60 * shaft, 1)

    @property
    def signatures(self) -> list[Signature]:
        return [Signature.of(*pair) for pair in self.pairs]

    @property
    def plots(self) -> Plots | None:
        return Plots.of(self.comparisons, self.findings, self.section.bearing) if self.pairs else None
