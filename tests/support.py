"""Real servers and simulated sound for the tests."""

import os
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from io import BytesIO
from itertools import count
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import httpx
import psutil
import soundfile

from app.db.migrate import migrate
from app.infra.broker import Broker
from app.infra.storage import BlobStore, storage
from app.learning import trainings
from app.service import Service
from app.settings import Settings
from models.recipes import Choice
from models.scoring.artifacts import Artifacts
from models.scoring.model import Model
from models.sound.audio import encode
from models.sound.recordings import Recording
from models.sound.sensor import Sensor
from models.sound.simulator import Fault, Machine
from models.training.pipeline import train
from models.training.refit import Job
from tests.jobs import carry_out

KEY = "test-admin-key"
STETHOS = str(Path(sys.executable).with_name("stethos"))
PUMP = Machine("rotating", 1)
BEARING = Fault("bearing")
TINY = {"min_steps": 4, "max_steps": 4, "batch_size": 8}

_names = count()
_reserved = []
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # each client would load the authorities' certificates


@cache
def wav(take, machine=PUMP, seconds=2.0, rate=16_000, fault=None):
    return encode(machine.record(take, seconds, rate, fault), rate)


def audio(data):
    return heard(data).audio()


def heard(data, **sensor):
    return Sensor(**sensor).read(BytesIO(data))


def recording(data, section="P/00", machine_type="pump", **facts):
    signal = facts.get("sensor", Sensor()).read(BytesIO(data))
    seconds, digest, facts = signal.audio().seconds, sha256(data).hexdigest(), facts | {"channels": signal.channels}
    return Recording(digest, machine_type, section, seconds, signal.rate, lambda: BytesIO(data), **facts)


def saved(samples, rate=16_000, **options):
    file = BytesIO()
    soundfile.write(file, samples, rate, **{"format": "WAV", **options})
    return file.getvalue()


def fitted(recordings, blobs=None, **settings):
    artifacts = Artifacts({} if blobs is None else blobs)
    return Model(train(Job("pump", recordings, artifacts), Choice("spectral", settings)), artifacts)


def until(condition, seconds=180):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def environment(folder, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("STETHOS_")}
    return inherited | {f"STETHOS_{k.upper()}": str(v) for k, v in {"data_dir": folder, **settings}.items()}


def stethos(*arguments, env=None, cwd=None):
    done = subprocess.run(
        [STETHOS, *map(str, arguments)], env=env, cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def descendants(pid):
    """Those that there were a moment ago."""
    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    """It stays bound, so that the kernel gives it to nobody else, even while its server restarts."""
    _reserved.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # a server that sets this too may listen on it
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


class Server:
    """`stethos up` in a process of its own; or `api`, which costs a quarter of that to start."""

    default_fleet = None

    def __init__(self, folder, *command, fleet=None, port=0, **settings):
        self.folder, self.command = folder, (*(command or ["up"]), "--port", str(port))
        self.fleet = self.default_fleet if fleet is None else fleet
        self.env = environment(folder, **{"admin_key": KEY, **settings})
        self.env |= self.fleet.environment(folder) if self.fleet else {}
        self.log = folder.with_suffix(".log")

    def __enter__(self):
        address = self.folder / "url"
        address.unlink(missing_ok=True)
        if self.command[0] == "api":
            with self.service() as service:
                migrate(service.db)
        with self.log.open("a") as log:
            self.process = subprocess.Popen([STETHOS, *self.command], env=self.env, stdout=log, stderr=log)
        until(lambda: self.process.poll() is not None or (address.exists() and address.read_text()))
        assert self.process.poll() is None, self.log.read_text()
        self.url = address.read_text()
        self.http = self.client(self.env["STETHOS_ADMIN_KEY"] or (self.folder / "admin.key").read_text().strip())
        until(lambda: self.http.get(f"{self.url}/readyz").is_success)
        return self

    def __exit__(self, *error):
        self.http.close()
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(60)

    def client(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=120, trust_env=False, verify=_NO_TLS
        )

    @property
    def settings(self):
        urls = {name: self.env.get(f"STETHOS_{name.upper()}") for name in ("database_url", "broker_url", "storage_url")}
        return Settings(data_dir=self.folder, **urls)

    @contextmanager
    def service(self):
        """Its stores, in this process. What is queued here is not announced to its workers."""
        with mock.patch.dict(os.environ, self.env), mock.patch.object(Broker, "send"):
            service = Service.open(self.settings)
        try:
            yield service
        finally:
            service.db.engine.dispose()

    def carried_out(self, training):
        """By this process, in a worker's place."""
        with self.service() as service:

            def ended():
                carry_out(service, training["id"])
                return self.get(f"/admin/trainings/{training['id']}")["finished_at"]

            until(ended)
        return self.succeeded(training)

    def clear(self):
        """Stop its trainings, and delete what could send events, get them, or hold a name."""
        for training in self.get("/admin/trainings", limit=10_000)["items"]:
            if not training["finished_at"]:
                self.http.post(f"/admin/trainings/{training['id']}/cancel")
        for path, key in (("/admin/hooks", "id"), ("/admin/keys", "id"), ("/machines", "name")):
            for item in self.get(path, limit=10_000)["items"]:
                self.ok("DELETE", f"{path}/{quote(str(item[key]), safe='')}")

    def blobs(self, prefix):
        with mock.patch.dict(os.environ, self.env):
            return BlobStore(storage(self.settings), prefix)

    def stored(self, prefix=""):
        """The keys of the files in storage."""
        if self.fleet:
            return {item["path"] for item in self.blobs(prefix).storage._store.list(prefix).collect()}
        root = self.folder / "storage"
        walk = os.walk(root / prefix)  # unlike rglob, it passes over a folder that is deleted meanwhile
        return {os.path.relpath(f"{folder}/{name}", root) for folder, _, names in walk for name in names}

    def processes(self, test):
        """Those of its own that pass a test. Any may end meanwhile."""
        found = []
        for pid in descendants(self.process.pid):
            with suppress(psutil.Error):
                if test(process := psutil.Process(pid)):
                    found.append(process)
        return found

    def running(self, *arguments):
        """Its processes whose command ends like this."""
        return self.processes(lambda process: tuple(process.cmdline()[-len(arguments) :]) == arguments)

    def cli(self, *arguments):
        return stethos(*arguments, env=self.env)

    def ok(self, method, path, status=None, **options):
        response = self.http.request(method, path, **options)
        assert response.status_code == status if status else response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **params):
        return self.ok("GET", path, params=params)

    def section(self, clips=0, machine_type=None, machine=PUMP, seconds=2.0):
        """A new machine with one section and some normal clips."""
        name = f"M-{next(_names)}"
        section = Section(self, name, machine_type or f"type-{name}")
        self.ok("POST", "/machines", 201, json={"name": name, "type": section.type})
        self.ok("POST", f"/machines/{name}/sections", 201, json={"name": "00"})
        for take in range(clips):
            section.add(wav(take, machine, seconds))
        return section

    def ended(self, training):
        return until(lambda: (now := self.get(f"/admin/trainings/{training['id']}"))["finished_at"] and now)

    def succeeded(self, training):
        training = self.ended(training)
        assert training["state"] == "succeeded", training["error"]
        return training

    def concluded(self, study):
        study = until(lambda: (now := self.get(f"/admin/studies/{study['id']}"))["finished_at"] and now)
        assert study["state"] == "succeeded", study["error"]
        return study


class Section:
    def __init__(self, server, machine, machine_type):
        self.server, self.machine, self.type = server, machine, machine_type
        self.path = f"/machines/{machine}/sections/00"

    def add(self, data, **params):
        return self.server.ok("POST", f"{self.path}/clips", 201, content=data, params=params)

    def score(self, data, **params):
        return self.server.ok("POST", f"{self.path}/scores", 201, content=data, params=params)

    def start(self, recipe="spectral", **settings):
        body = {"machine_type": self.type, "recipe": recipe, "settings": settings}
        return self.server.ok("POST", "/admin/trainings", 202, json=body)

    def train(self, recipe="spectral", **settings):
        """In this process, to spare the start of one. `start` goes through the worker."""
        return self._model(lambda service: trainings.start(service, self.type, Choice(recipe, settings), serve=True))

    def refit(self):
        return self._model(lambda service: trainings.refit(service, self.type))

    def _model(self, queue):
        with self.server.service() as service:
            training = {"id": queue(service).id}
        return self.server.carried_out(training)["model_id"]

    @property
    def trainings(self):
        return self.server.get("/admin/trainings", machine_type=self.type)["items"]

    def settle(self):
        """Wait for the worker to do what the service has queued for its type."""
        until(lambda: all(training["finished_at"] for training in self.trainings))
        return self.server.succeeded(self.trainings[-1])


def refused(response, status, *words):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    for word in words:
        assert word in response.json()["detail"]


def write_dcase(folder, machines, sections=("00",), normal=8, test=3, seconds=2.0):
    """A small DCASE 2022 folder; `machines` maps names to kinds."""
    for number, (name, kind) in enumerate(machines.items()):
        for section in sections:
            machine = Machine(kind, 10 * number + int(section))
            plan = [("train", "normal")] * normal + [("test", "normal"), ("test", "anomaly")] * test
            for take, (split, label) in enumerate(plan):
                path = folder / name / split / f"section_{section}_source_{split}_{label}_{take:04d}.wav"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(wav(take, machine, seconds, fault=BEARING if label == "anomaly" else None))
    return folder
