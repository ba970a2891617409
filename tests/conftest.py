import os

import pytest
from hypothesis import HealthCheck, settings
from xdist.scheduler import LoadFileScheduling

import app  # noqa: F401  (it limits BLAS threads, which must come before NumPy loads)

pytest.register_assert_rewrite("tests.support")

from tests.fleet import AVAILABLE, Fleet  # noqa: E402
from tests.receiver import Receiver, serving  # noqa: E402
from tests.recorder import Recorder  # noqa: E402
from tests.support import Server  # noqa: E402

settings.register_profile(
    "quick",
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail where a missing program would skip a test.")
    parser.addoption("--fleet", action="store_true", help="Run every server on PostgreSQL, Redis and S3.")


class _ByFile(LoadFileScheduling):
    """The browser tests go to one worker together, which then starts their browser and their server once."""

    def _split_scope(self, nodeid):
        return "browser" if nodeid.startswith("tests/app/static/") else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return _ByFile(config, log)


@pytest.fixture(scope="session")
def missing(request):
    return pytest.fail if request.config.getoption("--no-skips") else pytest.skip


@pytest.fixture(scope="session")
def fleet(missing):
    if not AVAILABLE:
        missing("needs PostgreSQL, Redis and moto")
    yield (running := Fleet())
    running.close()


@pytest.fixture(scope="session", autouse=True)
def _stack(request):
    if request.config.getoption("--fleet"):
        # Given no keys, the S3 library would ask the cloud's metadata address. A server's own values replace these.
        os.environ.update(AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none", AWS_ENDPOINT="http://127.0.0.1:9")
        Server.default_fleet = request.getfixturevalue("fleet")


@pytest.fixture(scope="session")
def _server(tmp_path_factory, _stack):
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def server(_server):
    """One for all files, and cleared after each, since they run in any order."""
    yield _server
    _server.clear()


@pytest.fixture
def receiver():
    with serving(Receiver()) as running:
        yield running


@pytest.fixture
def hook(server, receiver):
    made = server.ok("POST", "/admin/hooks", 201, json={"name": "plant", "url": receiver.url})
    yield made
    server.ok("DELETE", f"/admin/hooks/{made['id']}")


@pytest.fixture
def recorder(server):
    section = server.section(20)
    section.train()
    return Recorder(section)
