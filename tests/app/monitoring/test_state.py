"""What a section says for what it has heard."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.db.base import now
from app.monitoring import alarms, evidence, monitor
from app.monitoring.evidence import Observation
from tests.app.monitoring.conftest import present
from tests.recorder import START

OK, BAD = 0.0, 3.0
DAY, WEEK = 1_440, 10_080


def test_a_blatant_fault_in_every_fifth_clip_raises_an_alarm_from_its_first_sign(bench):
    states = bench.send([OK] * 10 + [BAD, OK, OK, OK, OK] * 30)
    assert set(states[110:]) == {"alarm"}
    assert [alarm[0] for alarm in bench.alarms] == [10]


def test_one_blatant_clip_a_week_warns_at_once_and_alarms_by_the_third(bench):
    assert bench.send([OK, OK, BAD, BAD, BAD], WEEK)[1:] == ["healthy", "warning", "alarm", "alarm"]
    assert bench.send([OK] * 8, WEEK)[-1] == "healthy"


def test_one_doubtful_clip_on_a_walk_round_is_no_warning(bench):
    assert set(bench.send([OK, 1.2, OK, OK, 1.3, OK], WEEK)) == {"healthy"}


@pytest.mark.parametrize("every", [1, 1 / 6, 1 / 30])
def test_a_bang_or_a_three_minute_noise_raises_nothing(bench, every):
    bench.send([OK] * 3 + [500.0] + [OK] * 20 + [50.0] * round(3 / every) + [OK] * 40, every)
    assert (bench.state, bench.alarms) == ("healthy", [])
    assert every < 1 or not bench.events


@pytest.mark.parametrize(("faulty", "alarms"), [(20, 1), (6, 0)])
def test_a_long_recording_is_a_run_of_evidence(faulty, alarms):
    clip = Observation(1e9, "anomalous", BAD, seconds=600, pieces=[OK] * (20 - faulty) + [BAD] * faulty)
    assert len(evidence.replay([Observation(1e9 - 60, "normal", OK), clip]).episodes) == alarms


@given(st.lists(st.tuples(st.floats(-2, 1e6), st.integers(1, 60)), max_size=120), st.integers(0, 30))
def test_at_a_clip_a_minute_or_more_no_alarm_comes_before_nine_flags_and_the_minimum_span(scores, minutes):
    clips = [Observation(1e9, "normal", OK)]
    for score, gap in scores:
        clips.append(Observation(clips[-1].time + gap, "anomalous", score, 0.5, min_span=60 * minutes))
    for alarm in evidence.replay(clips).episodes:
        flagged = [clip.time for clip in clips if clip.score > 1 and alarm.since <= clip.time <= alarm.raised_at]
        assert len(flagged) >= 9
        assert flagged[-1] - flagged[0] >= 60 * minutes


def test_an_alarm_needs_time_and_clears_slowly(bench):
    assert bench.send([OK] + [BAD] * 15, 1 / 6)[-1] == "warning"
    assert bench.send([BAD] * 4 + [OK] * 10)[-1] == "alarm"
    assert bench.send([OK] * 20)[-1] == "healthy"
    assert bench.events == ["warning.started", "alarm.started", "warning.ended", "alarm.ended"]


def test_a_night_of_standstill_is_no_part_of_an_alarms_span(bench):
    bench.send([OK, BAD, BAD, BAD, "off", "off"])
    bench.minute = 1_000
    assert bench.send([BAD] * 12, 1 / 60)[-1] == "warning"


def test_a_machine_that_runs_in_short_bursts_raises_an_alarm(bench):
    assert bench.send(["off", BAD, BAD, BAD] * 4)[-1] == "alarm"


@pytest.mark.parametrize("heard", [True, False])
def test_a_stray_flag_before_a_long_stop_is_no_first_sign(bench, heard):
    bench.send([OK, OK, BAD])
    bench.send(["off"] * 72 * heard, 60)
    bench.minute = 3 * DAY + 3
    bench.send([BAD] * 10)
    assert bench.clips_of(bench.rows[0]) == list(range(3 * DAY + 3, 3 * DAY + 13))


def test_the_peak_is_the_worst_clip_even_from_before_the_raising(bench):
    bench.send([OK, BAD, BAD, BAD, 9.0] + [BAD] * 26)
    assert bench.peak_of(bench.rows[0]) == (9.0, 4)
    monitor.remove_score(bench.db, worse := bench.at(31, 12.0))
    assert (worse.score, bench.peak_of(bench.rows[0])) == (12.0, (9.0, 4))


def test_a_confirmed_fault_is_not_healthy_until_it_sounds_so(bench):
    bench.send([BAD] * 10)
    bench.resolve("fault")
    assert {bench.state, *bench.send([BAD] * 30 + ["off"] * 2 + [OK] * 10)} == {"known fault"}
    assert (len(bench.alarms), bench.events.count("alarm.ended")) == (1, 1)
    assert bench.send([OK] * 20)[-1] == "healthy"


def test_a_confirmed_fault_that_grows_much_worse_raises_a_new_alarm(bench):
    bench.send([BAD] * 10)
    bench.resolve("fault")
    assert bench.send([1.5 * BAD] * 20 + [3 * BAD] * 9)[-2:] == ["known fault", "alarm"]
    assert bench.alarms[1][0] == 30


def test_a_new_baseline_ends_a_fault_and_undoing_it_brings_the_alarm_back(bench):
    bench.send([BAD] * 10)
    id = bench.section.alarm_id
    monitor.baseline_began(bench.db, bench.section)
    assert (bench.state, bench.alarms[0][2]) == ("waiting", 9)
    monitor.baseline_undone(bench.db, bench.section)
    assert (bench.state, bench.section.alarm_id) == ("alarm", id)
    bench.resolve("fault")
    monitor.baseline_began(bench.db, bench.section)
    assert bench.send([OK]) == ["healthy"]


def test_a_baseline_that_is_dated_back_ends_what_the_old_model_heard_since(bench):
    bench.send([BAD] * 10 + ["off"] * 5 + [BAD] * 20)  # repaired, it sounds different
    monitor.baseline_began(bench.db, bench.section, START + timedelta(minutes=12))
    assert (bench.state, bench.alarms) == ("waiting", [(0, 5, 34)])


def test_an_alarm_closed_with_no_verdict_is_not_healthy_while_it_sounds_wrong(bench):
    bench.send([BAD] * 10)
    first = bench.resolve()
    assert [bench.state, *bench.send([BAD] * 9)] == ["warning"] * 9 + ["alarm"]
    alarms.reopen(bench.service, first)
    assert len(bench.alarms) == 2
    second = bench.resolve()
    assert bench.send([OK]) == ["healthy"]
    alarms.reopen(bench.service, second)
    assert bench.section.alarm_id == second


def test_a_loose_cable_is_one_sensor_fault_until_it_is_mended(bench):
    assert set(bench.send((["unusable"] * 8 + [OK]) * 5)[2:]) == {"sensor fault"}
    assert bench.current.reason == "The clip is silent."
    assert bench.send([OK] * 3)[-1] == "healthy"
    assert bench.events == ["sensor_fault.started", "sensor_fault.ended"]


def test_one_unusable_clip_changes_no_state_unless_clips_are_rare(bench):
    assert bench.send([OK, "unusable"] + ["off"] * 15 + ["unusable"])[1::16] == ["healthy", "off"]
    assert bench.send([OK, OK, "unusable"], WEEK)[-1] == "sensor fault"


def test_a_recorder_that_dies_during_an_alarm_shows_beside_it(bench):
    bench.send([BAD] * 10 + ["unusable"] * 3)
    assert [trouble.state for trouble in bench.current.troubles] == ["alarm", "sensor fault"]


@pytest.mark.parametrize("back", [120, 600, 3 * 365 * DAY])
def test_faults_dated_back_raise_an_alarm_and_name_the_clock(bench, back):
    bench.send([OK] * 330)
    bench.minute -= back
    bench.send([BAD] * 30)
    assert (bench.state, "clock" in bench.current.reason, len(bench.alarms)) == ("sensor fault", True, 1)
    bench.minute = 400
    assert bench.send([OK]) == ["healthy"]


def test_a_clock_that_stands_still_is_a_sensor_fault(bench):
    assert bench.send([OK] * 3 + [BAD] * 12, every=0)[-1] == "sensor fault"
    assert ("clock" in bench.current.reason, "sensor_fault.started" in bench.events) == (True, True)


def test_a_backlog_in_order_behind_a_live_clip_blames_no_clock(bench):
    bench.at(400, OK)
    assert bench.send([OK] * 5 + [BAD] * 12 + [OK] * 30)[-1] == "healthy"
    assert "sensor_fault.started" not in bench.events


def test_a_trained_section_waits_until_a_clip_is_judged(bench):
    assert [bench.state, *bench.send(["learning", "unusable", OK])] == ["waiting"] * 3 + ["healthy"]


@pytest.mark.parametrize(
    ("clips", "every", "hours"), [(0, 1, 24), (1, 1, 24), (8, 1, 24), (12, 1, 0.25), (12, 0.001, 24), (3, WEEK, 360)]
)
def test_every_watched_section_falls_silent_in_time(bench, monkeypatch, clips, every, hours):
    bench.section.machine.type.model_id, bench.section.silent_after_minutes = 1, None
    bench.minute = present() - (clips - 1) * every
    bench.send([OK] * clips, every)
    start = now()
    for share, silent in ((0, False), (0.95, False), (1.05, True)):
        monkeypatch.setattr(monitor, "now", lambda share=share: start + timedelta(hours=share * hours))
        monitor.check_deadlines(bench.service)
        assert (bench.state == "silent") == silent
    bench.minute = present() + 1.05 * 60 * hours
    assert (bench.send([OK]), bench.events) == (["healthy"], ["silent.started", "silent.ended"])


def test_the_first_stop_is_told_and_a_usual_one_is_not(bench):
    bench.send(([OK] * 5 + ["off"] * 5) * 3)
    assert bench.events == ["unexpected_stop.started", "unexpected_stop.ended"]
    assert not bench.current.attention
    bench.send(["off"], running=True)
    assert (bench.state, bench.current.attention) == ("off", True)
    assert bench.events[2:] == ["unexpected_stop.started"]


def test_a_stop_that_the_upload_expects_is_not_told(bench):
    assert (bench.send(["off"] * 5, running=False)[-1], bench.events) == ("off", [])


def test_a_deleted_section_ends_its_alarm_even_when_muted(bench):
    bench.send([BAD] * 10)
    bench.section.muted_until = now() + timedelta(days=1)
    monitor.section_deleted(bench.db, bench.section)
    assert bench.events[-1] == "alarm.ended"


def test_nothing_but_late_clips_for_a_long_time_names_the_clock(bench, monkeypatch):
    bench.at(DAY, OK)
    start = now()
    monkeypatch.setattr(monitor, "now", lambda: start + timedelta(minutes=bench.minute))
    assert bench.send([OK] * 18)[10::7] == ["healthy", "sensor fault"]
    assert bench.events == ["sensor_fault.started"]


def test_the_halls_noises_during_a_long_stop_add_up_to_nothing(bench):
    bench.send((["off"] * 57 + [BAD] * 3) * 5 + ["off"])
    assert (bench.state, bench.alarms) == ("off", [])
