"""The installation that release 3f821a8 made opens whole. `make.py` made it."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import MetaData, create_engine, insert, select, text

from app.db import Database
from app.db.migrate import config
from tests.support import Server


@pytest.fixture
def release(tmp_path, receiver):
    with tarfile.open(Path(__file__).with_name("3f821a8.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for folder in ("data", "backup"):  # its events must go to a receiver of the test's own
        with closing(sqlite3.connect(tmp_path / folder / "stethos.db")) as database, database:
            database.execute("UPDATE hooks SET url = ?", [receiver.url])
    return tmp_path


def move_to_fleet(server):
    """The same rows and files as that release would have kept them in PostgreSQL and S3."""
    source, target = create_engine(f"sqlite:///{server.folder / 'stethos.db'}"), Database(server.settings).engine
    with source.connect() as reader, target.begin() as writer:
        command.upgrade(config(writer), "0001")
        (old := MetaData()).reflect(reader)
        for table in (table for table in old.sorted_tables if table.name != "alembic_version"):
            if rows := reader.execute(select(table).order_by(table.c.id)).mappings().all():
                writer.execute(insert(table), rows)
                writer.execute(text(f"SELECT setval('{table.name}_id_seq', {rows[-1]['id']})"))
    target.dispose()
    for prefix in ("audio", "models"):
        blobs, folder = server.blobs(prefix), server.folder / "storage" / prefix
        for path in filter(Path.is_file, folder.rglob("*")):
            blobs[str(path.relative_to(folder))] = path.read_bytes()
    shutil.rmtree(server.folder)
    server.folder.mkdir()


def judges_rightly(server, release):
    """The fan's fault is faint: at its 2% rate the release scored it highest, and did not flag it."""

    def judged(machine, kind):
        paths = sorted((release / "unheard").glob(f"{machine}_{kind}_*"))
        return [server.ok("POST", f"/machines/{machine}/sections/inlet/scores", content=p.read_bytes()) for p in paths]

    assert [answer["status"] for answer in judged("P-101", "healthy")] == ["normal"] * 4
    assert [answer["status"] for answer in judged("P-101", "faulty")] == ["anomalous"] * 2
    healthy = judged("F-1", "healthy")
    assert [answer["status"] for answer in healthy] == ["normal"] * 4
    assert min(answer["score"] for answer in judged("F-1", "faulty")) > max(answer["score"] for answer in healthy) + 1


@pytest.mark.parametrize("stores", ["embedded", "fleet"])
def test_the_release_opens_whole_and_judges_at_once(release, stores, request):
    before = json.loads((release / "answers.json").read_text("utf-8"))
    server = Server(release / "data", fleet=stores == "fleet" and request.getfixturevalue("fleet"))
    if server.fleet:
        move_to_fleet(server)
    with server:
        changed = {
            "sections": {"model_id", "threshold", "state", "evidence"},
            "models": {"serving"},
            "admin/hooks": {"url"},
        }
        for path in before.keys() - {"manifests", "secrets"}:
            now = {item["id"]: item for item in server.get(f"/{path}")["items"]}
            for item in before[path]:
                facts = item.keys() - changed.get(path, set())
                assert {fact: now[item["id"]][fact] for fact in facts} == {fact: item[fact] for fact in facts}, path
        for clip in before["clips"]:
            assert sha256(server.http.get(f"/clips/{clip['id']}/audio").content).hexdigest() == clip["digest"]
        for model, manifest in zip(before["models"], before["manifests"], strict=True):
            assert server.get(f"/models/{model['id']}")["manifest"]["sections"] == manifest["sections"]
            assert server.http.get(f"/models/{model['id']}/bundle").is_success
        for role, secret in before["secrets"].items():
            with server.client(secret) as client:
                assert client.get("/alarms").status_code == (403 if role == "device" else 200)

        judges_rightly(server, release)
        pump, fan = (server.get(f"/machines/{name}/sections/inlet") for name in ("P-101", "F-1"))
        network = server.get(f"/models/{pump['model_id']}")["manifest"]["extractor"]["part"]
        assert (network, pump["version"]) == (before["manifests"][1]["extractor"]["part"], 2)
        assert server.get(f"/models/{pump['model_id']}")["manifest"]["settings"]["network_weight"] == 1
        assert fan["fit"]["false_alarm_rate"] == 0.02
        assert server.get("/machines/F-1/sections/Süd")["learning"]["clips"] == 3

        server.succeeded(server.ok("POST", f"/admin/models/{before['models'][0]['id']}/promote"))
        assert server.get("/machines/P-101/sections/inlet")["version"] == 1
        judges_rightly(server, release)
    assert "Traceback" not in server.log.read_text()


def test_the_releases_backup_restores(release):
    server = Server(release / "restored", "api", fleet=False)
    assert server.cli("restore", release / "backup").returncode == 0
    with server:
        judges_rightly(server, release)
