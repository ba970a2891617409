from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256
from io import BytesIO

import numpy as np
import pytest
from sqlalchemy import event

from app.infra.storage import IN_MEMORY
from app.intake.scores import ScoreRequest
from app.intake.uploads import Upload, submit
from models.sound.audio import encode
from models.sound.simulator import Fault, Machine
from tests.recorder import START, Recorder, faulty
from tests.support import BEARING, PUMP, refused, wav


def test_retries_that_arrive_together_count_once(server, recorder):
    def send(number):
        headers = {"Idempotency-Key": f"key {number % 3}"}
        return server.ok("POST", f"{recorder.section.path}/scores", content=wav(200 + number % 3), headers=headers)

    with ThreadPoolExecutor(12) as pool:
        assert len({score["id"] for score in pool.map(send, range(24))}) == 3
    assert len(server.stored(f"audio/{recorder.id}")) == 20 + 3


def test_a_retry_counts_once(server, recorder):
    def send(clip):
        return server.http.post(f"{recorder.section.path}/scores", content=clip, headers={"Idempotency-Key": "k1"})

    with ThreadPoolExecutor(4) as pool:
        assert len({response.json()["id"] for response in pool.map(send, [wav(100)] * 4)}) == 1
    refused(send(wav(101)), 409, "new key")
    assert len(server.get("/scores", machine=recorder.section.machine)["items"]) == 1


def test_a_key_whose_clip_was_deleted_swallows_no_other_audio(server):
    path, headers = f"{server.section().path}/scores", {"Idempotency-Key": "one"}
    server.ok("DELETE", f"/clips/{server.ok('POST', path, content=wav(0), headers=headers)['clip_id']}")
    refused(server.http.post(path, content=wav(1), headers=headers), 409, "new key")


def test_an_upload_under_an_open_alarm_reads_and_writes_each_row_once(server, recorder):
    last = recorder.send(10, faulty)[-1]
    assert recorder.state == "alarm"
    statements = []

    def send(minute):
        request = ScoreRequest(START + timedelta(minutes=minute))
        return submit(service, last["machine"], last["section"], Upload(BytesIO(wav(minute))), request).result(60)

    with server.service() as service:
        send(recorder.minute)  # this loads the model
        event.listen(service.db.engine, "before_cursor_execute", lambda _, cursor, sql, *rest: statements.append(sql))
        send(recorder.minute + 1)
    starts = [" ".join(sql.split()[: 3 if sql.startswith("INSERT") else 2]).split(".")[0] for sql in statements]
    reads = ["SELECT sections"] * 2 + ["SELECT clips"]  # the section to judge it, and with its alarm to write it
    writes = ["UPDATE sections", "INSERT INTO clips", "INSERT INTO scores"]
    assert sorted(s for s in starts if s.endswith(("sections", "clips", "alarms", "scores"))) == sorted(reads + writes)
    assert len(statements) <= 9


@pytest.mark.parametrize("size", [IN_MEMORY - 1_000, IN_MEMORY + 1_000_000])
def test_a_raw_body_is_stored_whole_in_memory_or_not(server, size):
    clip = encode(np.random.default_rng(0).normal(0, 0.1, size // 2))
    id = server.section().score(clip)["clip_id"]
    assert server.get(f"/clips/{id}")["digest"] == sha256(clip).hexdigest()
    assert server.http.get(f"/clips/{id}/audio").content == clip


def test_a_batch_has_a_result_for_each_file(server, recorder):
    files = [("file", (name, data)) for name, data in (("a.wav", wav(100)), ("b.wav", b"junk"), ("c.wav", faulty(1)))]
    times = [f"2026-01-01T00:0{minute}:00Z" for minute in range(3)]
    good, junk, bad = server.ok(
        "POST", f"{recorder.section.path}/scores/batch", files=files, params={"recorded_at": times}
    )["items"]
    assert (good["result"]["status"], junk["status"], bad["result"]["recorded_at"]) == ("normal", 415, times[2])
    added = server.ok("POST", f"{recorder.section.path}/clips/batch", files=files[:2])["items"]
    assert [(item["name"], item["status"]) for item in added] == [("a.wav", 201), ("b.wav", 415)]


def test_a_batch_leaves_a_section_as_single_uploads_would(server, recorder):
    twin = Recorder(server.section(20))
    twin.section.train()
    minutes = [*range(100, 110), 103, *range(111, 120), 110, *range(120, 140)]  # one comes twice, and one late
    clips = [faulty(minute) if 104 < minute < 122 else wav(minute) for minute in minutes]
    single = [twin.at(minute, lambda _, clip=clip: clip) for minute, clip in zip(minutes, clips, strict=True)]
    files, times = [("file", clip) for clip in clips], [score["recorded_at"] for score in single]
    batch = server.ok("POST", f"{recorder.section.path}/scores/batch", files=files, params={"recorded_at": times})
    scores = [item["result"] for item in batch["items"]]

    assert [score["score"] for score in scores] == pytest.approx([score["score"] for score in single], abs=1e-4)
    assert scores == sorted(scores, key=lambda score: score["id"])
    assert len({score["clip_id"] for score in scores}) == len(server.stored(f"audio/{recorder.id}")) - 20 == 40
    [ours], [theirs] = recorder.alarms, twin.alarms
    assert all(ours[time] == theirs[time] for time in ("evidence_since", "raised_at", "ended_at"))
    assert recorder.state == twin.state


def test_a_batch_that_is_cut_off_is_refused_and_no_file_is_dropped_silently(server):
    section = server.section()
    whole = server.http.build_request("POST", f"{section.path}/clips/batch", files=[("file", wav(n)) for n in (0, 1)])
    headers = {"Content-Type": whole.headers["Content-Type"]}
    refused(server.http.post(whole.url, content=whole.read()[:-100], headers=headers), 422, "closing boundary")
    assert server.get(f"{section.path}/clips")["items"] == []


def test_a_badly_recorded_clip_is_refused_for_training_unless_vouched_for(server, recorder):
    clipped = encode(np.clip(100 * PUMP.record(50, 2.0), -1, 1))
    before = len(server.stored(f"audio/{recorder.id}"))
    refused(server.http.post(f"{recorder.section.path}/clips", content=clipped), 422, "clipped", "reviewed=true")
    assert len(server.stored(f"audio/{recorder.id}")) == before
    assert recorder.section.add(clipped, reviewed=True)["label"] == "normal"


def test_a_section_can_choose_its_channel(server):
    def stereo(take, fault=None):
        return encode(np.stack([PUMP.record(take, 2.0), Machine("rotating", 4).record(take, 2.0, fault=fault)], axis=1))

    section = server.section()
    for take in range(10):
        section.add(stereo(take))
    section.train()
    assert section.score(stereo(100, BEARING)).items() >= {"status": "anomalous", "channel": 2}.items()
    for channel, status in ((1, "normal"), (2, "anomalous")):
        server.ok("PATCH", section.path, json={"channel": channel})
        section.settle()
        assert section.score(stereo(100, BEARING))["status"] == status
    refused(server.http.patch(section.path, json={"channel": 3}), 409, "only 2 channels")
    assert "is mono" in section.score(wav(100))["reason"]


def test_a_clip_that_is_sent_again_takes_the_speed_that_it_lacked(server):
    section = server.section(1)
    assert [section.add(wav(0), rpm=rpm)["rpm"] for rpm in (1480, 900)] == [1480, 1480]


def test_a_clip_from_while_the_channel_was_wrong_can_be_labelled(server):
    section = server.section()
    server.ok("PATCH", section.path, json={"channel": 3})
    clip = f"/clips/{section.score(encode(np.stack([PUMP.record(0, 2.0)] * 2, axis=1)))['clip_id']}"
    refused(server.http.patch(clip, json={"label": "normal"}), 422, "channel 3")
    server.ok("PATCH", section.path, json={"channel": 1})
    assert server.ok("PATCH", clip, json={"label": "normal"})["defect"] is None


def test_a_clip_holds_only_a_measured_speed_and_a_score_shows_the_sections(server):
    section = server.section()
    server.ok("PATCH", section.path, json={"rpm": 1_500})
    scores = [section.score(wav(0)), section.score(wav(1), rpm=1_500)]
    assert [score["rpm"] for score in scores] == [1_500, 1_500]
    assert [server.get(f"/clips/{score['clip_id']}")["rpm"] for score in scores] == [None, 1_500]


def test_faulty_test_clips_change_no_score(server):
    section, faint = server.section(20), Fault("bearing", 0.2)
    section.train()
    before = section.score(wav(300, fault=faint))["score"]
    for take in range(200, 208):
        section.add(wav(take, fault=faint), label="anomaly", test=True)
    section.refit()
    assert len(server.get(section.path)["fit"]["faults"]["scores"]) == 8
    assert section.score(wav(300, fault=faint))["score"] == before


def test_a_tachometers_noise_at_rest_is_a_stop(server):
    section = server.section()
    server.ok("PATCH", section.path, json={"rpm": 1_500})
    assert [section.score(wav(0), rpm=rpm)["status"] for rpm in (0.3, 100)] == ["off", "learning"]
