from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np

from models.sound.audio import encode
from tests.support import BEARING, TINY, Server, refused, until, wav


def test_a_section_learns_trains_and_scores_without_the_api_loading_torch(server):
    section = server.section(8)
    first = section.score(wav(100))
    assert (first["status"], first["score"], first["model_id"]) == ("learning", None, None)
    model_id = section.train("fusion", **TINY)
    healthy, faulty = section.score(wav(100)), section.score(wav(100, fault=BEARING))
    assert (healthy["status"], healthy["model_id"], healthy["domain"]) == ("normal", model_id, "source")
    assert faulty["status"] == "anomalous"
    assert healthy["score"] < healthy["threshold"] == 1 < faulty["score"]
    assert server.get("/scores", machine=section.machine)["items"] == [first, healthy, faulty]
    libraries = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "onnxruntime" in libraries
    assert "libtorch" not in libraries


def test_audio_comes_raw_or_as_a_form_and_is_kept_as_sent(server):
    section = server.section()
    url = f"{section.path}/clips"
    raw = server.ok("POST", url, 201, content=wav(0), headers={"Content-Type": "application/x-www-form-urlencoded"})
    form = server.ok("POST", url, 201, files={"file": ('Süd "1".wav', wav(1))})
    assert [server.http.get(f"/clips/{clip['id']}/audio").content for clip in (raw, form)] == [wav(0), wav(1)]
    assert (raw["label"], raw["domain"], raw["seconds"]) == ("normal", "source", 2.0)


def test_the_same_audio_is_kept_once_and_never_relabelled_in_passing(server):
    section = server.section()
    first, again = section.add(wav(0), label="anomaly"), section.add(wav(0), label="anomaly")
    assert (again["id"], first["duplicate"], again["duplicate"]) == (first["id"], False, True)
    refused(server.http.post(f"{section.path}/clips", content=wav(0)), 409, "PATCH")
    assert section.score(wav(0))["clip_id"] == first["id"]
    assert server.get(f"/clips/{first['id']}")["label"] == "anomaly"
    scored = section.score(wav(1))
    assert section.add(wav(1))["id"] == scored["clip_id"]
    assert len(server.get(f"{section.path}/clips", label="normal")["items"]) == 1


def test_a_dead_microphone_is_history_but_not_training_data(server):
    section, dead = server.section(), encode(np.zeros(32_000))
    refused(server.http.post(f"{section.path}/clips", content=dead), 422, "silent")
    answer = section.score(dead)
    assert answer["status"] == "unusable"
    assert "microphone" in answer["reason"]


def test_bad_requests_name_the_cause_and_store_nothing(server):
    section, post = server.section(2), server.http.post
    scores = f"{section.path}/scores"
    refused(post(scores, content=b"<html>"), 415, "WAV")
    refused(post(scores), 415, "empty")
    refused(post(scores, files={"audio": wav(0)}), 422, "`file`")
    refused(
        post(scores, content=b"junk", headers={"Content-Type": "multipart/form-data; boundary=x"}), 422, "multipart"
    )
    refused(post(scores, content=wav(0), params={"recorded_at": "2026-01-01T10:00:00"}), 422, "no zone")
    refused(post(scores, content=wav(0), params={"recorded_at": "2999-01-01T10:00:00Z"}), 422, "clock")
    refused(post(f"{section.path}/clips?lable=anomaly", content=wav(5)), 422, "lable")
    refused(post("/machines/nobody/sections/00/scores", content=wav(0)), 404, "'nobody'", "POST")
    refused(post(f"/machines/{section.machine}/sections/99/scores", content=wav(0)), 404, "'99'")
    refused(post("/machines", json={"name": section.machine, "type": "fan"}), 409, "already")
    refused(post("/machines", json={"name": "../b", "type": "fan"}), 422, "slash")
    refused(post("/machines", content='{"name": "a"}', headers={"Content-Type": "text/plain"}), 422, "Content-Type")
    refused(post("/machines", content=b" " * 2_000_000), 413)
    refused(post("/admin/trainings", json={"machine_type": section.type}), 422, "too few", "at least 5")
    refused(post("/admin/trainings", json={"machine_type": section.type, "settings": {"epochs": -1}}), 422, "epochs")
    refused(server.http.get(f"/scores/{10**30}"), 422)
    refused(server.http.get("/nowhere"), 404, "/docs")
    assert server.get("/scores", machine=section.machine)["items"] == []
    assert len(server.get(f"{section.path}/clips")["items"]) == 2


def test_an_upload_past_the_limit_is_refused(tmp_path):
    with Server(tmp_path / "data", "api", max_upload_mb=1) as server:
        path, body = f"{server.section().path}/scores", wav(0, seconds=40.0)
        for whole_or_chunked in (body, iter([body])):
            refused(server.http.post(path, content=whole_or_chunked), 413, "STETHOS_MAX_UPLOAD_MB")


def test_times_come_back_in_utc_and_filter_the_history(server):
    section = server.section()
    answer = server.ok("POST", f"{section.path}/scores?recorded_at=2026-03-01T12:00:00+02:00", content=wav(0))
    assert answer["recorded_at"] == "2026-03-01T10:00:00Z"
    section.score(wav(1), recorded_at="2026-03-02T10:00:00Z")
    assert server.get("/scores", machine=section.machine, until="2026-03-01T05:00:00-05:00")["items"] == [answer]
    assert len(server.get("/scores", machine=section.machine, section="00", since="2026-03-01T10:00:01Z")["items"]) == 1


def test_a_poller_sees_every_concurrent_score_once(server):
    section, seen, after = server.section(), [], 0
    with ThreadPoolExecutor(6) as pool:
        posts = [pool.submit(section.score, wav(take % 20)) for take in range(60)]
        while True:
            finished = all(post.done() for post in posts)
            page = server.get("/scores", machine=section.machine, after=after, limit=7)
            seen, after = seen + [item["id"] for item in page["items"]], page["next"]
            if finished and not page["items"]:
                break
    assert seen == sorted(post.result()["id"] for post in posts)


def test_history_buckets_keep_a_spike(server):
    section = server.section(8)
    section.train()
    scores = [
        section.score(wav(100 + n, fault=BEARING if n == 3 else None), recorded_at=f"2026-01-01T10:0{n}:00Z")
        for n in range(10)
    ]
    first, second = server.get(f"{section.path}/history", buckets=2)
    assert (first["clips"], second["clips"], first["score"]) == (5, 5, scores[3]["score"])


def test_names_stay_text(server):
    name = "<b>Süd & 北?#%2F' --"
    server.ok("POST", "/machines", json={"name": name, "type": name})
    assert server.get(f"/machines/{quote(name, safe='')}")["type"] == name


def test_every_noun_can_be_deleted_and_takes_its_files_along(tmp_path):
    with Server(tmp_path / "data", "api") as server:
        section = server.section(8)
        old = section.train()
        score = section.score(wav(100))
        section.add(wav(9))
        new = section.refit()
        refused(server.http.delete(f"/models/{new}"), 409, "serving")
        refused(server.http.delete(f"/machine-types/{section.type}"), 409, "Delete them first")
        for path in (f"/models/{old}", f"/clips/{score['clip_id']}", "/admin/trainings/1"):
            server.ok("DELETE", path, 204)
            refused(server.http.get(path), 404)
        assert server.get(f"/scores/{score['id']}") == score | {"clip_id": None}
        assert section.score(wav(100))["model_id"] == new

        server.ok("DELETE", section.path, 204)
        server.ok("POST", f"/machines/{section.machine}/sections", json={"name": "00"})
        reborn = section.score(wav(100))
        assert reborn["status"] == "learning"
        for path in (f"/scores/{reborn['id']}", f"/machines/{section.machine}", f"/machine-types/{section.type}"):
            server.ok("DELETE", path, 204)
            refused(server.http.get(path), 404)
        until(lambda: not server.stored("audio") and not server.stored("models"))


def test_the_docs_load_nothing_from_elsewhere(server):
    anyone = server.client(None)
    page = anyone.get(f"{server.url}/docs").text
    assert "//" not in page.replace("<!-- ", "")
    for path in ("/swagger/swagger-ui-bundle.js", "/swagger/swagger-ui.css", "/openapi.json", "/healthz"):
        assert anyone.get(server.url + path).status_code == 200


def test_the_export_keeps_a_formula_as_text(server):
    server.ok("POST", "/machines", json={"name": "=1+1", "type": "sums"})
    server.ok("POST", "/machines/=1+1/sections", json={"name": "@a"})
    server.ok("POST", "/machines/=1+1/sections/@a/scores?recorded_at=2026-01-01T00:00:00Z", content=wav(0))
    header, line = server.http.get("/machines/=1+1/sections/@a/history.csv").text.splitlines()
    assert header.startswith("\ufeffmachine,section,recorded_at")
    assert line.startswith("'=1+1,'@a,2026-01-01T00:00:00+00:00,")
