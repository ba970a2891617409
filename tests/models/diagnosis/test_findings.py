from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.diagnosis.bearing import Bearing
from models.diagnosis.comparison import Comparison, Excerpt
from models.diagnosis.diagnose import findings
from models.diagnosis.findings import PARTS, Finding
from models.diagnosis.messages import described, headline
from models.diagnosis.plots import Plots
from models.diagnosis.signature import Signature
from models.diagnosis.spectra import Resolution, Spectra
from models.sound.simulator import BEARING, Fault, Machine
from tests.models.diagnosis.sounds import PUMP, SECONDS, SHAFT, excerpt, found, healthy, kinds, pump, strikes, tone

NAMES = set(PARTS.values())
DEFECTS = {"outer": None, "inner": 1.0, "ball": 0.4}  # how often a turn each passes the load zone


def defect(part, speed=1.0):
    return strikes(speed * BEARING[part], DEFECTS[part] and speed * DEFECTS[part])


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(
    ("fault", "kind", "meaning"),
    [
        ("bearing", "outer race", "outer race"),
        ("imbalance", "modulation", "imbalance"),
        ("leak", "hiss", "leak"),
        ("sticking", "bursts", "sticking"),
    ],
)
def test_the_simulators_faults_are_named(seed, fault, kind, meaning):
    machine = Machine("rotating", seed)
    sounds = [pump(number, Fault(fault), machine) for number in range(40, 46)]
    first, *others = found(*sounds, rpm=machine.rpm, normal=healthy(machine, machine.rpm))
    assert first.kind == kind
    assert meaning in first.suggestion
    assert not any(other.names_a_part or other.suggestion == "misalignment" for other in others)


@pytest.mark.parametrize("kind", ["rotating", "reciprocating", "impulsive"])
def test_healthy_sound_is_nothing_specific(kind):
    machine = Machine(kind, 1)
    each = [found(pump(n, None, machine), rpm=machine.rpm, normal=healthy(machine, machine.rpm)) for n in range(20, 30)]
    assert {headline(some) for some in each} == {"Nothing specific"}


@pytest.mark.parametrize("slip", [0.982, 1, 1.018])
@pytest.mark.parametrize("part", PARTS)
def test_each_part_is_named_within_the_slip(part, slip):
    first = found(pump() + defect(part, slip))[0]
    assert first.kind == PARTS[part]
    assert first.hertz == pytest.approx(slip * BEARING[part] * SHAFT, abs=0.3)
    assert part == "outer" or first.sidebands == pytest.approx(slip * DEFECTS[part] * SHAFT, abs=0.6)


@pytest.mark.parametrize("error", [0.93, 0.96, 1.05, 1.08])
@pytest.mark.parametrize("part", PARTS)
def test_a_wrong_speed_names_no_other_part(part, error):
    """An inner race's sidebands then lie where the other parts' frequencies are expected."""
    assert NAMES & set(kinds(pump() + defect(part), rpm=error * PUMP.rpm)) <= {PARTS[part]}


def test_without_a_bearing_or_a_speed_the_rate_is_still_given():
    sound = pump() + defect("outer")
    assert headline(found(sound, bearing=None)) == "Impacts 86 times a second (3.57 times a turn)"
    assert headline(found(sound, rpm=None)) == "Impacts 86 times a second"


@pytest.mark.parametrize("order", [1, 7])
def test_what_turns_with_the_shaft_is_no_bearing_though_one_is_near(order):
    first = found(pump() + strikes(order), bearing={"outer": 7.092, "inner": 8.908, "ball": 8.395})[0]
    assert (first.kind, round(first.order)) == ("impacts", order)


@pytest.mark.parametrize("error", [0.99, 1.01])
def test_impacts_once_a_turn_are_no_bearing_though_the_speed_is_a_little_out(error):
    first = found(pump() + strikes(1), rpm=error * PUMP.rpm, bearing={"outer": 7.092, "inner": 8.908, "ball": 8.395})[0]
    assert (first.kind, round(first.order)) == ("impacts", 1)


def test_a_buzz_at_twice_the_mains_is_no_bearing():
    first = found(pump() + strikes(100 / SHAFT), bearing=BEARING | {"outer": 101 / SHAFT})[0]
    assert (first.kind, first.suggestion) == ("impacts", "an electrical fault")


def test_two_parts_that_fit_equally_are_neither_named():
    assert kinds(pump() + defect("outer"), bearing=BEARING | {"ball": 3.6})[0] == "impacts"


def test_impacts_that_it_always_had_are_no_finding():
    normal = [excerpt(pump(number) + defect("outer")) for number in range(6)]
    assert found(pump() + defect("outer"), normal=normal) == []


def test_a_name_needs_agreement_between_clips():
    outer, inner = ([pump(number) + defect(part) for number in range(50, 53)] for part in ("outer", "inner"))
    quiet = [pump(number) for number in range(60, 65)]
    assert not NAMES & set(kinds(*outer, *inner))
    assert kinds(outer[0], *quiet) == []
    assert [(finding.kind, finding.clips) for finding in found(*outer, *quiet)] == [("outer race", 3)]


@pytest.mark.parametrize(("order", "meaning"), [(1, "imbalance"), (2, "misalignment")])
def test_a_tone_at_a_low_order_has_its_usual_meaning(order, meaning):
    first = found(pump() + tone(order * SHAFT, 5))[0]
    assert (first.kind, round(first.order), first.suggestion) == ("tone", order, meaning)


def test_a_tone_comes_with_its_harmonics_or_its_sidebands():
    (whine,) = found(pump() + sum(tone(1_530 * harmonic, 0.4) for harmonic in (1, 2, 3)))
    assert (round(whine.hertz), whine.harmonics) == (1_530, [1, 2, 3])
    normal = [excerpt(pump(number) + tone(2_700)) for number in range(6)]
    (gear,) = found(pump() + tone(2_700) + tone(2_700 - 90, 0.1) + tone(2_700 + 90, 0.1), normal=normal)[-1:]
    assert (gear.kind, round(gear.hertz), round(gear.sidebands)) == ("tone", 2_700, 90)


@pytest.mark.parametrize("decibels", [-8, 8])
def test_gain_is_only_a_level(decibels):
    (finding,) = found(pump() * 10 ** (decibels / 20))
    assert (finding.kind, finding.band) == ("level", None)
    assert finding.decibels == pytest.approx(decibels, abs=2)


def test_a_change_of_speed_is_heard_and_moves_the_bearings_frequencies():
    faster = replace(PUMP, speed=1.1)
    (finding,) = found(pump(machine=faster))
    assert (finding.kind, finding.speed) == ("speed", pytest.approx(1.1, abs=0.03))
    assert kinds(*(pump(number, Fault("bearing"), faster) for number in range(50, 56)))[0] == "outer race"


@pytest.mark.parametrize("rate", [16_000, 44_100, 192_000])
def test_the_sample_rate_does_not_matter(rate):
    comparison = Comparison.among(excerpt(PUMP.record(50, SECONDS, rate, Fault("bearing")), rate=rate), healthy())
    assert findings([comparison], Bearing.listed(BEARING))[0].kind == "outer race"


def _odd(kind, rng, length):
    if kind == "click":
        return np.eye(1, length, length // 2)[0]
    if kind == "square":
        return np.sign(np.sin(np.arange(length) * rng.uniform(0.001, 3)))
    return rng.normal(0, 10.0 ** rng.integers(-6, 5), length) * (
        np.arange(length) < length // 3 if kind == "gap" else 1
    )


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(st.sampled_from(["noise", "click", "square", "gap"]), st.floats(0.85, 2.5)), min_size=2, max_size=4
    ),
    st.sampled_from([4_000, 11_025, 22_050]),
    st.sampled_from([None, 0.01, 30.0, 1_500.0, 1e6]),
    st.sampled_from([0.001, 3.6, 1_000]),
    st.integers(0, 99),
)
def test_any_sound_and_setting_give_finite_figures(sounds, rate, rpm, order, seed):
    rng, resolution = np.random.default_rng(seed), Resolution.common(rate, min(seconds for _, seconds in sounds), rpm)
    clip, *normal = (Excerpt(Spectra(_odd(kind, rng, int(s * rate)), rate, resolution), rpm) for kind, s in sounds)
    comparison, bearing, signature = (
        Comparison.among(clip, normal),
        Bearing.listed(BEARING | {"outer": order}),
        Signature.of(clip, normal),
    )
    some = findings([comparison], bearing)
    for result in (*some, signature, Plots.of([comparison], some, bearing)):
        assert not any(word in repr(result) for word in ("nan", "inf"))
    assert 0 <= signature.likeness(signature) <= 1


@pytest.mark.parametrize("hertz", [99.6, 99.8, 100.2, 100.4, 120.3])
@pytest.mark.parametrize("rpm", [1_500, 2_985])
def test_hum_is_electrical_though_the_grid_strays(hertz, rpm):
    hum = Finding(kind="tone", hertz=hertz, order=60 * hertz / rpm, decibels=9, harmonics=[1])
    assert described([hum])[0].suggestion == "an electrical fault"


def test_hum_is_heard_as_such():
    (hum,) = found(pump() + tone(100.2, 4), rpm=1_500)
    assert (hum.suggestion, "twice the mains" in hum.text) == ("an electrical fault", True)


@pytest.mark.parametrize("part", PARTS)
def test_a_clearly_damaged_part_is_named_with_no_baseline(part):
    (finding,) = found(pump() + 2 * defect(part), normal=[])
    assert (finding.kind, finding.compared) == (PARTS[part], False)


@pytest.mark.parametrize("kind", ["rotating", "reciprocating", "impulsive"])
def test_with_no_baseline_nothing_is_named_in_healthy_sound(kind):
    machine = Machine(kind, 1)
    assert not any(found(pump(number, None, machine), rpm=machine.rpm, normal=[]) for number in range(5))


@pytest.mark.parametrize("error", [0.99, 1, 1.01])
def test_a_race_beside_a_harmonic_of_the_shaft_is_told_from_it(error):
    options = {"rpm": error * PUMP.rpm, "bearing": {"outer": 3.048, "inner": 4.95, "ball": 3.984}, "normal": []}
    assert kinds(pump() + 2 * strikes(4.95, 1), **options) == ["inner race"]
    assert kinds(pump() + 2 * strikes(1), **options) == kinds(pump() + 2 * strikes(5, 1), **options) == []


def test_of_several_bearings_the_damaged_one_is_named_on_its_own_shaft():
    geared = {"outer": 7.092, "inner": 8.908, "ball": 8.395, "ratio": 0.37, "part_number": "ZA-2115"}
    first = found(pump() + strikes(0.37 * 7.092), more=[geared])[0]
    assert first.text.endswith("fits the outer race of bearing ZA-2115 on the shaft at 0.37 times the speed")
    assert found(pump() + defect("inner"), more=[geared])[0].text.endswith("fits the inner race of the bearing")
