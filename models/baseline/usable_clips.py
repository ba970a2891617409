"""Sort a section's clips into running, stopped and badly recorded, and learn what is usual for it."""

from typing import Any

import numpy as np

from models.baseline.quality import QUIETER, QualityLimits, SignalQuality, share_of
from models.errors import Unfittable
from models.sound.recordings import Recording, by_domain, labelled

_ODD_SHARE = 0.1  # of a domain's clips, that may have a recorder's fault without making it usual
_EXAMPLES = 32


def usable_clips(
    recordings: list[Recording], qualities: dict[str, SignalQuality], defects: dict[str, str | None]
) -> tuple[list[Recording], dict[str, str], QualityLimits]:
    """The normal clips of a running machine; by digest, why each badly recorded one is left out; and the limits."""
    normals = labelled("normal", recordings)
    # A learning section labels every clip normal, through nights and weekends too.
    presumed = [qualities[r.digest].level for r in normals if r.presumed]
    stopped_below = np.quantile(presumed, 0.95) - 1.5 * QUIETER if presumed else -np.inf
    quiet = {r.digest for r in normals if r.presumed and qualities[r.digest].level < stopped_below}
    off = [qualities[r.digest] for r in recordings if r.label == "off" or r.digest in quiet]

    normals = [r for r in normals if r.digest not in quiet]
    faulty: dict[str, str] = {}
    for members in by_domain(normals).values():
        most = _limits([qualities[r.digest] for r in members], _ODD_SHARE)
        faults = {r: defects.get(r.digest) or _rejection(most, qualities[r.digest]) for r in members}
        faulty |= {
            r.digest: fault for r, fault in faults.items() if fault and (qualities[r.digest].broken or not r.reviewed)
        }
    running = [r for r in normals if r.digest not in faulty]
    if not running:
        raise Unfittable(f"no usable normal clip. {next(iter(faulty.values())).rstrip('.')}")

    clean = [qualities[r.digest] for r in running]
    limits = _limits(clean, 0)
    limits.tones, limits.least_tones = _tones(np.array([quality.tones for quality in clean]))
    if off := [quality for quality in off if not quality.broken]:
        bands = np.array([quality.bands for quality in clean])
        limits.off_levels = min(c.level for c in off), max(c.level for c in off)
        limits.off_bands = _most_varied(np.array([quality.bands for quality in off])).tolist()
        likest = np.argsort(np.square(bands - np.mean(limits.off_bands, axis=0)).sum(axis=1), kind="stable")
        limits.running_bands = bands[likest[:_EXAMPLES]].tolist()
    return running, faulty, limits


def _tones(tones: np.ndarray) -> tuple[list[float], float]:
    """The mean tones, and the share of the others' that nearly every clip has. It is low where the hall is louder."""
    others = (tones.sum(axis=0) - tones) / (len(tones) - 1) if len(tones) > 1 else tones
    shares = [share_of(usual, own) for usual, own in zip(others, tones, strict=True)]
    return tones.mean(axis=0).round(2).tolist(), float(np.quantile(shares, _ODD_SHARE, method="lower"))


def _most_varied(bands: np.ndarray) -> np.ndarray:
    """Farthest-point sampling, so that a few clips of a new kind of stop count among hundreds of the old."""
    chosen, distances = [], np.square(bands - bands.mean(axis=0)).sum(axis=1)
    for _ in range(min(_EXAMPLES, len(bands))):
        chosen.append(bands[distances.argmax()])
        to_it = np.square(bands - chosen[-1]).sum(axis=1)
        distances = np.minimum(distances, to_it) if len(chosen) > 1 else to_it
    return np.array(chosen)


def _rejection(most: QualityLimits, clip: SignalQuality) -> str | None:
    """One stop among the normal clips would set the quietest level, and then no other stop would be known."""
    stop = "It is far quieter than most normal clips, so the machine seems stopped. If it was, label it switched off."
    return most.recorder_fault(clip) or (most.stopped(clip) and stop)


def _limits(qualities: list[SignalQuality], odd_share: float) -> QualityLimits:
    """The range of the qualities, without the most extreme share."""

    def lowest(name: str) -> Any:
        return np.quantile([getattr(c, name) for c in qualities], odd_share, axis=0, method="higher").tolist()

    def highest(name: str) -> Any:
        return np.quantile([getattr(c, name) for c in qualities], 1 - odd_share, axis=0, method="lower").tolist()

    trebles = [c.treble for c in qualities if not np.isnan(c.treble)]  # a clip at a low rate has none
    return QualityLimits(
        clipped=highest("clipped"),
        gaps=highest("gaps"),
        coarse=bool(highest("coarse")),
        quietest=lowest("level"),
        loudest_unfiltered=highest("unfiltered"),
        rest=lowest("rest"),
        top=lowest("top"),
        treble=float(np.quantile(trebles, odd_share, method="higher")) if trebles else None,
        lowest_bands=lowest("bands"),
        highest_bands=highest("bands"),
    )
