import pytest

from tests.support import refused


def test_a_section_keeps_its_sensor_and_limits(server):
    path = server.section().path
    assert server.get(path)["sensor"]["kind"] == "microphone"
    settings = {
        "sensor": {"kind": "accelerometer", "unit": "m/s^2"},
        "velocity_limits": {"group": 2, "support": "rigid"},
    }
    server.ok("PATCH", path, json=settings)
    server.ok("PATCH", path, json={"rpm": 1_480})
    section = server.get(path)
    assert (section["sensor"]["kind"], section["sensor"]["unit"]) == ("accelerometer", "m/s²")
    assert section["zone_boundaries"] == [1.4, 2.8, 4.5]
    assert server.ok("PATCH", path, json={"velocity_limits": {"boundaries": [1, 2, 3]}})["zone_boundaries"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"sensor": {"kind": "accelerometer", "unit": "mm/s"}}, "m/s²"),
        ({"sensor": {"kind": "accelerometer", "unit": "furlongs"}}, "in/s"),
        ({"sensor": {"unit": "g"}}, "kind"),
        ({"sensor": {"kind": "velocity"}, "reference_channel": 2}, "microphones"),
        ({"velocity_limits": {"group": 2}}, "support"),
        ({"velocity_limits": {"boundaries": [3, 2, 4]}}, "rising"),
    ],
)
def test_settings_that_contradict_themselves_are_refused(server, settings, word):
    refused(server.http.patch(server.section().path, json=settings), 422, word)
