"""Models from the clips that people really have."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest
import soxr

from models.errors import NotAudio
from models.recipes import Choice
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import Manifest
from models.sound.audio import encode
from models.sound.simulator import Fault, Machine
from models.training.pipeline import train
from models.training.refit import Job
from tests.support import BEARING, PUMP, fitted, heard, recording, saved, wav

START = datetime(2026, 1, 1, tzinfo=UTC)
HISS = Fault("leak")


def flagged(model, clips, **facts):
    return np.mean([model.judge("P/00", heard(clip), **facts).status == "anomalous" for clip in clips])


def takes(first, count, **options):
    return [wav(take, **options) for take in range(first, first + count)]


def test_one_long_recording_is_cut_up_and_the_user_is_told_what_more_to_record():
    model = fitted([recording(wav(0, seconds=120.0))])
    entry = model.manifest.sections["P/00"]
    assert entry.provisional
    assert any("Record short clips at other hours" in note for note in entry.notes)
    assert flagged(model, takes(100, 30)) <= 0.1
    assert flagged(model, takes(100, 3, fault=BEARING)) == 1


def test_one_short_clip_in_a_new_domain_deafens_no_section():
    normals, fault = (
        [recording(clip) for clip in takes(0, 20, seconds=5.0)],
        heard(wav(100, seconds=5.0, fault=BEARING)),
    )
    alone = fitted(normals).judge("P/00", fault)
    model = fitted([*normals, recording(wav(50, seconds=1.0), domain="resolved")])
    assert max(model.manifest.sections["P/00"].channels[0].fits) == 5
    assert model.judge("P/00", fault).score == pytest.approx(alone.score, rel=0.02)


def test_a_domain_of_short_clips_is_still_learned():
    winter = Machine("rotating", 1, speed=1.4, noise_db=4)
    normals = [recording(clip) for clip in takes(0, 20, seconds=5.0)]
    model = fitted(normals + [recording(clip, domain="winter") for clip in takes(50, 8, machine=winter)])
    verdict = model.judge("P/00", heard(wav(100, winter, 5.0)))
    assert (verdict.status, verdict.domain) == ("normal", "winter")
    assert flagged(model, [wav(100, winter, 5.0, fault=BEARING), wav(100, PUMP, 5.0, fault=BEARING)]) == 1


def test_one_16_khz_clip_in_a_new_domain_deafens_no_48_khz_section():
    narrow = recording(encode(soxr.resample(PUMP.record(50, 1.0, 48_000), 48_000, 16_000)), domain="resolved")
    model = fitted([narrow, *(recording(clip) for clip in takes(0, 20, seconds=1.0, rate=48_000))])
    entry = model.manifest.sections["P/00"]
    assert (entry.rate, entry.domains["resolved"].clips) == (48_000, 1)
    assert flagged(model, takes(100, 5, seconds=1.0, rate=48_000, fault=Fault("leak", 0.5, (11_000, 16_000)))) == 1


def week(odd):
    """A clip every 100 minutes, of which the chosen ones hiss."""
    times = [START + timedelta(minutes=100 * n) for n in range(100)]
    return [recording(wav(n, fault=HISS if n in odd else None), recorded_at=time) for n, time in enumerate(times)]


def test_a_rare_sound_that_recurs_across_days_is_normal_and_the_user_is_asked():
    clips = week(odd := (5, 24, 47, 68, 90))
    model = fitted(clips)
    entry = model.manifest.sections["P/00"]
    assert {clips[n].digest for n in odd} <= set(entry.oddest) - set(entry.suspects)
    assert any("came back on other days" in note for note in entry.notes)
    assert np.median([model.judge("P/00", heard(clip)).score for clip in takes(200, 5, fault=HISS)]) < 1.5
    assert flagged(model, takes(200, 3, fault=HISS) + takes(203, 57)) <= 0.1


def test_a_sound_that_lasts_for_one_stretch_is_left_out_and_counts_in_the_rate():
    clips = week(odd := range(95, 100))
    model = fitted(clips)
    entry = model.manifest.sections["P/00"]
    assert {clips[n].digest for n in odd} <= set(entry.suspects)
    assert entry.domains["source"].false_alarms > 0.05
    assert min(model.judge("P/00", heard(clip)).score for clip in takes(200, 5, fault=HISS)) > 4
    long = np.concatenate([PUMP.record(200 + n, 2.0, fault=None if n else HISS) for n in range(10)])
    assert model.judge("P/00", heard(encode(long))).score > 2


def test_the_threshold_allows_for_how_days_differ():
    def day(number):
        """Each day's hall colours the sound in its own way."""
        gains = np.interp(np.linspace(0, 15, 8_001), range(16), np.random.default_rng(number).normal(0, 1.5, 16))
        spectra = (np.fft.rfft(PUMP.record(12 * number + n, 1.0)) * 10 ** (gains / 20) for n in range(12))
        return [encode(np.fft.irfft(spectrum)) for spectrum in spectra]

    times = (START + timedelta(hours=2 * n) for n in range(72))
    model = fitted([recording(clip, recorded_at=next(times)) for number in range(6) for clip in day(number)])
    assert flagged(model, [clip for number in range(6, 14) for clip in day(number)]) < 0.12


@cache
def drive():
    machines = {rpm: Machine("rotating", 1, speed=rpm / 1_000) for rpm in (700, 850, 1_000, 1_200, 1_400, 1_900)}
    clips = {rpm: takes(rpm, 15, machine=machines[rpm]) for rpm in (700, 1_000, 1_400)}
    return machines, fitted([recording(clip, rpm=rpm) for rpm in clips for clip in clips[rpm]])


@pytest.mark.parametrize("rpm", [850, 1_000, 1_200])
def test_a_speed_between_those_learned_is_normal_and_its_faults_are_found(rpm):
    machines, model = drive()
    assert flagged(model, takes(100, 20, machine=machines[rpm]), rpm=rpm) <= 0.15
    assert flagged(model, takes(100, 3, machine=machines[rpm], fault=BEARING), rpm=rpm) == 1


def test_like_is_compared_with_like_and_a_speed_that_was_not_told_is_guessed():
    machines, model = drive()
    clips = takes(100, 10, machine=machines[700])
    assert flagged(model, clips, rpm=1_400) == 1
    assert flagged(model, clips) <= 0.2


def test_a_speed_outside_those_learned_is_said_to_be():
    machines, model = drive()
    assert (
        "outside those learned (700 to 1,400 rpm)"
        in model.judge("P/00", heard(wav(100, machines[1_900])), 1_900).reason
    )
    assert model.judge("P/00", heard(wav(100, machines[1_200])), 1_200).reason is None


def array(take, faulty=None, dead=None, gains=1):
    """Three microphones on three machines, a copy of the first, and an unused input."""
    sounds = [Machine("rotating", n).record(take, 1.0, fault=BEARING if n == faulty else None) for n in (1, 2, 3)]
    sounds = [sound * (n != dead) for n, sound in enumerate(sounds, 1)]
    sounds = np.column_stack(sounds) * gains
    return saved(np.column_stack([sounds, sounds[:, 0], 0 * sounds[:, 0]]))


@cache
def three_channels():
    return fitted([recording(array(take)) for take in range(30)])


@pytest.mark.parametrize(("quiet", "faulty"), [(1, 2), (2, 1), (3, 2)])
def test_a_channel_that_sounds_stopped_hides_no_fault_on_another(quiet, faulty):
    gains = np.where(np.arange(1, 4) == quiet, 0.2, 1)
    verdict = three_channels().judge("P/00", heard(array(100, faulty, gains=gains)))
    assert (verdict.status, verdict.channel) == ("anomalous", faulty)
    assert f"Channel {quiet} was not judged" in verdict.reason


def test_a_stop_is_off_on_all_channels_and_a_dead_one_among_them_changes_nothing():
    for gains in ([0.2, 0.2, 0.2], [0, 0.2, 0.2]):
        assert three_channels().judge("P/00", heard(array(100, gains=gains))).status == "off"


def test_every_live_channel_is_judged_at_one_rate_in_all_and_the_faulty_one_is_named():
    model = three_channels()

    def judged(clip):
        return model.judge("P/00", heard(clip))

    assert [channel.number for channel in model.manifest.sections["P/00"].channels] == [1, 2, 3]
    assert np.mean([judged(array(take)).status == "anomalous" for take in range(100, 140)]) <= 0.1
    for channel in (1, 2, 3):
        verdict = judged(array(100, faulty=channel))
        assert (verdict.status, verdict.channel) == ("anomalous", channel)
    verdict = judged(array(100, faulty=3, dead=2))
    assert (verdict.status, verdict.channel) == ("anomalous", 3)
    assert "Channel 2" in verdict.reason
    assert len(Manifest.load(model.manifest.document()).artifacts()) == 6


def test_faint_labelled_faults_change_no_score():
    faint = Fault("bearing", 0.2)
    normals = [recording(clip) for clip in takes(0, 20)]
    labelled = fitted(normals + [recording(clip, label="anomaly") for clip in takes(200, 8, fault=faint)])
    plain, clips = fitted(normals), takes(200, 8, fault=faint)
    scores = [plain.judge("P/00", heard(clip)).score for clip in clips]
    assert [labelled.judge("P/00", heard(clip)).score for clip in clips] == scores
    assert sorted(labelled.manifest.sections["P/00"].faults.scores) == pytest.approx(sorted(scores), abs=1e-3)


def test_a_clip_whose_audio_is_lost_is_left_out_and_named():
    def lost():
        raise NotAudio("Its audio is damaged.")

    clips = [recording(clip) for clip in takes(0, 8)]
    entry = fitted([replace(clips[0], open=lost), *clips[1:]]).manifest.sections["P/00"]
    assert entry.left_out == {clips[0].digest: "Its audio is damaged."}


def test_the_default_trains_no_network_that_would_get_no_weight():
    manifest = train(Job("pump", [recording(clip) for clip in takes(0, 36)], Artifacts({})), Choice())
    assert manifest.extractor is None
    assert any("No neural network" in note for note in manifest.sections["P/00"].notes)
    assert Choice().recipe().is_of_use([recording(clip) for clip in takes(0, 38)])
