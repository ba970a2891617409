from tests.support import wav


def test_a_clip_is_moved_to_where_it_was_only_tried_and_takes_the_trials_score(server):
    origin, target = server.section(), server.section()
    clip, tried = origin.add(wav(0)), target.score(wav(0), trial=True)
    server.ok("PATCH", f"/clips/{clip['id']}", json={"machine": target.machine, "section": "00"})
    assert [(row["id"], row["label"]) for row in server.get(f"{target.path}/clips")["items"]] == [
        (clip["id"], "normal")
    ]
    assert server.get(f"/scores/{tried['id']}")["clip_id"] == clip["id"]
    assert server.http.get(f"/clips/{clip['id']}/audio").content == wav(0)


def test_self_learning_counts_the_clips_that_it_still_holds(server):
    section = server.section()
    server.ok("POST", f"{section.path}/baseline", json={"self_learning": True})
    removed, doubted, *_ = (section.score(wav(take))["clip_id"] for take in range(5))
    server.ok("DELETE", f"/clips/{removed}")
    server.ok("PATCH", f"/clips/{doubted}", json={"label": None})
    assert server.get(section.path)["learning"]["clips"] == 3
    listed = server.get(f"{section.path}/labelled-clips")
    assert (listed["total"], [row["id"] for row in listed["items"] if not row["counts"]]) == (4, [doubted])
