"""Files that no row names go, and no other file ever does."""

import shutil
from datetime import timedelta

import pytest
from sqlalchemy import delete, select, update

from app.admin import rows, sweep
from app.admin.backup import back_up
from app.admin.files import verify
from app.archive import retention
from app.db.base import now
from app.db.tables.admin import LeaseRow, Site
from app.db.tables.learning import Training
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip, Section
from app.errors import Unavailable
from app.infra.orphans import refuse_swept
from app.infra.storage import Folder
from app.plant import machines
from models.progress import Progress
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


def copy_database(source, target):
    if source.db.is_sqlite:
        with source.db.engine.connect() as reader, target.db.engine.connect() as writer:
            reader.connection.driver_connection.backup(writer.connection.driver_connection)
    else:  # as a restored dump
        with source.db.snapshot() as reader, target.db.write() as db:
            rows.copy(reader, db.connection(), Progress())
            db.execute(update(Site).values(created_at=reader.scalar(select(Site.created_at))))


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
    copy_database(right, copy)
    right.clip()
    right.put(f"checkpoints/{training(right)}/stage")
    files = swept(right)
    assert swept(copy) == files
    files |= {copy.clip().audio for _ in range(3)}  # it is no longer behind
    assert swept(copy) == swept(right) == files
    assert "Another database" in right.db.row(select(Site.storage_fault))[0]


def test_a_copy_that_is_not_behind_deletes_nothing_in_any_way(plant, install, swept):
    clip = plant.clip(created_at=now() - timedelta(days=3))
    swept(plant)
    storage_url = plant.service.settings.storage_url or plant.storage.root.as_uri()
    copy_database(
        plant, copy := install("copy", "embedded" if plant.db.is_sqlite else "fleet", storage_url=storage_url)
    )
    files = {clip.audio, plant.put(PART), plant.put("checkpoints/1/stage")}  # as from a refit
    assert swept(copy) == files
    assert "used this storage first" in copy.db.row(select(Site.storage_fault))[0]

    retention.set_retention(copy.service, 1)
    retention.retain(copy.service)
    assert copy.db.row(select(Clip.audio)).audio == clip.audio
    machines.remove(copy.service, "P-101")
    with pytest.raises(Unavailable):
        copy.storage.delete_all("checkpoints/1")
    assert plant.keys() == files

    retention.set_retention(plant.service, 1)  # the owner's goes on
    retention.retain(plant.service)
    assert plant.keys("audio") == set()


def test_a_data_folder_that_moves_whole_still_owns_its_storage(install, swept, tmp_path):
    audio = (plant := install()).clip().audio
    swept(plant)
    plant.db.engine.dispose()
    shutil.copytree(tmp_path / "data", tmp_path / "moved")
    (moved := install("moved")).put()
    assert swept(moved) == {audio}


def test_a_retention_counts_from_the_recording_and_lets_a_backlog_raise_its_alarm(plant):
    _, flagged = (plant.clip(recorded_at=now() - timedelta(days=40)) for _ in range(2))
    recent = plant.clip(recorded_at=now() - timedelta(days=29))
    with plant.db.write() as db:
        db.add(Score(section_id=1, clip_id=flagged.id, recorded_at=flagged.recorded_at, status="anomalous"))
    for kept in ({flagged, recent}, {recent}):
        retention.set_retention(plant.service, 30)
        retention.retain(plant.service)
        assert plant.keys() == {clip.audio for clip in kept}
        plant.db.change(update(Clip).values(created_at=now() - timedelta(days=2)))


def test_a_file_that_sections_share_counts_once_and_goes_with_the_last(plant, swept, tmp_path):
    first, own = plant.clip(channels=4, recorded_at=now() - timedelta(days=9)), plant.clip()
    with plant.db.write() as db:
        same = {fact: getattr(first, fact) for fact in ("digest", "audio", "bytes", "seconds", "rate", "channels")}
        db.add(Clip(section=Section(name="outlet", machine_id=1), baseline=1, **same))
    retention.check(plant.service)
    assert plant.db.row(select(Site.stored_bytes, Site.bytes_per_day)) == (4_000, 16_000)

    assert back_up(plant.service, tmp_path / "backup", Progress()) == []
    plant.storage.delete(first.audio)
    [fault] = verify(plant.service, None, Progress())[1]
    assert fault.endswith("(clip 1 of P-101/inlet, clip 3 of P-101/outlet)")
    assert verify(plant.service, Folder(tmp_path / "backup" / "storage"), Progress()) == (1, [])

    retention.set_retention(plant.service, 7)
    retention.retain(plant.service)
    assert swept(plant) == {first.audio, own.audio}
    machines.remove_section(plant.service, "P-101", "outlet")
    assert plant.keys() == {own.audio}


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
    plant.db.change(delete(LeaseRow))
    retention.retain(plant.service)
    assert plant.keys() == {test.audio, fresh.audio}
