"""Sort a section's clips into running, stopped and badly recorded, and learn what is usual for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.baseline.condition import QUIETER, Condition, Usual
from models.errors import Unfittable
from models.sound.recordings import Recording, by_domain, labelled

_ODD_SHARE = 0.1  # of a domain's clips, that may have a recorder's fault without making it usual
_EXAMPLES = 32


@dataclass(frozen=True)
class UsableClips:
    running: list[Recording]
    faulty: dict[str, str]  # by digest, why it is left out
    usual: Usual


def usable_clips(recordings: list[Recording], conditions: dict[str, Condition]) -> UsableClips:
    normals = labelled("normal", recordings)
    # A learning section labels every clip normal, through nights and weekends too.
    presumed = [conditions[r.digest].level for r in normals if r.presumed]
    stopped_below = np.quantile(presumed, 0.95) - 1.5 * QUIETER if presumed else -np.inf
    quiet = {r.digest for r in normals if r.presumed and conditions[r.digest].level < stopped_below}
    off = [conditions[r.digest] for r in recordings if r.label == "off" or r.digest in quiet]

    normals = [r for r in normals if r.digest not in quiet]
    faulty: dict[str, str] = {}
    for members in by_domain(normals).values():
        most = _usual([conditions[r.digest] for r in members], _ODD_SHARE)
        faults = {r: _objection(most, conditions[r.digest]) for r in members}
        faulty |= {
            r.digest: fault for r, fault in faults.items() if fault and (conditions[r.digest].broken or not r.reviewed)
        }
    running = [r for r in normals if r.digest not in faulty]
    if not running:
        raise Unfittable(f"no usable normal clip. {next(iter(faulty.values())).rstrip('.')}")

    clean = [conditions[r.digest] for r in running]
    usual = _usual(clean, 0)
    if off := [condition for condition in off if not condition.broken]:
        bands = np.array([condition.bands for condition in clean])
        usual.off_levels = min(c.level for c in off), max(c.level for c in off)
        usual.off_bands = _most_varied(np.array([condition.bands for condition in off])).tolist()
        likest = np.argsort(np.square(bands - np.mean(usual.off_bands, axis=0)).sum(axis=1), kind="stable")
        usual.running_bands = bands[likest[:_EXAMPLES]].tolist()
    return UsableClips(running, faulty, usual)


def _most_varied(bands: np.ndarray) -> np.ndarray:
    """Farthest-point sampling, so that a few clips of a new kind of stop count among hundreds of the old."""
    chosen, distances = [], np.square(bands - bands.mean(axis=0)).sum(axis=1)
    for _ in range(min(_EXAMPLES, len(bands))):
        chosen.append(bands[distances.argmax()])
        to_it = np.square(bands - chosen[-1]).sum(axis=1)
        distances = np.minimum(distances, to_it) if len(chosen) > 1 else to_it
    return np.array(chosen)


def _objection(most: Usual, clip: Condition) -> str | None:
    """One stop among the normal clips would set the quietest level, and then no other stop would be known."""
    stop = "It is far quieter than most normal clips, so the machine seems stopped. If it was, label it switched off."
    return most.recorder_fault(clip) or (most.stopped(clip) and stop)


def _usual(conditions: list[Condition], odd_share: float) -> Usual:
    """The range of the conditions, without the most extreme share."""

    def lowest(name: str) -> Any:
        return np.quantile([getattr(c, name) for c in conditions], odd_share, axis=0, method="higher").tolist()

    def highest(name: str) -> Any:
        return np.quantile([getattr(c, name) for c in conditions], 1 - odd_share, axis=0, method="lower").tolist()

    trebles = [c.treble for c in conditions if not np.isnan(c.treble)]  # a clip at a low rate has none
    channels, counts = np.unique([int(condition.channel) for condition in conditions], return_counts=True)
    return Usual(
        clipped=highest("clipped"),
        gaps=highest("gaps"),
        coarse=bool(highest("coarse")),
        channels=channels[counts >= odd_share * counts.max()].tolist(),
        quietest=lowest("level"),
        rest=lowest("rest"),
        top=lowest("top"),
        treble=float(np.quantile(trebles, odd_share, method="higher")) if trebles else None,
        lowest_bands=lowest("bands"),
        highest_bands=highest("bands"),
    )
