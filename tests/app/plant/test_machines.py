from tests.support import BEARING, refused, wav


def test_renaming_and_retyping_keep_the_history_and_the_watch(server):
    section = server.section(12)
    section.train()
    old, new, sound = section.machine, f"{section.machine} Süd", wav(50, fault=BEARING)
    key = server.ok("POST", "/admin/keys", json={"name": old, "role": "device", "machine": old})
    recorder, first = server.client(key["key"]), section.score(sound)

    def watched():
        """By a recorder that nobody has told."""
        score = recorder.post(f"{section.path}/scores", content=sound).json()
        assert (score["status"], score["score"]) == ("anomalous", first["score"])
        return score["machine"], score["section"]

    assert server.ok("PATCH", f"/machines/{old}", json={"name": new, "area": "Yard"})["area"] == "Yard"
    assert watched() == (new, "00")
    server.ok("PATCH", f"/machines/{new}/sections/00", json={"name": "inlet", "min_alarm_minutes": 60})
    assert watched() == (new, "inlet")
    assert server.ok("PATCH", f"/machines/{new}", json={"type": f"other {new}"})["type"] == f"other {new}"
    assert recorder.post(f"{section.path}/scores", content=sound).json()["status"] == "anomalous"

    assert len(server.get("/scores", machine=new, section="inlet")["items"]) == 4
    assert server.get(f"/machines/{new}/sections/inlet")["area"] == "Yard"
    refused(server.http.get(section.path), 404, f"{new} / inlet")
    texts = " ".join(entry["text"] for entry in server.get("/admin/audit", machine=new)["items"])
    assert f"Renamed {old!r} to {new!r}." in texts
    assert f"from {section.type!r} to 'other {new}'" in texts

    server.ok("POST", "/machines", json={"name": old, "type": section.type})
    server.ok("POST", f"/machines/{old}/sections", json={"name": "00"})
    assert section.score(sound)["machine"] == old
    refused(recorder.post(f"{section.path}/scores", content=sound), 403)


def test_a_section_that_a_wrong_sensor_left_unwatched_is_watched_once_that_is_corrected(server):
    section = server.section(5)
    section.train()
    for sensor, is_watched in (({"kind": "accelerometer"}, False), (None, True)):
        server.ok("PATCH", section.path, json={"sensor": sensor})
        section.settle()
        assert (server.get(section.path)["state"] != "unwatched") == is_watched


def test_a_name_that_is_taken_or_empty_changes_nothing(server):
    one, other = server.section(), server.section()
    path = f"/machines/{one.machine}"
    server.ok("POST", f"{path}/sections", json={"name": "01"})
    refused(server.http.patch(path, json={"name": other.machine, "area": "Yard"}), 409, "already")
    refused(server.http.patch(one.path, json={"name": "01"}), 409, "already")
    for body in ({"name": None}, {"name": ""}, {"type": None}, {"name": "../b"}):
        refused(server.http.patch(path, json=body), 422)
    assert server.ok("PATCH", path, json={}) == server.get(path) | {"area": None, "warning": None}
