"""Whatever the order of uploads, deletions and decisions, what is stored is the replay of it all."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event, select

from app.db.base import now
from app.db.tables.monitoring import Score
from app.monitoring import alarms, monitor
from app.monitoring.episodes import instant
from app.monitoring.evidence import Evidence
from tests.recorder import START

OK, BAD = 0.0, 3.0

PATTERNS = [[OK], [OK], [BAD], [BAD, 7.0, 1.2], [1.2, 0.8], [BAD, OK], ["off"], ["unusable", BAD], ["learning"]]
PATTERNS += [[0.6], ["A"], ["D", "C"]]
runs = st.tuples(st.sampled_from(PATTERNS), st.integers(1, 26), st.sampled_from([0.2, 1, 1, 1, 60, 3_000]))


@st.composite
def histories(draw):
    """Clips in the order of their time, and in another."""
    clips, minute = [], 0
    for pattern, count, gap in draw(st.lists(runs, min_size=2, max_size=5)):
        clips += [(minute := minute + gap, pattern[n % len(pattern)]) for n in range(count)]
    rng, cut = draw(st.randoms(use_true_random=True)), draw(st.integers(0, len(clips)))
    order = draw(st.sampled_from([rng.sample(clips, len(clips)), clips[::-1], clips[cut:] + clips[:cut]]))
    return clips, order


def assert_is_a_replay(bench, touched=False):
    tally = bench.replayed()
    assert Evidence.load(bench.section.tally) == tally.evidence
    found = {tuple(time and instant(time) for time in vars(episode).values()) for episode in tally.episodes}
    stored = {(a.evidence_since, a.raised_at, a.ended_at): a for a in bench.rows}
    assert found <= set(stored)
    assert all(touched and alarm.resolved_at for times, alarm in stored.items() if times not in found)
    assert [a.id for a in bench.rows if not a.ended_at] == [bench.section.alarm_id] * (tally.evidence.phase == "alarm")
    assert bench.events.count("alarm.started") - bench.events.count("alarm.ended") == bool(bench.section.alarm_id)


def outcome(bench):
    shown = bench.current
    troubles = [trouble for trouble in shown.troubles if "clock" not in trouble.text]  # which only arrival can tell
    peaks = [bench.peak_of(alarm) for alarm in bench.rows]
    return bench.alarms, peaks, [(t.state, t.since) for t in troubles], shown.evidence, shown.trend


@given(histories())
@settings(max_examples=20)
def test_any_order_of_upload_gives_the_same_alarms_and_state(benches, history):
    outcomes = []
    for order in history:
        with benches() as bench:
            for minute, value in order:
                bench.at(minute, value)
            assert_is_a_replay(bench)
            outcomes.append(outcome(bench))
    assert outcomes[0] == outcomes[1]


ACTS = [None, "fault", "normal", "off", "baseline", "undo", "reopen", "remove"]


@given(histories(), st.booleans(), st.lists(st.sampled_from(ACTS), min_size=20, max_size=20))
@settings(max_examples=20)
def test_the_running_state_equals_a_replay(benches, history, shuffled, acts):
    with benches() as bench:
        for count, (minute, value) in enumerate(history[shuffled], 1):
            bench.at(minute, value)
            if count % 7:
                continue
            act, resolved = acts[count // 7], [alarm for alarm in bench.rows if alarm.resolved_at]
            if act == "baseline":
                monitor.baseline_began(bench.db, bench.section)
            elif act == "undo":
                monitor.baseline_undone(bench.db, bench.section)
            elif act == "remove":
                monitor.remove_score(bench.db, bench.db.scalar(select(Score).order_by(Score.id).offset(count // 2)))
            elif act == "reopen" and resolved:
                alarms.reopen(bench.service, resolved[-1].id)
                alarms.resolve(bench.service, resolved[-1].id, "Ada", "fault", None, None)
            elif act != "reopen" and bench.section.alarm_id:
                bench.resolve(act)
            assert_is_a_replay(bench, touched=True)
        assert_is_a_replay(bench, touched=True)


TWO_FAULTS = list(enumerate([OK] * 20 + [BAD] * 30 + [OK] * 300 + [BAD] * 30 + [OK] * 30))


def test_a_backlog_sent_newest_first_gives_each_fault_its_alarm_and_all_its_clips(bench):
    for minute, value in reversed(TWO_FAULTS):
        bench.at(minute, value)
    assert [alarm[:2] for alarm in bench.alarms] == [(20, 28), (350, 358)]
    assert [len(bench.clips_of(alarm)) for alarm in bench.rows] == [30, 30]
    assert (bench.state, bench.events) == ("healthy", ["alarm.started", "alarm.ended"] * 2)


def test_a_backlog_from_before_an_alarm_moves_its_first_sign_and_keeps_its_id(bench):
    bench.minute = 60
    bench.send([BAD] * 12)
    id = bench.section.alarm_id
    for minute in range(60):
        bench.at(minute, BAD)
    assert ([alarm.id for alarm in bench.rows], bench.alarms[0][0]) == ([id], 0)
    assert bench.clips_of(bench.rows[0]) == list(range(72))
    assert [name for name in bench.events if not name.startswith("warning")] == ["alarm.started"]


def test_late_clips_that_disprove_an_alarm_end_it_unless_somebody_has_dealt_with_it(benches):
    for acknowledged in (False, True):
        with benches() as bench:
            bench.send([OK] + [1.5] * 9, every=6)
            if acknowledged:
                alarms.acknowledge(bench.service, bench.section.alarm_id, "Ada", None)
            for minute in range(54):
                bench.at(minute + 0.5, OK)
            assert (bench.state, len(bench.rows), bench.events.count("alarm.ended")) == ("healthy", acknowledged, 1)


def test_a_deleted_alarm_does_not_come_back(bench):
    bench.send([BAD] * 12)
    alarms.remove(bench.service, bench.section.alarm_id)
    bench.at(0.5, BAD)
    assert (bench.rows, bench.events.count("alarm.ended")) == ([], 1)


def test_a_new_span_changes_no_past_alarm(bench):
    bench.send([OK] + [BAD] * 12 + [OK] * 30)
    before = bench.alarms
    bench.section.min_alarm_minutes = 600
    bench.at(0.5, OK)
    bench.at(2.5, "off")
    assert len(before) == 1
    assert bench.alarms == before


def test_a_clock_that_was_ahead_silences_no_later_alarm(bench):
    bench.send([BAD] * 10)
    bench.at((now() - START) / timedelta(minutes=1) + 20 * 60, "off")
    bench.resolve()
    bench.minute = (now() - START) / timedelta(minutes=1)
    assert bench.send([OK] + [BAD] * 9)[::9] == ["healthy", "alarm"]
    assert_is_a_replay(bench)


@pytest.mark.parametrize(("value", "newest_first", "most"), [(OK, False, 0), (OK, True, 6), (BAD, True, 13)])
def test_the_work_for_a_clip_does_not_grow_with_the_history(bench, value, newest_first, most):
    minutes = range(200)[:: -1 if newest_first else 1]
    for minute in minutes[:-1]:
        bench.at(minute, value)
    bench.db.flush()
    statements = []
    event.listen(bench.db.connection(), "before_cursor_execute", lambda *call: statements.append(call))
    bench.at(minutes[-1], value)
    assert len(statements) <= most
    assert all(len(parameters) < 32 for *_, parameters, _, many in statements if many)
