"""Listening to the machine and not to the hall: through an array's beam, or against a reference microphone."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from models.sound.spatial import frames
from models.sound.spatial.geometry import MicrophoneArray
from models.sound.streams import Stream
from models.sound.transforms import decibels

DIRECTIONS = np.arange(0, 360, 45)  # of the beams, from the machine's
MISFIT = 7.0  # real arrays measure 2 to 4, and 12 or more with two microphones swapped

_LOADING = 0.003  # on the diffuse coherence's diagonal; ten times as much costs a point of the score
_SHARPNESS = 1.2  # the mask's exponent; at 1 more of a new neighbour leaks in, and at 1.5 four microphones lose faults
_BANDS = np.geomspace(800, 8_200, 9) - 700  # Hz
_COHERENT = 300, 1_500  # Hz, where any real sound is alike at neighbouring microphones
_TINY = 1e-30
_DEAD = 0.01  # of the other microphones' power
_COPIES = 1 - 1e-5  # a coherence that no two microphones reach, since each has its own noise


@dataclass(frozen=True)
class Beam:
    """What forming it has shown of the whole sound field."""

    array: MicrophoneArray
    recording: Stream  # every channel
    levels: np.ndarray  # (directions, bands) in dB, of each beam weighted by its share; the machine's is the first
    coherence: np.ndarray  # (bins, microphones, microphones)

    @property
    def contrast(self) -> float:
        """By how many dB the machine's direction stands out from the hall, in its two best bands.

        The quieter directions stand for the hall, since the others may hold a neighbour or the machine's own edge.
        """
        return float(np.sort(self.levels[0] - np.sort(self.levels[1:], axis=0)[len(DIRECTIONS) // 4])[-2:].mean())

    @property
    def misfit(self) -> float:
        """How much of the sound could not have reached microphones in these positions."""
        return self._misfit(list(range(len(self.array.channels))))

    def swapped(self) -> tuple[int, int] | None:
        """Two channels whose exchange would make the positions fit."""
        if (misfit := self.misfit) < MISFIT:
            return None
        count = len(channels := self.array.channels)
        orders = {(a, b): [{a: b, b: a}.get(n, n) for n in range(count)] for a, b in combinations(range(count), 2)}
        a, b = min(orders, key=lambda pair: self._misfit(orders[pair]))
        return (channels[a], channels[b]) if self._misfit(orders[a, b]) < misfit / 2 else None

    def incoherent(self) -> int | None:
        """The one channel without which the positions would fit: it gives only noise, or its polarity is reversed."""
        if (count := len(self.array.channels)) < 3 or self.misfit < MISFIT:
            return None
        diffuse = np.linalg.inv(_design(self.array, self.recording.rate).inverse)
        bins = np.arange(len(diffuse))
        rests = [np.ix_(bins, rest, rest) for rest in (np.delete(np.arange(count), n) for n in range(count))]
        misfits = [_misfit(np.linalg.inv(diffuse[rest]), self.coherence[rest]) for rest in rests]
        best, second = np.argsort(misfits)[:2]
        return self.array.channels[best] if misfits[best] < min(MISFIT, misfits[second] / 2) else None

    def _misfit(self, order: list[int]) -> float:
        return _misfit(_design(self.array, self.recording.rate).inverse, self.coherence[:, order][:, :, order])


def _misfit(inverse: np.ndarray, coherence: np.ndarray) -> float:
    return float(np.median((inverse * coherence.real).sum(axis=(1, 2))) / inverse.shape[1])


@dataclass(frozen=True)
class _Design:
    weights: np.ndarray  # (bins, directions, microphones)
    coherent: slice  # of the bins
    inverse: np.ndarray  # of the diffuse coherence in those
    bands: np.ndarray  # the bins at which they begin, and the last one ends


@lru_cache(256)
def _design(array: MicrophoneArray, rate: int) -> _Design:
    """Superdirective beams: MVDR for a plane wave against a diffuse field."""
    hertz = frames.frequencies(rate)
    steering = array.steering(hertz, (array.azimuth or 0) + DIRECTIONS)
    inverse = np.linalg.inv(array.diffuse_coherence(hertz, _LOADING))
    weights = steering.conj() @ inverse
    weights /= (weights * steering).sum(axis=2, keepdims=True)
    coherent = slice(*np.searchsorted(hertz, _COHERENT))
    bands = np.searchsorted(hertz[:-1], _BANDS)
    return _Design(weights.astype(np.complex64), coherent, inverse[coherent].copy(), bands)  # a view would keep all


def beamformed(stream: Stream, array: MicrophoneArray) -> tuple[Stream, Beam | None]:
    """The beam towards the machine. Each cell of its STFT is weighted by its share of all the beams' power."""
    if stream.channels != len(array.positions):
        found = f"The recording has {stream.channels} channel{'s' * (stream.channels > 1)}"
        remedy = "Record all of the array's raw channels, or correct the section's array."
        return _unusable(stream, f"{found}, and the array has {len(array.positions)}. {remedy}"), None
    design, count = _design(array, stream.rate), len(array.channels)
    energy = np.zeros((len(DIRECTIONS), len(design.weights)))
    covariance = np.zeros((len(design.inverse), count, count), complex)

    def apply(spectra: np.ndarray) -> np.ndarray:
        beams = np.empty((*energy.shape, spectra.shape[2]), np.complex64)  # each direction's cells lie together
        np.matmul(design.weights, spectra, out=beams.swapaxes(0, 1))
        power, low = frames.powers(beams), spectra[design.coherent]
        shares = power * (1 / (power.sum(axis=0) + _TINY))
        heard = beams[0] * shares[0] ** _SHARPNESS
        shares *= shares
        np.add(energy, np.vecdot(shares, power), out=energy)
        np.add(covariance, low @ low.conj().swapaxes(1, 2), out=covariance)
        return heard[:, None]

    heard = frames.filtered(stream, array.channels, apply, 1)
    own = np.einsum("fmm->fm", covariance).real
    if defect := _dead(own.sum(axis=0), array.channels):
        return replace(heard, defect=defect), None
    with np.errstate(all="ignore"):
        coherence = np.nan_to_num(covariance / np.sqrt(own[:, :, None] * own[:, None]))
        levels = decibels(np.add.reduceat(energy, design.bands, axis=1)[:, :-1] / max(heard.seconds, 0.1))
    if np.median(coherence.real.min(axis=(1, 2))) > _COPIES:
        return replace(heard, defect="The array's channels are copies of one. Record its raw channels."), None
    return heard, Beam(array, stream, levels, coherence)


def referenced(stream: Stream, reference: int) -> Stream:
    """Each channel's cells are weighted by their share of its power and the reference's. The reference falls silent."""
    if not 1 < stream.channels >= reference:
        defect = f"The recording has no channel {max(2, reference)}, which a reference microphone needs."
        return _unusable(stream, f"{defect} Check the recorder.")
    energy = np.zeros(stream.channels)

    def apply(spectra: np.ndarray) -> np.ndarray:
        power = frames.powers(spectra := np.ascontiguousarray(spectra))
        np.add(energy, power[2:].sum(axis=(0, 2)), out=energy)  # an offset is in the first two bins
        masks = (power / (power + power[:, reference - 1, None] + _TINY)) ** _SHARPNESS
        masks[:, reference - 1] = 0
        return spectra * masks

    heard = frames.filtered(stream, range(1, stream.channels + 1), apply, stream.channels)
    if energy[reference - 1] < _DEAD**2 * energy.max():  # it may well be far quieter than one at the machine
        return replace(
            heard, defect=f"The reference microphone on channel {reference} is dead. Check it and its cable."
        )
    return heard


def _dead(energy: np.ndarray, channels: list[int]) -> str | None:
    dead = [str(channel) for channel, own in zip(channels, energy, strict=True) if own < _DEAD * energy.max()]
    if not dead:
        return None
    if len(dead) == len(channels) - 1 > 1:
        loudest = channels[energy.argmax()]
        return f"The array's channel {loudest} is far louder than the others. It is faulty, or they are dead."
    which = f"microphones on channels {', '.join(dead)} are" if dead[1:] else f"microphone on channel {dead[0]} is"
    return f"The array's {which} dead. Check the board, and that nothing covers it."


def _unusable(stream: Stream, defect: str) -> Stream:
    return replace(Stream.of(next(stream.rows([1])), stream.rate), defect=defect)
