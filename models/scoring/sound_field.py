"""What an array hears around a healthy machine, and what a clip's difference from that means."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Self

import numpy as np
import scipy
from pydantic import BaseModel, Field

from models.scoring.verdict import Verdict
from models.sound.spatial.beam import DIRECTIONS, MISFIT, Beam
from models.sound.spatial.directions import AZIMUTHS, STEP, direction_map
from models.sound.spatial.geometry import turn

STANDS_OUT = 6.0  # dB of contrast; directions with no machine in them mostly measure 0 to 5

_ELSEWHERE = 3.0  # dB by which another direction must have risen, and risen more than the machine's
_LEAKAGE = 2.0  # times the threshold: what a loud neighbour may add. A plain fault scores more
_TYPICAL = 0.5  # a score that most healthy clips stay under
_LEAST_TURN = 10  # degrees; less changes few verdicts
_ALIKE, _BETTER = 0.8, 0.1  # the correlation of a turned map with the usual one, and its gain by the turn


class SoundField(BaseModel):
    highest_levels: list[list[float]] = Field(description="Each beam's in each band, in dB; the machine's first")
    directions: list[float] = Field(description=f"The share of the direct sound at every {STEP} degrees")
    contrast: float = Field(description="By how many dB the machine's direction stands out")
    fits_positions: bool

    @classmethod
    def of(cls, beams: list[Beam], maps: list[np.ndarray]) -> Self:
        return cls(
            highest_levels=np.max([beam.levels for beam in beams], axis=0).round(2).tolist(),
            directions=np.mean(maps, axis=0).round(5).tolist(),
            contrast=round(float(np.median([beam.contrast for beam in beams])), 1),
            fits_positions=bool(np.median([beam.misfit for beam in beams]) < MISFIT),
        )

    def checked(
        self, verdict: Verdict, beam: Beam, judge_at: Callable[[float], tuple[Verdict, Beam | None]]
    ) -> Verdict:
        """The beam's verdict, unless the array or another source explains it. `judge_at` aims the beam anew."""
        if self.fits_positions and (pair := beam.swapped()):
            reason = f"The array's microphones on channels {pair[0]} and {pair[1]} seem swapped. Check their cables."
            return Verdict("unusable", reason=reason)
        if verdict.status == "normal":
            return verdict
        if self.fits_positions and (channel := beam.incoherent()):
            reason = f"The array's microphone on channel {channel} does not hear what the others do. Check it."
            return Verdict("unusable", reason=reason)
        azimuth, shares = beam.array.azimuth or 0, cache(lambda: direction_map(beam.recording, beam.array))
        turned = self._turned(shares()) if beam.contrast < self.contrast else 0.0
        again, aimed = judge_at(azimuth + turned) if turned else (verdict, None)
        # A fault changes the map too, but is heard best where the machine has always been.
        if (
            again.status == "normal"
            and (again.score or 0) < _TYPICAL
            and aimed
            and aimed.contrast > max(beam.contrast, STANDS_OUT)
        ):
            return Verdict(
                "unusable",
                reason=f"The array seems turned by about {abs(turned):.0f} degrees: the machine is now at "
                f"{(azimuth + turned) % 360:.0f}, not {azimuth:.0f}. Turn it back, or aim it anew and start a "
                "new baseline.",
            )
        if verdict.status == "anomalous" and (other := self._risen_elsewhere(beam)):
            assert verdict.score is not None
            near = np.abs(turn(azimuth + other, AZIMUTHS)) <= DIRECTIONS[1] / 2
            source = AZIMUTHS[near][(shares() - self.directions)[near].argmax()]
            threshold = _LEAKAGE * max(1.0, verdict.threshold or 0)
            verdict = replace(
                verdict, threshold=threshold, status="anomalous" if verdict.score > threshold else "normal"
            )
            return verdict.remarked(f"A new sound comes from about {source} degrees. This machine is at {azimuth:.0f}.")
        return verdict

    def _turned(self, shares: np.ndarray) -> float:
        """By how many degrees all sources have moved together; 0 if they have not."""
        usual = np.subtract(self.directions, np.mean(self.directions))
        likeness = shares @ scipy.linalg.circulant(usual)
        likeness /= np.linalg.norm(usual) * np.linalg.norm(shares - shares.mean()) + 1e-12
        turned = float(turn(0, AZIMUTHS[likeness.argmax()]))
        return turned if abs(turned) >= _LEAST_TURN and likeness.max() > max(_ALIKE, likeness[0] + _BETTER) else 0.0

    def _risen_elsewhere(self, beam: Beam) -> int:
        """The direction, from the machine's, in which the sound has risen; 0 if there is no other.

        The beams on either side of the machine's hear its own ends, so a rise in them excuses nothing.
        """
        rises = np.sort(beam.levels - self.highest_levels, axis=1)[:, -3:].mean(axis=1)
        highest = int(rises.argmax())
        is_other = 1 < highest < len(rises) - 1 and rises[highest] > max(0, rises[0]) + _ELSEWHERE
        return int(DIRECTIONS[highest]) if is_other else 0
