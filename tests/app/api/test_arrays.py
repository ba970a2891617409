import numpy as np
import pytest

from models.sound.audio import encode
from models.sound.simulator import Machine
from models.sound.spatial.simulator import circle, recorded
from tests.support import BEARING, audio, refused, wav

RING = circle(6)
MACHINES = {40: Machine("rotating", 1, noise_db=-60), 200: Machine("reciprocating", 2, noise_db=-60)}


def hall(take, faulty=None, gains=(1, 1)):
    sounds = {
        at: gain * machine.record(take, 1.0, fault=BEARING if at == faulty else None)
        for (at, machine), gain in zip(MACHINES.items(), gains, strict=True)
    }
    return encode(recorded(RING, sounds, Machine("rotating", 3).record(take, 1.0, stopped=True), seed=take))


def with_array(server, **array):
    section = server.section()
    server.ok("PATCH", section.path, json={"array": {"positions": RING.positions, **array}})
    return section


def test_one_array_watches_two_machines_and_its_recordings_are_stored_once(server):
    before, sections = server.stored("audio"), [with_array(server, azimuth=at) for at in MACHINES]
    for section in sections:
        for take in range(12):
            section.add(hall(take))
        section.train()
    scores = [section.score(hall(100, faulty=40)) for section in sections]
    assert [score["status"] for score in scores] == ["anomalous", "normal"]
    assert len(server.stored("audio") - before) == 13
    assert server.get(f"/scores/{scores[0]['id']}/diagnosis")["findings"]

    path, own = f"/clips/{scores[1]['clip_id']}", MACHINES[200].record(100, 1.0)
    beam, microphone, elsewhere = (
        np.corrcoef(audio(server.http.get(f"{path}/playable", params=params).content).samples, own)[0, 1]
        for params in ({}, {"channel": 1}, {"azimuth": 40})
    )
    assert beam > microphone > elsewhere
    server.ok("DELETE", f"/machines/{sections[0].machine}")
    assert server.http.get(f"{path}/audio").content == hall(100, faulty=40)
    with server.client(server.ok("POST", "/admin/keys", json={"name": "looks", "role": "viewer"})["key"]) as viewer:
        assert len(viewer.get(f"{path}/audio").content) < len(hall(0)) / 5  # the beam alone
    server.ok("DELETE", f"/machines/{sections[1].machine}")
    assert not server.stored("audio") - before


def test_an_unaimed_array_finds_its_machine_and_forgets_it_with_its_baseline(server):
    section = with_array(server)
    for take in range(8):
        section.add(hall(take, gains=(1, 0)))
    section.train()
    found = server.get(section.path)
    assert found["found_azimuths"] == server.get(f"{section.path}/directions")["sources"] == [pytest.approx(40, abs=5)]
    assert (found["array"]["azimuth"], found["fit"]["sensor"]["array"]["azimuth"]) == (None, found["found_azimuths"][0])
    assert section.score(hall(100, faulty=40, gains=(1, 0)))["status"] == "anomalous"
    assert "1 channel, and the array has 6" in section.score(wav(0))["reason"]
    server.ok("POST", f"{section.path}/baseline", json={})
    assert server.get(section.path)["found_azimuths"] == []


def test_an_array_that_cannot_work_is_refused_by_name(server):
    section, preset = server.section(1), {"array": {"preset": "respeaker-usb"}}
    refused(server.http.patch(section.path, json=preset), 409, "6 channels", "new baseline")
    refused(server.http.patch(section.path, json={"reference_channel": 2}), 409, "only 1")
    refused(server.http.get(f"{section.path}/directions"), 409, "no array")
    sections = f"/machines/{section.machine}/sections"
    refused(server.http.post(sections, json={"name": "a", "channel": 2} | preset), 422, "leave the channel")
    refused(server.http.post(sections, json={"name": "a", "array": {"positions": [[0, 0], [45, 0]]}}), 422, "metres")
    assert len(server.ok("POST", sections, json={"name": "a"} | preset)["array"]["positions"]) == 6
    refused(server.http.post(f"{sections}/a/clips", content=wav(0)), 422, "the array has 6")
