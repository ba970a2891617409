import weakref

import numpy as np

from app.infra.cache import Cache


def test_a_value_is_kept_while_it_is_used_and_freed_once_it_is_not():
    clock = [0]
    cache = Cache(lambda: clock[0])
    value = weakref.ref(cache.get("key", lambda: np.ones(3), len))
    for clock[0] in (500, 1_000):
        assert cache.get("key", lambda: np.zeros(3), len) is value()
    clock[0] = 1_700
    cache.expire()
    assert value() is None


def test_the_least_recently_used_value_makes_room_and_none_that_is_empty_or_too_large_is_kept():
    cache, computed = Cache(), []
    megabytes = {"a": 40, "b": 40, "c": 40, "x": 100, "0": 0}
    for key in "abacabxx00a":
        assert cache.get(key, lambda key=key: computed.append(key) or key, lambda key: megabytes[key] << 20) == key
    assert "".join(computed) == "abcbxx00"
