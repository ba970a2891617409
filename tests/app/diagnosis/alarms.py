from tests.recorder import faulty


def raised(recorder, make=faulty):
    """The path of a new alarm. No clip follows the one that raises it, so its diagnosis depends on no timing."""
    known = len(recorder.alarms)
    for _ in range(20):
        recorder.send(1, make)
        if len(alarms := recorder.alarms) > known:
            return f"/alarms/{alarms[-1]['id']}"
    raise AssertionError("No alarm was raised.")
