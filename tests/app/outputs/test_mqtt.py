import json
from collections import Counter
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote, unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from app.db.tables.notify import MqttLink
from app.outputs import reports
from app.outputs.broker import Address, Connection
from app.outputs.topics import level
from models.errors import Refusal
from tests.mosquitto import PROGRAM, Mosquitto
from tests.receiver import private_authority
from tests.recorder import DEAD
from tests.support import BEARING, Server, refused, saved, until, wav

PASSWORD = "p@ss/w#rd ü"


@pytest.fixture
def mosquitto(tmp_path, missing):
    if not PROGRAM:
        missing("needs mosquitto")
    private_authority(tmp_path)
    with Mosquitto(tmp_path, PASSWORD) as running:
        yield running


def samples(server, name):
    families = text_string_to_metric_families(server.http.get(f"{server.url}/metrics").text)
    return [sample for family in families for sample in family.samples if sample.name == f"stethos_{name}"]


def saved_password(server):
    with server.service() as service:
        return Address.parse(service.db.row(select(MqttLink.url)).url).password


def requests(server):
    return {sample.labels["route"]: sample.value for sample in samples(server, "request_seconds_count")}


def test_states_are_retained_follow_the_plant_and_come_back_after_the_brokers_restart(server, recorder, mosquitto):
    section, odd = recorder.section, "A+B #1 100%"
    server.ok("POST", "/machines", json={"name": odd, "type": "odd", "area": "Yard"})
    server.ok("POST", f"/machines/{quote(odd)}/sections", json={"name": "+"})
    server.ok("PUT", "/admin/mqtt", json={"url": mosquitto.url})
    try:
        last = recorder.send(12, lambda take: wav(take, fault=BEARING))[-1]
        diagnosis = f"/alarms/{server.get(section.path)['alarm_id']}/diagnosis"

        def caught_up():  # the diagnosis follows the scores, and the broker follows both
            wanted = {"summary": server.get(diagnosis)["summary"], "score": round(last["score"], 3)}
            return wanted.items() <= (now := mosquitto.state(section.machine)).items() and now

        state = until(caught_up)
        assert (state["state"], state["threshold"]) == ("alarm", last["threshold"])
        assert diagnosis == f"/alarms/{state['alarm_id']}/diagnosis"
        until(lambda: server.get("/admin/mqtt")["state"] == "connected")

        its = {"machine": section.machine, "section": "00"}
        assert [s.labels for s in samples(server, "section_state") if s.value and its.items() < s.labels.items()] == [
            its | {"state": "alarm"}
        ]
        assert [s.value for s in samples(server, "section_score") if s.labels == its] == [state["score"]]
        times = [s.value for s in samples(server, "section_last_clip_timestamp_seconds") if s.labels == its]
        assert times == [pytest.approx(datetime.fromisoformat(last["recorded_at"]).timestamp(), abs=0.01)]

        topic = "stethos/A%2BB %231 100%25/%2B/state"
        retained = until(lambda: "stethos/status" in (now := mosquitto.retained()) and now)  # it comes last
        assert json.loads(retained[topic])["machine"] == odd
        entities = [
            json.loads(payload)
            for at, payload in retained.items()
            if at.startswith("homeassistant/") and topic in payload
        ]
        assert {entity["name"] for entity in entities} == {"State", "Score", "Diagnosis", "Alarm"}
        assert {retained[entity["availability_topic"]] for entity in entities} == {"online"}

        mosquitto.__exit__()
        assert until(lambda: server.get("/admin/mqtt")["error"])
        mosquitto.__enter__()
        until(lambda: mosquitto.state(section.machine).get("state") == "alarm")
        server.ok("DELETE", f"/machines/{quote(odd)}")
        until(lambda: not any("A%2BB" in at + payload for at, payload in mosquitto.retained().items()))
    finally:
        assert server.ok("PUT", "/admin/mqtt", json={"url": None})["state"] == "off"
    until(lambda: mosquitto.retained() == {})


def test_several_processes_publish_once_take_over_from_each_other_and_count_all_requests(tmp_path, mosquitto):
    url = f"mqtts://plant:{quote(PASSWORD, safe='')}@127.0.0.1:{mosquitto.tls_port}"
    server = Server(tmp_path / "data", "api", "--workers", "2", mqtt_url=url)
    server.env["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    with server, mosquitto.heard() as heard:
        section = server.section()
        until(lambda: mosquitto.state(section.machine))
        for _ in range(3):
            section.score(DEAD)
        until(lambda: mosquitto.state(section.machine)["state"] == "sensor fault")
        refused(server.http.put("/admin/mqtt", json={"url": mosquitto.url}), 409, "STETHOS_MQTT_URL")
        for _ in range(20):
            server.http.get("/machine-types", headers={"Connection": "close"})
        until(lambda: requests(server).get("list_machine_types") == 20)  # a request is counted after its answer
        assert {count for (topic, _), count in Counter(heard).items() if topic != "marker"} == {1}

        broker = ("127.0.0.1", mosquitto.tls_port)
        [publisher] = server.processes(lambda process: broker in [link.raddr for link in process.net_connections()])
        publisher.kill()
        until(lambda: [payload for at, payload in heard if at == "stethos/status"] == ["online", "offline", "online"])
    until(lambda: mosquitto.retained()["stethos/status"] == "offline")
    assert "p@ss" not in unquote(server.log.read_text())


def test_a_broker_that_cannot_be_used_says_why_and_its_password_stays_secret(server, mosquitto):
    body = {"url": f"mqtts://127.0.0.1:{mosquitto.tls_port}", "username": "plant"}
    refused(server.http.put("/admin/mqtt", json={"url": "http://127.0.0.1"}), 422, "mqtt://")
    server.ok("PUT", "/admin/mqtt", json=body | {"password": PASSWORD})
    try:
        assert "not trusted" in until(lambda: server.get("/admin/mqtt")["error"])
        assert "not trusted" in server.get("/status")["notices"][0]["text"]
        before = server.get("/admin/audit", newest=True, limit=1)
        assert server.ok("PUT", "/admin/mqtt", json=body)["state"] == "failing"  # nothing changed
        assert server.get("/admin/audit", newest=True, limit=1) == before
        server.ok("PUT", "/admin/mqtt", json=body | {"url": f"{body['url']}/plant-a"})
        assert saved_password(server) == PASSWORD
        server.ok("PUT", "/admin/mqtt", json=body | {"url": mosquitto.url})
        assert saved_password(server) is None
        assert "p@ss" not in unquote(f"{before} {server.get('/admin/mqtt')} {server.log.read_text()}")
    finally:
        server.ok("PUT", "/admin/mqtt", json={"url": None})


def test_the_latest_vibration_goes_into_the_state_and_the_metrics(server):
    section = server.section()
    sensor = {"sensor": {"kind": "accelerometer", "unit": "g"}, "velocity_limits": {"group": 2, "support": "rigid"}}
    server.ok("PATCH", section.path, json=sensor)
    for peak, hour, trial in ((0.16, 10, False), (0.02, 9, False), (0.5, 10, True)):  # the weaker one is late
        tone = peak * np.sin(2 * np.pi * 50 * np.arange(64_000) / 16_000) + np.random.default_rng(0).normal(
            0, 1e-3, 64_000
        )
        section.score(saved(tone, subtype="FLOAT"), recorded_at=f"2026-01-01T{hour:02}:00:00Z", trial=trial)
    velocity = pytest.approx(0.16 * 9_807 / (2 * np.pi * 50) / np.sqrt(2), rel=0.03)
    with server.service() as service, service.db.read() as db:
        [report] = [report for report in reports.of_all(service, db) if report.machine == section.machine]
    state = json.loads(report.model_dump_json())
    assert (state["zone"], state["velocity_rms"], state["indicators"][0]["velocity_rms"]) == ("C", velocity, velocity)
    for name, value in (("section_zone", 3), ("section_velocity_rms", velocity)):
        assert [s.value for s in samples(server, name) if s.labels["machine"] == section.machine] == [value]


def test_a_wrong_password_is_named(tmp_path, mosquitto, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    connection = Connection(Address.parse(f"mqtts://plant:wrong@127.0.0.1:{mosquitto.tls_port}"), "test")
    assert "password" in until(lambda: connection.error)
    connection.close({})


def test_a_broker_that_drops_messages_is_not_working_and_gets_all_once_it_may(mosquitto, monkeypatch):
    monkeypatch.setattr("app.outputs.broker._ECHO", 0.3)
    assert mosquitto.retained() == {}  # only once it answers does it take the signal
    mosquitto.allow("read")
    speeds, states = [], {"stethos/P/00/state": "{}"}
    connection = Connection(Address.parse(mosquitto.url), "test", {"+/speed": lambda *message: speeds.append(message)})

    def update():
        connection.check()
        connection.retain(states)
        return connection

    try:
        until(lambda: update().error)
        assert "does not pass" in connection.error
        assert not connection.working
        mosquitto.allow("readwrite")
        until(lambda: update().working)
        until(lambda: update() and mosquitto.retained() == states)
        connection.retain({"stethos/P/speed": "1450"})
        assert until(lambda: speeds) == [("P/speed", b"1450", False)]
    finally:
        connection.close({})


@given(st.text(min_size=1))
def test_any_name_is_one_topic_level_and_can_be_read_back(name):
    assert not set(level(name)) & set("/+#\0")
    assert unquote(level(name)) == name


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_credentials_survive_the_address(username, password):
    address = replace(Address.parse("mqtts://[::1]:1/plant/a"), username=username, password=password)
    assert Address.parse(address.whole) == address
    assert (address.prefix, address.url) == ("plant/a", "mqtts://[::1]:1/plant/a")


@pytest.mark.parametrize(
    "url",
    ["broker", "mqtt://", "mqtt://a:99999", "mqtt://u:se/cret@a", "mqtt://u:12/cret@a", "mqtt://a/+", "mqtt://a..b"],
)
def test_a_wrong_address_is_refused_without_being_quoted(url):
    with pytest.raises(Refusal, match="mqtts://") as refusal:
        Address.parse(url)
    assert "cret" not in str(refusal.value)
