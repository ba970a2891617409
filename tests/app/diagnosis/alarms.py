import io
from datetime import UTC, datetime, timedelta

import numpy as np

from tests.models.diagnosis.sounds import shaking
from tests.recorder import faulty


def raised(recorder, make=faulty):
    """The path of a new alarm. No clip follows the one that raises it, so its diagnosis depends on no timing."""
    known = len(recorder.alarms)
    for _ in range(20):
        recorder.send(1, make)
        if len(alarms := recorder.alarms) > known:
            return f"/alarms/{alarms[-1]['id']}"
    raise AssertionError("No alarm was raised.")


def shaken(server, velocities=(3, 6, 9, 13, 18)):
    """A section with no model, whose monthly records hold so many mm/s of imbalance. Gives it and its alarm's path."""
    section = server.section()
    sensor, limits = {"kind": "accelerometer", "unit": "g"}, {"group": 2, "support": "rigid"}
    server.ok("PATCH", section.path, json={"sensor": sensor, "velocity_limits": limits, "rpm": 740})
    for month, velocity in enumerate(velocities):
        axes = [shaking({1: share * velocity, 2: 0.2}, 740, 2_560, 1.6, month + n) for n, share in enumerate((0.4, 1))]
        table = np.column_stack([np.arange(4_096) / 2_560, *axes])
        np.savetxt(file := io.BytesIO(), table, "%.7f", ",", header="time,x,y", comments="")
        section.score(
            file.getvalue(), recorded_at=(datetime.now(UTC) - timedelta(30 * (len(velocities) - 1 - month))).isoformat()
        )
    (alarm,) = server.get("/alarms", machine=section.machine)["items"]
    return section, f"/alarms/{alarm['id']}"
