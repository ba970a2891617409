import json
from dataclasses import replace
from datetime import timedelta
from functools import partial
from io import BytesIO

import pytest
from sqlalchemy import select, update

from app.access.keys import ADMIN
from app.archive import retention
from app.db import Database
from app.db.base import now
from app.db.migrate import migrate
from app.db.tables.learning import Model, Training
from app.db.tables.monitoring import Decision
from app.db.tables.plant import Clip, MachineType
from app.intake import clips, scores, uploads
from app.learning import refits, trainings, versions
from app.plant import baselines, labelled, machines
from app.service import Service
from app.settings import Settings
from models.errors import Refusal
from models.progress import Progress
from models.recipes import RECIPES, Choice
from models.scoring import bundle
from models.scoring.manifest import Manifest
from models.training.pipeline import train
from tests.jobs import carry_out
from tests.support import BEARING, TINY, refused, wav
from worker.training_process import Attempt


def add(service, section, takes):
    normal = clips.LabelRequest(clips.Description("normal"), ADMIN)
    for take in takes:
        uploads.submit(service, "P", section, uploads.Upload(BytesIO(wav(take))), normal).result(60)


def score(service, data):
    return uploads.submit(service, "P", "00", uploads.Upload(BytesIO(data)), scores.ScoreRequest()).result(60)


@pytest.fixture
def service(tmp_path):
    service = Service.open(Settings(data_dir=tmp_path, database_url=None, storage_url=None, broker_url=None))
    migrate(service.db)
    machine = machines.add(service, "P", "pump")
    machines.add_section(service, "P", "00", {})
    add(service, "00", range(16))
    manifest = train(refits.job(service, machine.type, Progress()), Choice("spectral"))
    with service.db.write() as db:
        versions.publish(db, db.get(MachineType, machine.type.id), manifest)
    return service


def rescaled(views):
    return [replace(view, embed=lambda window, view=view: 3 * view.embed(window), version=99) for view in views]


@pytest.mark.parametrize("change", [rescaled, lambda views: [replace(views[0], name="new"), *views]])
def test_a_model_is_refitted_before_changed_views_judge_with_it(service, monkeypatch, change):
    old, recipe = score(service, wav(100)), RECIPES["spectral"]
    monkeypatch.setattr(recipe, "views", lambda *given, views=recipe.views: change(views(*given)))
    service = Service.open(service.settings)
    with pytest.raises(Refusal, match="stethos migrate"):
        refits.require_current(service)
    refits.upgrade(service)
    refits.require_current(service)
    new = score(service, wav(100))
    assert (new.status, new.model_id) == ("normal", old.model_id + 1)
    assert score(service, wav(100, fault=BEARING)).status == "anomalous"


def test_a_setting_that_the_recipe_has_dropped_is_passed_over(service):
    before = score(service, wav(100)).score
    with service.db.write() as db:
        document = db.scalar(select(Model.manifest))
        db.execute(update(Model).values(manifest=document | {"settings": document["settings"] | {"gone": 1}}))
    assert score(Service.open(service.settings), wav(100)).score == before


def test_refits_fold_under_their_training_and_superseded_ones_give_up_their_parts(server):
    section = server.section(8)
    models = [section.train()]
    for take in range(708, 711):  # no other test's, whose model would name the same artifacts
        section.add(wav(take))
        models.append(section.refit())
    (version,) = server.get("/versions", machine_type=section.type, serving=True)["items"]
    assert (version["number"], version["refits"], version["model_id"], version["clips"]) == (1, 3, models[-1], 11)
    assert [model["pruned"] for model in server.get("/models", version=version["id"])["items"]] == [0, 1, 0, 0]
    entries = [server.get(f"/models/{id}")["manifest"]["sections"][f"{section.machine}/00"] for id in models]
    with Database(server.settings).read() as db:
        named = versions.named_artifacts(db)
    assert [entry["channels"][0]["embeddings"] in named for entry in entries] == [1, 0, 1, 1]
    refused(server.http.get(f"/models/{models[1]}/bundle"), 409)
    assert server.succeeded(server.ok("POST", f"/admin/models/{models[1]}/promote"))["version"] == 1
    assert section.score(wav(100, fault=BEARING))["status"] == "anomalous"


def test_a_roll_back_that_would_leave_a_section_unwatched_must_be_forced(server):
    first = server.section(6)
    old = first.train("section-autoencoder", **TINY)
    second = server.section(6, first.type)
    first.train()
    assert server.get(f"/models/{old}/promotion")["unwatched"] == [f"{second.machine}/00"]
    refused(server.http.post(f"/admin/models/{old}/promote"), 409, second.machine)
    training = server.succeeded(server.ok("POST", f"/admin/models/{old}/promote", params={"force": True}))
    assert list(training["skipped"]) == [f"{second.machine}/00"]


def test_a_rename_between_a_new_baseline_and_its_fit_leaves_the_section_watched(service, monkeypatch):
    import timm

    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, depth_multiplier=0.25))  # a quicker export
    machines.add_section(service, "P", "01", {})
    add(service, "01", range(20, 26))
    carry_out(service, trainings.start(service, "pump", Choice("mobilenet", TINY), serve=True).id)
    baselines.start(service, "P", "01", None, None)
    machines.change_section(service, "P", "00", {"false_alarm_rate": 0.01})  # a version without the old fit
    machines.change_section(service, "P", "01", {"name": "outlet"})
    add(service, "outlet", range(30, 36))
    carry_out(service, trainings.refit(service, "pump").id)
    assert uploads.destination(service, "P", "outlet").served.entry.domains["source"].clips == 6


def test_a_rename_makes_no_model_and_every_answer_has_the_new_name(server, tmp_path):
    section = server.section(8)
    few = server.section(2, section.type)
    training = server.succeeded(section.start("spectral"))
    for each in (section, few):
        server.ok("PATCH", each.path, json={"name": "a.b"})
    [model] = server.get("/models", machine_type=section.type)["items"]
    manifest = server.get(f"/models/{model['id']}")["manifest"]
    assert list(manifest["sections"]) == [f"{section.machine}/a.b"]
    [version] = server.get("/versions", machine_type=section.type)["items"]
    for answer in (manifest, version, server.get(f"/admin/trainings/{training['id']}")):
        assert list(answer["skipped"]) == [f"{few.machine}/a.b"]
    assert "too few" in server.get(f"/machines/{few.machine}/sections/a.b")["skipped"]
    (path := tmp_path / "model.zip").write_bytes(server.http.get(f"/models/{model['id']}/bundle").content)
    bundled = bundle.load(path, section.machine, "a.b")
    assert bundled.score(BytesIO(wav(100)))["score"] == section.score(wav(100))["score"]


def test_a_refit_mends_a_damaged_fit(server):
    section = server.section(9, seconds=1.5)
    section.train()
    for part in server.get(section.path)["fit"]["channels"][0]["fits"].values():
        server.blobs("models")[part] = b"damaged"
    section.refit()
    assert section.score(wav(100, seconds=1.5, fault=BEARING))["status"] == "anomalous"


def test_a_bundle_scores_as_the_server_does(server, tmp_path):
    section, path = server.section(8), tmp_path / "model.zip"
    path.write_bytes(server.http.get(f"/models/{section.train()}/bundle").content)
    answer = section.score(clip := wav(100, fault=BEARING))
    alone = json.loads(json.dumps(bundle.load(path, section.machine, "00").score(BytesIO(clip))))
    assert [alone[fact] for fact in ("status", "score", "explanation")] == [
        answer[f] for f in ("status", "score", "explanation")
    ]
    with pytest.raises(Refusal, match=f"It has {section.machine}/00"):
        bundle.load(path, "other", "00")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(Refusal, match="not a whole"):
        bundle.load(path, section.machine, "00")


def test_a_new_baseline_can_be_undone_for_as_long_as_the_retention(service):
    def replaced(days_ago):
        baselines.start(service, "P", "00", None, None)
        with service.db.write() as db:
            db.execute(update(Clip).values(created_at=now() - timedelta(days=99)))
            db.execute(update(Decision).values(created_at=now() - timedelta(days=days_ago)))
        retention.set_retention(service, 30)
        retention.retain(service)

    with service.db.write() as db:
        db.execute(update(Clip).values(provisional=True, presumed=True, recorded_at=now()))
    replaced(days_ago=29)
    section = baselines.undo(service, "P", "00")
    with service.db.read() as db:
        assert labelled.counts(db, section)["normal"] == 16
    replaced(days_ago=31)
    with pytest.raises(Refusal, match="retention has deleted"):
        baselines.undo(service, "P", "00")


def test_a_machine_with_no_fit_brings_no_model_to_its_new_type(service):
    machines.add(service, "F", "pump")
    machines.add_section(service, "F", "00", {"learn_days": 7})
    assert machines.change(service, "F", {"type": "fan"}).type.model_id is None


def queued(service):
    with service.db.read() as db:
        return db.scalars(select(Training).filter_by(state="queued")).all()


def test_a_training_does_not_undo_a_refit_that_overtook_it(service, monkeypatch):
    def meanwhile(*given, publish=Attempt._publish):
        monkeypatch.undo()
        machines.add_section(service, "P", "01", {})
        add(service, "01", range(6))
        carry_out(service, trainings.refit(service, "pump").id)
        publish(*given)

    monkeypatch.setattr(Attempt, "_publish", meanwhile)
    carry_out(service, trainings.start(service, "pump", Choice("spectral"), serve=True).id)
    for training in queued(service):
        carry_out(service, training.id)
    assert uploads.destination(service, "P", "01").served


def test_the_end_of_learning_leaves_the_model_that_an_admin_promoted(service):
    with service.db.write() as db:
        pump = db.scalar(select(MachineType))
        trainings.finish(trainings.queue_training(db, pump, Choice("spectral"), stand_in=True), "succeeded")
        trainings.finish(trainings.queue_promotion(db, pump.model_id), "succeeded")
    baselines.finish(service, "P", "00")
    assert [training.kind for training in queued(service)] == ["refit"]


def test_a_type_stays_while_its_model_watches_a_machine_that_left_it(service):
    fan = machines.add(service, "F", "fan").type
    with service.db.write() as db:
        versions.publish(db, db.get(MachineType, fan.id), Manifest.load(db.scalar(select(Model.manifest))))
    machines.change(service, "P", {"type": "fan"})
    with pytest.raises(Refusal, match="still watches P/00"):
        machines.remove_type(service, "pump")
    [refit] = queued(service)
    carry_out(service, refit.id)
    machines.remove_type(service, "pump")
    assert score(Service.open(service.settings), wav(100, fault=BEARING)).status == "anomalous"
