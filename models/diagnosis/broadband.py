"""Changes that have no lines: hiss, bursts, and a rise or a loss in level."""

from collections.abc import Iterator

import numpy as np
import scipy.ndimage

from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import Finding, Kind

# In dB past every normal recording:
_OVERALL = 2.0
_IN_A_BAND = 4.0
_HISS = 2_000  # Hz; a rise that ends below this is a rumble or a drone


def broadband(comparison: Comparison, impacts: list[Finding]) -> list[Finding]:
    """Where there are impacts, a band's rise is their ringing."""
    impulsive = any(finding.kind != "modulation" for finding in impacts)
    edges = comparison.spectra.edges
    over, under = comparison.excess(lambda spectra: spectra.bands)
    l50, _ = comparison.excess(lambda spectra: spectra.l50)
    floor, _ = comparison.excess(lambda spectra: spectra.floor)
    l10, _ = comparison.excess(lambda spectra: spectra.l10)
    spread, _ = comparison.excess(lambda spectra: spectra.l10 - spectra.l50)

    def found(kind: Kind, decibels: np.ndarray, bands: slice) -> Finding:
        band = round(edges[bands.start]), round(edges[bands.stop])
        return Finding(kind=kind, decibels=float(decibels[bands].mean()), band=band)

    findings = []
    least, most = np.quantile(comparison.change, [0.2, 0.8])
    louder, quieter = min(np.median(over), least) >= _OVERALL, min(np.median(under), -most) >= _OVERALL
    if louder or quieter:
        findings.append(Finding(kind="level", decibels=float(np.median(comparison.change))))
    noise = np.minimum(l50, floor)  # neither a tone nor a burst raises both
    for bands in _strongest(noise - louder * least):
        hisses = edges[bands.stop] > _HISS and not impulsive
        findings.append(found("hiss" if hisses else "level", comparison.change, bands))
    if not impulsive:
        findings += [found("bursts", l10, bands) for bands in _strongest(np.minimum(l10, spread))]
    if not quieter:
        findings += [found("level", comparison.change, bands) for bands in _strongest(under)]
    return findings


def _strongest(excess: np.ndarray) -> Iterator[slice]:
    """The run of bands with the most excess, if any has enough."""
    smooth = scipy.ndimage.median_filter(excess, 3, mode="constant")  # one band alone is a tone
    runs = [run for (run,) in scipy.ndimage.find_objects(scipy.ndimage.label(smooth >= _IN_A_BAND / 2)[0])]
    runs = [run for run in runs if smooth[run].max() >= _IN_A_BAND]
    if runs:
        yield max(runs, key=lambda run: excess[run].sum())
