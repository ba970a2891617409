from dataclasses import replace

import pytest

from models.diagnosis.signature import Signature
from models.sound.simulator import Fault
from tests.models.diagnosis.sounds import PUMP, excerpt, healthy, pump, strikes

FASTER = replace(PUMP, speed=1.15)


def signature(sound, rpm=None):
    return Signature.of(excerpt(sound, rpm), healthy() + healthy(FASTER))


@pytest.mark.parametrize(("fault", "other"), [("bearing", "leak"), ("leak", "bearing")])
def test_a_fault_is_like_itself_at_another_speed_and_strength(fault, other):
    known = signature(pump(40, Fault(fault)))
    assert signature(pump(41, Fault(fault, 0.7), FASTER)).likeness(known)
    assert not signature(pump(42, Fault(other))).likeness(known)


def test_neither_healthy_sound_nor_gain_is_like_anything():
    assert not signature(pump(40)).likeness(signature(pump(40)))
    assert not signature(4 * pump(40)).likeness(signature(4 * pump(41)))


def test_one_resonance_struck_in_another_rhythm_is_another_fault():
    outer, again, inner = (
        signature(pump(number) + 2 * strikes(order), PUMP.rpm) for number, order in enumerate((3.57, 3.55, 5.43), 40)
    )
    assert outer.likeness(again)
    assert not outer.likeness(inner)
