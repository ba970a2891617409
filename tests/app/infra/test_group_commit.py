from concurrent.futures import wait
from io import BytesIO
from threading import Event
from unittest import mock

import pytest
from sqlalchemy import event, select
from sqlalchemy.exc import IntegrityError, OperationalError

from app.db import Database
from app.db.migrate import migrate
from app.db.tables.plant import MachineType
from app.errors import Unavailable
from app.infra import group_commit
from app.infra.group_commit import Parcel, Rounds
from app.infra.storage import Folder
from app.settings import Settings
from models.errors import NotAudio


class Stores:
    """A real database and folder, and rounds that begin only once all their uploads wait."""

    def __init__(self, folder):
        self.db, self.root = Database(Settings(data_dir=folder, database_url=None)), folder / "files"
        migrate(self.db)
        self.commits, self.rounds = [], Rounds(self.db, Folder(self.root))
        event.listen(self.db.engine, "commit", self.commits.append)

    def together(self, *analyses):
        ready = Event()
        self.rounds.submit(lambda: ready.wait() and failing(NotAudio())())
        outcomes = [self.rounds.submit(analyse) for analyse in analyses]
        ready.set()
        return [outcome.exception(60) or outcome.result() for outcome in outcomes]

    def names(self):
        with self.db.read() as db:
            return list(db.scalars(select(MachineType.name).order_by(MachineType.id)))

    def files(self):
        return sorted(path.name for path in self.root.rglob("*") if path.is_file())


@pytest.fixture
def stores(tmp_path, monkeypatch):
    monkeypatch.setattr(group_commit, "_LONGEST", 600)
    monkeypatch.setattr(group_commit, "_STALLED", 600)
    return Stores(tmp_path)


def adding(name, key, named=True):
    def write(db):
        db.add(MachineType(name=name))
        db.flush()
        return name, named

    return lambda: Parcel(BytesIO(b"sound"), key, write)


def failing(error):
    def analyse():
        raise error

    return analyse


def test_uploads_that_wait_together_share_one_commit_and_keep_their_order(stores):
    assert stores.together(*(adding(name, name) for name in "dcab")) == stores.names() == list("dcab")
    assert (len(stores.commits), stores.files()) == (1, list("abcd"))


def test_one_that_fails_costs_the_others_nothing_and_leaves_no_file(stores):
    results = stores.together(adding("a", "1"), failing(NotAudio()), adding("a", "2"), adding("b", "3", named=False))
    assert [type(result) for result in results] == [str, NotAudio, IntegrityError, str]
    assert (stores.names(), stores.files()) == (["a", "b"], ["1"])


def test_a_file_that_cannot_be_stored_costs_the_others_nothing(stores):
    results = stores.together(adding("a", "fine"), adding("b", "x" * 300), adding("c", None))
    assert [type(result) for result in results] == [str, Unavailable, str]
    assert (stores.names(), stores.files()) == (["a", "c"], ["fine"])


@pytest.mark.parametrize(("error", "answer"), [(FileNotFoundError(), str), (RuntimeError(), RuntimeError)])
def test_every_upload_is_answered_whatever_a_deletion_raises(stores, error, answer):
    with mock.patch.object(Folder, "delete", side_effect=error):
        assert [type(result) for result in stores.together(adding("a", "1", named=False))] == [answer]


@pytest.mark.parametrize("outage", [OperationalError("", None, TimeoutError()), Unavailable()])
def test_a_time_out_refuses_all_that_wait_and_a_quick_failure_does_not(stores, monkeypatch, outage):
    monkeypatch.setattr(group_commit, "_LONGEST", -1)
    assert stores.together(failing(outage), adding("a", "1")) == [outage, "a"]
    monkeypatch.setattr(group_commit, "_STALLED", -1)
    assert stores.together(failing(outage), adding("b", "2"), adding("c", "3")) == [outage] * 3
    assert stores.together(adding("d", "4")) == ["d"]


def test_more_uploads_than_a_round_takes_are_all_stored(stores):
    names = [str(number) for number in range(150)]
    assert stores.together(*(adding(name, name) for name in names)) == stores.names() == names
    assert len(stores.commits) == 3


def test_a_large_upload_holds_no_other_up(stores):
    heard = Event()
    large = stores.rounds.submit(lambda: heard.wait() and adding("large", "1")(), alone=True)
    wait([stores.rounds.submit(adding("small", "2"))], 60)
    heard.set()
    assert large.result(60) == "large"
    assert stores.names() == ["small", "large"]
