"""On a small file system of the test's own, filled to the last byte."""

import asyncio
import shutil
import subprocess
from contextlib import nullcontext, suppress
from unittest.mock import AsyncMock, Mock

import pytest

from app.api.full_disk import DiskReserveMiddleware
from tests.support import Server, refused, stethos, until, wav


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "hog").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))


def test_a_user_can_free_space_on_a_full_disk(disk, tmp_path):
    server = Server(disk / "data", "api", fleet=False, reserve_mb=0)
    server.log = tmp_path / "log"
    with server:
        section = server.section()
        labelled = section.add(wav(0))
        for take in range(1, 4):
            section.score(wav(take, seconds=20))
        disk_reserve = disk / "data" / "stethos.reserve"
        until(lambda: server.stored("owners") and disk_reserve.exists() and disk_reserve.stat().st_size == 4 << 20)
        fill(disk)
        scores = f"{section.path}/scores"
        refused(until(lambda: (answer := server.http.post(scores, content=wav(9))).is_error and answer), 503, "full")
        ready = f"{server.url}/readyz"  # its answer holds for a second
        refused(until(lambda: (answer := server.http.get(ready)).is_error and answer), 503, "full")
        assert "full" in server.get("/status")["storage"]["fault"]

        server.ok("DELETE", f"/clips/{labelled['id']}")
        fill(disk)  # whatever filled it goes on
        server.ok("PUT", "/admin/retention", json={"retention_days": 1e-6})
        until(lambda: not server.stored("audio"))
        fill(disk)
    fill(disk)
    assert server.cli("backup", tmp_path / "backup").returncode == 0
    (disk / "hog").unlink()
    with server:
        assert section.score(wav(5))["audio_kept"]
    assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize("route", ["scores", "scores/batch", "clips", "clips/batch", "baseline"])
def test_no_upload_gets_the_reserve(route):
    reserve = Mock(is_needed=lambda: True, lent=Mock(side_effect=nullcontext))
    scope = {"method": "POST", "path": f"/api/v1/machines/P-101/sections/00/{route}"}
    asyncio.run(DiskReserveMiddleware(AsyncMock(), reserve)(scope, AsyncMock(), AsyncMock()))
    assert reserve.lent.called == (route == "baseline")


@pytest.mark.parametrize("room", [0, 600_000])
def test_a_backup_that_fills_its_disk_says_so_and_leaves_nothing(install, disk, room):
    plant = install()
    for _ in range(150):
        plant.clip()
    (disk / "hog").write_bytes(bytes(shutil.disk_usage(disk).free - room))
    done = stethos("backup", disk / "backup", env=plant.env)
    assert (done.returncode, list((disk / "backup").iterdir())) == (1, [])
    assert "No backup was made" in done.stderr
    assert "free space" in done.stderr
