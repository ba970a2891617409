import json
from datetime import timedelta

from paho.mqtt.publish import single

from app.api.speed_feed import SpeedFeed
from app.db.base import now
from tests.mosquitto import PROGRAM, Mosquitto
from tests.support import refused, until, wav

GEARED = "machine,type,section,rpm\nG/1,gear,motor,1500\nG/1,gear,output,300\n"
MACHINE = "/machines/G%2F1"


def ago(minutes):
    return (now() - timedelta(minutes=minutes)).isoformat()


def scored(plant, section, minutes, **params):
    path, params = f"{MACHINE}/sections/{section}/scores", {"recorded_at": ago(minutes), **params}
    return plant.ok("POST", path, 201, content=wav(minutes), params=params)


def test_a_clip_gets_the_value_of_its_moment_and_never_a_stale_one(plant):
    plant.load(GEARED)
    for minutes, reading in ((50, {"rpm": 1200}), (60, {"rpm": 1000}), (49, {"running": True}), (30, {"running": 0})):
        plant.ok("POST", f"{MACHINE}/speed", 204, json=reading | {"time": ago(minutes)})
    assert [scored(plant, "motor", minutes)["rpm"] for minutes in (61, 59, 48, 44)] == [1500, 1000, 1200, 1500]
    assert [scored(plant, "output", 48)["rpm"], scored(plant, "motor", 47, rpm=900)["rpm"]] == [240, 900]
    assert [scored(plant, "motor", minutes)["status"] for minutes in (29, 20)] == ["off", "learning"]

    assert [(r["value"], r["stale"]) for r in plant.get(f"{MACHINE}/speed").values()] == [(1200, True), (False, True)]
    assert [item["state"] for item in plant.get("/worklist")["items"]] == ["stale speed"]
    plant.ok("DELETE", f"{MACHINE}/speed")
    assert plant.get("/worklist")["items"] == []

    plant.ok("POST", f"{MACHINE}/speed", json={"rpm": 100, "section": "output", "time": ago(15), "valid_seconds": 3600})
    assert scored(plant, "motor", 1)["rpm"] == 500
    refused(plant.http.post(f"{MACHINE}/speed", json={}), 422, "`rpm`")
    refused(plant.http.post(f"{MACHINE}/speed", json={"rpm": True}), 422, "`running`")


def test_bad_and_undated_retained_messages_are_left_out_and_stop_no_other(plant, caplog):
    plant.load(GEARED)
    plant.ok("PATCH", MACHINE, json={"name": "G2"})
    feed = SpeedFeed(plant.stores)
    feed.receive("G%2F1/speed", json.dumps({"running": True, "time": now().timestamp()}).encode(), True)
    feed.receive("G%2F1/speed", b"1480.5", False)
    for topic, payload in (("G2", b"fast"), ("G2", b"\xff"), ("G2", b"NaN"), ("G3", b"1"), ("%00", b"1")):
        feed.receive(f"{topic}/speed", payload, False)
    feed.receive("G2/speed", b"7", True)
    feed.store_speeds()
    assert [reading["value"] for reading in plant.get("/machines/G2/speed").values()] == [1480.5, True]
    assert caplog.text.count("is not used") == 3


def test_speeds_come_through_a_broker(server, tmp_path, missing):
    if not PROGRAM:
        missing("needs mosquitto")
    section = server.section()
    with Mosquitto(tmp_path) as broker:
        message = json.dumps({"rpm": 1234, "time": ago(0)})
        single(f"stethos/{section.machine}/speed", message, qos=1, retain=True, hostname="127.0.0.1", port=broker.port)
        server.ok("PUT", "/admin/mqtt", json={"url": broker.url})
        try:
            until(lambda: server.get(f"/machines/{section.machine}/speed")["rpm"])
        finally:
            server.ok("PUT", "/admin/mqtt", json={"url": None})
    assert section.score(wav(0))["rpm"] == 1234
