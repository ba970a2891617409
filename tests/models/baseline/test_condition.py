import struct
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from app.monitoring.evidence import Evidence
from models.sound.audio import encode
from tests.support import BEARING, PUMP, fitted, heard, recording, saved, wav


@cache
def model():
    return fitted([recording(wav(take, seconds=4.0)) for take in range(20)])


def padded_24(samples):
    data = ((samples * 2**23).astype("<i4") & 0xFFFFFF).tobytes()
    return (
        struct.pack(
            "<4sI8sIHHIIHH4sI",
            b"RIFF",
            len(data) + 36,
            b"WAVEfmt ",
            16,
            1,
            1,
            16_000,
            64_000,
            4,
            24,
            b"data",
            len(data),
        )
        + data
    )


def with_gap(samples):
    return encode(np.concatenate([samples[:30_000], np.zeros(1_600), samples[31_600:]]))


SAME = {
    "96 kHz stereo": lambda x: saved(
        np.stack([soxr.resample(x, 16_000, 96_000)] * 2, axis=1), 96_000, subtype="PCM_24"
    ),
    "right channel only": lambda x: encode(np.stack([0 * x, x], axis=1)),
    "24 bits low in 32": padded_24,
    "silence before and after": lambda x: encode(np.pad(x, 2_000)),
}
DEGRADED = {
    "8,000 Hz": lambda x: encode(soxr.resample(x, 16_000, 8_000), 8_000),
    "bandwidth": lambda x: encode(soxr.resample(soxr.resample(x, 16_000, 8_000), 8_000, 16_000)),
    "clipped": lambda x: encode(np.clip(300 * x, -1, 1)),
    "8-bit": lambda x: saved(x, subtype="PCM_U8"),
    "lossy": lambda x: saved(x, format="MP3"),
    "cut off": lambda x: encode(x)[:80_001],
    "drops out": with_gap,
    "dead": lambda x: encode(np.random.default_rng(0).normal(0, 3e-5, len(x))),
}


@pytest.mark.parametrize("fault", [None, BEARING], ids=["healthy", "faulty"])
def test_a_clip_saved_otherwise_keeps_its_score_or_names_the_cause(fault):
    samples = PUMP.record(100, 4.0, fault=fault)
    clean = model().judge("P/00", heard(encode(samples)))
    assert clean.status == ("anomalous" if fault else "normal")
    for name, save in SAME.items():
        assert model().judge("P/00", heard(save(samples))).score == pytest.approx(clean.score, abs=0.05), name
    for cause, save in DEGRADED.items():
        verdict = model().judge("P/00", heard(save(samples)))
        assert (verdict.status, cause in verdict.reason) == ("unusable", True), (cause, verdict)


def test_a_fault_that_is_merely_loud_is_the_machines():
    loud = np.clip(15 * PUMP.record(100, 4.0), -1, 1)
    assert (np.abs(loud) == 1).any()
    assert model().judge("P/00", heard(encode(loud))).status == "anomalous"


def test_clipping_is_no_fault_where_it_is_usual():
    clips = [encode(np.clip(50 * PUMP.record(take, 2.0), -1, 1)) for take in range(11)]
    assert fitted([recording(clip) for clip in clips[:10]]).judge("P/00", heard(clips[10])).status == "normal"


def test_a_dead_channel_is_not_replaced_in_silence():
    def stereo(take, left=1):
        return encode(np.stack([left * PUMP.record(take, 2.0), PUMP.record(take + 500, 2.0, fault=BEARING)], axis=1))

    assert (
        "Channel 1 is dead"
        in fitted([recording(stereo(take)) for take in range(8)]).judge("P/00", heard(stereo(9, 0))).reason
    )


def test_a_badly_recorded_normal_clip_is_left_out_with_the_cause():
    bad = recording(with_gap(PUMP.record(50, 4.0)))
    entry = fitted([bad, *(recording(wav(take, seconds=4.0)) for take in range(10))]).manifest.sections["P/00"]
    assert list(entry.left_out) == [bad.digest]
    assert "drops out" in entry.left_out[bad.digest]


def test_clips_labelled_off_teach_a_stop_that_is_not_quiet():
    def hall(take):
        return encode(np.convolve(np.random.default_rng(take).normal(0, 0.004, 32_000), np.ones(12), "same"))

    normals = [recording(wav(take)) for take in range(10)]
    assert fitted(normals).judge("P/00", heard(hall(99))).status == "anomalous"
    taught = fitted(normals + [recording(hall(take), label="off") for take in range(5)])
    statuses = [taught.judge("P/00", heard(clip)).status for clip in (hall(99), wav(99), wav(99, fault=BEARING))]
    assert statuses == ["off", "normal", "anomalous"]


@given(st.lists(st.tuples(st.floats(-2, 1e6), st.integers(1, 600)), max_size=120), st.integers(0, 30))
def test_no_alarm_comes_before_nine_flags_and_the_minimum_span(clips, minutes):
    evidence, time, flagged = Evidence(), datetime(2026, 1, 1, tzinfo=UTC), []
    for score, gap in clips:
        time += timedelta(seconds=gap)
        flagged += [time] * (score > 1)
        evidence = evidence.after(score, 0.5, time, timedelta(minutes=minutes))
        if evidence.alarming:
            assert len(flagged) >= 9
            assert flagged[-1] - flagged[0] >= timedelta(minutes=minutes)
