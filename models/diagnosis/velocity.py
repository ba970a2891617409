"""The line that carries most of a machine's vibration velocity, where imbalance, misalignment and looseness show."""

import numpy as np

from models.diagnosis.comparison import Comparison
from models.diagnosis.findings import Finding, harmonic_number
from models.diagnosis.spectra import SLIP
from models.sound.spectrum import Spectrum

ROUGH = 4.5  # mm/s: where ISO 20816-3's zone C begins for most machines, for a section that has no limits of its own

_LOWEST_ORDER, _LOWEST = 0.3, 2.0  # oil whirl and a cage lie near 0.4; and in Hz, where no speed is known
_PROMINENT = 10.0  # dB over the noise around it
_GROWN = 2.0  # times the normal recordings' amplitude
_SHARE = 0.5  # of the axis's RMS for a line, and of that line's rise for its harmonics


def velocity_line(comparison: Comparison, limit: float) -> list[Finding]:
    """The one that has grown most. Past the `limit`, in mm/s, the highest is a finding even if it always was there."""
    lines, shaft = comparison.spectra.velocity, comparison.shaft
    low = _LOWEST_ORDER * shaft if shaft else _LOWEST
    peaks = comparison.spectra.fine_spectrum.peaks(0, _PROMINENT)
    peaks = peaks[peaks < len(lines.hertz) - 1]
    if not len(peaks := peaks[lines.hertz[peaks] >= low]):
        return []
    hertz, amplitudes = lines.hertz[peaks], lines.amplitudes[0, peaks]
    band = lines.hertz >= min(10, hertz[amplitudes.argmax()] - 3 * lines.step)
    overall = np.sqrt(lines.power[0, band].sum() * lines.step)
    # The force of an imbalance grows with the square of the speed.
    normal = [_near(one.spectra.velocity, hertz / one.ratio) * one.ratio**2 for one in comparison.references]
    usual = np.max(normal, axis=0, initial=0) + np.zeros(len(peaks))
    rise = np.where(amplitudes >= _GROWN * usual, amplitudes - usual, 0) * bool(normal)
    compared = bool((rise * (amplitudes >= _SHARE * overall)).any())
    if not compared:
        rise = amplitudes * (overall >= limit)
    lead = int(np.argmax(rise * (amplitudes >= _SHARE * overall)))
    if not rise[lead] or amplitudes[lead] < _SHARE * overall:
        return []

    strong = np.flatnonzero(rise >= _SHARE * rise[lead]).tolist()
    exact = {index: comparison.spectra.fine_spectrum.frequency(0, peaks[index]) for index in strong}
    root = next(index for index in strong if harmonic_number(exact[lead], exact[index], SLIP / 2))
    prominence = comparison.spectra.fine_spectrum.prominence[0, peaks[root]]
    return [
        Finding(
            kind="tone",
            decibels=20 * np.log10(amplitudes[root] / (usual[root] + 1e-12)) if compared else prominence,
            compared=compared,
            velocity=amplitudes[root],
            hertz=exact[root],
            order=exact[root] / shaft if shaft else None,
            harmonics=sorted({harmonic_number(line, exact[root], SLIP / 2) for line in exact.values()} - {0}),
        )
    ]


def _near(lines: Spectrum, hertz: np.ndarray) -> np.ndarray:
    """The highest amplitude within the slip of each frequency."""
    edges = np.outer(hertz, [1 - SLIP, 1 + SLIP]) + np.array([-1, 2]) * lines.step
    return np.array([lines.maxima(lines.amplitudes[0], pair.clip(0))[0] for pair in edges])
