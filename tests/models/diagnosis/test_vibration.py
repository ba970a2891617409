import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.diagnosis.bearing import Bearing
from models.diagnosis.comparison import Comparison, Excerpt
from models.diagnosis.diagnose import findings
from models.diagnosis.plots import Plots
from models.diagnosis.signature import Signature
from models.diagnosis.spectra import FEWEST_SAMPLES, Resolution, Spectra
from models.sound.simulator import BEARING
from tests.models.diagnosis.sounds import shaking

RATE, RPM = 2_560, 740


def axis(lines, number=0, name="x", rpm=RPM, seconds=2.0, unit="g", given=True):
    samples = shaking({1: 0.4, 2: 0.15} | lines, rpm, RATE, seconds, number, unit)
    return Excerpt(Spectra(samples, RATE, Resolution.common(RATE, seconds, rpm), unit), given * rpm, True, name)


def compared(excerpt, **options):
    return Comparison.among(excerpt, [axis({}, number, **options) for number in range(1, 5)])


@pytest.mark.parametrize(
    ("lines", "meaning"),
    [
        ({1: 2}, "imbalance"),
        ({1: 0.5, 2: 2}, "misalignment"),
        ({1: 3, 2: 2.5, 3: 2, 4: 2}, "looseness"),
        ({0.44: 2}, "oil whirl, a rub or a damaged cage"),
    ],
)
def test_a_grown_line_of_velocity_has_its_usual_meaning(lines, meaning):
    first = findings([compared(axis(lines))])[0]
    assert (first.suggestion, first.compared) == (meaning, True)


def test_healthy_vibration_is_nothing_specific_even_at_a_higher_speed():
    assert not any(findings([compared(axis({}, number))]) for number in range(10, 15))
    assert not any(finding.velocity for finding in findings([compared(axis({1: 1.2}, rpm=1.6 * RPM))]))


@pytest.mark.parametrize("unit", ["g", "mm/s"])
@pytest.mark.parametrize(("rpm", "seconds"), [(120, 8), (740, 0.64), (740, 2), (1_483, 1), (6_000, 0.1)])
def test_imbalance_is_found_and_measured_with_no_baseline(rpm, seconds, unit):
    comparison = Comparison.among(axis({1: 18}, rpm=rpm, seconds=seconds, unit=unit), [])
    (finding,) = findings([comparison])
    assert (finding.suggestion, finding.velocity) == ("imbalance", pytest.approx(18, rel=0.02))
    assert max(Plots.of([comparison], [finding], []).velocity.heard) == pytest.approx(18, rel=0.02)


def test_with_no_baseline_only_vibration_past_the_limit_is_a_finding():
    alone = [Comparison.among(axis({1: 3}, given=False), [])]
    assert findings(alone) == []
    assert findings(alone, limit=2.8)[0].suggestion == "imbalance, if the shaft turns at 740 rpm"


def test_every_axis_is_searched_and_one_fault_is_one_finding():
    each = [compared(axis({1: size}, name=name)) for name, size in (("x", 0.4), ("y", 2), ("z", 6))]
    (finding,) = findings(each)
    assert finding.text.startswith("Vibration of 6 mm/s on z at 12.3 Hz (once a turn), up 2")
    assert (Plots.of(each, [finding], []).axis, Plots.of(each, [finding], [], "y").axis) == ("z", "y")


def test_the_spectrum_and_the_waveform_are_in_g():
    plots = Plots.of([Comparison.among(axis({1: 0, 2: 0, 10: 50}), [])], [], [])
    rms = 50 * 2 * np.pi * 10 * RPM / 60 / 9_806.65
    assert 10 ** (max(plots.spectrum.heard) / 20) == pytest.approx(rms, rel=0.02)
    assert max(plots.waveform.values) == pytest.approx(2**0.5 * rms, rel=0.02)


@settings(max_examples=40)
@given(
    st.sampled_from([100, 400, 1_600, 25_600]),
    st.floats(0.085, 3),
    st.sampled_from([None, 0.01, 30.0, 1_500.0, 1e6]),
    st.integers(0, 2),
)
def test_any_rate_and_length_give_finite_figures(rate, seconds, rpm, normals):
    length, rng = max(FEWEST_SAMPLES, int(rate * seconds)), np.random.default_rng(0)
    resolution, bearings = Resolution.common(rate, length / rate, rpm), Bearing.listed(BEARING)
    records = (rng.normal(0, 0.1, length) + np.sin(np.arange(length) / 2) * (n == 0) for n in range(1 + normals))
    clip, *normal = (Excerpt(Spectra(samples, rate, resolution, "g"), rpm) for samples in records)
    some = findings([comparison := Comparison.among(clip, normal)], bearings)
    for result in (*some, Signature.of(clip, normal), Plots.of([comparison], some, bearings)):
        assert not any(word in repr(result) for word in ("nan", "inf"))
