"""What an alarm's diagnosis says of the present and of the past."""

import subprocess
import sys
from functools import partial

import pytest
from sqlalchemy import update

from app.db.tables.monitoring import Alarm
from app.db.tables.plant import Section
from app.diagnosis.assessment import may_have_news
from models.sound.audio import encode
from models.sound.simulator import BEARING, Fault
from tests.app.diagnosis.alarms import raised, shaken
from tests.models.diagnosis.sounds import shaking, strikes
from tests.recorder import DEAD, Recorder, faulty, stopped
from tests.support import PUMP, refused, until, wav

SHAFT = {"rpm": PUMP.rpm, "bearing": BEARING}
leaking = partial(wav, fault=Fault("leak"))


def ringing(hertz, order=BEARING["outer"], strength=2):
    return lambda number: encode(PUMP.record(number, 2) + strength * strikes(order, ring=hertz, shaft=PUMP.rpm / 60))


def at_noon(section):
    recorder = Recorder(section)
    recorder.minute = 720
    return recorder


def mended(server, recorder, path, cause):
    resolved = server.ok("POST", f"{path}/resolve", json={"verdict": "fault", "cause": cause})
    while recorder.state != "healthy":
        recorder.send(5)
    return resolved["id"]


@pytest.mark.parametrize("settings", [SHAFT, {}])
def test_a_fault_that_returns_at_its_rate_is_known_and_every_earlier_fault_is_listed(server, recorder, settings):
    server.ok("PATCH", recorder.section.path, json=settings)
    race = mended(server, recorder, raised(recorder, ringing(2_000)), "pitting")
    leak = mended(server, recorder, raised(recorder, leaking), "gasket")
    again = server.get(f"{raised(recorder, ringing(6_000))}/diagnosis")
    assert again["sounds_like"]["cause"] == "pitting"
    assert [(alarm["id"], alarm["alike"]) for alarm in again["earlier"]] == [(race, True), (leak, False)]


def test_an_open_alarm_gives_the_present_or_when_it_was_last_heard(server, recorder):
    path = raised(recorder, partial(wav, fault=Fault("bearing", 3)))

    def now():
        diagnosis = server.get(f"{path}/diagnosis")
        assert diagnosis["summary"].endswith("when last heard.") == bool(diagnosis["unheard"])
        return diagnosis["unheard"], diagnosis["times_threshold"], diagnosis["level"]

    _, times, level = now()
    assert times == level["times_threshold"] > 2
    for unheard, make in (("off", stopped), ("unusable", lambda _: DEAD)):
        recorder.send(3, make)
        assert now() == (unheard, None, level)
    last = recorder.send(3)[-1]
    unheard, times, level = now()
    assert (unheard, times < 1, level["at"]) == (None, True, last["recorded_at"])
    with server.service() as service, service.db.write() as db:
        db.execute(update(Section).filter_by(id=recorder.id).values(silent=True))
    until(lambda: server.get(path)["summary"].endswith("when last heard."))
    assert now() == ("silent", None, level)


def test_monthly_records_have_a_trend(server, recorder):
    for month in range(7):
        recorder.at(100 + 43_800 * month, partial(wav, fault=Fault("bearing", 0.8 * 1.5**month)))
    diagnosis = server.get(f"/alarms/{recorder.alarms[-1]['id']}/diagnosis")
    latest = server.get(recorder.section.path)["latest"]["score"]
    assert (diagnosis["trend"], diagnosis["times_threshold"]) == ("rising", pytest.approx(latest, abs=0.01))


def test_a_resolved_alarm_takes_up_the_settings_that_it_lacked_and_gives_those_that_it_used(server, recorder):
    path, section = raised(recorder), recorder.section.path
    server.ok("PATCH", section, json={"rpm": PUMP.rpm})
    server.get(f"{path}/diagnosis")
    server.ok("POST", f"{path}/resolve", json={"verdict": "fault"})
    assert server.get(f"{path}/diagnosis")["settable"] == ["bearing"]
    server.ok("PATCH", section, json={"rpm": 900, "bearing": BEARING})
    diagnosis = server.get(f"{path}/diagnosis")
    assert (diagnosis["findings"][0]["kind"], diagnosis["bearings"]) == ("outer race", [BEARING])
    assert diagnosis["rpm"] == pytest.approx(PUMP.rpm, rel=0.03)
    for score in server.get(f"{path}/scores")["items"]:
        server.ok("DELETE", f"/clips/{score['clip_id']}")
    server.ok("PATCH", section, json={"bearing": BEARING | {"outer": 3.0}})
    diagnosis = server.get(f"{path}/diagnosis")
    assert (diagnosis["bearings"], diagnosis["settable"]) == ([BEARING], [])


def test_more_of_the_same_is_no_news_and_is_not_analysed_again(server, recorder):
    recorder.send(20, faulty)
    path = f"/alarms/{(id := recorder.alarms[-1]['id'])}"

    def analysed_at():
        server.get(f"{path}/diagnosis")
        with server.service() as service, service.db.read() as db:
            return db.get(Alarm, id).diagnosis.basis["analysed_at"]

    def has_news():
        with server.service() as service, service.db.read() as db:
            return may_have_news(db, db.get(Alarm, id))

    before = analysed_at()
    recorder.send(2, faulty)
    assert not has_news()
    assert analysed_at() == before
    recorder.send(5, partial(wav, fault=Fault("bearing", 8)))
    until(lambda: server.get(path)["summary"] == server.get(f"{path}/diagnosis")["summary"])
    assert analysed_at() != before


def test_alarms_of_one_area_that_hear_one_fault_at_one_time_are_linked(server):
    near = server.section(12)
    far, twin, later, elsewhere = (server.section(12, near.type) for _ in range(4))
    near.train()
    for section in (near, far, twin, later):
        server.ok("PATCH", f"/machines/{section.machine}", json={"area": near.machine})
    past = Recorder(later)
    past.minute = 0
    before = raised(past, ringing(4_000))
    while past.state == "alarm":
        past.send(5)
    sounds = {
        near: ringing(4_000, strength=12),
        far: ringing(4_000),
        twin: ringing(4_000, 3.53),
        elsewhere: ringing(4_000),
    }
    paths = [before, *(raised(at_noon(section), make) for section, make in sounds.items())]
    sources = [server.get(f"{path}/diagnosis")["source_alarm_id"] for path in paths * 2][5:]
    assert sources == [None, None, server.get(paths[1])["id"], None, None]


def test_a_bearing_in_hertz_is_refused_and_one_with_a_part_number_is_offered_again(server):
    section = server.section()
    hertz = {"outer": 107.3, "inner": 162.2, "ball": 141.2}
    refused(server.http.patch(section.path, json={"bearing": hertz}), 422, "in Hz")
    known = BEARING | {"part_number": "6205-2RS"}
    saved = server.ok("PATCH", section.path, json={"bearing": BEARING, "bearings": [known | {"ratio": 0.5}]})
    assert (saved["bearing"], saved["bearings"]) == (BEARING, [known | {"ratio": 0.5}])
    assert server.get("/bearings") == [known]


def test_a_race_that_is_damaged_from_the_first_day_is_named_and_its_baseline_doubted(server):
    healthy, worn, sound = server.section(4), server.section(), ringing(4_000)
    for section in (healthy, worn):
        server.ok("PATCH", section.path, json=SHAFT)

    def named(number):
        return server.get(f"/scores/{worn.score(sound(number))['id']}/diagnosis")["findings"][0]["kind"]

    assert named(50) == "outer race"
    clips = [worn.add(sound(number))["id"] for number in range(3)]
    assert named(51) == "outer race"
    damaged = server.get(f"{worn.path}/baseline/diagnosis")["damaged"]
    assert [(one["clip_id"], one["finding"]["kind"]) for one in damaged] == [(id, "outer race") for id in clips]
    assert server.get(f"{healthy.path}/baseline/diagnosis") == {"clips": 4, "damaged": []}


@pytest.mark.parametrize(("samples", "said"), [(127, "needs a record of 128 samples"), (128, "imbalance")])
def test_a_record_too_short_to_diagnose_says_how_long_it_must_be(server, samples, said):
    section = server.section()
    sensor, limits = {"kind": "accelerometer", "unit": "g"}, {"group": 2, "support": "rigid"}
    server.ok("PATCH", section.path, json={"sensor": sensor, "velocity_limits": limits, "rpm": 740})
    score = section.score("\n".join(map(str, shaking({1: 18}, 740, 100, 2)[:samples])).encode(), rate=100)
    (alarm,) = server.get("/alarms", machine=section.machine)["items"]
    for path in (f"/scores/{score['id']}", f"/alarms/{alarm['id']}"):
        assert said in server.get(f"{path}/diagnosis")["summary"]


def test_a_diagnosis_loads_none_of_scipys_slow_packages():
    code = (
        "import sys; from tests.models.diagnosis.sounds import *; from models.diagnosis.trend import Trend;"
        "assert found(pump() + strikes(3.57)) and Trend.of(TIME[::999] * 9, 1 + TIME[::999]).direction;"
        "assert not {'scipy.signal', 'scipy.stats'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("velocities", "severity", "trend"),
    [((3, 6, 9, 13, 18), "severe", "rising"), ((5, 5.2, 4.9, 5.1), "high", "steady")],
)
def test_an_alarm_of_zone_d_with_no_model_says_imbalance(server, velocities, severity, trend):
    diagnosis = server.get(f"{shaken(server, velocities)[1]}/diagnosis")
    assert (diagnosis["severity"], diagnosis["trend"], diagnosis["times_threshold"]) == (severity, trend, None)
    assert diagnosis["level"]["velocity"] == pytest.approx(velocities[-1], rel=0.02)
    assert diagnosis["findings"][0]["velocity"] == pytest.approx(velocities[-1], rel=0.02)
    assert "on y at 12.3 Hz (once a turn), which may mean imbalance; " in diagnosis["summary"]
