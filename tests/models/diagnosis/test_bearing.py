import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.diagnosis.bearing import NewBearing


@given(st.integers(5, 60), st.floats(0.3, 0.95), st.floats(0, 60), st.floats(6, 200))
def test_any_real_bearing_is_taken_in_orders_and_refused_in_hertz(elements, packing, angle, turns):
    size = packing * math.sin(math.pi / elements)
    ratio = size * math.cos(math.radians(angle))
    orders = {"outer": elements / 2 * (1 - ratio), "inner": elements / 2 * (1 + ratio), "ball": (1 - ratio**2) / size}
    assert NewBearing(**orders).model_dump() == orders
    with pytest.raises(ValueError, match="in Hz"):
        NewBearing(**{part: turns * order for part, order in orders.items()})


@pytest.mark.parametrize("part", ["outer", "inner", "ball"])
def test_one_frequency_in_hertz_is_refused(part):
    orders = {"outer": 3.585, "inner": 5.415, "ball": 4.714}
    with pytest.raises(ValueError, match="in Hz"):
        NewBearing(**orders | {part: 29.93 * orders[part]})
