import numpy as np
import pytest

from models.detectors import Density
from models.sound.audio import Audio
from models.views.spectral import HALVES, Spectral

# A weighted mean of each embedding of one sound. If one changes, raise its version too: stored models hold the old.
PINNED = {
    "fingerprint@2": -3.902,
    "treble@1": 3.661,
    "peaks@2": -1.39,
    "events@2": -5.156,
    "falls@2": 7.876,
    "impacts@1": 5.435,
    "joint@2": -0.282,
    "loudness@2": -1.055,
    "highs@2": 6.174,
    "halves@2": -9.577,
}


def test_an_embedding_changes_only_with_its_version():
    time = np.arange(3 * 48_000) / 48_000
    noise = np.random.RandomState(0).normal(size=len(time))  # the generator whose numbers never change
    samples = 0.02 * noise * (1 + (time * 23 % 1 < 0.05)) + 0.05 * np.sin(2 * np.pi * 440 * time)
    spectral = Spectral(48_000)
    sound = spectral.listen(Audio(samples.astype(np.float32), 48_000))
    found = {key: embed(sound.windows(3)[0]) for key, embed in spectral.embedders(spectral.views(Density())).items()}
    found[HALVES] = spectral.halves(sound)
    means = {key: np.average(values.ravel(), weights=range(1, values.size + 1)) for key, values in found.items()}
    assert means == pytest.approx(PINNED, abs=0.005)
