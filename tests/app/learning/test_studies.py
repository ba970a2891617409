import json

from tests.support import TINY, Server, refused, stethos, write_dcase

SMALL = TINY | {"backbone": "transformer", "mels": 32}


def two_types(folder):
    return write_dcase(folder, {"fan": "rotating", "valve": "impulsive"}, sections=("00", "01"), normal=6, test=2)


def test_a_division_runs_through_the_worker_and_a_restart_repeats_no_training(tmp_path):
    with Server(tmp_path / "data") as server:
        server.cli("import", two_types(tmp_path / "dcase"))
        refused(server.http.post("/admin/divisions", json={}), 422, "validation_sections")
        refused(
            server.http.post("/admin/divisions", json={"basis": "target", "optimistic": True}), 422, "target-domain"
        )
        study = server.ok("POST", "/admin/divisions", 202, json={"validation_sections": ["00"], "settings": SMALL})
        first = server.succeeded(study["trainings"][0])
        assert not server.get(f"/models/{first['model_id']}")["serving"]
    with Server(server.folder) as server:
        study = server.concluded(study)
        matrix, positives = study["result"].values()
        assert study["trainings"][0] == first
        assert {name: list(row) for name, row in matrix.items()} == {"fan": ["fan", "valve"], "valve": ["fan", "valve"]}
        for name, other in (("fan", "valve"), ("valve", "fan")):
            assert positives[name] == [other] * (matrix[other][name] > matrix[other][other])
            model = server.get(f"/models/{server.get(f'/machine-types/{name}')['model_id']}")
            assert model["manifest"]["settings"]["positives"] == positives[name]


def test_a_selection_serves_the_best_candidate(server, tmp_path):
    server.cli("import", write_dcase(tmp_path, {"lathe": "rotating"}))
    unsuitable = {"machine_type": "lathe", "recipe": "convnext"}
    refused(server.http.post("/admin/trainings", json=unsuitable), 422, "only one", "`fusion`")
    candidates = [{"recipe": "autoencoder", "settings": TINY}, {"recipe": "spectral"}]
    body = {"machine_type": "lathe", "candidates": candidates, "optimistic": True}
    study = server.concluded(server.ok("POST", "/admin/selections", 202, json=body))
    figures, chosen = study["result"].values()
    assert (figures[chosen], study["optimistic"]) == (max(figures), True)
    assert server.get("/machine-types/lathe")["model_id"] == study["trainings"][chosen]["model_id"]


def test_evaluate_selects_on_some_sections_and_reports_on_the_others(tmp_path):
    command = [
        "evaluate",
        two_types(tmp_path / "dcase"),
        "--out",
        tmp_path,
        "--recipe",
        "spectral",
        "--recipe",
        "spectral detector=lof",
    ]
    assert "--optimistic" in stethos(*command).stderr
    assert stethos(*command, "--validation", tmp_path / "dcase").stderr.endswith("pass --optimistic instead.\n")
    assert stethos(*command, "--validation-sections", "00").returncode == 0
    assert [path.name for path in tmp_path.glob("anomaly_score_fan*")] == ["anomaly_score_fan_section_01_test.csv"]
    choices = json.loads((tmp_path / "choices.json").read_text())
    assert (choices["optimistic"], len(choices["selection"]["fan"]["candidates"])) == (False, 2)
    assert "Optimistic" in stethos(*command, "--optimistic").stdout
    assert "Optimistic" in (page := (tmp_path / "report.html").read_text())
    assert page.count("<svg") == 8


def test_evaluate_names_the_fallback_that_it_took(tmp_path):
    command = [
        "evaluate",
        write_dcase(tmp_path / "dcase", {"fan": "rotating"}),
        "--out",
        tmp_path,
        "--recipe",
        "mobilenet",
    ]
    assert "--fallback" in stethos(*command).stderr
    done = stethos(*command, "--fallback", "spectral")
    assert ("fan falls back to `spectral`" in done.stderr, "fan: spectral" in done.stdout) == (True, True)
