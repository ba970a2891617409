import struct
import tracemalloc
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import NotAudio, Refusal, TooLarge
from models.sound.audio import encode
from models.sound.sensor import Sensor
from models.sound.streams import decoding_bytes, is_short
from tests.gateway.phones import encoded
from tests.support import saved, wav


def heard(data):
    return Sensor().audio(BytesIO(data))


def decode_channels(file, channels=None):
    return Sensor().read(file).each(channels)


CLEAN = heard(wav(0)).samples


def with_data_size(size):
    return wav(0)[:40] + struct.pack("<I", size) + wav(0)[44:]


def stale(container, **options):
    """Its recorder last brought the header up to date after a quarter of the sound."""
    early = saved(CLEAN[:8_000], format=container, **options)
    return early + saved(CLEAN, format=container, **options)[len(early) :]


def rf64_with_sizes(byte):
    data = saved(CLEAN, format="RF64")
    return data[:20] + byte * 24 + data[44:]


def without_length(flac):
    return flac[:22] + bytes(4) + flac[26:]


SAME = {
    "24-bit": saved(CLEAN, subtype="PCM_24"),
    "float": saved(CLEAN, subtype="FLOAT"),
    "big-endian": saved(CLEAN, endian="BIG"),
    "rf64": saved(CLEAN, format="RF64"),
    "flac": saved(CLEAN, format="FLAC"),
    "opposite phase": saved(np.stack([CLEAN, -CLEAN], axis=1)),
    "first channel dead": saved(np.stack([0 * CLEAN, CLEAN], axis=1)),
    "eight channels": saved(np.stack([CLEAN] * 8, axis=1)),
    "dc offset": saved(CLEAN + 0.1),
    "header never finished": with_data_size(0),
    "piped": with_data_size(2**31),
    "stale data size": with_data_size(16_000),
    **{f"stale {container}": stale(container) for container in ("WAV", "RF64", "W64", "AIFF")},
    "stale big-endian": stale("WAV", endian="BIG"),
    "rf64 with sizes of 0": rf64_with_sizes(b"\0"),
    "rf64 with sizes of -1": rf64_with_sizes(b"\xff"),
    "chunk after the samples": wav(0) + b"iXML" + struct.pack("<I", 9_000) + b"x" * 9_000,
    "tag after the samples": wav(0) + b"ID3\3\0" + b"\xf0" * 9_000,
    "space reserved after the samples": wav(0) + bytes(90_000),
    "piped flac": without_length(saved(CLEAN, format="FLAC")),
    "lossless m4a": encoded(CLEAN, "ipod", "alac"),
    "eight channels in a film": encoded(np.stack([CLEAN] * 8, axis=1), "mov", "pcm_s16le"),
}
LOSSY = {
    "m4a": encoded(CLEAN, "ipod", "aac"),
    "aac": encoded(CLEAN, "adts", "aac"),
    "safari": encoded(CLEAN, "mp4", "aac", piped=True, movflags="frag_keyframe+empty_moov"),
    "chrome": encoded(CLEAN, "webm", "libopus", piped=True),
    "webm": encoded(CLEAN, "webm", "libopus"),
    "opus": encoded(CLEAN, "opus", "libopus"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_sound_saved_otherwise_gives_the_same_samples(name):
    audio = heard(SAME[name])
    assert (audio.rate, audio.defect) == (16_000, None)
    np.testing.assert_allclose(audio.samples, CLEAN, atol=1e-4)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encode(np.zeros(0)), "too short"),
        (encode(CLEAN[:800]), "too short"),
        (encode(np.zeros(32_000)), "silent"),
        (encode(np.full(32_000, 0.3)), "silent"),
        (saved(np.full(32_000, np.nan), subtype="FLOAT"), "valid numbers"),
    ],
    ids=["header only", "50 ms", "zeros", "stuck", "not a number"],
)
def test_audio_with_nothing_to_judge_names_its_defect(data, cause):
    audio = heard(data)
    assert cause in audio.defect
    assert np.isfinite(audio.samples).all()


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "empty"), (b"<html>502</html>", "format"), (b"\0\0\0 ftypM4A ", "never finished")]
)
def test_other_bytes_are_not_audio(data, cause):
    with pytest.raises(NotAudio, match=cause):
        heard(data)


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF"])
def test_a_file_that_is_cut_off_says_so(container):
    data = saved(CLEAN, format=container)
    assert heard(data).defect is None
    assert "cut off" in heard(data[:50_000]).defect


def test_a_small_file_that_decodes_to_an_hour_is_refused():
    data = saved(np.zeros(3_600 * 4_000, np.int16), 4_000, format="FLAC")
    assert len(data) < 100_000
    with pytest.raises(TooLarge, match="20 minutes"):
        heard(data)


@given(
    st.sampled_from(["24-bit", "float", "flac", "rf64", "opposite phase", "stale W64", *LOSSY]),
    st.dictionaries(st.integers(0, 120), st.integers(0, 255), max_size=5),
    st.integers(0, 80_000),
)
def test_a_damaged_file_is_read_or_refused(name, damage, length):
    data = bytearray((SAME | LOSSY)[name])
    for place, value in damage.items():
        data[place] = value
    with suppress(Refusal):
        assert np.isfinite(heard(bytes(data[:length])).samples).all()


def test_a_clip_is_short_by_its_sound_and_not_by_its_bytes():
    files = [saved(np.zeros(seconds * 16_000), format=kind) for seconds in (10, 200) for kind in ("WAV", "FLAC")]
    assert [is_short(BytesIO(file)) for file in [*files, b"junk"]] == [True, True, False, False, True]


@pytest.mark.parametrize("name", LOSSY)
def test_what_a_phone_records_is_heard_and_known_to_be_lossy(name):
    audio = heard(LOSSY[name])
    assert (audio.defect, bool(audio.coarse)) == (None, True)
    assert audio.seconds == pytest.approx(2, abs=0.15)
    assert audio.samples.std() == pytest.approx(CLEAN.std(), rel=0.1)


def test_a_recording_without_an_index_is_heard_up_to_where_it_broke_off():
    for data in (LOSSY["aac"], LOSSY["chrome"], SAME["piped flac"]):
        assert 1.2 < heard(data[: len(data) * 4 // 5]).seconds < 1.8
    assert "cut off" in heard(encoded(CLEAN, "mov", "pcm_s16le", movflags="frag_keyframe")[:35_000]).defect


def test_a_playlist_is_not_followed(tmp_path):
    (tmp_path / "other.aac").write_bytes(LOSSY["aac"])
    for playlist in (
        f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{tmp_path}/other.aac\n#EXT-X-ENDLIST\n",
        f"ffconcat version 1.0\nfile {tmp_path}/other.aac\n",
    ):
        with pytest.raises(NotAudio):
            heard(playlist.encode())


@pytest.mark.parametrize("seconds", [2, 70])
def test_each_live_channel_is_read_once(seconds):
    a, b, c, dither = np.random.default_rng(0).normal(0, 0.02, (4, seconds * 16_000))
    data = saved(np.stack([a * 1e-3, a, -0.5 * a, b, 0 * a, b + dither / 2_000, a + c / 30, c, c + b], axis=1))
    audios = list(decode_channels(BytesIO(data)))
    assert [audio.channel for audio in audios] == [2, 4, 7, 8, 9]
    np.testing.assert_allclose(audios[3].samples, c - c.mean(), atol=1e-4)
    assert [bool(audio.defect) for audio in decode_channels(BytesIO(data), [4, 5, 10])] == [False, True, True]


def test_there_are_one_to_eight_channels_to_judge():
    many = np.random.default_rng(0).normal(0, 0.02, (16_000, 12))
    assert [len(list(decode_channels(BytesIO(saved(s))))) for s in (many, 0 * many, many[:0], CLEAN)] == [8, 1, 1, 1]


@pytest.mark.parametrize("name", ["piped", "float", "flac", "eight channels", "piped flac", "m4a", "chrome"])
def test_decoding_takes_no_more_memory_than_was_foretold(name):
    file = BytesIO((SAME | LOSSY)[name])
    foretold = decoding_bytes(file)
    tracemalloc.start()
    list(decode_channels(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= foretold <= 10 * peak


def test_an_mp3_file_that_states_no_length_is_read_whole():
    noise = np.random.default_rng(0).normal(0, 0.2, 16_000)
    whole = saved(np.r_[noise, np.zeros(5 * 16_000), noise], format="MP3", bitrate_mode="VARIABLE")

    bare = whole[whole.index(whole[:2], whole.index(b"Xing")) :]  # from the second frame, which is loud
    assert Sensor().audio(BytesIO(bare)).seconds == pytest.approx(7, abs=0.2)
