"""A backup is complete and verified, or it is refused."""

import os
import signal
import tarfile
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import func, select, update

from app.admin.backup import Damaged, back_up, restore
from app.admin.files import verify
from app.admin.sweep import sweep_models
from app.db import Database
from app.db.migrate import config
from app.db.tables.plant import Clip
from app.infra.storage import Folder
from app.settings import Settings
from models.errors import Refusal
from models.progress import Progress
from tests.support import STETHOS, stethos, until

QUIET = Progress()


def clips(plant):
    return plant.db.row(select(func.count(Clip.id)))[0]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_backup_moves_between_kinds_of_store_and_restoring_leaves_it_untouched(plant, install, tmp_path):
    audio = {plant.clip().audio for _ in range(3)}
    plant.put()
    assert back_up(plant.service, tmp_path / "backup", QUIET) == []
    before = contents(tmp_path / "backup")
    target = install("new", "fleet" if plant.db.is_sqlite else "embedded")
    assert restore(tmp_path / "backup", target.service, QUIET) == []
    assert (target.keys(), target.clip().id) == (audio, 4)
    assert contents(tmp_path / "backup") == before
    with pytest.raises(Refusal, match="never overwritten"):
        back_up(plant.service, tmp_path / "backup", QUIET)
    with pytest.raises(Refusal, match="never overwritten"):
        restore(tmp_path / "backup", target.service, QUIET)


def test_a_killed_backup_is_refused_and_can_be_made_again(install, tmp_path):
    plant, folder = install(), tmp_path / "backup"
    path = plant.storage.root / plant.clip().audio
    data = path.read_bytes()
    path.unlink()
    os.mkfifo(path)  # reading it blocks
    pid = os.spawnve(os.P_NOWAIT, STETHOS, [STETHOS, "backup", str(folder)], plant.env)
    until(lambda: (folder / "unfinished" / "stethos.db").exists())
    with pytest.raises(Refusal, match="Another backup"):
        back_up(plant.service, folder, QUIET)
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    target = install("new")
    with pytest.raises(Refusal, match="broke off"):
        restore(folder, target.service, QUIET)
    path.unlink()
    path.write_bytes(data)
    assert back_up(plant.service, folder, QUIET) == restore(folder, target.service, QUIET) == []
    assert clips(target) == 1


def test_a_backup_of_the_first_release_that_broke_off_is_refused(install, tmp_path):
    database = Database(Settings(data_dir=tmp_path / "backup", database_url=None))
    with database.engine.begin() as connection:
        command.upgrade(config(connection), "0001")
    database.engine.dispose()
    with pytest.raises(Refusal, match="broke off"):
        restore(tmp_path / "backup", install().service, QUIET)


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_backup_with_a_cut_off_database_is_refused(install, tmp_path, share):
    (plant := install()).clip()
    back_up(plant.service, tmp_path / "backup", QUIET)
    file = tmp_path / "backup" / "stethos.db"
    os.truncate(file, int(file.stat().st_size * share))
    with pytest.raises(Refusal, match="Use another"):
        restore(tmp_path / "backup", install("new").service, QUIET)


def test_files_that_rot_in_a_backup_are_named_and_nothing_is_restored_unasked(install, tmp_path):
    plant, target, folder = install(), install("new"), tmp_path / "backup"
    lost, rotten, whole = (plant.clip().audio for _ in range(3))
    back_up(plant.service, folder, QUIET)
    (folder / "storage" / lost).unlink()
    (folder / "storage" / rotten).write_bytes(bytes(2_000))
    done = stethos("restore", folder, env=target.env)
    assert (done.returncode, done.stdout, clips(target)) == (1, "", 0)
    assert f"{lost} is missing (clip 1 of P-101/inlet)" in done.stderr
    assert f"{rotten} is damaged (clip 2 of P-101/inlet)" in done.stderr
    assert len(restore(folder, target.service, QUIET, allow_damage=True)) == 2
    assert (clips(target), target.keys()) == (3, {whole})


def test_damage_at_the_source_fails_the_command_and_the_rest_is_saved(install, tmp_path):
    plant = install()
    rotten, whole = plant.put(plant.clip().audio, bytes(2_000)), plant.clip().audio
    done = stethos("backup", tmp_path / "backup", env=plant.env)
    assert done.returncode == 1
    assert f"{rotten} is damaged" in done.stderr
    assert (tmp_path / "backup" / "storage" / whole).exists()
    with pytest.raises(Damaged, match=rotten):
        restore(tmp_path / "backup", install("new").service, QUIET)


def test_audio_that_retention_deletes_during_a_backup_is_no_damage(plant, install, tmp_path):
    expired, kept = plant.clip(), plant.clip()

    def retain(*progress):
        plant.db.change(update(Clip).filter_by(id=expired.id).values(audio=None))
        plant.storage.delete(expired.audio)

    assert back_up(plant.service, tmp_path / "backup", Progress(retain)) == []
    assert restore(tmp_path / "backup", (target := install("new")).service, QUIET) == []
    assert (clips(target), target.keys()) == (2, {kept.audio})


def test_verifying_names_bad_files_and_repairs_them_from_a_backup(plant, tmp_path):
    lost, rotten = plant.clip().audio, plant.clip().audio
    back_up(plant.service, tmp_path / "backup", QUIET)
    newer = plant.clip().audio
    plant.storage.delete(lost, newer)
    plant.put(rotten)
    assert len(verify(plant.service, None, QUIET)[1]) == 3
    spare = Folder(tmp_path / "backup" / "storage")
    assert verify(plant.service, spare, QUIET) == (2, [f"{newer} is missing (clip 3 of P-101/inlet)"])
    assert verify(plant.service, None, QUIET) == (0, [f"{newer} is missing (clip 3 of P-101/inlet)"])


def test_a_backup_of_the_first_release_restores_verified(plant, tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "release" / "3f821a8.tar.xz") as archive:
        archive.extractall(tmp_path / "release", filter="data")
    storage = tmp_path / "release" / "backup" / "storage"
    assert restore(storage.parent, plant.service, QUIET) == []
    assert plant.keys() == {path.relative_to(storage).as_posix() for path in contents(storage)}
    assert plant.keys("models")
    fresh = plant.put(f"models/{'a' * 64}")  # as from the refit that its models need now
    sweep_models(plant.service)
    assert fresh in plant.keys("models")
    assert verify(plant.service, None, QUIET) == (0, [])


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_what_root_restores_or_repairs_belongs_to_the_services_user(install, tmp_path):
    audio = (plant := install()).clip().audio
    back_up(plant.service, tmp_path / "backup", QUIET)
    (folder := tmp_path / "service").mkdir()
    os.chown(folder, 61_234, 61_235)
    restore(tmp_path / "backup", (target := install("service")).service, QUIET)
    target.storage.delete(audio)
    assert verify(target.service, Folder(tmp_path / "backup" / "storage"), QUIET) == (1, [])
    target.put("models/part")  # as an upgrade's refit does
    target.db.disk_reserve.fill()
    assert {(path.stat().st_uid, path.stat().st_gid) for path in folder.rglob("*")} == {(61_234, 61_235)}
