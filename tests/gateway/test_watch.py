import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support import STETHOS, Server, until, wav


@contextmanager
def watching(server, folder, *options):
    process = subprocess.Popen(
        [STETHOS, "watch", folder, "--settle", "0.2", *options], env=server.env | {"TZ": "UTC-2"}
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_each_complete_file_is_scored_once_through_outages_of_either_side(tmp_path):
    (drop := tmp_path / "drop").mkdir()
    with Server(tmp_path / "data") as server:
        section = server.section()
    options = "--machine", section.machine, "--section", "00"
    (drop / "2026-03-01_08-30-00.wav").write_bytes(wav(0))
    (drop / "junk.wav").write_bytes(b"not audio")
    (drop / "growing.wav").write_bytes(wav(1)[:40_000])

    def times():
        return [score["recorded_at"] for score in server.get("/scores")["items"]]

    with watching(server, drop, *options) as watcher:
        (drop / "growing.wav").write_bytes(wav(1))
        os.utime(drop / "growing.wav", (1_780_000_000, 1_780_000_000))
        with Server(server.folder, "api") as server:
            until(lambda: len(times()) == 2)
            assert "numpy" not in Path(f"/proc/{watcher.pid}/maps").read_text()
    (server.folder / "watched.db").unlink()  # as if it had been killed before it could take note
    (drop / "old").mkdir()
    (drop / "growing.wav").rename(drop / "old/grown.wav")
    (drop / "20261201T000000Z.wav").write_bytes(wav(2))
    with Server(server.folder, "api") as server, watching(server, drop, *options):
        until(lambda: len(times()) >= 3)
        assert times() == ["2026-03-01T06:30:00Z", "2026-05-28T20:26:40Z", "2026-12-01T00:00:00Z"]
        assert {score["status"] for score in server.get("/scores")["items"]} == {"learning"}


def test_folders_name_the_machine_and_the_section(server, tmp_path):
    section = server.section()
    (folder := tmp_path / section.machine / "00").mkdir(parents=True)
    (latin := tmp_path / "Gebl\udce4se" / "00").mkdir(parents=True)
    for place in (latin, folder):
        (place / "a.wav").write_bytes(wav(0))
    with watching(server, tmp_path):
        (score,) = until(lambda: server.get("/scores", machine=section.machine)["items"])
    assert server.get(f"/clips/{score['clip_id']}")["name"] == "a.wav"
