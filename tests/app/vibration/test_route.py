import csv

import pytest

from models.sound.simulator import Fault
from models.sound.vibration.simulator import as_csv, record
from tests.support import PUMP, refused

RATE = 2_560
LIMITS = {"group": 2, "support": "rigid"}


def table(take, imbalance=0.0):
    return as_csv(record(PUMP, take, 1, RATE, Fault("imbalance", imbalance)), RATE)


def bare(take, imbalance=0.0):
    """With no heading and no times."""
    return b"\n".join(line.partition(b",")[2] for line in table(take, imbalance).splitlines()[1:])


@pytest.fixture
def section(server):
    made = server.section()
    server.ok(
        "PATCH", made.path, json={"sensor": {"kind": "accelerometer"}, "velocity_limits": LIMITS, "rpm": PUMP.rpm}
    )
    return made


def test_a_route_gives_a_trend_and_an_export_with_no_model(server, section):
    answers = [section.score(table(n, n / 3), recorded_at=f"2025-0{n + 1}-03T09:00Z") for n in range(3)]
    section.score(table(9, 1), trial=True)
    assert [answer["zone"] for answer in answers] == ["A", "C", "D"]
    velocities = [[axis["velocity_rms"] for axis in answer["indicators"]] for answer in answers]

    trend = server.get(f"{section.path}/history/indicators")
    assert trend["names"] == ["horizontal", "vertical", "axial"]
    assert [bucket["values"] for bucket in trend["buckets"]] == velocities
    (whole,) = server.get(f"{section.path}/history/indicators", buckets=1, figure="velocity_1x")["buckets"]
    assert (whole["clips"], whole["values"][0]) == (3, answers[2]["indicators"][0]["velocity_1x"])

    export = server.http.get(f"{section.path}/history.csv", params={"inches": True, "status": "anomalous"})
    (row,) = csv.DictReader(export.text.splitlines())
    assert row["zone"] == "D"
    assert float(row["vertical velocity_rms (in/s)"]) == pytest.approx(velocities[2][1] / 25.4, rel=0.001)


def test_an_uploads_options_stay_with_its_clip(server, section):
    stated = {"rate": RATE, "unit": "g", "columns": "1,2"}
    asked = server.ok("POST", f"{section.path}/preview", content=bare(0), params={"unit": "g"})
    assert (asked["needs"], len(asked["columns"])) == ("rate", 3)
    refused(server.http.post(f"{section.path}/scores", content=bare(0), params={"unit": "g"}), 422, "`rate`")
    refused(server.http.post(f"{section.path}/scores", content=bare(0), params={"rate": 0}), 422, "rate")

    clips = [section.add(bare(take), **stated) for take in range(8)]
    refused(server.http.post(f"{section.path}/clips", content=bare(0), params=stated | {"rate": 5_120}), 409, "Delete")
    server.ok("PATCH", section.path, json={"sensor": {"kind": "accelerometer", "rate": 9_000, "columns": "3"}})
    section.train()
    assert server.get(f"/clips/{clips[0]['id']}/spectrogram")["seconds"] == pytest.approx(1, abs=0.01)
    assert server.http.get(f"/clips/{clips[0]['id']}/playable").content.startswith(b"RIFF")
    files = [("file", bare(take, imbalance)) for take, imbalance in ((20, 0), (21, 0.2))]
    batch = server.ok("POST", f"{section.path}/scores/batch", files=files, params=stated)
    assert [item["result"]["status"] for item in batch["items"]] == ["normal", "anomalous"]
    assert [axis["name"] for axis in batch["items"][0]["result"]["indicators"]] == ["column 1", "column 2"]


def test_a_corrected_scale_holds_from_the_next_record(server, section):
    server.ok("PATCH", section.path, json={"sensor": {"kind": "accelerometer", "unit": "g", "rate": RATE}})
    for take in range(6):
        section.add(bare(take))
    section.train()
    before = section.score(bare(9))["indicators"][0]["velocity_rms"]
    server.ok("PATCH", section.path, json={"sensor": {"kind": "accelerometer", "unit": "g", "rate": RATE, "scale": 2}})
    after = section.score(bare(9))
    assert after["indicators"][0]["velocity_rms"] == pytest.approx(2 * before, rel=0.001)
    assert after["status"] != "anomalous"
