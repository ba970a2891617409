"""What is made of a clip, and how its channels' verdicts become one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models.scoring.explanation import Explanation
from models.types import Status


@dataclass(frozen=True)
class Verdict:
    status: Status
    score: float | None = None
    threshold: float | None = None
    domain: str | None = None
    reason: str | None = None
    explanation: Explanation | None = None
    channel: int | None = None  # that scored highest; None for a mono clip
    pieces: list[float] | None = None  # of a clip of a minute or more: each half minute's score, as a clip of its own

    def plain(self) -> dict[str, Any]:
        """As JSON can hold it."""
        return vars(self) | {"explanation": self.explanation and self.explanation.model_dump()}

    def remarked(self, *remarks: str | None) -> "Verdict":
        return replace(self, reason=" ".join(filter(None, [self.reason, *remarks])) or None)


def combined(verdicts: list[Verdict]) -> Verdict:
    """The worst score counts. A channel that hears a stop, or is badly recorded, hides nothing that another hears."""
    scored = [verdict for verdict in verdicts if verdict.score is not None]
    if not scored:
        return min(verdicts, key=lambda verdict: verdict.status != "off")
    worst = max(scored, key=lambda verdict: (verdict.score or 0) - (verdict.threshold or 0))
    if worst.pieces:
        pieces = [verdict.pieces for verdict in scored if verdict.pieces and len(verdict.pieces) == len(worst.pieces)]
        worst = replace(worst, pieces=np.max(pieces, axis=0).tolist())
    return worst.remarked(*(f"Channel {v.channel} was not judged. {v.reason}" for v in verdicts if v.score is None))
