from models.sound.simulator import Machine
from tests.recorder import Recorder, faulty, stopped
from tests.support import wav


def test_an_alarm_from_before_a_repair_teaches_the_new_baseline_nothing(server, recorder):
    recorder.send(10, faulty)
    server.ok("POST", f"{recorder.section.path}/baseline")
    server.ok("POST", f"/alarms/{recorder.alarms[0]['id']}/resolve", json={"verdict": "normal"})
    assert {clip["baseline"] for clip in server.get(f"{recorder.section.path}/clips", label="normal")["items"]} == {1}


def test_this_was_normal_is_learned_and_can_be_undone(server, recorder):
    def faster(take):
        return wav(take, Machine("rotating", 1, speed=1.4, noise_db=3))

    def refitted():
        server.succeeded(server.get("/admin/trainings", machine_type=recorder.section.type)["items"][-1])

    recorder.send(14, faster)
    (alarm,) = recorder.alarms
    server.ok("POST", f"/alarms/{alarm['id']}/resolve", json={"verdict": "normal"})
    refitted()
    assert [recorder.send(1, make)[0]["status"] for make in (faster, faulty)] == ["normal", "anomalous"]
    assert recorder.state == "healthy"
    assert server.ok("POST", f"/alarms/{alarm['id']}/reopen")["verdict"] is None
    refitted()
    assert (recorder.send(1, faster)[0]["status"], recorder.state) == ("anomalous", "alarm")


def test_a_section_learns_by_itself_and_then_stops_learning(server):
    section = server.section()
    server.ok("POST", f"{section.path}/baseline", json={"self_learning": True, "learn_days": 2})
    recorder = Recorder(section)
    for hour in range(48):
        answer = recorder.at(60 * hour, stopped if hour % 24 >= 20 else wav)
        if hour == 17:
            server.succeeded(server.get("/admin/trainings", machine_type=section.type)["items"][0])
        if hour == 18:
            assert (answer["status"], answer["score"] is not None) == ("learning", True)
    recorder.minute = 49 * 60
    recorder.send(1)
    *_, refit, final = server.get("/admin/trainings", machine_type=section.type)["items"]
    assert final["recipe"] == "fusion"
    server.ok("POST", f"/admin/trainings/{final['id']}/cancel")
    server.succeeded(refit)
    assert [recorder.send(1, make)[0]["status"] for make in (wav, faulty, stopped)] == ["normal", "anomalous", "off"]
    assert sum(bool(clip["label"]) for clip in server.get(f"{section.path}/clips")["items"]) == 48
    assert server.get(section.path)["fit"]["domains"]["source"]["clips"] <= 40
