from dataclasses import replace
from functools import partial

import pytest

from models.sound.audio import encode
from models.sound.simulator import BEARING, Fault
from tests.app.diagnosis.alarms import raised
from tests.recorder import DEAD, Recorder, faulty
from tests.support import PUMP, Section, refused, until, wav

SHAFT = {"rpm": PUMP.rpm, "bearing": BEARING}


def worn(severity):
    return partial(wav, fault=Fault("bearing", severity))


def leaking(number):
    return wav(number, fault=Fault("leak"))


def test_a_score_is_diagnosed_against_its_own_section(server):
    section = server.section()

    def diagnosis(audio):
        return server.get(f"/scores/{section.score(audio)['id']}/diagnosis")

    assert diagnosis(faulty(50))["summary"] == "Nothing specific, as there is no healthy audio to compare with."
    for number in range(8):
        section.add(wav(number))
    assert diagnosis(faulty(51))["findings"][0]["kind"] == "impacts"
    server.ok("PATCH", section.path, json=SHAFT)
    assert diagnosis(faulty(51))["summary"].endswith("times a second, which fits the outer race.")
    assert diagnosis(wav(52)) == {"summary": "Nothing specific.", "findings": [], "sounds_like": None, "rpm": 2708.0}
    assert diagnosis(DEAD)["summary"] == "Nothing to diagnose: the clip is unusable."

    # A recorder with another rate and length, in the middle of whose long clip the fault is heard.
    long = encode(PUMP.record(53, 25, 22_050, Fault("bearing")), 22_050)
    assert diagnosis(long)["findings"][0]["kind"] == "outer race"
    plots = server.get(f"/scores/{section.score(faulty(51))['id']}/spectra")
    envelope, outer = plots["envelope"], next(mark for mark in plots["marks"] if mark["name"] == "outer race")
    over = {at: heard - usual for at, heard, usual in zip(*envelope.values(), strict=True) if at < 1.5 * outer["hertz"]}
    assert max(over, key=over.get) == pytest.approx(outer["hertz"], rel=0.025)
    refused(server.http.get("/scores/99999999/diagnosis"), 404, "no score")
    refused(server.http.get("/alarms/99999999/diagnosis"), 404, "no alarm")


def test_a_measured_speed_is_trusted_and_the_sections_default_gives_way_to_the_sound(server):
    section, faster = server.section(8), encode(replace(PUMP, speed=1.1).record(50, 2))
    server.ok("PATCH", section.path, json=SHAFT)

    def rpm(**measured):
        return server.get(f"/scores/{section.score(faster, **measured)['id']}/diagnosis")["rpm"]

    assert rpm() == pytest.approx(1.1 * PUMP.rpm, rel=0.03)
    assert rpm(rpm=PUMP.rpm) == pytest.approx(PUMP.rpm, abs=0.1)


def test_a_labelled_cause_is_known_at_once_and_only_within_its_machine_type(server):
    section, stranger = server.section(8), server.section(8)
    sister = server.section(8, section.type)

    def cause(where, audio):
        like = server.get(f"/scores/{where.score(audio)['id']}/diagnosis")["sounds_like"]
        return like and like["cause"]

    known = section.add(faulty(40), label="anomaly", cause="pitting")
    assert [cause(where, faulty(50)) for where in (section, sister, stranger)] == ["pitting", "pitting", None]
    assert cause(section, leaking(51)) is cause(section, wav(52)) is cause(section, faulty(40)) is None
    section.add(leaking(41), label="anomaly", cause="gasket")
    assert cause(section, leaking(51)) == "gasket"
    sister.add(leaking(41), label="anomaly", cause="valve")
    assert cause(section, leaking(51)) is None  # two causes sound the same
    server.ok("PATCH", f"/clips/{known['id']}", json={"cause": "valve"})
    assert cause(section, faulty(50)) == "valve"
    assert server.get("/causes", machine=sister.machine) == ["valve", "gasket"]
    assert server.get("/causes", machine_type=stranger.type) == []


def test_an_alarm_is_announced_with_its_sentence_and_again_when_its_grade_rises(server, recorder, receiver, hook):
    def events(kind):
        return [event for event in receiver.bodies(recorder.section) if event["type"] == f"alarm.{kind}"]

    server.ok("PATCH", recorder.section.path, json=SHAFT)
    path = raised(recorder, worn(0.6))
    (started,) = until(lambda: events("started"))
    assert "which fits the outer race" in started["text"]
    server.ok("POST", f"{path}/acknowledge")
    server.ok("PATCH", recorder.section.path, json={"muted_until": "2999-01-01T00:00:00Z"})
    for step in range(1, 13):
        recorder.send(1, worn(0.6 * 1.25**step))
    diagnosis = server.get(f"{path}/diagnosis")
    assert diagnosis["severity"] != started["severity"]
    assert diagnosis["trend"] == "rising"
    until(lambda: server.get(path)["summary"] == server.get(f"{path}/diagnosis")["summary"])
    assert not events("worsened")

    server.ok("PATCH", recorder.section.path, json={"muted_until": None})
    assert until(lambda: events("worsened"))[0]["severity"] == diagnosis["severity"]
    server.ok("POST", f"{path}/resolve")
    until(lambda: events("ended"))
    assert len(events("worsened")) == 1


def test_an_alarm_keeps_its_diagnosis_and_explains_the_next_one_without_its_audio(server, recorder):
    first = raised(recorder)
    assert server.get(f"{first}/diagnosis")["findings"][0]["kind"] == "impacts"
    server.ok("PATCH", recorder.section.path, json=SHAFT)
    before, plots = server.get(f"{first}/diagnosis"), server.get(f"{first}/spectra")
    assert (before["findings"][0]["kind"], before["sounds_like"], before["earlier"]) == ("outer race", None, [])
    for score in server.get(f"{first}/scores")["items"]:
        server.ok("DELETE", f"/clips/{score['clip_id']}")
    server.ok("PATCH", recorder.section.path, json={"rpm": PUMP.rpm + 1})
    assert server.get(f"{first}/diagnosis")["findings"] == before["findings"]
    resolved = server.ok("POST", f"{first}/resolve", json={"verdict": "fault", "cause": "pitting", "note": "Swapped"})
    assert server.get(f"{first}/spectra") == plots

    while recorder.state != "healthy":
        recorder.send(5)
    again = server.get(f"{raised(recorder)}/diagnosis")
    assert [again["sounds_like"][fact] for fact in ("cause", "note", "alarm_id")] == [
        "pitting",
        "Swapped",
        resolved["id"],
    ]
    assert [alarm["id"] for alarm in again["earlier"]] == [resolved["id"]]
    assert again["together"] == []


def test_alarms_that_hear_one_fault_are_grouped_under_the_strongest(server):
    near = server.section(12)
    far, other = (Section(server, near.machine, near.type) for _ in range(2))
    for name, section in (("far", far), ("other", other)):
        section.path = near.path.replace("/00", f"/{name}")
        server.ok("POST", f"/machines/{near.machine}/sections", json={"name": name})
        for number in range(12):
            section.add(wav(number))
    near.train()
    paths = [raised(Recorder(section), make) for section, make in ((far, worn(0.8)), (other, leaking), (near, worn(5)))]
    heard, _, source = (server.get(path)["id"] for path in paths)
    diagnoses = [server.get(f"{path}/diagnosis") for path in paths * 2][3:]
    assert [diagnosis["source_alarm_id"] for diagnosis in diagnoses] == [source, None, None]
    assert [[alarm["id"] for alarm in diagnosis["together"]] for diagnosis in diagnoses] == [[source], [], [heard]]
    server.ok("DELETE", paths[2])
    assert server.get(paths[0])["source_alarm_id"] is None
