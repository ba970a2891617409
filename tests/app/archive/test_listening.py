import base64
import shutil
import subprocess

import numpy as np
import pytest
import soxr

from app.archive import speech
from models.sound.audio import Audio, encode
from models.sound.simulator import KINDS, Machine
from models.sound.spatial.simulator import circle, recorded
from tests.support import BEARING, PUMP, audio, heard, saved, wav

RATE = 16_000
MACHINE = PUMP.record(0, 6.0, RATE)
TALK = slice(2 * RATE, 4 * RATE)


@pytest.fixture(scope="module")
def talking(missing):
    """Somebody speaks for two seconds in the middle, as loud as the machine."""
    if not shutil.which("espeak-ng"):
        missing("needs espeak-ng")
    said = subprocess.check_output(["espeak-ng", "--stdout", "Nobody told the manager about the broken valve today"])
    words = soxr.resample(np.frombuffer(said[44:], "<i2").astype(np.float32), 22_050, RATE)[: 2 * RATE]
    mixed = MACHINE.copy()
    mixed[TALK] += words * MACHINE.std() / words.std()
    return mixed


@pytest.fixture(scope="module")
def viewer(server):
    return server.client(server.ok("POST", "/admin/keys", json={"name": "Listener", "role": "viewer"})["key"])


def test_only_an_admin_hears_speech_and_each_listening_is_logged(server, viewer, talking):
    section = server.section()
    id = section.add(original := encode(talking), name="shift.wav")["id"]
    for route in ("playable", "audio"):
        answer = viewer.get(f"/clips/{id}/{route}")
        samples = audio(answer.content).samples
        assert np.ptp(samples[TALK]) == 0
        assert np.corrcoef(samples[:RATE], MACHINE[:RATE])[0, 1] > 0.99
        assert 2 <= float(answer.headers["X-Speech-Silenced"]) < 4
    assert server.http.get(f"/clips/{id}/audio").content == original
    assert np.corrcoef(audio(server.http.get(f"/clips/{id}/playable").content).samples, talking)[0, 1] > 0.99
    log = server.get(f"{section.path}/audit")["items"][-4:]
    assert [(entry["who"], entry["text"].split()[0], "silenced" in entry["text"]) for entry in log] == [
        ("Listener", "Listened", True),
        ("Listener", "Downloaded", True),
        ("admin", "Downloaded", False),
        ("admin", "Listened", False),
    ]


def test_a_viewer_gets_the_original_only_if_no_channel_holds_speech(server, viewer, talking):
    section = server.section()
    plain, aside = (saved(np.stack([MACHINE, other], axis=1)) for other in (PUMP.record(1, 6.0, RATE), talking))
    assert viewer.get(f"/clips/{section.add(plain)['id']}/audio").content == plain
    given = heard(viewer.get(f"/clips/{section.add(aside)['id']}/audio").content)
    assert given.channels == 1
    assert np.allclose(given.audio().samples, MACHINE - MACHINE.mean(), atol=1e-3)
    damaged = saved(np.append(talking, np.nan), subtype="FLOAT")
    assert not audio(viewer.get(f"/clips/{section.score(damaged)['clip_id']}/audio").content).samples.any()


@pytest.mark.parametrize(("talker", "params"), [(40, {}), (220, {"azimuth": 220})])
def test_speech_is_silenced_in_the_beam_that_is_played(server, viewer, talking, talker, params):
    section, ring = server.section(), circle()
    server.ok("PATCH", section.path, json={"array": {"positions": ring.positions, "azimuth": 40}})
    hall = 2 * Machine("rotating", 3, noise_db=0).record(0, 6.0, stopped=True)
    path = f"/clips/{section.add(encode(recorded(ring, {talker: talking}, hall)))['id']}/playable"
    given, whole = (audio(client.get(path, params=params).content).samples for client in (viewer, server.http))
    assert np.corrcoef(whole[TALK], (talking - MACHINE)[TALK])[0, 1] > 0.4
    assert np.ptp(given[TALK]) == 0 < np.ptp(given[:RATE])


@pytest.mark.parametrize(("rate", "gain", "before"), [(8_000, 1, 0), (48_000, 0.001, 0), (16_000, 1, 5)])
def test_speech_is_found_at_any_rate_level_and_place(talking, rate, gain, before):
    samples = soxr.resample(np.concatenate([*[MACHINE] * before, talking]) * gain, RATE, rate).astype(np.float32)
    [(start, end)] = speech.find(Audio(samples, rate))
    assert 1 < start - 6 * before <= 2
    assert 4 <= end - 6 * before < 5.5


def test_machines_silence_and_scraps_are_not_speech():
    clips = [audio(wav(0, Machine(kind, 3))) for kind in KINDS]
    clips += [Audio(np.zeros(length, np.float32), RATE) for length in (0, 1, RATE)]
    assert [speech.find(clip) for clip in clips] == [[]] * len(clips)


def test_a_louder_clip_plays_louder(server):
    section = server.section(1)
    usual = server.get(f"{section.path}/clips")["items"][0]["id"]
    quiet, loud = (section.score(encode(audio(wav(0)).samples * gain))["clip_id"] for gain in (1 / 16, 1 / 4))

    def level(id, **params):
        return 20 * np.log10(audio(server.http.get(f"/clips/{id}/playable", params=params).content).samples.std())

    assert level(loud) - level(quiet) == pytest.approx(12, abs=0.1)
    assert level(usual) - level(loud) == pytest.approx(12, abs=0.1)
    server.ok("DELETE", f"/clips/{usual}")
    assert level(loud, beside=quiet) - level(quiet, beside=loud) == pytest.approx(12, abs=0.1)


def test_only_an_admin_sees_speech_in_a_spectrogram(server, viewer, talking):
    path = f"/clips/{server.section().add(encode(talking))['id']}/spectrogram"
    for client, shown in ((server.http, True), (viewer, False)):
        picture = client.get(path).json()
        cells = np.frombuffer(base64.b64decode(picture["levels"]), np.uint8).reshape(-1, picture["columns"])
        assert (np.ptp(cells[:, picture["columns"] // 2]) > 0) == shown


def test_a_clip_is_played_and_drawn_from_the_channel_that_scored(server):
    def stereo(take, fault=None):
        return saved(np.column_stack([PUMP.record(take, 1.0), Machine("rotating", 2).record(take, 1.0, fault=fault)]))

    section = server.section()
    for take in range(8):
        section.add(stereo(take))
    section.train()
    verdict = section.score(faulty := stereo(100, BEARING))
    assert (verdict["status"], verdict["channel"]) == ("anomalous", 2)
    path = f"/clips/{verdict['clip_id']}"
    for params, channel in (({}, 2), ({"channel": 1}, 1)):
        played = audio(server.http.get(f"{path}/playable", params=params).content).samples
        assert np.corrcoef(played, heard(faulty).audio(channel).samples)[0, 1] > 0.99
    pictures = [server.get(f"{path}/spectrogram", **params) for params in ({}, {"channel": 2}, {"channel": 1})]
    assert pictures[0] == pictures[1] != pictures[2]
