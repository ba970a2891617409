"""Arrays and reference microphones, on simulated plane waves."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from models.sound.audio import encode
from models.sound.sensor import Sensor
from models.sound.simulator import Fault, Machine
from models.sound.spatial import frames
from models.sound.spatial.directions import direction_map, lasting, sources
from models.sound.spatial.geometry import MicrophoneArray, turn
from models.sound.spatial.presets import PRESETS
from models.sound.spatial.simulator import circle, recorded
from models.sound.streams import Stream
from tests.support import BEARING, fitted, heard, recording

RING = circle()
OWN, NEIGHBOUR = (Machine("rotating", seed, noise_db=-60) for seed in (1, 2))


@cache
def scene(take, array=RING, at=50, fault=None, neighbour=0.0, hall=2.0, running=True, rate=16_000, machine=OWN):
    noise = hall * Machine("rotating", 3, noise_db=0).record(take, 1.0, rate, stopped=True)
    sounds = {
        at: running * machine.record(take, 1.0, rate, fault),
        at + 140: neighbour * NEIGHBOUR.record(take, 1.0, rate),
    }
    return recorded(array, sounds, noise, rate, take)


@cache
def model(array=RING.aimed(50)):  # noqa: B008
    return fitted([recording(encode(scene(take)), sensor=Sensor(array=array)) for take in range(16)])


def judged(samples):
    return model().judge("P/00", heard(encode(samples), array=RING.aimed(50)))


@given(st.integers(1, 40_000), st.integers(100, 30_000))
@settings(max_examples=15)
def test_a_filter_that_changes_nothing_gives_the_samples_back_however_they_were_read(length, block):
    samples = np.random.default_rng(0).normal(0, 0.1, (length, 2)).astype(np.float32)
    blocks = [samples[at : at + block] for at in range(0, length, block)]
    stream = Stream(16_000, 2, length / 16_000, length, "float32", blocks.__iter__)
    np.testing.assert_allclose(next(frames.filtered(stream, [2, 1], lambda x: x).blocks()), samples[:, ::-1], atol=1e-5)


@pytest.mark.parametrize(("preset", "rate"), [*zip(PRESETS, (16_000, 16_000, 44_100, 48_000), strict=True)])
def test_every_board_finds_a_machine_and_its_beam_favours_it(preset, rate):
    array = MicrophoneArray(preset=preset)
    samples = scene(0, array, at=230, hall=1.0, rate=rate)
    assert abs(turn(230, sources(direction_map(Stream.of(samples, rate), array), array)[0])) <= 10
    towards, away = (heard(encode(samples, rate), array=array.aimed(at)).beam.contrast for at in (230, 50))
    assert towards > away + 6


def test_a_machine_that_strokes_is_found_and_two_that_are_as_loud_are_both_offered():
    def found(**how):
        return sources(lasting([direction_map(Stream.of(scene(n, **how), 16_000), RING) for n in range(4)]), RING)

    assert found(machine=Machine("impulsive", 1, noise_db=-60)) == [50]
    assert sorted(found(neighbour=1.0, machine=Machine("rotating", 2, 1.1, -60))) == pytest.approx([50, 190], abs=5)


def test_the_order_of_the_channels_changes_nothing():
    order = [3, 0, 6, 1, 7, 2, 5, 4]
    shuffled = MicrophoneArray(positions=[None, *(RING.positions[n] for n in order)], azimuth=50)
    samples = np.column_stack([NEIGHBOUR.record(0, 1.0), scene(0)[:, order]])
    beams = heard(encode(samples), array=shuffled), heard(encode(scene(0)), array=RING.aimed(50))
    np.testing.assert_allclose(*(beam.audio().samples for beam in beams), atol=1e-5)


def test_a_beam_finds_faults_that_one_microphone_loses_in_the_hall():
    one = fitted([recording(encode(scene(take)[:, 0])) for take in range(16)])
    faulty = [scene(take, fault=Fault("leak", 0.5)) for take in range(100, 108)]
    assert sum(one.judge("P/00", heard(encode(clip[:, 0]))).status == "anomalous" for clip in faulty) <= 3
    assert [judged(clip).status for clip in faulty] == ["anomalous"] * 8
    assert sum(judged(scene(take)).status != "normal" for take in range(100, 112)) <= 2


def test_a_new_neighbour_is_no_fault_and_hides_no_plain_one():
    verdicts = [judged(scene(take, neighbour=1.0)) for take in range(100, 108)]
    assert sum(verdict.status != "normal" for verdict in verdicts) <= 1
    assert any(
        re.search("A new sound comes from about 1(85|90|95) degrees", verdict.reason or "") for verdict in verdicts
    )
    assert judged(scene(100, neighbour=1.0, fault=BEARING)).status == "anomalous"


def test_a_stop_is_told_in_a_hall_that_is_louder_than_the_machine():
    assert {judged(scene(take, running=False)).status for take in range(100, 106)} == {"off"}
    assert model().manifest.sections["P/00"].machine_to_hall > 6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: scene(100) * (np.arange(8) != 4), "channel 5 is dead"),
        (lambda: scene(100)[:, [0, 1, 5, 3, 4, 2, 6, 7]], "channels 3 and 6 seem swapped"),
        (lambda: scene(100)[:, :6], "6 channels, and the array has 8"),
        (lambda: scene(100)[:, 0], "1 channel, and the array has 8"),
        (lambda: scene(100, at=90), "turned by about 40 degrees"),
        (lambda: scene(100)[:100], "too short"),
        (lambda: 0 * scene(100), "silent"),
    ],
)
def test_an_arrays_own_faults_are_named(change, cause):
    verdict = judged(change())
    assert (verdict.status, cause in verdict.reason) == ("unusable", True), verdict


def test_positions_that_do_not_fit_the_sound_get_a_warning():
    wrong = MicrophoneArray(positions=[RING.positions[n] for n in (0, 4, 2, 3, 1, 5, 6, 7)], azimuth=50)
    notes = [" ".join(judge.manifest.sections["P/00"].notes) for judge in (model(wrong), model())]
    assert "if channels 2 and 5 were exchanged" in notes[0]
    assert "positions" not in notes[1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"positions": [[34, 0], [-34, 0]]}, "in metres"),
        ({"positions": [[0, 0], [0, 0]]}, "its own position"),
        ({"positions": [[0, 0], None]}, "2 to 16"),
        ({"positions": [[0, 0, 0], [0, 0, 0.1]]}, "one above another"),
        ({"preset": "alexa"}, "respeaker-usb"),
    ],
)
def test_an_impossible_array_is_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        MicrophoneArray(**settings)


def test_a_reference_microphone_keeps_the_halls_changes_from_being_faults():
    def pair(take, fault=None, neighbour=0.0, gain=1):
        own, hall = OWN.record(take, 1.0, fault=fault), 0.3 * NEIGHBOUR.record(take, 1.0)
        hall = hall + neighbour * Machine("impulsive", 4).record(take, 1.0)
        return encode(np.column_stack([own + 0.3 * hall, gain * (hall + 0.1 * own)]))

    sensor = Sensor(reference_channel=2)
    plain, helped = (fitted([recording(pair(n), sensor=s) for n in range(16)]) for s in (Sensor(channel=1), sensor))
    assert [channel.number for channel in helped.manifest.sections["P/00"].channels] == [1]
    noisy = [pair(take, neighbour=1.0) for take in range(100, 108)]
    scores = [
        [judge.judge("P/00", heard(clip, **how)).score for clip in noisy]
        for judge, how in ((plain, {"channel": 1}), (helped, {"reference_channel": 2}))
    ]
    assert np.median(scores[1]) < np.median(scores[0]) / 2
    assert helped.judge("P/00", heard(pair(100, BEARING), reference_channel=2)).status == "anomalous"
    assert "reference microphone on channel 2 is dead" in heard(pair(100, gain=0), reference_channel=2).audio().defect
