import struct
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import NotAudio, Refusal, TooLarge
from models.sound.audio import encode, is_short
from tests.support import heard, saved, wav

CLEAN = heard(wav(0)).samples


def with_data_size(size):
    return wav(0)[:40] + struct.pack("<I", size) + wav(0)[44:]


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
    ("data", "cause"), [(b"", "empty"), (b"<html>502</html>", "format"), (b"\0\0\0 ftypM4A ", "M4A")]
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
    st.sampled_from(["24-bit", "float", "flac", "rf64", "opposite phase"]),
    st.dictionaries(st.integers(0, 120), st.integers(0, 255), max_size=5),
    st.integers(0, 80_000),
)
def test_a_damaged_file_is_read_or_refused(name, damage, length):
    data = bytearray(SAME[name])
    for place, value in damage.items():
        data[place] = value
    with suppress(Refusal):
        assert np.isfinite(heard(bytes(data[:length])).samples).all()


def test_a_clip_is_short_by_its_sound_and_not_by_its_bytes():
    files = [saved(np.zeros(seconds * 16_000), format=kind) for seconds in (10, 200) for kind in ("WAV", "FLAC")]
    assert [is_short(BytesIO(file)) for file in [*files, b"junk"]] == [True, True, False, False, True]
