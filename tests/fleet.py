"""PostgreSQL, Redis and an S3 server of the tests' own, on loopback."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
import psutil
import psycopg

from tests.support import free_port, until

POSTGRES = max(glob.glob("/usr/lib/postgresql/*/bin"), default=os.path.dirname(shutil.which("initdb") or ""))
AVAILABLE = bool(POSTGRES and shutil.which("redis-server") and find_spec("moto"))


class Daemon:
    def __init__(self, command, port=None, ending=signal.SIGTERM, **options):
        self.ending = ending
        self.port = port or free_port()
        self.command, self.options = [str(word).format(port=self.port) for word in command], options
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self.options
        )
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.05)
        raise RuntimeError(f"{self.command[0]} did not start")

    def stop(self):
        self.process.send_signal(self.ending)
        self.process.wait(60)

    @contextmanager
    def frozen(self):
        """With all its processes."""
        (first := psutil.Process(self.process.pid)).suspend()
        children = first.children(recursive=True)
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in (*children, first):
                with suppress(psutil.NoSuchProcess):
                    process.resume()


def _connected(url):
    with suppress(psycopg.OperationalError):  # it listens before it is ready
        return psycopg.connect(url, autocommit=True)


class Fleet:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="stethos-fleet-"))
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root
        if user:
            shutil.chown(self.folder, "nobody")
        options = {"cwd": self.folder, **user}
        initdb = [f"{POSTGRES}/initdb", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        self.postgres = Daemon(
            [f"{POSTGRES}/postgres", "-D", "data", "-h", "127.0.0.1", "-p", "{port}", "-k", "", "-F"],
            ending=signal.SIGINT,  # it would wait for its clients otherwise
            **options,
        )
        self.redis = Daemon(
            ["redis-server", "--bind", "127.0.0.1", "--port", "{port}", "--save", "", "--databases", "100"], **options
        )
        self.s3 = Daemon([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "{port}"])
        self.installations = {}

    def environment(self, folder):
        """The settings of an empty installation, or of the one that this folder had before."""
        if folder not in self.installations:
            name = f"plant{len(self.installations)}"
            database, endpoint = f"postgresql://test@127.0.0.1:{self.postgres.port}", f"http://127.0.0.1:{self.s3.port}"
            with until(lambda: _connected(f"{database}/postgres")) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            httpx.put(f"{endpoint}/{name}", trust_env=False, timeout=120).raise_for_status()
            self.installations[folder] = {
                "STETHOS_DATABASE_URL": f"{database}/{name}",
                "STETHOS_BROKER_URL": f"redis://127.0.0.1:{self.redis.port}/{len(self.installations)}",
                "STETHOS_STORAGE_URL": f"s3://{name}",
                "AWS_ENDPOINT": endpoint,
                "AWS_ALLOW_HTTP": "true",
                "AWS_ACCESS_KEY_ID": "test",
                "AWS_SECRET_ACCESS_KEY": "test",
            }
        return self.installations[folder]

    def close(self):
        for daemon in (self.postgres, self.redis, self.s3):
            daemon.stop()
        shutil.rmtree(self.folder)
