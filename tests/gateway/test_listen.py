import re
import shutil
import signal
import struct
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.gateway.rigs import PASSWORD, Camera, running
from tests.receiver import serving
from tests.support import STETHOS, saved, until

RATE = 16_000
TIMEOUT = 120  # seconds for one run
MONO = np.random.default_rng(0).integers(-3_000, 3_000, 10 * RATE, np.int16)
ENDLESS = saved(MONO[:0])[:40] + struct.pack("<I", 2**31)  # as arecord begins
PLACE = "--machine", "P", "--section", "00"


def piped(env, data, *options):
    done = subprocess.run(
        [STETHOS, "listen", *map(str, options)], input=data, env=env, capture_output=True, timeout=TIMEOUT
    )
    assert b"Traceback" not in done.stderr
    return done.returncode, (done.stdout + done.stderr).decode()


def test_standard_input_is_scored_to_its_end(server):
    section = server.section()
    options = "--machine", section.machine, "--section", "00", "--seconds", 2, "--every", 4
    status, log = piped(server.env, saved(MONO[: int(9.5 * RATE)]), "-", *options)
    clips = [server.get(f"/clips/{s['clip_id']}") for s in server.get("/scores", machine=section.machine)["items"]]
    assert (status, log.count("learning")) == (0, 3)
    assert [clip["seconds"] for clip in clips] == pytest.approx([2, 2, 1.5], abs=0.01)


def test_a_file_makes_the_channels_of_one_source_sections_with_every_sample_once(stand_in, tmp_path):
    """A clip lasts twice the run's time limit, so no pause within the run can pass for audio in real time."""
    seconds, rate = 2 * TIMEOUT, 8_000
    noise = np.random.default_rng(0).integers(-8, 8, ((2 * seconds + 1) * rate, 2), np.int16)
    (config := tmp_path / "listen.toml").write_text(
        f'source = "-"\nmachine = "Süd 1"\nseconds = {seconds}\nevery = 0\nraw = "s16le"\nrate = {rate}\nchannels = 2\n'
        '[[listen]]\nsection = "a:1"\nchannel = 1\n[[listen]]\nsection = "b"\nchannel = 2\nrpm = 1480'
    )
    assert piped(stand_in.env, noise.tobytes(), "--config", config)[0] == 0
    for channel, (name, rpm) in enumerate((("a:1", None), ("b", "1480"))):
        clips = [clip for clip in stand_in.taken if clip.place == f"Süd 1/{name}"]
        assert {(clip.data[:4], clip.params.get("rpm")) for clip in clips} == {(b"fLaC", rpm)}
        np.testing.assert_array_equal(np.concatenate([clip.samples for clip in clips]), noise[:, channel])
        assert np.diff([clip.time for clip in clips]) == pytest.approx([seconds] * 2, abs=0.002)
    assert not list(stand_in.folder.rglob("*.flac"))


def test_an_arrays_sixteen_channels_are_recorded_once_and_stored_once_for_two_machines(server, tmp_path):
    sections = server.section(), server.section()
    sound = np.random.default_rng(0).integers(-(2**20), 2**20, (RATE, 16), np.int32) << 8
    tables = "".join(f'[[listen]]\nmachine = "{section.machine}"\nsection = "00"\n' for section in sections)
    (config := tmp_path / "listen.toml").write_text(f'raw = "S32_LE"\nrate = {RATE}\nchannels = 16\n{tables}')
    for section in sections:
        server.ok("PATCH", section.path, json={"array": {"preset": "minidsp-uma-16", "azimuth": 0}})
    env = server.env | {"STETHOS_DATA_DIR": str(tmp_path), "STETHOS_URL": server.url}
    status, log = piped(env, sound.tobytes(), "-", "--config", config)
    assert (status, log.count("learning")) == (0, 2), log
    scores = [server.get("/scores", machine=section.machine)["items"][0] for section in sections]
    (size,) = {server.get(f"/clips/{score['clip_id']}")["bytes"] for score in scores}
    (stored,) = [path for path in Path(server.env["STETHOS_DATA_DIR"]).rglob("*") if path.stat().st_size == size]
    np.testing.assert_array_equal(soundfile.read(stored, dtype="int32")[0], sound)


def test_clips_outlast_an_outage_and_a_kill_and_take_the_servers_time(stand_in, tmp_path):
    stand_in.ready, stand_in.ahead = False, 86_400
    with running(tmp_path, stand_in.env, "listen", "-", *PLACE, "--seconds", 1, "--every", 1) as gateway:
        gateway.process.stdin.write(ENDLESS + MONO.tobytes())
        gateway.process.stdin.close()
        until(lambda: len(list(stand_in.folder.rglob("*.flac"))) == 10)
        gateway.says("The files are safe")
    stand_in.ready = True
    assert piped(stand_in.env, b"", "-", *PLACE)[0] == 0
    np.testing.assert_array_equal(np.concatenate([clip.samples for clip in stand_in.taken]), MONO)
    assert stand_in.taken[0].time == pytest.approx(time.time() + 86_400, abs=300)


def test_a_clip_that_the_server_refuses_blocks_no_other_and_is_kept(stand_in):
    def status(upload):
        return {MONO[0]: 500, MONO[RATE]: 503, MONO[2 * RATE]: 415}.get(upload.samples[0], 201)

    stand_in.status = status
    code, log = piped(stand_in.env, saved(MONO[: 5 * RATE]), "-", *PLACE, "--seconds", 1, "--every", 1)
    assert (code, len(stand_in.taken), len(list(stand_in.folder.rglob("*.flac")))) == (1, 2, 2)
    assert "for the next run: 2. Dropped: 1." in log


@pytest.mark.usefixtures("_mediamtx")
def test_a_camera_is_heard_again_after_it_is_frozen_and_after_it_is_killed(stand_in, tmp_path):
    def hears_more():
        before = len(stand_in.taken)
        until(lambda: len(stand_in.taken) >= before + 2, 90)

    options = *PLACE, "--seconds", 1, "--every", 1, "--stall", 2
    with Camera(tmp_path, MONO) as camera, running(tmp_path, stand_in.env, "listen", camera.url, *options) as gateway:
        hears_more()
        assert "numpy" not in Path(f"/proc/{gateway.process.pid}/maps").read_text()
        stalls = gateway.log.count("No sound came")
        camera.process.send_signal(signal.SIGSTOP)
        gateway.says("No sound came", stalls + 1)
        camera.process.send_signal(signal.SIGCONT)
        hears_more()
        refusals = gateway.log.count("refused")
        camera.kill()
        gateway.says("refused", refusals + 1)
        camera.start()
        hears_more()
        assert gateway.stop() == 0
        assert "password" in piped(stand_in.env, b"", camera.url.replace(PASSWORD, "wrong"), "--check")[1]
    looped = np.tile(MONO, 2).tobytes()
    assert all(clip.samples.tobytes() in looped for clip in stand_in.taken)  # none is spliced
    assert min(np.diff([clip.time for clip in stand_in.taken])) > 0.98


def test_a_sound_card_is_listed_measured_and_recorded(stand_in, tmp_path, missing):
    """ALSA's file plugin plays the card, through the real PortAudio."""
    (tmp_path / "sound.raw").write_bytes(np.tile(MONO.astype("<i4") << 16, 3).tobytes())
    (tmp_path / ".asoundrc").write_text(
        f'pcm.test_microphone {{ type file; file "/dev/null"; infile "{tmp_path}/sound.raw"; slave.pcm "null" }}'
    )
    env = stand_in.env | {"HOME": str(tmp_path)}
    status, log = piped(env, b"", "Test_Mic", "--check", "--rate", RATE)
    if "need PortAudio" in log:
        missing("needs PortAudio")
    assert (status, "test_microphone" in log, "level -26 dBFS" in log) == (0, True, True), log
    with running(tmp_path, env, "listen", "Test_Mic", *PLACE, "--rate", RATE, "--seconds", 1) as gateway:
        gateway.says("learning")
    assert soundfile.info(BytesIO(stand_in.taken[0].data)).subtype == "PCM_24"
    np.testing.assert_array_equal(stand_in.taken[0].samples, MONO[:RATE])


def test_a_web_stream_that_stalls_is_left_and_what_it_gave_is_kept(stand_in, tmp_path):
    class Microphone(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + ENDLESS + MONO[: 8 * RATE].tobytes())
            self.rfile.read()  # until the gateway hangs up

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Microphone)) as microphone:
        url = f"http://user:{PASSWORD}@127.0.0.1:{microphone.server_port}/sound"
        with running(tmp_path, stand_in.env, "listen", url, *PLACE, "--stall", 2) as gateway:
            gateway.says("No sound came for 2 s. Trying again in 0.5 s")
            gateway.says("Trying again in 1 s")
            until(lambda: any(np.array_equal(clip.samples[: 7 * RATE], MONO[: 7 * RATE]) for clip in stand_in.taken))


def test_a_file_on_the_web_is_heard_once_but_asked_for_again_if_it_breaks_off(stand_in, tmp_path):
    data, lengths = saved(MONO[: 3 * RATE]), iter([RATE, None])

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", len(data))
            self.end_headers()
            self.wfile.write(data[: next(lengths, None)])

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Files)) as files:
        status, log = piped(stand_in.env, b"", f"http://127.0.0.1:{files.server_port}/a.wav", *PLACE)
    assert (status, log.count("Trying again"), len(stand_in.taken)) == (0, 1, 1), log
    np.testing.assert_array_equal(stand_in.taken[0].samples, MONO[: 3 * RATE])


def test_systemd_accepts_the_unit(tmp_path, missing):
    if not shutil.which("systemd-analyze"):
        missing("needs systemd")
    unit = (Path(__file__).parents[2] / "gateway/stethos-gateway.service").read_text()
    (copy := tmp_path / "gateway.service").write_text(unit.replace("/opt/stethos-gateway/bin/stethos-gateway", STETHOS))
    done = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(re.search(f"(?m)^{key}=.*modprobe@snd.service", unit) for key in ("Wants", "After"))


def test_check_says_which_channel_is_silent_low_good_or_clipped(stand_in):
    sound = np.stack([0 * MONO, MONO // 200, MONO, np.clip(MONO * 20.0, -32_768, 32_767).astype(np.int16)], axis=1)
    status, log = piped(stand_in.env, saved(sound[: 2 * RATE]), "-", "--check")
    lines = [line for line in log.splitlines() if line.startswith("  channel")]
    assert status == 1
    assert all(word in line for word, line in zip(("silent", "Too low", "Good", "clips"), lines, strict=True))
