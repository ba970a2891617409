import numpy as np
import pytest

from models.detectors import Density
from models.sound.audio import Audio, encode
from models.views.spectral import HALVES, Spectral
from tests.support import fitted, heard, recording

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
    sound = spectral.features(Audio(samples.astype(np.float32), 48_000))
    found = {key: embed(sound.windows(3)[0]) for key, embed in spectral.embedders(spectral.views(Density())).items()}
    found[HALVES] = spectral.halves(sound)
    means = {key: np.average(values.ravel(), weights=range(1, values.size + 1)) for key, values in found.items()}
    assert means == pytest.approx(PINNED, abs=0.005)


def test_a_whole_verdict_changes_only_with_a_version():
    def noise(seed, whistle=0.0):
        time = np.arange(32_000) / 16_000
        random = np.random.RandomState(seed)
        hum = random.uniform(0.04, 0.05) * np.sin(2 * np.pi * 440 * time)
        return encode(0.02 * random.normal(size=len(time)) + hum + whistle * np.sin(2 * np.pi * 3_000 * time))

    model = fitted([recording(noise(seed)) for seed in range(24)])
    assert model.manifest.sections["P/00"].feature_versions[-2:] == ["quality@4", "fit@8"]
    healthy, faulty = (model.judge("P/00", heard(noise(100, whistle))) for whistle in (0, 0.01))
    assert (healthy.status, faulty.status) == ("normal", "anomalous")
    assert (healthy.score, faulty.score, faulty.threshold) == pytest.approx((0.061, 6.722, 1), abs=0.005)
    assert faulty.explanation.drift == pytest.approx([-0.1, 0, 0.2, 0, 0, 1.2, 0, 0], abs=0.11)
    assert [(band.low, band.decibels) for band in faulty.explanation.bands] == [(2_629, 5.5)]
