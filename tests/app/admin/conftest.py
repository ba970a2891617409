import secrets
from hashlib import sha256
from io import BytesIO

import pytest

from app.db.migrate import migrate
from app.db.tables.plant import Clip, Machine, MachineType, Section
from app.service import Service
from app.settings import Settings
from tests.support import environment


class Installation:
    """The stores without a server, so that a test decides what happens when."""

    def __init__(self, folder, env, **settings):
        self.env = environment(folder) | env
        urls = {name: env.get(f"STETHOS_{name.upper()}") for name in ("database_url", "broker_url", "storage_url")}
        self.service = Service.open(Settings(data_dir=folder, **urls | settings))
        self.db, self.storage = self.service.db, self.service.storage
        migrate(self.db)

    def put(self, key=None, data=b"sound"):
        key = key or f"audio/1/2026-01-01/{secrets.token_hex(16)}"
        self.storage.put(key, BytesIO(data))
        return key

    def clip(self, **facts):
        data = secrets.token_bytes(2_000)
        audio = {"digest": sha256(data).hexdigest(), "audio": self.put(data=data), "bytes": len(data), "channels": 1}
        with self.db.write() as db:
            machine = db.get(Machine, 1) or Machine(name="P-101", type=MachineType(name="pump"))
            section = db.get(Section, 1) or Section(name="inlet", machine=machine)
            db.add(clip := Clip(section=section, seconds=2, rate=16_000, baseline=1, **audio | facts))
        return clip

    def keys(self, *prefixes):
        return {
            key for prefix in prefixes or ("audio", "models", "checkpoints") for key, _ in self.storage.list(prefix)
        }


@pytest.fixture
def install(tmp_path, request, monkeypatch):
    made = []

    def install(name="data", kind="embedded", **settings):
        env = request.getfixturevalue("fleet").environment(tmp_path / name) if kind == "fleet" else {}
        for variable in (variable for variable in env if variable.startswith("AWS_")):
            monkeypatch.setenv(variable, env[variable])
        made.append(Installation(tmp_path / name, env, **settings))
        return made[-1]

    yield install
    for installation in made:
        installation.db.engine.dispose()


@pytest.fixture(params=["embedded", "fleet"])
def plant(install, request):
    return install(kind=request.param)
