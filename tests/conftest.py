import pytest
from hypothesis import settings

import app  # noqa: F401  (it limits BLAS threads, which must come before NumPy loads)

pytest.register_assert_rewrite("tests.support")

from tests.fleet import AVAILABLE, Fleet  # noqa: E402
from tests.support import Server  # noqa: E402

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail where a missing program would skip a test.")
    parser.addoption("--fleet", action="store_true", help="Run every server on PostgreSQL, Redis and S3.")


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
        Server.default_fleet = request.getfixturevalue("fleet")


@pytest.fixture(scope="session")
def server(tmp_path_factory, _stack):
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
    assert "Traceback" not in running.log.read_text()
