from datetime import UTC, datetime, timedelta
from itertools import cycle

import numpy as np

from app.plant.self_learning import redundant
from models.sound.audio import encode
from models.sound.simulator import Machine
from models.sound.vibration.simulator import as_csv
from tests.models.diagnosis.sounds import shaking
from tests.recorder import START, Recorder, faulty, stopped
from tests.support import refused, until, wav


def test_an_alarm_from_before_a_repair_teaches_the_new_baseline_nothing(server, recorder):
    recorder.send(10, faulty)
    server.ok("POST", f"{recorder.section.path}/baseline")
    server.ok("POST", f"/alarms/{recorder.alarms[0]['id']}/resolve", json={"verdict": "normal"})
    assert {clip["baseline"] for clip in server.get(f"{recorder.section.path}/clips", label="normal")["items"]} == {1}


def test_this_was_normal_is_learned_and_can_be_undone(server, recorder):
    def faster(take):
        return wav(take, Machine("rotating", 1, speed=1.4, noise_db=3))

    recorder.send(14, faster)
    (alarm,) = recorder.alarms
    server.ok("POST", f"/alarms/{alarm['id']}/resolve", json={"verdict": "normal"})
    recorder.section.settle()
    assert [recorder.send(1, make)[0]["status"] for make in (faster, faulty)] == ["normal", "anomalous"]
    assert recorder.state == "healthy"
    assert server.ok("POST", f"/alarms/{alarm['id']}/reopen")["verdict"] is None
    recorder.section.settle()
    assert (recorder.send(1, faster)[0]["status"], recorder.state) == ("anomalous", "alarm")


def test_a_section_learns_by_itself_and_then_stops_learning(server):
    section = server.section()
    server.ok(
        "POST", f"{section.path}/baseline", json={"self_learning": True, "learn_days": 2, "since": START.isoformat()}
    )
    recorder = Recorder(section)
    for hour in range(48):
        answer = recorder.at(60 * hour, stopped if hour % 24 >= 20 else wav)
        if hour == 17:
            server.succeeded(section.trainings[0])
        if hour == 18:
            assert (answer["status"], answer["score"] is not None) == ("learning", True)
    recorder.minute = 49 * 60
    recorder.send(1)
    *_, refit, final = section.trainings
    assert final["recipe"] == "fusion"
    server.ok("POST", f"/admin/trainings/{final['id']}/cancel")
    server.succeeded(refit)
    assert [recorder.send(1, make)[0]["status"] for make in (wav, faulty, stopped)] == ["normal", "anomalous", "off"]
    assert sum(bool(clip["label"]) for clip in server.get(f"{section.path}/clips")["items"]) == 48
    assert server.get(section.path)["fit"]["domains"]["source"]["clips"] <= 40


def learning(server, days=1):
    section = server.section()
    server.ok(
        "POST", f"/machines/{section.machine}/sections", json={"name": "new", "self_learning": True, "learn_days": days}
    )
    section.path = f"/machines/{section.machine}/sections/new"
    return Recorder(section)


def normals(section):
    return section.server.get(f"{section.path}/clips", label="normal", limit=10_000)["items"]


def test_a_new_baseline_takes_nothing_from_before_the_repair(server):
    section, now = server.section(), datetime.now(UTC)
    section.score(wav(0), recorded_at=(now - timedelta(hours=9)).isoformat())
    server.ok("POST", f"{section.path}/baseline", json={"self_learning": True})
    late = section.score(faulty(1), recorded_at=(now - timedelta(hours=2)).isoformat())
    assert "before the new baseline" in late["reason"]
    assert "since the new baseline" in server.get(section.path)["learning"]["held_up"]
    fresh = section.score(wav(2))
    assert [clip["id"] for clip in normals(section)] == [fresh["clip_id"]]


def test_the_period_counts_time_that_was_heard(server):
    recorder = learning(server)
    recorder.send(20)
    assert recorder.section.score(wav(0))["status"] == "learning"  # a year later
    progress = server.get(recorder.section.path)["learning"]
    assert (progress["clips"], round(progress["heard_days"] * 24 * 60)) == (21, 20)


def test_a_clip_to_judge_is_never_learned_and_an_operator_ends_learning_early(server):
    recorder = learning(server)
    section, key = recorder.section, server.ok("POST", "/admin/keys", json={"name": "early", "role": "operator"})
    with server.client(key["key"]) as operator:
        refused(operator.post(f"{section.path}/baseline/finish"), 409, "too few")
        recorder.send(12)
        recorder.send(1, faulty, learn=False)
        assert operator.post(f"{section.path}/baseline/finish").json()["learning"] is None
    section.settle()
    assert (len(normals(section)), recorder.send(1, faulty)[0]["status"]) == (12, "anomalous")


def test_a_quieter_way_of_running_is_learned_and_not_taken_for_a_stop(server):
    recorder = learning(server)
    recorder.send(16)
    until(lambda: server.get(recorder.section.path)["model_id"])
    recorder.send(3, lambda take: encode(0.55 * Machine("rotating", 2).record(take, 2.0)))
    assert len(normals(recorder.section)) == 19


def test_a_mistaken_new_baseline_is_undone_and_never_returns(server):
    recorder = learning(server)
    section = recorder.section
    recorder.send(16)
    until(lambda: server.get(section.path)["model_id"])
    server.ok("POST", f"{section.path}/baseline")
    assert not normals(section)  # they are routine audio now, which a retention may delete
    section.add(faulty(1))
    assert server.ok("POST", f"{section.path}/baseline/undo")["can_undo_baseline"] is False
    assert server.get(section.path)["counts"]["normal"] == 16
    refused(server.http.post(f"{section.path}/baseline/undo"), 409)
    server.ok("POST", f"{section.path}/baseline")
    assert server.get(section.path)["counts"]["normal"] == 0


def test_a_long_period_keeps_a_bounded_baseline_and_every_clip_that_a_person_labelled(server):
    recorder = learning(server, days=7)
    section, sounds = recorder.section, cycle(wav(take, seconds=1.0) for take in range(20))
    own = section.add(wav(99, seconds=1.0))
    server.ok("PATCH", section.path, json={"keep_routine_audio": False})
    for first in range(0, 1_000, 100):
        minutes = range(first, first + 100)
        files = [("file", next(sounds)[:-4] + bytes([minute % 100, 0, minute // 100, 0])) for minute in minutes]
        times = [(START + timedelta(minutes=minute)).isoformat() for minute in minutes]
        server.ok("POST", f"{section.path}/scores/batch", files=files, params={"recorded_at": times})
    server.ok("POST", f"{section.path}/baseline/finish")
    for training in section.trainings:
        server.http.post(f"/admin/trainings/{training['id']}/cancel")
    kept = [clip["id"] for clip in normals(section)]
    assert (len(kept), kept[0]) == (901, own["id"])
    clips = server.get(f"{section.path}/clips", limit=10_000)["items"]
    assert [clip["id"] for clip in clips if clip["has_audio"]] == kept


def test_the_sample_stays_even_over_the_period_when_it_is_thinned_again_and_again():
    times = np.empty(0)
    for first in range(0, 3_000, 250):
        times = np.append(times, np.arange(first, first + 250))
        times = np.delete(times, redundant(times, 300))
    assert (len(times), times[0], times[-1]) == (300, 0, 2_999)
    assert np.diff(times).max() <= 20


def test_the_period_begins_when_the_machine_first_runs(server):
    recorder = learning(server)
    for hour in range(0, 36, 6):
        recorder.at(60 * hour, stopped, running=False)
    recorder.minute = 36 * 60
    recorder.send(18)
    assert round(server.get(recorder.section.path)["learning"]["heard_days"] * 24 * 60) == 17


def test_a_new_baseline_ends_the_alarm_of_a_recorder_whose_clock_is_ahead(server, recorder):
    recorder.minute = int((datetime.now(UTC) - START) / timedelta(minutes=1)) + 60
    recorder.send(12, faulty)
    assert recorder.state == "alarm"
    began = server.ok("POST", f"{recorder.section.path}/baseline", json={"self_learning": True})
    assert [trouble["state"] for trouble in began["troubles"]] == ["sensor fault", "learning"]
    assert "before the new baseline" in recorder.at(recorder.minute - 1.5, lambda _: faulty(0))["reason"]


def test_undo_goes_back_through_a_new_baseline_that_was_started_twice(server):
    section = server.section(5)
    for _ in range(2):
        server.ok("POST", f"{section.path}/baseline", json={"self_learning": True})
    assert server.ok("POST", f"{section.path}/baseline/undo")["can_undo_baseline"]
    first = server.ok("POST", f"{section.path}/baseline/undo")
    assert (first["baseline"], first["learning"], first["can_undo_baseline"]) == (1, None, False)
    assert server.get(section.path)["counts"]["normal"] == 5
    section.settle()


def test_monthly_records_end_the_learning_after_five_and_each_answer_counts_them(server):
    recorder, month = learning(server, days=7), 30 * 24 * 60
    reasons = [recorder.at(n * month, wav)["reason"] for n in range(5)]
    assert all("at least 5 clips" in reason and f"It has {n}." in reason for n, reason in enumerate(reasons[:4], 1))
    assert "has learned its normal sound from 5 clips" in reasons[4]
    recorder.section.settle()
    assert [recorder.at(n * month, make)["status"] for n, make in ((5, wav), (6, faulty))] == ["normal", "anomalous"]
    assert len(normals(recorder.section)) == 5


def test_a_record_in_zone_d_is_not_learned_as_healthy(server):
    recorder = learning(server, days=7)
    limits = {"group": 2, "support": "rigid"}
    server.ok("PATCH", recorder.section.path, json={"sensor": {"kind": "accelerometer"}, "velocity_limits": limits})
    records = [as_csv(shaking({1: size}, 1_500, 2_560, 1)[:, None].repeat(3, axis=1), 2_560) for size in (1, 9)]
    calm, rough = (recorder.at(minute, lambda _, record=record: record) for minute, record in enumerate(records))
    assert (calm["zone"], rough["zone"], "not learned" in rough["reason"]) == ("A", "D", True)
    assert [server.get(f"/clips/{score['clip_id']}")["label"] for score in (calm, rough)] == ["normal", None]
