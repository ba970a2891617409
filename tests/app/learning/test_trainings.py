import json
from io import BytesIO
from unittest import mock
from zipfile import ZipFile

import pytest

from app.db.tables.learning import Training
from app.infra.broker import Broker
from models.nets.papers.autoencoder import Reconstruction
from models.sound.simulator import Machine
from tests.recorder import faulty
from tests.support import BEARING, TINY, Server, refused, stethos, until, wav
from worker.leases import died

JOB = "--for=trainings"
ENDLESS = {"min_steps": 10**6, "max_steps": 10**6, "batch_size": 4}


def test_a_failed_training_says_why_and_the_old_model_serves_on(server):
    section = server.section(8)
    model_id = section.train()
    for key in server.stored(f"audio/{server.get(section.path)['id']}"):
        del server.blobs("audio")[key.removeprefix("audio/")]
    training = server.ended(section.start())
    assert (training["state"], training["model_id"]) == ("failed", None)
    assert f"{section.machine}/00 has" in training["error"]
    own = server.get("/clips", machine=section.machine)["items"]
    assert any(f"clip {clip['id']} is not in storage" in training["error"] for clip in own)
    assert section.score(wav(100))["model_id"] == model_id
    server.ok("DELETE", f"/machines/{section.machine}")


def test_test_clips_and_scored_clips_are_never_trained_on(server):
    section = server.section(8)
    section.add(wav(50), test=True)
    section.add(wav(51, fault=BEARING), label="anomaly")
    section.score(wav(52))
    entry = server.get(f"/models/{section.train()}")["manifest"]["sections"][f"{section.machine}/00"]
    assert entry["domains"]["source"]["clips"] == 8


def test_a_refit_passes_a_long_training_which_can_be_cancelled(server):
    first = server.section(8)
    first.train()
    endless = first.start("fusion", **ENDLESS)
    until(lambda: server.get(f"/admin/trainings/{endless['id']}")["losses"])
    second = server.section(8, first.type, Machine("rotating", 7))
    assert second.score(wav(100))["status"] == "learning"
    refit = server.succeeded(server.ok("POST", "/admin/refits", 202, json={"machine_type": first.type}))
    assert refit["model_id"] == second.score(wav(100))["model_id"]
    assert server.ok("POST", f"/admin/trainings/{endless['id']}/cancel")["state"] == "cancelled"
    until(lambda: not server.running(JOB))
    refused(server.http.post(f"/admin/trainings/{endless['id']}/cancel"), 409, "already ended")


def test_the_spectral_views_serve_while_the_first_network_trains(server):
    section = server.section(8)
    endless = section.start("fusion", **ENDLESS)
    until(lambda: server.get(f"/admin/trainings/{endless['id']}")["losses"])
    assert section.score(faulty(0))["status"] == "anomalous"
    server.ok("POST", f"/admin/trainings/{endless['id']}/cancel")
    until(lambda: not server.running(JOB))


def test_a_section_that_comes_while_the_interim_model_is_fitted_need_not_wait_for_the_network(server, monkeypatch):
    section, late = server.section(8), []

    def fitted_slowly(service, manifest):
        late.append(server.section(8, section.type))

    monkeypatch.setattr("app.learning.rates.apply", fitted_slowly)
    monkeypatch.setattr("models.training.pipeline._extractor", mock.Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        section.train("fusion", **TINY)
    server.ok("POST", f"/admin/trainings/{section.trainings[0]['id']}/cancel")
    assert [training["kind"] for training in section.trainings] == ["train", "refit"]
    section.settle()
    assert late[0].score(wav(100))["status"] != "learning"


def test_the_network_joins_the_version_that_served_meanwhile(server):
    section = server.section(8)
    model_id = section.train("fusion", **TINY)
    [version] = server.get("/versions", machine_type=section.type)["items"]
    assert (version["number"], version["model_id"], version["serving"]) == (1, model_id, True)
    assert server.get(f"/models/{model_id}")["manifest"]["extractor"]
    assert version["refits"] == 0


def test_a_first_training_that_died_joins_the_interim_model_and_its_refit(server):
    section = server.section(8)
    with (
        mock.patch("models.training.pipeline._extractor", side_effect=InterruptedError),
        pytest.raises(InterruptedError),
    ):
        section.train("fusion", **TINY)
    section.add(wav(8))
    section.refit()
    with server.service() as service, service.db.write() as db:
        died(db.get(Training, section.trainings[0]["id"]), "It was killed.")
    model_id = server.carried_out(section.trainings[0])["model_id"]
    [version] = server.get("/versions", machine_type=section.type)["items"]
    assert (version["model_id"], version["serving"], version["refits"], version["clips"]) == (model_id, True, 1, 9)


def test_a_network_at_chance_says_so_and_replaces_a_better_model_only_when_promoted(server, monkeypatch):
    class Deaf(Reconstruction):
        def forward(self, levels):
            return 0 * super().forward(levels) + 1

    monkeypatch.setattr("models.nets.papers.autoencoder.Reconstruction", Deaf)
    section = server.section(8)
    better, deaf = section.train(), section.train("autoencoder", **TINY)
    assert (server.get(section.path)["model_id"], section.trainings[-1]["candidate"]) == (better, True)
    assert [v["at_chance"] for v in server.get("/versions", machine_type=section.type)["items"]] == [False, True]
    [entry] = server.get(f"/models/{deaf}")["manifest"]["sections"].values()
    assert any("cannot tell synthetic faults" in note and "AUC of 0.5," in note for note in entry["notes"])
    server.succeeded(server.ok("POST", f"/admin/models/{deaf}/promote", 202))
    assert server.get(section.path)["model_id"] == deaf


def test_rolling_back_keeps_todays_baseline(server):
    section = server.section(8)
    old, new = section.train(), section.train(detector="lof")

    def promoted(model_id):
        return server.succeeded(server.ok("POST", f"/admin/models/{model_id}/promote", 202))["model_id"]

    assert promoted(old) == old == section.score(wav(100))["model_id"]
    section.add(wav(8))
    manifest = server.get(f"/models/{promoted(new)}")["manifest"]
    assert manifest["settings"]["detector"] == "lof"
    assert manifest["sections"][f"{section.machine}/00"]["domains"]["source"]["clips"] == 9


def test_a_new_false_alarm_rate_moves_the_threshold_and_not_the_score(server):
    section = server.section(8)
    section.train()
    before = section.score(wav(100))
    server.ok("PATCH", section.path, json={"false_alarm_rate": 0.001})
    after = section.score(wav(100))
    assert after["score"] == before["score"]
    assert after["threshold"] > 1.5
    assert after["model_id"] != before["model_id"]
    section.train()
    assert section.score(wav(100))["threshold"] == after["threshold"]


def test_a_training_waits_for_a_worker_and_runs_once_whatever_became_of_its_message(tmp_path):
    api = Server(tmp_path / "data", "api")
    assert "stethos migrate" in stethos("api", "--port", 0, env=api.env).stderr
    assert stethos("migrate", env=api.env).returncode == 0
    with api:
        lost, doubled = (api.section(8).start() for _ in range(2))
        assert "waiting for a worker" in api.get(f"/admin/trainings/{lost['id']}")["stage"]
    broker = Broker(api.settings)
    with broker.celery.connection_for_write() as connection:
        assert connection.default_channel.queue_purge("trainings") == 2
    for _ in range(2):
        broker.send("trainings", doubled["id"])
    with Server(api.folder) as server:
        assert server.succeeded(doubled)["model_id"] < server.succeeded(lost)["model_id"]
        assert len(server.get("/models")["items"]) == 2


def test_a_candidate_is_compared_without_serving_and_its_bundle_downloads(server, recorder):
    section = recorder.section
    serving = server.get(section.path)["model_id"]
    body = {"machine_type": section.type, "recipe": "spectral", "settings": {"detector": "lof"}, "serve": False}
    candidate = server.succeeded(server.ok("POST", "/admin/trainings", json=body))["model_id"]
    refused(server.http.post("/admin/comparisons", json={"model_id": candidate}), 422, "faulty")
    for take in range(3):
        section.add(wav(50 + take), test=True)
        section.add(faulty(take), label="anomaly")
    study = server.concluded(server.ok("POST", "/admin/comparisons", 202, json={"model_id": candidate}))
    assert study["result"]["figures"] == [1, 1]
    assert server.get(section.path)["model_id"] == serving
    with ZipFile(BytesIO(server.http.get(f"/models/{candidate}/bundle").content)) as bundle:
        manifest = json.loads(bundle.read("manifest.json"))
        [channel] = manifest["sections"][f"{section.machine}/00"]["channels"]
        assert f"{channel['fits']['2.0']}.safetensors" in bundle.namelist()
