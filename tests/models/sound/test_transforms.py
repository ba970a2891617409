import numpy as np
import pytest
import scipy

from models.sound.features import Frontend
from models.sound.spectrum import Spectrum
from models.sound.transforms import envelopes, hann, istft, stft

RATE = 16_000
TIME = np.arange(2 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=(3, 70_001)).astype(np.float32)


def test_the_stft_is_scipys():
    theirs = scipy.signal.ShortTimeFFT(hann(512), 128, RATE, phase_shift=None).stft(NOISE[0, :5_000])
    assert stft(NOISE[0, :5_000], 512, 128, padded=True) == pytest.approx(theirs.T, abs=1e-4)


@pytest.mark.parametrize("hop", [256, 128])
@pytest.mark.parametrize("length", [1, 512, 5_000])
def test_the_inverse_restores_every_channel_to_its_ends(hop, length):
    samples = NOISE[:, :length]
    np.testing.assert_allclose(istft(stft(samples, 512, hop, padded=True), hop, length), samples, atol=1e-5)


def test_a_spectrogram_is_the_same_in_chunks_and_in_a_batch():
    frontend, whole = Frontend(512, 100, None, scale="magnitude"), np.abs(stft(NOISE, 512, 100))
    np.testing.assert_allclose(frontend(NOISE), whole, atol=1e-4)
    np.testing.assert_allclose(frontend(NOISE[1]), whole[1], atol=1e-4)


def test_the_spectrum_is_scipys():
    _, theirs = scipy.signal.welch(
        NOISE - NOISE.mean(axis=1, keepdims=True), RATE, nperseg=RATE, nfft=2 * RATE, detrend=False
    )
    np.testing.assert_allclose(Spectrum.of(NOISE, RATE, 1, 4_000).power[:, 1:], theirs[:, 1:8_000], rtol=1e-3)


def test_a_spectrum_keeps_the_signals_unit_and_finds_a_tone_between_bins():
    spectrum = Spectrum.of(3 * np.sin(2 * np.pi * 440.2 * TIME) + 0.01 * NOISE[0, : len(TIME)], RATE, 1, 1_000)
    assert spectrum.power.sum() * spectrum.step == pytest.approx(3**2 / 2, rel=0.01)
    strongest = max(spectrum.peaks(0, spectrum.threshold(6)), key=lambda peak: spectrum.power[0, peak])
    assert spectrum.frequency(0, strongest) == pytest.approx(440.2, abs=0.02)


def test_an_envelope_is_its_bands_amplitude():
    def amplitude(time):
        return 2 + np.sin(2 * np.pi * 30 * time)

    samples = amplitude(TIME) * np.sin(2 * np.pi * 3_000 * TIME)
    (inside, outside), rate = envelopes(samples, RATE, [(2_000, 4_000), (500, 1_500)])
    np.testing.assert_allclose(inside, amplitude(np.arange(len(inside)) / rate), atol=1e-3)
    assert outside.max() < 1e-3
