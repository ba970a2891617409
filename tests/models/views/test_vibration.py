import numpy as np
import pytest

from models.detectors import Density
from models.recipes import Choice
from models.scoring.artifacts import Artifacts
from models.scoring.model import Model
from models.sound.audio import Audio
from models.sound.sensor import Sensor
from models.training.pipeline import train
from models.training.refit import Job
from models.views.vibration import spectral_of
from tests.support import fitted, heard, recording, saved

SENSOR = {"kind": "accelerometer", "unit": "g"}


def record(take, seconds=2.0, rate=12_800, hertz=12.3, velocity=1.0, gain=1.0, noise=0.05):
    """A shaft's line, in mm/s, under noise in g."""
    rng, time = np.random.default_rng(take), np.arange(round(seconds * rate)) / rate
    line = velocity * rng.normal(1, 0.05) * 2**1.5 * np.pi * hertz / 9_806.65
    samples = line * np.sin(2 * np.pi * hertz * time + rng.uniform(0, 6)) + rng.normal(0, noise, len(time))
    return saved(gain * samples, rate, subtype="FLOAT")


def recordings(**facts):
    return [recording(record(take, **facts), sensor=Sensor(**SENSOR)) for take in range(20)]


def judged(model, take=100, **facts):
    return model.judge("P/00", heard(record(take, **facts), **SENSOR))


@pytest.fixture(scope="module")
def model():
    return fitted(recordings())


def test_imbalance_far_below_hearing_is_flagged_in_its_band(model):
    assert sum(judged(model, take).status != "normal" for take in range(100, 120)) <= 2
    verdict = judged(model, velocity=3)
    assert verdict.status == "anomalous"
    assert any(band.low < 12.3 < band.high and band.decibels > 6 for band in verdict.explanation.bands)


def test_an_embedding_changes_only_with_its_version():
    time = np.arange(5_120) / 2_560
    samples = 0.02 * np.random.RandomState(0).normal(size=len(time)) + 0.03 * np.sin(2 * np.pi * 24.6 * time)
    spectral = spectral_of(2_560, Sensor(**SENSOR))
    (window,) = spectral.features(Audio(samples.astype(np.float32), 2_560)).windows(2)
    found = {view.key: view.embed(window).ravel() for view in spectral.views(Density())}
    means = {key: np.average(values, weights=range(values.size, 0, -1)) for key, values in found.items()}
    assert means == pytest.approx(
        {"spectrum@1": -54.736, "velocity@1": -14.498, "velocity_level@1": -2.553, "level@1": -9.654}, abs=0.005
    )


def test_level_alone_counts(model):
    assert judged(model, gain=2).status == "anomalous"


def test_a_machine_at_rest_is_no_dead_microphone(model):
    assert judged(model, velocity=0, noise=0.0001).status == "off"


def test_a_logger_may_run_off_its_rate_but_not_lose_its_band_or_length(model):
    assert judged(model, rate=12_400).score is not None
    assert "bandwidth" in judged(model, rate=6_400).reason
    assert "too short" in judged(model, seconds=0.3).reason


@pytest.mark.parametrize(
    "facts",
    [
        {"seconds": 0.1, "rate": 25_600, "hertz": 50},
        {"seconds": 0.64, "rate": 2_560, "noise": 0.01},
        {"seconds": 10, "rate": 100, "hertz": 3, "noise": 0.0002},
        {"seconds": 0.1, "rate": 100, "hertz": 30, "noise": 0.001},
    ],
)
def test_short_and_slow_records_are_learned(facts):
    model = fitted(recordings(**facts))
    assert sum(judged(model, take, **facts).status != "normal" for take in range(100, 110)) <= 2
    assert judged(model, velocity=5, **facts).status == "anomalous"


@pytest.mark.parametrize("choice", [Choice("fusion", {"always_train": True}), Choice("autoencoder", {})])
def test_no_network_is_trained_on_vibration(choice):
    manifest = train(Job("pump", recordings(seconds=0.1, hertz=50), artifacts := Artifacts({})), choice)
    assert manifest.extractor is None
    assert manifest.admits("a microphone") == (choice.name == "fusion")
    assert judged(Model(manifest, artifacts), seconds=0.1, hertz=50, gain=3).status == "anomalous"
