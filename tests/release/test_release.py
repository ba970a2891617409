"""The installation that each release made opens whole. The script beside each archive made it."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import ClassVar

import pytest
from alembic import command
from sqlalchemy import MetaData, create_engine, insert, select, text

from app.db import Database
from app.db.migrate import config
from app.notify.recipients import DEFAULT_KINDS
from tests.support import Server

# What an upgrade's refit, the passing of time or the test itself changes.
CHANGED = {
    "sections": {"model_id", "threshold", "state", "evidence"},
    "models": {"serving"},
    "admin/hooks": {"url"},
}


def without_additions(now, then):
    """A later release may add fields, at any depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {fact: without_additions(now[fact], then[fact]) for fact in then}
    if isinstance(now, list) and isinstance(then, list):
        return [without_additions(*pair) for pair in zip(now, then, strict=True)]
    return now


class Release:
    commit: str
    renamed: ClassVar = {}  # a model shows its sections by their present names

    def __init__(self, folder, receiver):
        with tarfile.open(Path(__file__).with_name(f"{self.commit}.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
        for name in ("data", "backup"):  # its events must go to a receiver of the test's own
            with closing(sqlite3.connect(folder / name / "stethos.db")) as database, database:
                database.execute("UPDATE hooks SET url = ?", [receiver.url])
        self.folder, self.before = folder, json.loads((folder / "answers.json").read_text("utf-8"))

    def judged(self, server, machine, section, files):
        paths = sorted((self.folder / "unheard").glob(f"{files}_*"))
        assert paths
        route = f"/machines/{machine}/sections/{section}/scores"
        return [server.ok("POST", route, content=path.read_bytes()) for path in paths]

    def statuses(self, *clips):
        return {answer["status"] for answer in self.judged(*clips)}

    def keeps_its_data(self, server):
        before = self.before
        for path in before.keys() - {"manifests", "secrets", "diagnosis"}:
            now = {item["id"]: item for item in server.get(f"/{path}", limit=1_000)["items"]}
            for item in before[path]:
                due = item | self.converted(path, item)
                due = {fact: due[fact] for fact in item.keys() - CHANGED.get(path, set())}
                assert without_additions(now[item["id"]], due) == due, path
        for clip in before["clips"]:
            assert sha256(server.http.get(f"/clips/{clip['id']}/audio").content).hexdigest() == clip["digest"]
        for model, manifest in zip(before["models"], before["manifests"], strict=True):
            entries = {self.renamed.get(name, name): entry for name, entry in manifest["sections"].items()}
            assert server.get(f"/models/{model['id']}")["manifest"]["sections"] == entries
            if not self.converted("models", model).get("pruned"):
                assert server.http.get(f"/models/{model['id']}/bundle").is_success
        for role, secret in before["secrets"].items():
            with server.client(secret) as client:
                assert client.get("/alarms").status_code == (403 if role == "device" else 200)

    def keeps_its_network(self, server, machine, section, recipe):
        trained = next(manifest for manifest in self.before["manifests"] if manifest["recipe"] == recipe)
        serving = server.get(f"/machines/{machine}/sections/{section}")["model_id"]
        manifest = server.get(f"/models/{serving}")["manifest"]
        assert (manifest["recipe"], manifest["extractor"]["part"]) == (recipe, trained["extractor"]["part"])
        return manifest

    def rolls_back(self, server):
        assert server.get("/machines/P-101/sections/inlet")["version"] == 2
        server.succeeded(server.ok("POST", f"/admin/models/{self.before['models'][0]['id']}/promote"))
        assert server.get("/machines/P-101/sections/inlet")["version"] == 1


class First(Release):
    commit = "3f821a8"

    def converted(self, path, item):
        """Two keys shared a name."""
        return {"name": f"shift (key {item['id']})"} if path == "admin/keys" and item["name"] == "shift" else {}

    def judges_rightly(self, server):
        """The fan's fault is faint: at its 2% rate the release scored it highest, and did not flag it."""
        assert self.statuses(server, "P-101", "inlet", "P-101_healthy") == {"normal"}
        assert self.statuses(server, "P-101", "inlet", "P-101_faulty") == {"anomalous"}
        healthy, faulty = (self.judged(server, "F-1", "inlet", f"F-1_{kind}") for kind in ("healthy", "faulty"))
        assert {answer["status"] for answer in healthy} == {"normal"}
        assert min(answer["score"] for answer in faulty) > max(answer["score"] for answer in healthy) + 1

    def goes_on(self, server):
        assert self.keeps_its_network(server, "P-101", "inlet", "fusion")["settings"]["network_weight"] == 1
        assert server.get("/machines/F-1/sections/inlet")["fit"]["false_alarm_rate"] == 0.02
        assert server.get("/machines/F-1/sections/Süd")["learning"]["clips"] == 3


class Second(Release):
    commit = "0d41318"
    renamed: ClassVar = {"P-100/inlet": "P-101/inlet", "P-100/stereo": "P-101/stereo", "F-1/links": "F-1/left"}

    def converted(self, path, item):
        if path == "models" and (item["machine_type"], item["version"]) == ("fan", 2):
            return {"pruned": True}  # as by any refit, since it is an automatic one that was superseded already
        if path == "admin/hooks" and len(item["kinds"]) == 5:  # it took the default, which has grown
            return {"kinds": DEFAULT_KINDS}
        default = self.before["sections"][0]["rpm"]  # it was copied into the clips that the section scored
        return {"rpm": None} if path == "clips" and item["rpm"] == default else {}

    def judges_rightly(self, server):
        for section in ("inlet", "stereo"):
            assert self.statuses(server, "P-101", section, f"{section}_healthy") == {"normal"}
        assert self.statuses(server, "P-100", "inlet", "inlet_faulty") == {"anomalous"}  # by its old name
        faults = self.judged(server, "P-101", "stereo", "stereo_faulty")
        assert {(answer["status"], answer["channel"]) for answer in faults} == {("anomalous", 2)}
        # The fans' network had too little training to flag the other fan, but the release scored it higher.
        # With the other section's class, that order is reversed.
        for section, other in (("left", "right"), ("right", "left")):
            own, foreign = (self.judged(server, "F-1", section, f"{side}_healthy") for side in (section, other))
            assert {answer["status"] for answer in own} == {"normal"}
            assert min(answer["score"] for answer in foreign) > max(answer["score"] for answer in own)

    def goes_on(self, server):
        self.keeps_its_network(server, "P-101", "inlet", "fusion")
        self.keeps_its_network(server, "F-1", "left", "mobilenet")
        assert server.get("/machines/P-101/sections/stereo")["fit"]["false_alarm_rate"] == 0.02

        alarm = self.before["alarms"][0]
        diagnosis = server.get(f"/alarms/{alarm['id']}/diagnosis")
        then = {fact: self.before["diagnosis"][fact] for fact in ("summary", "findings", "rpm", "severity")}
        assert without_additions(diagnosis, then) == then
        assert diagnosis["bearings"] == [self.before["sections"][0]["bearing"]]
        assert server.get(f"/alarms/{alarm['id']}/spectra")
        fault = self.judged(server, "P-101", "inlet", "inlet_faulty")[0]
        again = server.get(f"/scores/{fault['id']}/diagnosis")
        assert again["findings"][0]["kind"] == diagnosis["findings"][0]["kind"]
        # Its stored signature still matches a labelled fault's, which is computed anew.
        assert diagnosis["sounds_like"]["cause"] == self.before["diagnosis"]["sounds_like"]["cause"]

        default = self.before["sections"][0]["rpm"]  # a score shows it where it has no speed of its own
        server.ok("PATCH", "/machines/P-101/sections/inlet", json={"rpm": default - 1})
        speeds = {score["id"]: score["rpm"] for score in server.get("/scores", limit=1_000)["items"]}
        for score in self.before["scores"]:
            assert speeds[score["id"]] == (default - 1 if score["rpm"] == default else score["rpm"])

        right = "/machines/F-1/sections/right"
        assert server.get(right)["counts"]["normal"] == 6
        server.ok("POST", f"{right}/baseline/undo")
        for training in server.get("/admin/trainings", machine_type="fan")["items"]:
            server.succeeded(training)
        assert server.get(right)["counts"]["normal"] == 8


@pytest.fixture(params=[First, Second], ids=lambda kind: kind.commit)
def release(request, tmp_path, receiver):
    return request.param(tmp_path, receiver)


def move_to_fleet(server):
    """The same rows and files as that release would have kept them in PostgreSQL and S3."""
    source, target = create_engine(f"sqlite:///{server.folder / 'stethos.db'}"), Database(server.settings).engine
    with source.connect() as reader, target.begin() as writer:
        command.upgrade(config(writer), reader.scalar(text("SELECT version_num FROM alembic_version")))
        (old := MetaData()).reflect(reader)
        for table in (table for table in old.sorted_tables if table.name != "alembic_version"):
            if writer.execute(select(table)).first():  # a migration put it in
                writer.execute(table.delete())
            if rows := reader.execute(select(table).order_by(*table.primary_key)).mappings().all():
                writer.execute(insert(table), rows)
                if "id" in table.c:
                    writer.execute(text(f"SELECT setval('{table.name}_id_seq', {rows[-1]['id']})"))
    target.dispose()
    for prefix in ("audio", "models", "owners"):
        blobs, folder = server.blobs(prefix), server.folder / "storage" / prefix
        for path in filter(Path.is_file, folder.rglob("*")):
            blobs[str(path.relative_to(folder))] = path.read_bytes()
    shutil.rmtree(server.folder)
    server.folder.mkdir()


@pytest.mark.parametrize("stores", ["embedded", "fleet"])
def test_the_release_opens_whole_and_judges_at_once(release, stores, request):
    server = Server(release.folder / "data", fleet=stores == "fleet" and request.getfixturevalue("fleet"))
    if server.fleet:
        move_to_fleet(server)
    with server:
        release.keeps_its_data(server)
        release.judges_rightly(server)
        release.goes_on(server)
        release.rolls_back(server)
        release.judges_rightly(server)
    assert "Traceback" not in server.log.read_text()


def test_the_releases_backup_restores(release):
    server = Server(release.folder / "restored", "api", fleet=False)
    assert server.cli("restore", release.folder / "backup").returncode == 0
    with server:
        release.keeps_its_data(server)
        release.judges_rightly(server)
