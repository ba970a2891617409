from io import BytesIO

import numpy as np
import pytest

from app.errors import Unavailable
from app.infra import memory
from tests.support import saved, wav


def test_long_recordings_share_a_budget_and_short_ones_never_wait(monkeypatch):
    monkeypatch.setattr(memory, "_TIMEOUT", 0)
    budget, long = memory.Budget(150), saved(np.zeros(30 * 192_000), 192_000, format="FLAC")
    with budget.decoding(BytesIO(long)), budget.decoding(BytesIO(wav(0))):
        with pytest.raises(Unavailable, match="busy"), budget.decoding(BytesIO(long)):
            pass
        assert budget._used > 30 * 192_000 * 4
    with memory.Budget(1).decoding(BytesIO(long)):  # alone, it may pass the budget
        assert budget._used == 0
