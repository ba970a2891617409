"""Files that no row names go, and no other file ever does."""

from datetime import timedelta

import pytest
from sqlalchemy import delete, select, update

from app.admin import sweep
from app.archive import retention
from app.db.base import now
from app.db.tables.admin import LeaseRow, Site
from app.db.tables.learning import Training
from app.db.tables.plant import Clip
from app.errors import Unavailable
from app.infra.orphans import refuse_swept
from app.plant import machines
from worker.leases import TrainingLease

PART = f"models/{'a' * 64}"


@pytest.fixture
def swept(monkeypatch):
    def swept(plant, hours_later=1):
        monkeypatch.setattr(sweep, "now", lambda: now() + timedelta(hours=hours_later))
        plant.db.change(delete(LeaseRow))
        sweep.sweep_models(plant.service)
        sweep.sweep_audio(plant.service)
        return plant.keys()

    return swept


def training(plant, **facts):
    with plant.db.write() as db:
        db.add(row := Training(type_id=1, kind="train", recipe="spectral", touched_at=now(), **facts))
    return row.id


def test_orphans_go_and_an_upload_that_stalled_meanwhile_is_not_acknowledged(plant, swept):
    kept = {plant.clip().audio, plant.put("audio/interview.wav"), plant.put("models/turbine.stl")}
    orphan = plant.put()
    for key in (PART, f"models/.{'b' * 32}", "checkpoints/7/stage"):
        plant.put(key)
    assert swept(plant, hours_later=0) == kept | {orphan}  # its row may yet come
    assert swept(plant) == kept
    with plant.db.write() as db:
        refuse_swept(db, kept)
        with pytest.raises(Unavailable, match="Send it again"):
            refuse_swept(db, [*kept, orphan])


def test_a_trainings_files_stay_until_it_has_ended(plant, swept):
    audio = plant.clip().audio
    id = training(plant, state="running", attempt=1)
    fresh = {plant.put(PART), plant.put(f"checkpoints/{id}/stage")}
    for state in ("running", "queued"):  # after a death it resumes
        plant.db.change(update(Training).values(state=state))
        assert swept(plant) == fresh | {audio}
    plant.db.change(update(Training).values(state="cancelled", finished_at=now()))
    assert swept(plant) == {audio}


def test_no_training_starts_while_parts_are_deleted(install, swept, monkeypatch):
    plant, claims = install(), []
    plant.clip()
    plant.put(PART)
    id = training(plant)
    monkeypatch.setattr(
        type(plant.storage), "delete", lambda *keys: claims.append(TrainingLease.claim(plant.service, id))
    )
    swept(plant)
    assert claims == [None]
    assert TrainingLease.claim(plant.service, id)


def test_a_wrong_database_deletes_nothing(install, swept, tmp_path):
    right = install()
    before = right.clip().audio
    right.db.change(update(Site).values(created_at=now() - timedelta(days=1)))
    wrong = install("other", storage_url=(tmp_path / "data" / "storage").as_uri())
    wrong.db.change(update(Site).values(created_at=now() + timedelta(seconds=1)))
    assert swept(wrong) == {before}  # the right one has not left its mark yet

    theirs = wrong.clip().audio
    assert swept(right) == swept(wrong) == {before, theirs}
    mark = right.db.row(select(Site.storage_fault))[0].split("`")[1]
    right.storage.delete(mark)
    assert swept(right) == {before}
    assert right.db.row(select(Site.storage_fault))[0] is None


def test_an_older_copy_of_the_database_deletes_nothing(install, swept, tmp_path):
    right = install()
    right.clip()
    copy = install("copy", storage_url=(tmp_path / "data" / "storage").as_uri())
    with right.db.engine.connect() as source, copy.db.engine.connect() as target:
        source.connection.driver_connection.backup(target.connection.driver_connection)
    right.clip()
    right.put(f"checkpoints/{training(right)}/stage")
    files = swept(right)
    assert swept(copy) == files
    files |= {copy.clip().audio for _ in range(3)}  # it is no longer behind
    assert swept(copy) == swept(right) == files
    assert "Another database" in right.db.row(select(Site.storage_fault))[0]


def test_a_wrong_database_deletes_only_its_own_audio_with_a_machine(install, tmp_path, monkeypatch):
    monkeypatch.setattr(machines, "_BATCH", 2)
    theirs = install().clip().audio
    wrong = install("other", storage_url=(tmp_path / "data" / "storage").as_uri())
    for _ in range(5):
        wrong.clip()
    machines.remove(wrong.service, "P-101")
    assert wrong.keys() == {theirs}


def test_retention_finds_a_clip_that_lost_its_label_after_it_was_passed(plant):
    old = {"created_at": now() - timedelta(days=3)}
    labelled, test = plant.clip(label="normal", **old), plant.clip(test=True, **old)
    plant.clip(**old)
    fresh = plant.clip()
    retention.set_retention(plant.service, 2)
    retention.retain(plant.service)
    assert plant.keys() == {labelled.audio, test.audio, fresh.audio}
    plant.db.change(update(Clip).values(label=None))
    retention.check(plant.service)
    retention.retain(plant.service)
    assert plant.keys() == {test.audio, fresh.audio}
