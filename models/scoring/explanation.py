"""Where and when a clip differs from the most alike normal one."""

from functools import cache

import numpy as np
from pydantic import BaseModel, Field

from models.sound.features import Frontend, Window
from models.views.spectral import BANDS, Spectral, banded

_AUDIBLE = 2.0  # dB; smaller differences are not listed
_GAP = 0.75  # seconds; closer moments are one
_MOST_MOMENTS = 20


class Band(BaseModel):
    low: int = Field(description="Hz")
    high: int = Field(description="Hz")
    decibels: float = Field(
        description="The peak level against the nearest normal clip's, at the bin that differs most"
    )


class Moment(BaseModel):
    start: float = Field(description="Seconds into the clip")
    end: float


class Explanation(BaseModel):
    nearest: str = Field(description="The digest of the most alike normal clip")
    bands: list[Band] = Field(description="The bands in which an anomalous clip differs, most first")
    drift: list[float] = Field(
        description="Each of the eight mel bands' peaks against the nearest normal clip's, in dB"
    )
    moments: list[Moment] = Field(description="When an anomalous clip differs")


@cache
def band_corners(frontend: Frontend) -> list[int]:
    """Where the bands begin and end, in Hz."""
    edges = frontend.edges()
    return [round(hertz) for hertz in ((edges[:-1] + edges[1:]) / 2)[:: frontend.bins // BANDS]]


def differing_bands(frontend: Frontend, difference: np.ndarray) -> list[Band]:
    """From the difference between two windows' peaks, (bins,)."""
    by_band = difference.reshape(BANDS, -1)
    largest = by_band[np.arange(BANDS), np.abs(by_band).argmax(axis=1)]
    corners = band_corners(frontend)
    return [
        Band(low=corners[band], high=corners[band + 1], decibels=round(float(largest[band]), 1))
        for band in np.flatnonzero(np.abs(largest) >= _AUDIBLE)
    ]


def differing_moments(spectral: Spectral, windows: list[Window], normal_peaks: np.ndarray) -> list[Moment]:
    """When anomalous windows rise above the normal peaks. One that never does differs as a whole."""
    moments: list[Moment] = []
    if spectral.sensor.is_vibration:  # its spectrum is of the whole window
        return moments
    for window, peaks in zip(windows, normal_peaks, strict=True):
        excess = banded(np.maximum(window.spectrogram(spectral.mel) - peaks, 0)).max(axis=1)
        frame = 1 / spectral.mel.frames_per_second
        first = max(window.start, window.features.skipped)
        starts = first + frame * np.flatnonzero(excess > max(_AUDIBLE / 2, excess.max() / 4))
        runs = np.split(starts, np.flatnonzero(np.diff(starts) > _GAP / 2) + 1)  # far fewer than the frames
        spans = [(run.item(0), run.item(-1) + spectral.mel.fft / spectral.mel.rate) for run in runs if len(run)]
        for start, end in spans or [(first, min(window.start + window.seconds, window.features.seconds))]:
            if moments and start - moments[-1].end < _GAP:
                moments[-1].end = max(moments[-1].end, round(end, 2))
            else:
                moments.append(Moment(start=round(start, 2), end=round(end, 2)))
    longest = sorted(moments, key=lambda moment: moment.start - moment.end)[:_MOST_MOMENTS]
    return sorted(longest, key=lambda moment: moment.start)
