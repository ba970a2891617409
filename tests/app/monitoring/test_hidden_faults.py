"""Ways in which a fault could hide, or a state be untrue."""

from datetime import timedelta
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.db.base import now
from app.db.tables.plant import Clip
from app.monitoring import alarms, evidence, monitor, state
from app.monitoring.evidence import Evidence, Observation
from models.sound.simulator import Fault
from tests.app.monitoring.conftest import present
from tests.app.monitoring.test_replay import assert_is_a_replay
from tests.support import fitted, heard, recording, wav

OK, BAD = 0.0, 3.0
DAY, MONTH = 1_440, 43_200


def troubles(bench):
    return [trouble.state for trouble in bench.current.troubles]


def later(monkeypatch, bench, minutes):
    time = now() + timedelta(minutes=minutes)
    monkeypatch.setattr(monitor, "now", lambda: time)
    monitor.check_deadlines(bench.service)


@pytest.mark.parametrize("growth", [{"rms": 0.2}, {"velocity": 3.0}, {"zone": "D"}])
def test_a_known_fault_is_told_again_when_it_grows_though_its_score_does_not(bench, growth):
    size = {"rms": 0.1, "velocity": 2.0, "zone": "C"}
    bench.send([BAD] * 10, **size)
    bench.resolve("fault")
    assert set(bench.send([BAD] * 30, **size | {"rms": 0.11})) == {"known fault"}
    assert bench.send([BAD] * 9, **size | growth)[-2:] == ["known fault", "alarm"]
    assert ("has grown" in bench.current.reason, bench.events.count("alarm.started")) == (True, 2)
    assert_is_a_replay(bench)


def test_a_bang_during_an_alarm_hides_no_later_growth(bench):
    bench.send([BAD] * 10 + [500.0] + [BAD] * 10)
    bench.resolve("fault")
    assert bench.send([3 * BAD] * 9)[-1] == "alarm"


def test_a_fault_that_was_confirmed_with_no_level_is_followed_from_its_next_clip(bench):
    bench.send([BAD] * 10)
    bench.resolve("fault")
    assert set(bench.send([BAD] * 20, rms=0.1)) == {"known fault"}
    assert bench.send([BAD] * 9, rms=0.3)[-1] == "alarm"


def test_reopening_keeps_the_cause(bench):
    bench.send([BAD] * 10)
    alarms.resolve(bench.service, id := bench.section.alarm_id, "Ada", "fault", "Worn bearing", None)
    assert alarms.reopen(bench.service, id).cause == "Worn bearing"
    assert alarms.resolve(bench.service, id, "Ada", "fault", None, None).cause == "Worn bearing"


def test_an_alarm_from_a_clock_that_is_ahead_outlasts_an_old_clip_and_the_setting_of_the_clock(bench):
    bench.minute = present() + 60
    bench.send([BAD] * 12)
    id = bench.section.alarm_id
    bench.at(present() - 3 * DAY, OK)
    assert (troubles(bench), bench.section.alarm_id) == (["alarm", "sensor fault"], id)
    assert "ahead" in bench.current.troubles[1].text

    bench.minute = present()
    bench.send([OK])
    assert (troubles(bench), bench.section.alarm_id) == (["alarm"], id)
    assert bench.send([OK] * 30, every=0.1)[-1] == "healthy"
    assert (len(bench.clips_of(bench.rows[0])), bench.rows[0].peak) == (12, BAD)
    assert_is_a_replay(bench)


def test_a_known_fault_outlasts_the_setting_of_the_clock(bench):
    bench.minute = present() + 60
    bench.send([BAD] * 12)
    bench.resolve("fault")
    bench.at(present(), BAD)
    assert troubles(bench) == ["known fault"]


@pytest.fixture
def one_file(bench):
    facts = {"bytes": 1, "seconds": 2.0, "rate": 16_000, "channels": 1, "baseline": 1}
    return lambda digest: Clip(section=bench.section, digest=digest, **facts)


def test_a_stuck_recorder_is_a_sensor_fault_and_ends_no_alarm(bench, one_file):
    bench.send([BAD] * 10)
    bench.send([OK] * 120, clip=one_file("a"))
    assert (troubles(bench), "stuck" in bench.current.troubles[1].text) == (["alarm", "sensor fault"], True)
    bench.send([OK], clip=one_file("b"))
    assert troubles(bench) == ["alarm"]
    assert_is_a_replay(bench)


@pytest.mark.parametrize(("times", "every"), [(100, 0.05), (4, DAY)])
def test_somebody_who_sends_one_file_again_is_no_stuck_recorder(bench, one_file, times, every):
    assert set(bench.send([OK] * times, every, clip=one_file("a"))) == {"healthy"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_backlog_that_ends_long_ago_is_a_silence_and_is_told_once_it_is_through(bench, monkeypatch, order):
    bench.section.silent_after_minutes, end = None, present() - 5 * 60
    for back in range(300, 0, -10)[::order]:
        bench.at(end - back, OK)
    assert (bench.state, bench.events) == ("silent", [])
    later(monkeypatch, bench, 16)
    assert (bench.state, bench.events) == ("silent", ["silent.started"])
    bench.at(present() + 16, OK)
    assert bench.state == "healthy"


def test_a_live_recorder_whose_clock_is_behind_is_not_silent(bench, monkeypatch):
    bench.section.silent_after_minutes, start = None, present() - 3 * DAY
    for minute in range(15):
        later(monkeypatch, bench, minute)
        bench.at(start + minute, OK)
    assert (bench.state, bench.events) == ("healthy", [])


def test_an_outage_of_the_server_is_shown_and_blames_no_recorder(bench, monkeypatch):
    bench.section.silent_after_minutes = 30
    bench.at(present(), OK)
    monitor.outage_began(bench.db, "The server cannot store clips.")
    assert (bench.state, bench.current.reason) == ("silent", "The server cannot store clips.")
    monkeypatch.setattr(monitor, "now", lambda: now() + timedelta(minutes=120))
    monitor.outage_ended(bench.db)
    later(monkeypatch, bench, 145)
    assert (bench.state, bench.events) == ("healthy", [])
    later(monkeypatch, bench, 155)
    assert bench.events == ["silent.started"]


def test_a_section_that_loses_its_model_says_so(bench):
    bench.send([OK])
    monitor.fit_changed(bench.db, bench.section, "It has too few normal clips.")
    shown = state.describe(bench.section, has_model=False)
    assert (shown.state, shown.reason, shown.attention) == ("unwatched", "It has too few normal clips.", True)
    monitor.baseline_began(bench.db, bench.section)
    assert state.describe(bench.section, has_model=False).state == "learning"
    assert bench.events == ["unwatched.started", "unwatched.ended"]


def test_an_alarm_resolved_as_switched_off_is_off_until_the_machine_is_heard(bench):
    bench.send([BAD] * 10)
    bench.resolve("off")
    assert [bench.state, *bench.send(["unusable", "off", OK])] == ["off", "off", "off", "healthy"]


@pytest.mark.parametrize("every", [5, 120])
def test_a_steady_level_under_the_threshold_warns_within_a_day_and_never_alarms(bench, every):
    states = bench.send([0.4, 0.8] * (DAY // every // 2), every)
    assert (states[-1], "alarm" in states, bench.events) == ("warning", False, ["warning.started"])
    assert (bench.send([OK] * 12, 60)[-1], bench.events[1:]) == ("healthy", ["warning.ended"])


def test_a_faint_leak_is_heard_within_a_day_and_a_healthy_day_gives_no_warning(bench):
    model = fitted([recording(wav(take)) for take in range(40)])

    def day(first, fault=None):
        return [model.judge("P/00", heard(wav(take, fault=fault))).score for take in range(first, first + 24)]

    assert set(bench.send(day(100), 60)) == {"healthy"}
    leaks = (day(200, Fault("leak", 0.02 * 1.2**step)) for step in range(25))
    scores = next(scores for scores in leaks if median(scores) > 0.55)
    assert bench.send([min(score, 1.0) for score in scores], 60)[-1] == "warning"  # with not one flagged


def test_a_neighbour_that_runs_for_six_hours_gives_no_warning(bench):
    assert set(bench.send(([OK] * 18 + [0.95] * 6) * 3, 60)) == {"healthy"}


@given(st.integers(1, 8), st.floats(300, 40_000))
def test_a_gap_among_short_clips_is_no_running_time(before, gap):
    times = [1e9 + 2 * n + gap * (n >= before) for n in range(9)]
    assert not evidence.replay([Observation(time, "anomalous", 1.1, seconds=2) for time in times]).episodes


def test_a_recorder_that_sends_in_bursts_raises_an_alarm():
    times = [1e9 + 600 * burst + 2 * n for burst in range(3) for n in range(3)]
    assert evidence.replay([Observation(time, "anomalous", 1.1, seconds=2) for time in times]).episodes


def test_on_a_monthly_route_each_zone_counts_at_once_with_no_model(bench):
    assert bench.send("ABCD", MONTH) == ["waiting", "waiting", "warning", "alarm"]
    assert (state.describe(bench.section, has_model=False).state, "zone D" in bench.current.reason) == ("alarm", True)
    bench.send("D", MONTH, velocity=20.0)
    bench.send("D", MONTH)
    assert (bench.peak_of(bench.rows[0]), len(bench.clips_of(bench.rows[0]))) == ((0, 4 * MONTH), 3)
    assert bench.send("CB", MONTH) == ["warning", "waiting"]
    assert bench.peak_of(bench.rows[0]) == (0, 4 * MONTH)
    assert_is_a_replay(bench)


def test_zones_count_whatever_the_model_says(bench):
    assert bench.send([OK, OK], zone="A") + bench.send([OK] * 60, zone="C")[1::58] == ["healthy"] * 2 + ["warning"] * 2
    assert bench.send([OK] * 40, zone="D")[4::35] == ["warning", "alarm"]


def test_one_knock_is_no_zone_warning_and_a_routes_undated_files_each_count(benches):
    with benches() as bench:
        bench.send("AAADAAAAAAAAA")
        assert not bench.events
    route = [Observation(1e9 + n / 10, "learning", seconds=2, size=evidence.Size(zone=z)) for n, z in enumerate("ACD")]
    assert evidence.replay(route).evidence.phase == "alarm"


def test_a_known_fault_in_zone_d_is_followed_by_its_velocity(bench):
    bench.send("D", MONTH)
    bench.resolve("fault")
    assert bench.send("DD", MONTH) + bench.send("DD", MONTH, velocity=12.0) == ["known fault"] * 3 + ["alarm"]


def test_a_tally_of_an_earlier_release_opens():
    none = [0.0] * 4
    loaded = Evidence.load(["known fault", [14.0, 0.0, 0.0, 0.0], none, none, 6.0, 0, 0.0, False])
    assert (loaded.phase, loaded.level, loaded.ceiling) == ("known fault", 14.0, 6.0)
    assert Evidence.load(loaded.dump()) == loaded
