"""What a few clips, or one, may vouch for."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from models.sound.audio import encode
from models.sound.simulator import Machine
from tests.support import BEARING, PUMP, fitted, heard, recording, saved, wav

START = datetime(2026, 1, 1, tzinfo=UTC)


def flagged(model, clips):
    return np.mean([model.judge("P/00", heard(clip)).status == "anomalous" for clip in clips])


def takes(first, count, **options):
    return [wav(take, **options) for take in range(first, first + count)]


def entry(model):
    return model.manifest.sections["P/00"]


@pytest.mark.parametrize(("healthy", "timed"), [(4, False), (8, False), (20, False), (20, True), (60, True)])
def test_one_faulty_clip_vouches_for_no_other_until_it_is_confirmed(healthy, timed):
    clips = [*takes(0, healthy), wav(healthy, fault=BEARING)]
    times = [START + timedelta(hours=n) if timed else None for n in range(len(clips))]
    *normals, faulty = (recording(clip, recorded_at=time) for clip, time in zip(clips, times, strict=True))
    model, faults = fitted([*normals, faulty]), takes(100, 6, fault=BEARING)
    assert faulty.digest in entry(model).suspects
    assert flagged(model, faults) == 1
    assert flagged(model, takes(100, 20)) <= 0.1
    confirmed = fitted([*normals, replace(faulty, reviewed=True)])
    assert faulty.digest not in entry(confirmed).suspects
    assert confirmed.judge("P/00", heard(faults[0])).score < model.judge("P/00", heard(faults[0])).score / 2


def test_several_clips_of_one_day_vouch_for_each_other():
    loaded = Machine("rotating", 1, speed=1.4)
    normals = [recording(clip, group=str(n // 4)) for n, clip in enumerate(takes(0, 24))]
    model = fitted(normals + [recording(clip, group="loaded") for clip in takes(50, 4, machine=loaded)])
    assert not entry(model).suspects
    assert flagged(model, takes(100, 5, machine=loaded)) == 0


def in_hall(take, seconds=2.0, fault=None):
    """Each take's hall has a colour of its own."""
    rng, size = np.random.default_rng(take), round(16_000 * seconds)
    gains = np.interp(np.sqrt(np.linspace(0, 49, size // 2 + 1)), range(8), rng.normal(-3 * np.arange(8), 4))
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=size)) * 10 ** (gains / 20))
    return PUMP.record(take, seconds, fault=fault, background=noise)


@pytest.mark.parametrize("group", [None, "one"])
def test_five_cuts_of_one_recording_get_a_wider_threshold_that_says_so(group):
    later = [encode(in_hall(take)) for take in range(100, 110)]
    models = [fitted([recording(encode(cut), group=group) for cut in np.split(in_hall(n, 10.0), 5)]) for n in range(3)]
    assert all("the threshold is wider" in " ".join(entry(model).notes) for model in models)
    assert np.mean([flagged(model, later) for model in models]) <= 0.1


def test_five_separate_recordings_get_no_such_margin():
    model = fitted([recording(encode(in_hall(take))) for take in range(5)])
    assert "one recording" not in " ".join(entry(model).notes)


def test_a_channel_that_cannot_be_fitted_is_named():
    stereo = [saved(np.column_stack([PUMP.record(n, 2.0), PUMP.record(n + 50, 2.0)])) for n in range(4)]
    model = fitted([recording(clip) for clip in [*stereo, *takes(10, 3)]])
    assert any(note.startswith("Channel 2 is not judged: it has too few") for note in entry(model).notes)
