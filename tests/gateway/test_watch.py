import os
import ssl
import subprocess
import wave
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.gateway.rigs import running
from tests.support import STETHOS, Server, saved, stethos, until, wav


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


def watched(stand_in, tmp_path, *options):
    place = "--machine", "P", "--section", "00"
    return running(tmp_path, stand_in.env, "watch", tmp_path / "drop", "--settle", 0.1, *place, *options)


def test_a_file_that_the_server_fails_on_blocks_no_other_and_only_stored_ones_are_deleted(stand_in, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    for take, name in enumerate(("500.wav", "415.wav", "201.wav", "notes.txt")):
        (drop / name).write_bytes(wav(take))
    stand_in.status = lambda upload: int(upload.params["name"][:3])
    with watched(stand_in, tmp_path, "--delete") as watcher:
        until(lambda: not (drop / "201.wav").exists())
        stand_in.has_room = False
        (drop / "201 again.wav").write_bytes(wav(4))
        watcher.says("no room")
        (drop / "later.txt").touch()
        watcher.says("later.txt: skipped")
        assert watcher.log.count("notes.txt: skipped") == 1
    assert sorted(path.stem for path in drop.glob("*.wav")) == ["201 again", "415", "500"]


def test_a_recorder_that_updates_its_header_and_pauses_is_scored_once(stand_in, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    with watched(stand_in, tmp_path) as watcher:
        with (drop / "open.wav").open("wb", buffering=0) as file, wave.open(file, "wb") as recorder:
            recorder.setparams((1, 2, 16_000, 0, "NONE", ""))
            recorder.writeframes(wav(0)[44:])
            (drop / "reopened.wav").write_bytes(wav(1))
            watcher.says("reopened.wav: learning")
            recorder.writeframes(wav(2)[44:])
        watcher.says("/open.wav: learning")
        (drop / "reopened.wav").write_bytes(saved(np.frombuffer(wav(1)[44:] + wav(3)[44:], np.int16)))
        watcher.says("it grew")
    assert [len(upload.samples) for upload in stand_in.taken] == [32_000, 64_000]


def test_a_client_trusts_the_authorities_of_its_system_and_no_others(stand_in, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=plant -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    stand_in.socket = context.wrap_socket(stand_in.socket, server_side=True)
    env = stand_in.env | {"STETHOS_URL": stand_in.url.replace("http://", "https://user:hunter2@")}
    refusal = stethos("score", "P", "00", certificate, env=env).stderr
    assert ("this computer's store" in refusal, "hunter2" in refusal) == (True, False)
    assert "learning" in stethos("score", "P", "00", certificate, env=env | {"SSL_CERT_FILE": str(certificate)}).stdout
