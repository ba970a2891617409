from app.admin import pruning
from tests.support import wav


def test_refits_leave_a_bounded_number_of_rows_and_an_old_one_can_still_be_promoted(server, monkeypatch):
    for name, value in {"_WHOLE": 1, "_KEPT": 2, "_TRAININGS_KEPT": 2}.items():
        monkeypatch.setattr(pruning, name, value)
    section = server.section(8)
    first, refits = section.train(), []
    for take in range(6):
        section.add(wav(50 + take))
        refits.append(section.refit())
    with server.service() as service:
        monkeypatch.setattr(pruning.Lease, "acquire", lambda lease: True)
        pruning.prune(service)
    kept = [model["id"] for model in server.get("/models", machine_type=section.type)["items"]]
    assert kept == [first, *refits[2:]]
    assert [len(server.get(f"/models/{id}")["manifest"]["sections"]) for id in kept] == [1, 0, 1, 1, 1]
    assert len(section.trainings) == 3
    server.carried_out(server.ok("POST", f"/admin/models/{refits[2]}/promote"))
    assert section.score(wav(100))["score"] is not None
