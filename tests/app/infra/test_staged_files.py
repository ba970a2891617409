import errno
from io import BytesIO
from unittest import mock

import pytest

from app.errors import Unavailable
from app.infra.staged_files import FileWriter, StagedFile
from app.infra.storage import IN_MEMORY, Folder


def staged(folder, content):
    return StagedFile(FileWriter(Folder(folder)), "clip", BytesIO(content))


def test_a_small_file_is_stored_whole_while_it_is_still_being_read(tmp_path):
    file = staged(tmp_path, b"sound")
    file.keep()
    file.file.seek(2)
    assert file.wait() is None
    assert ((tmp_path / "clip").read_bytes(), file.file.read()) == (b"sound", b"und")


def test_a_large_file_is_stored_only_once_nobody_reads_it(tmp_path):
    file = staged(tmp_path, content := bytes(range(256)) * (IN_MEMORY // 100))
    file.keep()
    assert (file.wait(), list(tmp_path.iterdir())) == (None, [])
    file.release()
    assert (tmp_path / "clip").read_bytes() == content


@pytest.mark.parametrize("kept", [False, True])
def test_a_file_that_is_not_kept_or_is_discarded_leaves_nothing(tmp_path, kept):
    file = staged(tmp_path, b"sound")
    if kept:
        file.keep()
        file.writer.discard(file)
    file.release()
    assert (file.wait(), list(tmp_path.iterdir())) == (None, [])


def test_a_failed_write_leaves_nothing_and_tells_the_health_check(tmp_path):
    file = staged(tmp_path, b"sound")
    with mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        file.keep()
        assert isinstance(file.wait(), Unavailable)
    assert (file.writer.failed.is_set(), list(tmp_path.iterdir())) == (True, [])
