import shutil

import pytest

from tests.gateway.rigs import StandIn
from tests.receiver import serving


@pytest.fixture
def stand_in(tmp_path):
    with serving(StandIn(tmp_path / "gateway")) as server:
        yield server


@pytest.fixture
def _mediamtx(missing):
    if not shutil.which("mediamtx"):
        missing("needs MediaMTX")
