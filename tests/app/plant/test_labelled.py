import pytest

from app.plant import names
from tests.support import BEARING, refused, until, wav


def test_a_faulty_clip_sent_as_healthy_is_pointed_out_and_relabelling_mends_the_model(server):
    section, faulty = server.section(16), wav(50, fault=BEARING)
    section.train()
    clip = section.add(faulty)
    assert clip["warning"]
    assert section.add(wav(16))["warning"] is None
    page = server.get(f"{section.path}/labelled-clips", limit=2)
    assert page["total"] == 18
    assert [item["outlier"] for item in page["items"]] == [clip["warning"], None]
    assert page["items"][1]["digest"] == next(iter(server.get(section.path)["fit"]["oddest"]))

    server.ok("PATCH", f"/clips/{clip['id']}", json={"reviewed": True})
    assert server.get(f"{section.path}/labelled-clips")["items"][0]["outlier"] is None
    section.settle()
    changed = server.ok("PATCH", f"/clips/{clip['id']}", json={"label": "anomaly", "cause": "Bearing"})
    section.settle()
    assert changed["cause"] == "Bearing"
    assert section.score(faulty)["status"] == "anomalous"
    assert server.get(section.path)["counts"] == {"normal": 17, "anomaly": 1, "off": 0}
    assert server.ok("PATCH", f"/clips/{clip['id']}", json={"label": "off"})["cause"] is None
    refused(server.http.patch(f"/clips/{clip['id']}", json={"cause": "Rub"}), 422, "faulty")


def test_a_moved_clip_takes_its_audio_along(server):
    origin, target = server.section(), server.section(1)
    twin, clip = origin.add(wav(0)), origin.add(wav(1), domain="winter", rpm=900)
    move = {"machine": target.machine, "section": "00"}
    refused(server.http.patch(f"/clips/{twin['id']}", json=move), 409, "same audio")
    refused(server.http.patch(f"/clips/{clip['id']}", json={"section": "nowhere"}), 404)
    moved = server.ok("PATCH", f"/clips/{clip['id']}", json=move)
    assert (moved["machine"], moved["domain"], moved["rpm"]) == (target.machine, "winter", 900)
    for section in (origin, target):
        assert server.get(f"{section.path}/audit")["items"][-1]["text"].startswith(f"Moved clip {clip['id']}")
    assert [len(server.stored(f"audio/{server.get(s.path)['id']}")) for s in (origin, target)] == [1, 2]
    server.ok("DELETE", f"/machines/{origin.machine}")
    assert server.http.get(f"/clips/{clip['id']}/audio").content == wav(1)


def test_near_identical_names_get_a_warning(server):
    section = server.section()
    twin = server.ok("POST", "/machines", json={"name": section.machine.lower().replace("-", " "), "type": "x"})
    assert repr(section.machine) in twin["warning"]
    assert "'00'" in server.ok("POST", f"/machines/{section.machine}/sections", json={"name": "0-0"})["warning"]
    assert section.add(wav(0), domain="winter")["warning"] is None
    assert "'winter'" in section.add(wav(1), domain="Winter")["warning"]
    assert server.get(section.path)["conditions"] == ["Winter", "winter"]
    assert names.warning("area", "Süd", ["Nord", "Süd", None]) is None
    assert names.warning("area", "Süd", ["SUD"])
    assert names.warning("section", "+", ["-"]) is None


def test_damaged_audio_that_still_decodes_is_not_learned_until_it_is_uploaded_again(server):
    section = server.section(12)
    blobs = server.blobs("audio")
    name = min(server.stored(f"audio/{server.get(section.path)['id']}")).removeprefix("audio/")
    blobs[name] = blobs[name][:-2] + b"\x01\x7f"
    section.train()
    first = server.get(f"{section.path}/labelled-clips")["items"][0]
    assert f"clip {first['id']} is damaged" in first["outlier"]

    del blobs[max(server.stored(f"audio/{server.get(section.path)['id']}")).removeprefix("audio/")]
    assert all(section.add(wav(take))["duplicate"] for take in range(12))
    section.refit()
    assert not any(item["outlier"] for item in server.get(f"{section.path}/labelled-clips")["items"])
    assert server.get(section.path)["fit"]["domains"]["source"]["clips"] == 12


def test_added_clips_are_learned_by_one_refit_but_a_faulty_one_waits_to_be_confirmed(server):
    section = server.section(12)
    section.train()
    files = [("file", clip) for clip in [wav(50, fault=BEARING), *(wav(take) for take in range(12, 20))]]
    server.ok("POST", f"{section.path}/clips/batch", files=files)
    assert [training["kind"] for training in section.trainings] == ["train", "refit"]
    section.settle()
    fit, first = server.get(section.path)["fit"], server.get(f"{section.path}/labelled-clips")["items"][0]
    assert (fit["domains"]["source"]["clips"], fit["suspects"]) == (20, [first["digest"]])
    assert "confirm" in first["outlier"]
    assert section.score(wav(51, fault=BEARING))["status"] == "anomalous"
    assert section.add(wav(12))["duplicate"]
    assert len(section.trainings) == 2


def test_a_faulty_clip_for_testing_does_not_count_and_a_machine_that_stands_is_off(server):
    section = server.section()
    section.add(wav(0, fault=BEARING), label="anomaly", test=True)
    assert not server.get(f"{section.path}/labelled-clips")["items"][0]["counts"]
    standing = section.add(wav(1), rpm=0)
    assert (standing["label"], standing["rpm"]) == ("off", None)
    assert server.get(section.path)["counts"] == {"normal": 0, "anomaly": 0, "off": 1}


@pytest.mark.usefixtures("hook")
@pytest.mark.parametrize(("method", "body"), [("PATCH", {"label": "anomaly"}), ("DELETE", None)])
def test_a_section_that_loses_one_of_five_clips_says_that_it_is_not_watched(server, receiver, method, body):
    section = server.section(4)
    fifth = section.add(wav(4))
    section.train()
    server.ok(method, f"/clips/{fifth['id']}", json=body)
    section.refit()
    shown = server.get(section.path)
    assert (shown["state"], shown["fit"], "too few normal clips (4)" in shown["reason"]) == ("unwatched", None, True)
    assert section.score(wav(50))["score"] is None
    section.add(wav(5))
    section.refit()
    assert section.score(wav(51, fault=BEARING))["status"] == "anomalous"
    until(lambda: receiver.events(section)[:2] == ["unwatched.started", "unwatched.ended"], 20)
