import struct
from functools import cache

import numpy as np
import pytest
import soxr

from models.sound.audio import encode
from models.sound.sensor import Sensor
from models.sound.simulator import Fault, Machine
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


def hum(hertz, level):
    turns = 2 * np.pi * hertz * np.arange(64_000) / 16_000
    return level * sum(np.sin(k * turns) / k for k in (1, 2, 3, 5)) + np.random.default_rng(0).normal(0, 3e-4, 64_000)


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
    "own noise": lambda x: encode(np.random.default_rng(0).integers(-3, 4, len(x)) / 2**15),
    "noise is left": lambda x: encode(np.random.default_rng(0).normal(0, 3 / 2**15, len(x))),
    "mains hum": lambda x: encode(hum(49.97, 0.02)),
    "input seems open": lambda x: encode(np.clip(hum(60.02, 2.0), -1, 1)),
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
    moved = fitted([recording(encode(np.outer(PUMP.record(take, 2.0), [1, 0]))) for take in range(8)])
    verdict = moved.judge("P/00", heard(encode(np.outer(PUMP.record(9, 2.0), [0.01, 1]))))
    assert (verdict.status, "Channel 1 is dead or has moved" in verdict.reason) == ("unusable", True)


def test_a_badly_recorded_normal_clip_is_left_out_with_the_cause():
    bad = recording(with_gap(PUMP.record(50, 4.0)))
    entry = fitted([bad, *(recording(wav(take, seconds=4.0)) for take in range(10))]).manifest.sections["P/00"]
    assert list(entry.left_out) == [bad.digest]
    assert "drops out" in entry.left_out[bad.digest]


def test_clips_labelled_off_teach_a_stop_that_is_not_quiet():
    def hall(take):
        return encode(np.convolve(np.random.default_rng(take).normal(0, 0.006, 32_000), np.ones(12), "same"))

    normals = [recording(wav(take)) for take in range(10)]
    assert fitted(normals).judge("P/00", heard(hall(99))).status == "anomalous"
    taught = fitted(normals + [recording(hall(take), label="off") for take in range(5)])
    statuses = [taught.judge("P/00", heard(clip)).status for clip in (hall(99), wav(99), wav(99, fault=BEARING))]
    assert statuses == ["off", "normal", "anomalous"]


def test_a_fault_so_loud_that_it_clips_is_scored_and_names_the_machine_too():
    verdict = model().judge("P/00", heard(encode(np.clip(60 * PUMP.record(100, 4.0, fault=BEARING), -1, 1))))
    assert (verdict.status, "machine" in verdict.reason, "gain" in verdict.reason) == ("unusable", True, True)
    assert verdict.score > 2
    assert model().judge("P/00", heard(DEGRADED["input seems open"](None))).score is None


def test_a_machine_that_hums_more_is_no_open_input():
    assert model().judge("P/00", heard(encode(PUMP.record(100, 4.0) + hum(50, 0.3)))).status == "anomalous"


def test_a_stop_in_a_hall_only_6_db_under_the_machine_is_off_and_a_fault_at_less_gain_is_not():
    def status(gain, **how):
        return [model().judge("P/00", heard(encode(gain * PUMP.record(n, 4.0, **how)))).status for n in range(50, 58)]

    assert set(status(1, stopped=True)) == {"off"}
    assert set(status(0.7, fault=BEARING)) == {"anomalous"}


def test_one_stop_among_the_normal_clips_hides_no_other():
    def stop(take):
        return encode(0.1 * PUMP.record(take, 2.0, stopped=True))

    stray = recording(stop(0))
    taught = fitted([stray, *(recording(wav(take)) for take in range(20))])
    assert "stopped" in taught.manifest.sections["P/00"].left_out[stray.digest]
    assert {taught.judge("P/00", heard(stop(take))).status for take in range(1, 9)} == {"off"}


@pytest.mark.parametrize("fault", [None, BEARING, Fault("imbalance", 0.7), Fault("leak", 0.5)])
def test_less_gain_is_no_stop_and_hides_no_fault(fault):
    clips = [encode(0.5 * PUMP.record(take, 4.0, fault=fault)) for take in range(50, 54)]
    assert {model().judge("P/00", heard(clip)).status for clip in clips} <= {"anomalous", fault or "normal"}


def test_a_shaft_that_is_measured_to_turn_is_never_off():
    def clip(take, rpm, fault=None):
        return encode((rpm / 1_400) ** 4 * Machine("rotating", 1, speed=rpm / 1_000).record(take, 2.0, fault=fault))

    drive = fitted([recording(clip(take, rpm), rpm=rpm) for rpm in (1_200, 1_400) for take in range(8)])
    slow = heard(clip(50, 800, BEARING))
    assert drive.judge("P/00", slow, 800).status == "off"  # a section's usual speed does not say that it turns
    verdict = drive.judge("P/00", slow, 800, turning=True)
    assert (verdict.status, "outside those learned" in verdict.reason) == ("anomalous", True)


def test_faint_hiss_suspects_the_microphone_and_is_no_stop_where_stops_are_known():
    hiss = heard(encode(np.random.default_rng(0).normal(0, 0.002, 32_000)))
    normals = [recording(encode(10 * PUMP.record(take, 2.0))) for take in range(8)]
    plain = fitted(normals)
    assert "microphone is dead" in plain.judge("P/00", hiss).reason
    assert plain.judge("P/00", hiss, 1_200, turning=True).status == "unusable"
    stops = [recording(encode(2 * PUMP.record(take, 2.0, stopped=True)), label="off") for take in range(3)]
    verdict = fitted(normals + stops).judge("P/00", hiss)
    assert (verdict.status, "microphone seems dead" in verdict.reason) == ("unusable", True)


def test_in_a_hand_the_level_is_no_evidence():
    phone = fitted([recording(wav(take), sensor=Sensor(handheld=True)) for take in range(12)])
    for fault, status in ((None, "normal"), (BEARING, "anomalous")):
        clips = [encode(gain * PUMP.record(50, 2.0, fault=fault)) for gain in (1, 0.25, 0.5, 2, 4)]
        verdicts = [phone.judge("P/00", heard(clip, handheld=True)) for clip in clips]
        assert {verdict.status for verdict in verdicts} == {status}
        assert np.ptp([verdict.score for verdict in verdicts]) < 0.05
        assert np.ptp([verdict.explanation.drift for verdict in verdicts], axis=0).max() < 2
