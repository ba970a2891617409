from datetime import UTC, datetime

import pytest

from gateway.errors import Unavailable
from gateway.settings import ClientSettings
from gateway.uploader import Uploader


def test_each_file_that_a_healthy_server_chokes_on_is_put_off_after_its_own_three_tries(stand_in, tmp_path):
    (file := tmp_path / "a.wav").write_bytes(b"sound")
    stand_in.status = lambda upload: 503
    uploader = Uploader(ClientSettings(tmp_path, stand_in.url, "key"))

    def sent(key):
        return uploader.send(file, ("P", "00"), key, key, datetime.now(UTC), None)

    for key in "abab":
        with pytest.raises(Unavailable):
            sent(key)
    assert [sent(key) for key in "ab"] == [None, None]


@pytest.mark.parametrize(("status", "ready"), [(503, True), (500, False)])
def test_no_file_is_blamed_for_an_outage(stand_in, tmp_path, capsys, status, ready):
    (file := tmp_path / "a.wav").write_bytes(b"sound")
    stand_in.status, stand_in.media_type = lambda upload: status, "application/problem+json"
    uploader = Uploader(ClientSettings(tmp_path, stand_in.url, "key"))
    uploader.client.is_ready = lambda: ready
    for _ in range(5):
        with pytest.raises(Unavailable):
            uploader.send(file, ("P", "00"), "a", "a", datetime.now(UTC), None)
    assert (uploader.is_due(("P", "00"), "a"), capsys.readouterr().err) == (True, "")
