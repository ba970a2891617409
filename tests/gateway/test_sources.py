"""What `listen` makes of its input, in this process."""

import io
import os
import struct
import sys
from contextlib import contextmanager
from fractions import Fraction
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.files import riff
from gateway.listening import cards, clock, losses, plan, sources
from gateway.listening.pcm import SourceError
from gateway.listening.spool import Spool
from gateway.listening.threads import Recorder
from tests.receiver import serving

RATE = 16_000


@contextmanager
def standard_input(path):
    before = os.dup(0)
    with path.open("rb") as file:
        os.dup2(file.fileno(), 0)
    try:
        yield
    finally:
        os.dup2(before, 0)
        os.close(before)


@pytest.fixture
def listen(tmp_path):
    """Gives the clips that an input becomes, and what went wrong."""

    def listen(data, **options):
        (tmp_path / "input").write_bytes(data)
        given = {"source": "-", "machine": "P", "section": "00", "every": 0, **options}
        ((source, sections),) = plan.read(None, given).sources.items()
        spool = Spool(tmp_path / "spool", [("P", "00")], 1e9, clock.Clock())
        with standard_input(tmp_path / "input"):
            (recorder := Recorder(source, sections, spool)).run()
        return [spool.path(clip).read_bytes() for clip in spool.waiting()], str(recorder.failed or "")

    return listen


def noise(frames, channels=1, bits=32):
    return np.random.default_rng(0).integers(-(2**31), 2**31, (frames, channels), np.int32) >> 32 - bits << 32 - bits


def samples(clips, kind="int32"):
    return np.concatenate([soundfile.read(io.BytesIO(clip), dtype=kind, always_2d=True)[0] for clip in clips])


def wav(sound, rate, subtype):
    soundfile.write(file := io.BytesIO(), sound, rate, subtype, format="WAV")
    return file.getvalue()


def as_arecord(data, channels, size=2**31, extensible=False):
    """Its header for S24_LE."""
    layout = struct.pack("<HHIIHH", 1, channels, RATE, RATE * channels * 4, channels * 4, 24)
    if extensible:
        pcm = bytes.fromhex("0100000000001000800000aa00389b71")
        layout = b"\xfe\xff" + layout[2:14] + struct.pack("<HHHI", 32, 22, 24, 0) + pcm
    return riff.wav_header(riff.chunk(b"fmt ", layout), size) + data


@pytest.mark.parametrize("bits", [16, 24, 32])
@pytest.mark.parametrize("channels", [1, 6, 8, 16])
def test_every_channel_keeps_its_place_and_every_bit(listen, channels, bits):
    sound = noise(RATE // 2, channels, bits)
    clips, _ = listen(wav(sound, RATE, f"PCM_{bits}"), seconds=0.25)
    np.testing.assert_array_equal(samples(clips), sound)
    kinds = {(info.format, info.subtype) for info in map(soundfile.info, map(io.BytesIO, clips))}
    assert kinds == {("FLAC" if channels <= 8 and bits < 32 else "WAV", f"PCM_{bits}")}


@pytest.mark.parametrize("channel", [None, 2])
def test_accelerations_beyond_full_scale_stay(listen, channel):
    sound = (noise(1_638, 3) / 2**31 * 40).astype(np.float32)
    clips, _ = listen(wav(sound, 2_560, "FLOAT"), **({"channel": channel} if channel else {}))
    np.testing.assert_array_equal(samples(clips, "float32"), sound[:, 1:2] if channel else sound)


def test_records_may_be_slow_and_short(listen):
    sound = noise(30, 3, 16)
    clips, _ = listen(wav(sound, 100, "PCM_16"), seconds=0.1)
    assert len(clips) == 3
    np.testing.assert_array_equal(samples(clips), sound)


def test_a_calibration_goes_into_each_clip(listen):
    whole, calibration = wav(sound := noise(2 * RATE, 2, 24), RATE, "PCM_24"), riff.chunk(b"CAL1", b"333D01  054454")
    clips, _ = listen(whole[:36] + calibration + whole[36:], seconds=1)
    assert [riff.copied(io.BytesIO(clip), b"CAL1") for clip in clips] == [calibration] * 2
    np.testing.assert_array_equal(samples(clips), sound)


@pytest.mark.parametrize(
    "start", [b"", "Вибрация ".encode() * 9, "x;y\n".encode("utf-16"), b"MATLAB 5.0" + bytes(118), b"TDSm\x0e\0\0\0"]
)
def test_a_record_is_passed_on_whole(listen, start):
    record = start + "Zeit;x (m/s²)\n".encode() + b"0,001;0,25\n" * 20_000
    assert listen(record, rate=1_000, columns="2") == ([record], "")


@pytest.mark.parametrize("way", ["header", "extensible", "raw", "high end"])
def test_24_bits_in_32_are_read_as_they_were_meant(listen, way):
    sound = noise(RATE, 2, 24)
    data = (sound if way == "high end" else sound >> 8).tobytes()
    if way == "raw":
        clips, _ = listen(data, raw="S24_LE", rate=RATE, channels=2)
    else:
        clips, _ = listen(as_arecord(data, 2, extensible=way == "extensible"))
    np.testing.assert_array_equal(samples(clips), sound)


def test_ffmpegs_s24le_keeps_its_three_bytes_and_is_not_taken_for_alsas(listen):
    sound = noise(RATE, 1, 24)
    clips, failure = listen((sound >> 8).tobytes(), raw="s24le", rate=RATE)
    assert (clips, "--raw S24_LE" in failure) == ([], True)
    np.testing.assert_array_equal(samples(listen(wav(sound, RATE, "PCM_24")[44:], raw="s24le", rate=RATE)[0]), sound)


@pytest.mark.parametrize(("frames", "fails"), [(RATE, False), (2 * RATE, True), (3 * RATE, False)])
def test_an_input_that_stops_at_its_size_limit_is_a_failure(listen, monkeypatch, frames, fails):
    monkeypatch.setattr(riff, "_PLACEHOLDER", 8 * RATE)
    clips, failure = listen(as_arecord(noise(frames, 1, 24).tobytes(), 1, 8 * RATE))
    assert (len(samples(clips)), "`-t raw`" in failure) == (frames, fails)


def test_sound_that_states_its_rate_takes_no_other(listen):
    assert "its own rate" in listen(wav(noise(RATE), RATE, "PCM_16"), rate=48_000)[1]


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_no_clip_spans_a_lost_packet_of_20_ms(listen, rate):
    sound, step, file = (noise(6 * rate) >> 16).astype(np.int16), rate // 50, io.BytesIO()
    with av.open(file, "w", "matroska") as output:
        track = output.add_stream("pcm_s16le", rate=rate, layout="mono")
        for number in sorted({*range(300)} - {75, 90, 100, 200}):
            frame = av.AudioFrame.from_ndarray(sound[number * step :][:step].T.copy(), "s16", "mono")
            frame.rate, frame.pts, frame.time_base = rate, number * step, Fraction(1, rate)
            output.mux(track.encode(frame))
    clips, _ = listen(file.getvalue())
    pieces = [sound[first * step : last * step].tobytes() for first, last in ((0, 75), (101, 200), (201, 300))]
    assert [samples([clip], "int16").tobytes() for clip in clips] == pieces


@settings(max_examples=25)
@given(st.integers(0, 1_000), st.sampled_from([0, 0.002, 0.05, 0.2]), st.sampled_from([-2e-4, 0, 2e-4]))
def test_jitter_and_drift_are_no_loss_and_hide_none_that_is_longer(seed, jitter, drift):
    times = np.arange(1_000) * 0.02 * (1 + drift) + np.random.default_rng(seed).uniform(0, jitter, 1_000)
    times[400:] += jitter + 0.02
    times[700:] -= 5  # its clock was set
    frames = losses.marked(losses.Timed(number, time, 0.02) for number, time in enumerate(times))
    numbers, lost = np.array(list(frames)).T
    assert list(numbers) == list(range(1_000))
    assert list(np.flatnonzero(lost[25:-25]) + 25) == [400, 700]  # at either end, too little is known


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize(("algorithm", "words"), [("SHA-256", "asks for a SHA-256 digest"), ("MD5", "the password")])
def test_a_digest_that_cannot_be_answered_is_not_blamed_on_the_password(scheme, algorithm, words):
    class Camera(StreamRequestHandler):
        def handle(self):
            while request := b"".join(iter(lambda: self.rfile.readline().strip(), b"")):
                asked.append(request)
                self.wfile.write(
                    f"{scheme.upper()}/1.0 401 Unauthorized\r\nCSeq: {len(asked)}\r\nContent-Length: 0\r\n"
                    f'WWW-Authenticate: Digest realm="IP Camera", nonce="1", algorithm="{algorithm}"\r\n\r\n'.encode()
                )

    asked = []
    with serving(ThreadingTCPServer(("127.0.0.1", 0), Camera)) as camera, pytest.raises(SourceError, match=words):
        next(sources.blocks(plan.Source(f"{scheme}://user:hunter2@127.0.0.1:{camera.server_address[1]}/a"), []))
    assert not any(b"hunter2" in request for request in asked)


def test_a_portaudio_that_cannot_start_is_named(monkeypatch, tmp_path):
    (tmp_path / "sounddevice.py").write_text("class PortAudioError(Exception): ...\nraise PortAudioError('No host')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    with pytest.raises(SourceError, match=r"cannot start \(No host\)"):
        cards.inputs()
