import time
from concurrent.futures import Future
from dataclasses import dataclass
from io import BytesIO
from unittest import mock

import pytest
from sqlalchemy import event, select
from sqlalchemy.exc import IntegrityError, OperationalError

from app.db import Database
from app.db.migrate import migrate
from app.db.tables.plant import MachineType
from app.errors import Unavailable
from app.infra import group_commit
from app.infra.group_commit import GroupCommit
from app.infra.staged_files import FileWriter, StagedFile
from app.infra.storage import IN_MEMORY, Folder
from app.settings import Settings
from models.errors import NotAudio


@dataclass
class Adding:
    name: str | Exception
    key: str | None
    named: bool = True
    content: bytes = b"sound"

    def write(self, db):
        if isinstance(self.name, Exception):
            raise self.name
        db.add(MachineType(name=self.name))
        db.flush()
        return self.name, self.named


class Stores:
    """A real database and folder, and groups that begin only once all their uploads wait."""

    def __init__(self, folder):
        self.db, self.root = Database(Settings(data_dir=folder, database_url=None)), folder / "files"
        migrate(self.db)
        self.writer = FileWriter(Folder(self.root))
        self.commits, self.groups = [], GroupCommit(self.db, self.writer)
        event.listen(self.db.engine, "commit", self.commits.append)

    def together(self, *entries):
        outcomes = [Future() for _ in entries]
        for entry in entries:
            entry.file = StagedFile(self.writer, entry.key or "unkept", BytesIO(entry.content))
            if entry.key:
                entry.file.keep()
        with self.groups._changed:
            for entry, outcome in zip(entries, outcomes, strict=True):
                self.groups.add(entry, outcome)
            self.groups.flush()
        return [outcome.exception(60) or outcome.result() for outcome in outcomes]

    def names(self):
        with self.db.read() as db:
            return list(db.scalars(select(MachineType.name).order_by(MachineType.id)))

    def files(self):
        return sorted(path.name for path in self.root.rglob("*") if path.is_file())


@pytest.fixture
def stores(tmp_path, monkeypatch):
    monkeypatch.setattr(group_commit, "_LINGER", 600)
    monkeypatch.setattr(group_commit, "_STALLED", 600)
    return Stores(tmp_path)


def test_uploads_that_wait_together_share_one_commit_and_keep_their_order(stores):
    large = Adding("e", "e", content=bytes(IN_MEMORY + 1))
    assert stores.together(large, *(Adding(name, name) for name in "dcab")) == stores.names() == list("edcab")
    assert (len(stores.commits), stores.files()) == (1, list("abcde"))


def test_no_row_is_written_before_its_file_is_on_the_disk(stores):
    names_then = []

    def slow_sync(descriptor):
        time.sleep(0.1)
        names_then.extend(stores.names())

    with mock.patch("os.fsync", side_effect=slow_sync) as sync:
        assert stores.together(Adding("a", "1")) == ["a"]
    assert (sync.call_count, names_then) == (3, [])  # the new folder's name, the file, and the file's name


def test_one_that_fails_costs_the_others_nothing_and_leaves_no_file(stores):
    results = stores.together(
        Adding("a", "1"), Adding(NotAudio(), "4"), Adding("a", "2"), Adding("b", "3", named=False)
    )
    assert [type(result) for result in results] == [str, NotAudio, IntegrityError, str]
    assert (stores.names(), stores.files()) == (["a", "b"], ["1"])


def test_a_file_that_cannot_be_stored_costs_the_others_nothing(stores):
    results = stores.together(Adding("a", "fine"), Adding("b", "x" * 300), Adding("c", None))
    assert [type(result) for result in results] == [str, Unavailable, str]
    assert (stores.names(), stores.files()) == (["a", "c"], ["fine"])


@pytest.mark.parametrize(("error", "answer"), [(FileNotFoundError(), str), (RuntimeError(), RuntimeError)])
def test_every_upload_is_answered_whatever_a_deletion_raises(stores, error, answer):
    with mock.patch.object(Folder, "delete", side_effect=error):
        assert [type(result) for result in stores.together(Adding("a", "1", named=False))] == [answer]


def test_a_time_out_refuses_all_that_wait_and_a_quick_failure_does_not(stores, monkeypatch):
    outage = OperationalError("", None, TimeoutError())
    monkeypatch.setattr(group_commit, "_MOST", 1)
    assert stores.together(Adding(outage, "0"), Adding("a", "1")) == [outage, "a"]
    monkeypatch.setattr(group_commit, "_STALLED", -1)
    assert stores.together(Adding(outage, "4"), Adding("b", "2"), Adding("c", "3")) == [outage] * 3
    assert stores.together(Adding("d", "5")) == ["d"]


def test_more_uploads_than_a_group_takes_are_all_stored(stores):
    names = [str(number) for number in range(150)]
    assert stores.together(*(Adding(name, name) for name in names)) == stores.names() == names
    assert len(stores.commits) == 3
