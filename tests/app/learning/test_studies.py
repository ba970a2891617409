import json

from app.db.tables.learning import Study
from app.learning import studies
from app.learning.trainings import finish
from tests.jobs import command
from tests.support import BEARING, TINY, Server, refused, wav, write_dcase

SMALL = TINY | {"backbone": "transformer", "mels": 32}


def two_types(folder):
    return write_dcase(folder, {"fan": "rotating", "valve": "impulsive"}, sections=("00", "01"), normal=6, test=2)


def worked_off(server, study):
    """With the test in the worker's place."""
    with server.service() as service:
        while not (now := server.get(f"/admin/studies/{study['id']}"))["finished_at"]:
            for training in now["trainings"]:
                server.carried_out(training)
            studies.advance(service)
    return server.concluded(study)


def test_a_division_gives_each_type_the_others_that_help_it(tmp_path):
    with Server(tmp_path / "data", "api") as server:
        server.cli("import", two_types(tmp_path / "dcase"))
        refused(server.http.post("/admin/divisions", json={}), 422, "validation_sections")
        refused(
            server.http.post("/admin/divisions", json={"basis": "target", "optimistic": True}), 422, "target-domain"
        )
        refused(server.http.post("/admin/divisions", json={"validation_sections": ["00", "fan/02"]}), 422, "'fan/02'")
        study = server.ok("POST", "/admin/divisions", 202, json={"validation_sections": ["00"], "settings": SMALL})
        study = worked_off(server, study)
        matrix, positives = study["result"].values()
        assert {name: list(row) for name, row in matrix.items()} == {"fan": ["fan", "valve"], "valve": ["fan", "valve"]}
        for name, other in (("fan", "valve"), ("valve", "fan")):
            assert positives[name] == [other] * (matrix[other][name] > matrix[other][other])
            (entry,) = (entry for entry in study["entries"] if entry["machine_type"] == name)
            assert server.get(f"/models/{entry['model_id']}")["manifest"]["settings"]["positives"] == positives[name]
            assert server.get(f"/machine-types/{name}")["model_id"] is None  # nobody asked for it to serve


def test_a_division_that_is_cancelled_half_way_serves_nothing(tmp_path):
    with Server(tmp_path / "data", "api") as server, server.service() as service:
        server.cli("import", two_types(tmp_path / "dcase"))
        study = server.ok("POST", "/admin/divisions", 202, json={"optimistic": True, "serve": True})
        with service.db.write() as db:
            for training in db.get(Study, study["id"]).trainings:
                training.figures = {"fan": {"figure": 0.6}, "valve": {"figure": 0.9}}
                finish(training, "succeeded")
        studies.advance(service)
        study = server.ok("POST", f"/admin/studies/{study['id']}/cancel")
        assert study["result"]["positives"] == {"fan": [], "valve": ["fan"]}
        assert [(t["kind"], t["state"]) for t in study["trainings"][2:]] == [("train", "cancelled")]
        with service.db.read() as db:
            assert all(training.trial for training in db.get(Study, study["id"]).trainings)


def test_a_comparison_needs_only_a_fault_and_names_the_models_that_were_chosen(server):
    section = server.section(clips=8)
    candidate = section.train(detector="lof")
    section.train()
    refused(server.http.post("/admin/comparisons", json={"model_id": candidate}), 422, "Label some clips as faulty")
    section.add(wav(50, fault=BEARING), label="anomaly")
    section.add(wav(8))
    serving = section.refit()
    entries = server.concluded(server.ok("POST", "/admin/comparisons", 202, json={"model_id": candidate}))["entries"]
    assert [(entry["model_id"], entry["was_serving"]) for entry in entries] == [(serving, True), (candidate, False)]
    assert [entry["version"] for entry in entries] == [
        server.get(f"/models/{id}")["number"] for id in (serving, candidate)
    ]
    assert [(e["figure"], e["recall"], e["healthy_clips"], e["faulty_clips"]) for e in entries] == [(1, 1, 9, 1)] * 2
    assert server.get(f"/machine-types/{section.type}")["model_id"] == serving


def test_a_selection_serves_the_best_candidate_and_a_restart_repeats_no_training(tmp_path):
    with Server(tmp_path / "data", "api") as server:
        server.cli("import", write_dcase(tmp_path / "dcase", {"lathe": "rotating"}))
        unsuitable = {"machine_type": "lathe", "recipe": "convnext"}
        refused(server.http.post("/admin/trainings", json=unsuitable), 422, "only one", "`fusion`")
        candidates = [{"recipe": "spectral", "settings": {"detector": "gmm"}}, {"recipe": "spectral"}]
        body = {"machine_type": "lathe", "candidates": candidates, "optimistic": True}
        study = server.ok("POST", "/admin/selections", 202, json=body)
        first = server.carried_out(study["trainings"][0])
        assert not server.get(f"/models/{first['model_id']}")["serving"]
    with Server(server.folder) as server:
        study, serving = server.concluded(study), server.get("/machine-types/lathe")["model_id"]
    assert study["trainings"][0]["finished_at"] == first["finished_at"]
    figures, chosen = study["result"].values()
    assert (figures[chosen], study["optimistic"]) == (max(figures), True)
    assert serving == study["trainings"][chosen]["model_id"]


def test_evaluate_selects_on_some_sections_and_reports_on_the_others(tmp_path):
    words = [
        "evaluate",
        two_types(tmp_path / "dcase"),
        "--out",
        tmp_path,
        "--recipe",
        "spectral",
        "--recipe",
        "spectral detector=lof",
    ]
    assert "--optimistic" in command(*words).stderr
    assert command(*words, "--validation", tmp_path / "dcase").stderr.endswith("pass --optimistic instead.\n")
    assert command(*words, "--validation-sections", "00").returncode == 0
    assert [path.name for path in tmp_path.glob("anomaly_score_fan*")] == ["anomaly_score_fan_section_01_test.csv"]
    choices = json.loads((tmp_path / "choices.json").read_text())
    assert (choices["optimistic"], len(choices["selection"]["fan"]["candidates"])) == (False, 2)
    assert "Optimistic" in command(*words, "--optimistic").stdout
    assert "Optimistic" in (page := (tmp_path / "report.html").read_text())
    assert page.count("<svg") == 8


def test_evaluate_names_the_fallback_that_it_took(tmp_path):
    words = [
        "evaluate",
        write_dcase(tmp_path / "dcase", {"fan": "rotating"}),
        "--out",
        tmp_path,
        "--recipe",
        "mobilenet",
    ]
    assert "--fallback" in command(*words).stderr
    done = command(*words, "--fallback", "spectral")
    assert ("fan falls back to `spectral`" in done.stderr, "fan: spectral" in done.stdout) == (True, True)
