import shutil
import threading

import pytest

from tests.gateway.rigs import StandIn


@pytest.fixture
def stand_in(tmp_path):
    with StandIn(tmp_path / "gateway") as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def _mediamtx(missing):
    if not shutil.which("mediamtx"):
        missing("needs MediaMTX")
