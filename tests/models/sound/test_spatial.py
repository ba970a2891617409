"""Arrays and reference microphones, on simulated plane waves."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from models.errors import NotAudio, Refusal, TooLarge, Unfittable
from models.sound.audio import encode
from models.sound.sensor import Sensor
from models.sound.simulator import Fault, Machine
from models.sound.spatial import frames
from models.sound.spatial.directions import direction_map, lasting, sources
from models.sound.spatial.geometry import MicrophoneArray, turn
from models.sound.spatial.presets import PRESETS
from models.sound.spatial.simulator import circle, recorded
from models.sound.streams import Stream
from models.training.aiming import sound_field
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
    result = frames.filtered(stream, [2, 1], lambda x: x, 2)
    np.testing.assert_allclose(next(result.blocks()), samples[:, ::-1], atol=1e-5)
    np.testing.assert_array_equal(next(result.unfiltered.blocks()), samples[:, ::-1])


def test_more_channels_than_memory_holds_are_refused_before_they_are_decoded():
    with pytest.raises(TooLarge, match="for 8 channels"):
        Sensor(reference_channel=8).listen(Stream(48_000, 8, 1_200, 48_000 * 1_200, "int16", None))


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
    louder = [judged(scene(take, neighbour=2.0)) for take in range(100, 108)]
    assert all(re.search("A new sound comes from about 1(85|90|95) degrees", verdict.reason) for verdict in louder)
    assert any(verdict.status == "normal" and verdict.score > 1 for verdict in louder)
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
        (lambda: (scene(100) / scene(100).std()).clip(-1, 1), "samples are clipped"),
        (lambda: scene(100) * (np.arange(16_000) // 320 != 25)[:, None], "drops out"),
        (lambda: np.random.default_rng(0).normal(0, 1e-4, (16_000, 8)), "seems dead"),
        (lambda: scene(100) * np.where(np.arange(8) == 2, -1, 1), "channel 3 does not hear"),
        (lambda: np.column_stack([scene(101)[:, 0], scene(100)[:, 1:]]), "channel 1 does not hear"),
        (lambda: scene(100) * np.where(np.arange(8) == 2, 1, 0.05), "channel 3 is far louder"),
        (lambda: scene(100)[:, [0] * 8], "copies of one"),
        (lambda: scene(100, neighbour=10.0, running=False), "cannot be heard"),
    ],
)
def test_an_arrays_own_faults_are_named(change, cause):
    verdict = judged(change())
    assert (verdict.status, cause in verdict.reason) == ("unusable", True), verdict


def test_a_microphone_that_is_dead_in_every_healthy_clip_is_named():
    clips = [recording(encode(scene(take) * (np.arange(8) != 4)), sensor=Sensor(array=RING)) for take in range(6)]
    with pytest.raises(Refusal, match="channel 5 is dead"):
        fitted(clips)


def test_an_array_whose_audio_has_gone_stops_only_its_own_section():
    def gone():
        raise NotAudio("Its audio has gone.")

    with pytest.raises(Unfittable):
        sound_field([replace(recording(encode(scene(0)), sensor=Sensor(array=RING)), open=gone)])


def test_the_stops_that_an_array_heard_while_it_learned_do_not_count_against_it():
    sounds = [scene(take, running=take < 6) for take in range(14)]
    judge = fitted([recording(encode(sound), sensor=Sensor(array=RING.aimed(50)), presumed=True) for sound in sounds])
    assert judge.manifest.sections["P/00"].machine_to_hall > 6


def test_an_array_cannot_be_carried():
    with pytest.raises(Refusal, match="must be fixed"):
        Sensor(array=RING, handheld=True)


def test_a_dead_microphone_in_a_hand_is_no_fault_of_the_machine():
    judge = fitted([recording(encode(scene(take)[:, 0]), sensor=Sensor(handheld=True)) for take in range(6)])
    verdict = judge.judge("P/00", heard(encode(np.random.default_rng(0).normal(0, 1e-4, 16_000))))
    assert (verdict.status, "dead" in verdict.reason) == ("unusable", True)


@pytest.mark.parametrize("handheld", [False, True])
def test_only_a_fixed_microphones_stops_tell_how_well_it_hears(handheld):
    sensor = Sensor(handheld=handheld)
    clips = [recording(encode(scene(take, hall=0.2)[:, 0]), sensor=sensor) for take in range(6)]
    clips.append(recording(encode(scene(6, hall=0.2, running=False)[:, 0]), sensor=sensor, label="off"))
    entry = fitted(clips).manifest.sections["P/00"]
    assert (entry.machine_to_hall is None) == handheld
    assert "against the hall" not in " ".join(entry.notes)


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
    own, roar = OWN.record(100, 1.0, fault=BEARING), 10 * NEIGHBOUR.record(100, 1.0)
    drowned = helped.judge("P/00", heard(encode(np.column_stack([own + 0.6 * roar, 3 * roar])), reference_channel=2))
    assert (drowned.status, "cannot be heard" in drowned.reason) == ("unusable", True), drowned
    assert "reference microphone on channel 2 is dead" in heard(pair(100, gain=0), reference_channel=2).audio().defect
