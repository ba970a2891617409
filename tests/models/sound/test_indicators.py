import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.sound.vibration.indicators import measure
from models.sound.vibration.zones import VelocityLimits
from tests.support import heard, saved

LIMITS = VelocityLimits(group=2, support="rigid")


def sine(velocity, hertz, seconds=1.0, rate=5_120, phase=0.3):
    """In g, of a velocity in mm/s RMS."""
    time = np.arange(round(seconds * rate)) / rate
    return 2**0.5 * velocity * 2 * np.pi * hertz / 9_806.65 * np.sin(2 * np.pi * hertz * time + phase)


def measured(samples, rate=5_120, rpm=None, limits=LIMITS, kind="accelerometer", unit="g"):
    return measure(heard(saved(samples, rate, subtype="FLOAT"), kind=kind, unit=unit), rpm, limits)


@given(st.floats(1.01, 2.99), st.sampled_from([0.4, 0.64, 1.0, 9.0]), st.floats(0, 6.3))
def test_a_sine_has_its_velocity_whatever_the_gravity_and_drift(decades, seconds, phase):
    samples = sine(3.0, 10**decades, seconds, phase=phase)
    (axis,) = measured(samples + 1 + np.linspace(0, 0.2, len(samples)), rpm=60 * 10**decades).indicators
    assert (axis.velocity_rms, axis.velocity_1x, axis.warning) == (pytest.approx(3, 0.02), pytest.approx(3, 0.02), None)


def test_a_sine_has_its_acceleration_by_either_kind_of_sensor():
    rms = 4 * 2 * np.pi * 83 / 9_806.65
    inches = sine(4, 83) / rms * 4 / 25.4
    for (axis,) in (measured(sine(4, 83)).indicators, measured(inches, kind="velocity", unit="in/s").indicators):
        figures = axis.velocity_rms, axis.acceleration_rms, axis.acceleration_peak, axis.crest_factor, axis.kurtosis
        assert figures == pytest.approx((4, rms, rms * 2**0.5, 2**0.5, 1.5), rel=0.02)


def test_orders_are_found_though_the_shaft_slips_and_other_lines_stand_near():
    samples = sine(3, 24.4) + sine(1, 48.8) + sine(2, 35) + sine(9, 5) + sine(9, 1_200)
    (axis,) = measured(samples, rpm=1_500).indicators
    assert (axis.velocity_1x, axis.velocity_2x, axis.velocity_rms) == pytest.approx((3, 1, 14**0.5), rel=0.02)


def test_the_envelope_is_the_swing_of_a_modulated_resonance():
    time = np.arange(25_600) / 25_600
    samples = (1 + 0.5 * np.sin(2 * np.pi * 87 * time)) * np.sin(2 * np.pi * 3_100.5 * time) + sine(5, 25, 1, 25_600)
    assert measured(samples, 25_600).indicators[0].envelope_rms == pytest.approx(0.5 / 2**0.5, rel=0.02)


def test_a_slow_machine_is_measured_from_2_hz():
    fast, slow = (measured(sine(5, 5, 4), rpm=rpm) for rpm in (1_500, 300))
    assert (fast.zone, slow.zone, slow.velocity) == ("A", "D", pytest.approx(5, rel=0.02))


@pytest.mark.parametrize(("velocity", "zone"), [(1.3, "A"), (1.5, "B"), (2.9, "C"), (4.6, "D")])
def test_the_highest_axis_gives_the_zone_and_a_dead_one_hides_nothing(velocity, zone):
    assert measured(np.column_stack([sine(0, 25), sine(0.01, 25), sine(velocity, 25)])).zone == zone


@pytest.mark.parametrize(("seconds", "rate", "remedy"), [(2, 400, "at 2,560 Hz"), (0.1, 25_600, "for 0.4 s")])
def test_a_record_that_lacks_some_of_the_band_says_so_and_gets_only_a_sure_zone(seconds, rate, remedy):
    calm, rough = (measured(sine(velocity, 90, seconds, rate), rate) for velocity in (3, 9))
    assert (calm.zone, rough.zone) == (None, "D")
    assert remedy in calm.warning
    assert measured(sine(3, 90, seconds, rate), rate, limits=VelocityLimits(boundaries=(1, 2, 4))).zone == "C"


def test_a_microphone_has_none():
    assert measure(heard(saved(sine(3, 90), 5_120)), 1_500, LIMITS) is None
