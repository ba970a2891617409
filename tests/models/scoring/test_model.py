from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest
import soxr

from models.baseline.near_copies import grouped
from models.errors import Refusal
from models.scoring.artifacts import Artifacts, CorruptArtifact
from models.scoring.model import Model
from models.sound.audio import encode
from models.sound.simulator import FAULTS, KINDS, Fault, Machine
from tests.support import BEARING, PUMP, fitted, heard, recording, wav


@cache
def model(machine=PUMP, clips=30, seconds=2.0, rate=16_000):
    return fitted([recording(wav(take, machine, seconds, rate)) for take in range(clips)])


def judged(judge, samples, rate=16_000):
    return judge.judge("P/00", heard(encode(samples, rate)))


@pytest.mark.parametrize("kind", KINDS)
def test_every_plain_fault_is_found_and_healthy_clips_mostly_pass(kind):
    machine = Machine(kind, 5)
    judge = model(machine, seconds=4.0)
    for fault in FAULTS:
        assert judged(judge, machine.record(100, 4.0, fault=Fault(fault))).status == "anomalous", fault
    assert sum(judged(judge, machine.record(take, 4.0)).status == "anomalous" for take in range(100, 140)) <= 5


@pytest.mark.parametrize("detector", ["gmm", "lof"])
def test_the_spectral_views_work_with_the_other_detectors(detector):
    judge = fitted([recording(wav(take)) for take in range(30)], detector=detector)
    assert [judge.judge("P/00", heard(wav(100, fault=f))).status for f in (None, BEARING)] == ["normal", "anomalous"]


@pytest.mark.parametrize("rate", [22_050, 44_100, 96_000])
def test_another_sample_rate_gives_the_same_score(rate):
    samples = PUMP.record(100, 2.0)
    score = judged(model(), soxr.resample(samples, 16_000, rate), rate).score
    assert score == pytest.approx(judged(model(), samples).score, abs=0.03)


def test_a_rate_too_low_for_the_section_is_unusable_and_says_so():
    verdict = judged(model(), soxr.resample(PUMP.record(100, 2.0), 16_000, 8_000), 8_000)
    assert (verdict.status, verdict.score) == ("unusable", None)
    assert "8,000 Hz" in verdict.reason


def test_a_section_recorded_at_8_khz_ignores_what_it_never_heard():
    judge = fitted(
        [recording(encode(soxr.resample(PUMP.record(take, 2.0), 16_000, 8_000), 8_000)) for take in range(20)]
    )
    assert judge.manifest.sections["P/00"].band == (50, 3_750)
    assert judged(judge, PUMP.record(100, 2.0, fault=Fault("leak", band=(5_000, 7_000)))).status == "normal"


def test_one_narrow_clip_is_left_out_and_deafens_no_section():
    narrow = recording(wav(50, rate=8_000), domain="target")
    entry = fitted([narrow, *(recording(wav(take)) for take in range(8))]).manifest.sections["P/00"]
    assert (entry.band, list(entry.left_out)) == ((50, 7_500), [narrow.digest])


def test_a_leak_above_8_khz_is_found_where_the_recordings_reach_it():
    judge = model(rate=48_000)
    assert judge.manifest.sections["P/00"].band[1] > 19_000
    verdict = judged(judge, PUMP.record(100, 2.0, 48_000, Fault("leak", 0.5, (11_000, 16_000))), 48_000)
    assert verdict.status == "anomalous"
    assert verdict.explanation.bands[0].low > 9_000
    narrow = judged(judge, soxr.resample(PUMP.record(100, 2.0, 48_000), 48_000, 16_000))
    assert narrow.status == "normal"
    assert "below 7,500 Hz only" in narrow.reason


@pytest.mark.parametrize("seconds", [1.0, 3.0, 7.0, 45.0])
def test_healthy_clips_of_other_lengths_pass_and_faulty_ones_do_not(seconds):
    judge = model(seconds=10.0)
    assert sum(judged(judge, PUMP.record(take, seconds)).status == "anomalous" for take in range(100, 112)) <= 2
    assert judged(judge, PUMP.record(100, seconds, fault=BEARING)).status == "anomalous"


@pytest.mark.parametrize("kind", ["bearing", "louder"])
def test_five_faulty_seconds_in_a_long_clip_are_found_and_located(kind):
    samples, stretch = PUMP.record(100, 120.0), slice(67 * 16_000, 72 * 16_000)
    samples[stretch] = PUMP.record(100, 120.0, fault=BEARING)[stretch] if kind == "bearing" else 2.5 * samples[stretch]
    verdict = judged(model(seconds=10.0), samples)
    assert verdict.status == "anomalous"
    longest = max(verdict.explanation.moments, key=lambda moment: moment.end - moment.start)
    assert (longest.start, longest.end) == (pytest.approx(67, abs=0.5), pytest.approx(72, abs=0.5))


def test_an_explanation_names_the_band_and_a_normal_clip():
    verdict = judged(model(), PUMP.record(100, 2.0, fault=Fault("leak", band=(4_000, 5_000))))
    band = verdict.explanation.bands[0]
    assert band.low < 5_000
    assert band.high > 4_000
    assert band.decibels > 5
    assert verdict.explanation.nearest in {recording(wav(take)).digest for take in range(30)}


def test_faulty_clips_among_the_normal_ones_are_pointed_out_and_do_not_blind_the_detector():
    faulty = [recording(wav(take, fault=BEARING)) for take in range(200, 205)]
    judge = fitted([recording(wav(take)) for take in range(95)] + faulty)
    assert {clip.digest for clip in faulty} <= set(judge.manifest.sections["P/00"].suspects)
    assert judge.judge("P/00", heard(wav(300, fault=BEARING))).status == "anomalous"


def test_a_domain_with_one_clip_is_usable_and_not_blind():
    winter = Machine("rotating", 1, speed=1.3)
    judge = fitted([*(recording(wav(take)) for take in range(20)), recording(wav(50, winter), domain="winter")])
    assert judged(judge, winter.record(100, 2.0)).domain == "winter"
    assert judged(judge, winter.record(100, 2.0, fault=BEARING)).status == "anomalous"


def test_labelled_faults_are_reported_on_and_change_no_score():
    faults = [recording(wav(take, fault=BEARING), label="anomaly") for take in range(200, 204)]
    judge = fitted([recording(wav(take)) for take in range(30)] + faults)
    report = judge.manifest.sections["P/00"].faults
    assert (report.auc, report.recall) == (1, 1)
    assert judge.judge("P/00", heard(wav(100))) == model().judge("P/00", heard(wav(100)))


def test_a_fault_that_is_labelled_off_is_pointed_out():
    normals = [recording(wav(take)) for take in range(10)]
    for clip, noted in ((wav(50, fault=Fault("leak")), True), (encode(PUMP.record(50, 2.0) / 10), False)):
        notes = fitted([*normals, recording(clip, label="off")]).manifest.sections["P/00"].notes
        assert any("labelled off" in note for note in notes) == noted


def test_a_section_with_too_few_clips_does_not_block_its_type():
    manifest = fitted([recording(wav(take), "P/00" if take < 8 else "P/01") for take in range(10)]).manifest
    assert list(manifest.sections) == ["P/00"]
    assert "too few normal clips (2)" in manifest.skipped["P/01"]
    with pytest.raises(Refusal, match="upload at least 5"):
        fitted([recording(wav(0))])


def test_a_damaged_artifact_is_never_used():
    blobs = {}
    manifest = fitted([recording(wav(take)) for take in range(8)], blobs).manifest
    part = manifest.sections["P/00"].channels[0].fits[2.0]
    blobs[part] = blobs[part][:-1] + b"!"
    with pytest.raises(CorruptArtifact):
        Model(manifest, Artifacts(blobs)).judge("P/00", heard(wav(100)))


def test_clips_recorded_minutes_apart_are_one_group():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    clips = [recording(wav(n), recorded_at=start + timedelta(days=n // 3, minutes=n % 3)) for n in range(15)]
    grouping = grouped(clips)
    assert grouping.groups.tolist() == np.repeat(range(5), 3).tolist()
    assert not grouping.too_few_groups
    assert grouped([replace(clip, group="one tape") for clip in clips]).too_few_groups == {"source"}


def test_clips_of_a_very_steady_machine_are_one_recording_only_if_they_say_so():
    cuts = [encode(cut) for cut in np.split(PUMP.record(0, 40.0), 20)]
    for group in ("tape", None):
        entry = fitted([recording(cut, group=group) for cut in cuts]).manifest.sections["P/00"]
        assert any("one recording" in note for note in entry.notes) == bool(group)
        assert entry.domains["source"].calibrated_on == (4 if group else 20)


def test_unmarked_cuts_of_one_recording_are_found_by_their_sound():
    days = [Machine("rotating", 1, noise_db=level) for level in range(-4, 20, 3)]
    cuts = [recording(encode(cut)) for take, day in enumerate(days) for cut in np.split(day.record(take, 10.0), 5)]
    assert fitted(cuts).manifest.sections["P/00"].domains["source"].calibrated_on <= 16


@pytest.mark.parametrize("change", ["gain", "speed", "pop"])
def test_an_everyday_change_is_no_fault(change):
    def changed(samples, sign):
        if change == "pop":
            return np.concatenate([np.hanning(400) * 0.9 * sign, samples[400:]])
        return samples * 10 ** (sign * 3 / 20) if change == "gain" else soxr.resample(samples, 1.02**sign, 1)

    verdicts = [judged(model(), changed(PUMP.record(take, 2.0), (-1) ** take)) for take in range(100, 140)]
    assert sum(verdict.status != "normal" for verdict in verdicts) <= 6


def test_a_clear_rise_in_level_is_a_fault():
    assert {judged(model(), PUMP.record(take, 2.0) * 2.25).status for take in range(100, 110)} == {"anomalous"}


def test_fast_impacts_far_below_the_machine_are_heard():
    def knocking(take):
        samples = PUMP.record(take, 2.0)
        ring = np.sin(np.arange(24) * 2.2) * np.hanning(24)
        return samples + 0.6 * samples.std() * np.convolve(np.arange(len(samples)) % 211 == 0, ring, "same")

    deaf = fitted([recording(wav(take)) for take in range(30)], without=["impacts"])
    found = [
        sum(judged(judge, knocking(n)).status == "anomalous" for n in range(100, 110)) for judge in (deaf, model())
    ]
    assert found[0] <= 5
    assert found[1] >= 9


def test_ten_faulty_seconds_in_ten_minutes_are_found_and_only_their_piece_scores_high():
    samples = np.concatenate([PUMP.record(take, 10.0) for take in range(102, 108)] * 10)
    samples[310 * 16_000 : 320 * 16_000] = PUMP.record(100, 10.0, fault=Fault("bearing", 0.5))
    verdict = judged(model(seconds=10.0), samples)
    assert verdict.status == "anomalous"
    assert np.flatnonzero(np.array(verdict.pieces) > 1).tolist() == [10]


@pytest.mark.parametrize("seconds", [0, 0.05, 0.3, 0.7, 2.0])
def test_a_score_is_finite_for_any_audio(seconds):
    for samples in (np.zeros(int(seconds * 48_000)), PUMP.record(100, 2.0, 48_000)[: int(seconds * 48_000)]):
        assert np.isfinite(model().score("P/00", heard(encode(samples, 48_000))).score)
