import os
import wave
from pathlib import Path

import numpy as np

from tests.gateway.rigs import StandIn, running
from tests.receiver import private_authority, serving
from tests.support import KEY, environment, free_port, saved, stethos, until, wav


def test_each_complete_file_is_scored_once_through_outages_of_either_side(server, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    (drop / "2026-03-01_08-30-00.wav").write_bytes(wav(0))
    (drop / "junk.wav").write_bytes(b"not audio")
    (growing := drop / "growing.wav").write_bytes(wav(1)[:40_000])
    section, own = server.section(), tmp_path / "gateway"

    def watching():
        options = "--settle", 0.2, "--machine", section.machine, "--section", "00"
        return running(tmp_path, environment(own, key=KEY) | {"TZ": "UTC-2"}, "watch", drop, *options)

    def times():
        return sorted(score["recorded_at"] for score in server.get("/scores", machine=section.machine)["items"])

    def serve_at(url):
        (own / "draft").write_text(url)
        (own / "draft").replace(own / "url")

    own.mkdir()
    serve_at(f"http://127.0.0.1:{free_port()}")
    with watching() as watcher:
        watcher.says("The files are safe")
        with growing.open("r+b", buffering=0) as recorder:
            recorder.write(wav(1))
            os.utime(growing, (1_780_000_000, 1_780_000_000))
        serve_at(server.url)  # it comes back at another port
        watcher.says(": learning", 2)
        assert "numpy" not in Path(f"/proc/{watcher.process.pid}/maps").read_text()
    (own / "watched.db").unlink()  # as if it had been killed before it could take note
    (drop / "old").mkdir()
    growing.rename(drop / "old/grown.wav")
    (drop / "20261201T000000Z.wav").write_bytes(wav(2))
    with watching() as watcher:
        watcher.says(": learning", 3)
    assert times() == ["2026-03-01T06:30:00Z", "2026-05-28T20:26:40Z", "2026-12-01T00:00:00Z"]


def test_folders_name_the_machine_and_the_section_and_unwanted_audio_is_deleted_too(server, tmp_path):
    section, drop = server.section(), tmp_path / "drop"
    server.ok("PATCH", section.path, json={"keep_routine_audio": False})
    files = [drop / machine / "00" / "Pr\udcfcfung.wav" for machine in ("Gebl\udce4se", section.machine)]
    for file in files:  # named in Latin-1
        file.parent.mkdir(parents=True)
        file.write_bytes(wav(0))
    env = server.env | {"STETHOS_DATA_DIR": str(tmp_path), "STETHOS_URL": server.url, "PYTHONIOENCODING": "utf-8"}
    with running(tmp_path, env, "watch", drop, "--settle", 0.2, "--delete") as watcher:
        watcher.says("fung.wav: learning")
        until(lambda: not files[1].exists())
    (score,) = server.get("/scores", machine=section.machine)["items"]
    assert (server.get(f"/clips/{score['clip_id']}")["name"], files[0].exists()) == ("Pr?fung.wav", True)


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


def test_a_recorder_that_updates_its_header_and_pauses_has_each_sample_scored_once(stand_in, tmp_path):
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
        watcher.says("as it has grown: learning")
    assert [len(upload.samples) for upload in stand_in.taken] == [32_000, 64_000, 32_000]
    assert stand_in.taken[2].samples.tobytes() == wav(3)[44:]


def test_a_client_trusts_the_authorities_of_its_system_and_no_others(tmp_path):
    with serving(StandIn(tmp_path, private_authority(tmp_path))) as stand_in:
        env = stand_in.env | {"STETHOS_URL": stand_in.url.replace("://", "://user:hunter2@")}
        command = "score", "P", "00", (authority := tmp_path / "ca.pem")
        refusal = stethos(*command, env=env).stderr
        assert ("this computer's store" in refusal, "hunter2" in refusal) == (True, False)
        assert "learning" in stethos(*command, env=env | {"SSL_CERT_FILE": str(authority)}).stdout
