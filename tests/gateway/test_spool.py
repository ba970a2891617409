"""The spool, the clock and the cutter, under clocks that the tests set."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.errors import Refusal
from gateway.listening import clock, plan
from gateway.listening.pcm import Block, PcmFormat
from gateway.listening.segmenter import Segmenter
from gateway.listening.spool import Spool

PLACE = ("P", "00")
TODAY = 1_790_000_000


@pytest.fixture
def computer(monkeypatch, tmp_path):
    """Its `up` seconds since boot, and the time of day at which it believes that it `booted`."""
    state = SimpleNamespace(up=100.0, booted=0.0, boot=tmp_path / "boot_id")
    state.boot.write_text("aaaaaaaa")
    clocks = {"time": lambda: state.booted + state.up, "clock_gettime": lambda _: state.up, "sleep": lambda _: None}
    monkeypatch.setattr(clock, "time", SimpleNamespace(**clocks))
    monkeypatch.setattr(clock, "_BOOT_ID", state.boot)
    return state


def started(folder, limit=1e9):
    return Spool(Path(folder), [PLACE], limit, clock.Clock())


def record(spool, computer, clips=1):
    for _ in range(clips):
        (part_file := spool.part_file(PLACE)).write_bytes(bytes(1_000))
        spool.add(part_file, [PLACE], computer.up, ".flac")
        computer.up += 60


def times(spool, servers_time=None):
    if servers_time:
        spool.clock.sync(lambda: servers_time - 0.5)
    spool.confirm_times()
    return [clip.time - TODAY for clip in spool.waiting()]


@pytest.mark.parametrize("believed", [0, TODAY - 86_400, TODAY + 3_600])
def test_clips_from_before_the_clock_was_set_get_their_true_times(computer, tmp_path, believed):
    computer.booted = believed
    record(started(tmp_path), computer, 2)
    spool = started(tmp_path)  # a restart
    computer.booted = TODAY
    record(spool, computer)
    assert times(spool) == [100, 160, 220]
    computer.boot.write_text("bbbbbbbb")
    computer.booted, computer.up = TODAY + 5_000, 10
    assert times(started(tmp_path), TODAY + 5_010) == [100, 160, 220]


def test_a_clock_that_is_never_set_yields_to_the_servers(computer, tmp_path):
    record(spool := started(tmp_path), computer)
    assert times(spool, TODAY + computer.up) == [100]
    record(spool, computer)
    computer.booted = TODAY
    record(spool, computer)
    assert times(spool) == [100, 160, 220]


def test_clips_of_a_boot_that_never_knew_the_time_go_just_before_the_next(computer, tmp_path, capsys):
    record(started(tmp_path), computer, 2)
    computer.boot.write_text("bbbbbbbb")
    computer.booted = TODAY
    assert times(started(tmp_path), TODAY + computer.up) == [-60, 0]
    assert "never set" in capsys.readouterr().err


def test_a_days_clips_wait_in_order_and_a_full_spool_names_the_oldest_as_it_drops_them(
    computer, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("os.fsync", lambda _: None)
    computer.booted, computer.up = TODAY, 0
    record(started(tmp_path, 1_441_000), computer, 1_440)
    spool = started(tmp_path, 1_441_000)
    assert (times(spool), capsys.readouterr().err) == (list(range(0, 86_400, 60)), "")
    spool.claim(spool.waiting()[0])  # it is on its way
    record(spool, computer, 2)
    assert times(spool)[:2] == [0, 180]
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.flac")) <= 1_441_000
    assert "P/00 2026-09-21T14:15:20Z: dropped (2 so far). The spool is full" in capsys.readouterr().err


def test_a_disk_that_is_nearly_full_leaves_each_section_its_latest_clip_to_send(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=16e9, free=4e8))
    destinations = [("P", str(channel)) for channel in range(4)]
    spool = Spool(tmp_path, destinations, 1e9, clock.Clock())
    for began in (0, 60):
        for destination in destinations:  # the channels of one card end together
            (part_file := spool.part_file(destination)).write_bytes(b"sound")
            spool.add(part_file, [destination], began, ".flac")
        assert [(clip.destination, clip.uptime) for clip in spool.waiting()] == [
            (destination, began) for destination in destinations
        ]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_recording_for_several_sections_takes_its_room_once_and_waits_for_the_last(
    computer, tmp_path, monkeypatch, has_links
):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    destinations = [("P-1A/B", "array"), ("F", "array"), ("V", "array")]
    spool = Spool(tmp_path, destinations, 4_500, clock.Clock())
    for began in range(4):
        (part_file := spool.part_file(destinations[0])).write_bytes(bytes([began]) * 1_000)
        spool.add(part_file, destinations, began, ".wav")
    assert len({path.stat().st_ino for path in tmp_path.glob("*/*/*.wav")}) == 3
    assert [clip.uptime for clip in spool.waiting()] == ([1, 1, 1, 2, 2, 2, 3, 3, 3] if has_links else [3, 3, 3])
    spool = Spool(tmp_path, destinations, 4_500, clock.Clock())  # a restart
    *others, last = spool.waiting()
    for clip in others:
        spool.remove(clip)
    assert (spool.dropped, spool.path(last).read_bytes()) == (0, b"\3" * 1_000)


def test_a_loss_between_clips_does_not_change_their_pace(tmp_path):
    segmenter = Segmenter([plan.Section(*PLACE, seconds=1, every=10)], spool := started(tmp_path))
    for _ in range(20):
        segmenter.add(Block(PcmFormat(4_000, 1, 2), bytes(8_000), after_gap=True))
    assert len(spool) == 2


def test_a_source_whose_clock_runs_fast_is_not_dated_in_the_future(computer, tmp_path):
    segmenter = Segmenter([plan.Section(*PLACE, seconds=1, every=60)], spool := started(tmp_path))
    for _ in range(1_800):
        computer.up += 0.998
        segmenter.add(Block(PcmFormat(4_000, 1, 2), bytes(8_000)))
    assert spool.waiting()[-1].time == pytest.approx(computer.up - 60, abs=0.2)


def test_sound_that_comes_in_a_rush_is_dated_as_it_would_play(computer, tmp_path):
    computer.booted = TODAY
    segmenter = Segmenter([plan.Section(*PLACE, seconds=3, every=3)], spool := started(tmp_path))
    for pause in (0, 0.2, 0, 0.1) * 3:  # between its readings of the two clocks
        computer.booted = TODAY - pause
        segmenter.add(Block(PcmFormat(4_000, 1, 2), bytes(8_000)))
    assert times(spool) == [99, 102, 105, 108]


def test_a_disk_that_takes_no_clip_is_reported_and_recording_goes_on(tmp_path, capsys):
    segmenter = Segmenter([plan.Section(*PLACE, seconds=1, every=1)], spool := started(tmp_path))
    full = tmp_path / "full"
    full.symlink_to("/dev/full")
    spool.part_file = lambda destination: full
    segmenter.add(second := Block(PcmFormat(16_000, 1, 2), np.random.default_rng(0).bytes(32_000)))
    del spool.part_file
    segmenter.add(second)
    assert (len(spool), spool.dropped, "No space left" in capsys.readouterr().err) == (1, 1, True)


@settings(max_examples=15)
@given(
    st.lists(st.integers(1, 9_000), max_size=8),
    st.sampled_from([1, 1.3]),
    st.sampled_from([0, 0.25]),
    st.integers(1, 8),
)
def test_clips_are_the_same_however_the_sound_is_divided_into_blocks(sizes, seconds, pause, channels):
    sound = np.random.default_rng(0).integers(-9_000, 9_000, (sum(sizes), channels), np.int16)
    with tempfile.TemporaryDirectory() as folder:
        segmenter = Segmenter([plan.Section(*PLACE, seconds, seconds + pause)], spool := started(folder))
        for block in np.split(sound, np.cumsum(sizes, dtype=int)):
            segmenter.add(Block(PcmFormat(4_000, channels, 2), block.tobytes()))
        segmenter.finish()
        clips = [soundfile.read(spool.path(clip), dtype="int16")[0].tobytes() for clip in spool.waiting()]
        assert not list(Path(folder).rglob("*.part"))
    starts = range(0, len(sound) - 3_999, round(4_000 * (seconds + pause)))
    assert clips == [sound[start : start + round(4_000 * seconds)].tobytes() for start in starts]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("secnds = 5", "no option 'secnds'"),
        ("seconds = 0.05", "from 0.1 to 600"),
        ("seconds = nan", "from 0.1 to 600"),
        ("channel = 1.5", "whole number"),
        ("[[listen]]\nsection = 1", "in quotes"),
        ("[[listen]]\nmachine = '..'", "No machine"),
        ("[[listen]]\n[[listen]]", "twice"),
        ("[[listen]]\n[[listen]]\nsection = 'b'\nstall = 5", "Make them agree"),
        ("[listen]\nevery = 5", "with the line"),
        ("[[listen]]\nsource = 'ftp://u:hunter2@camera'", "begins with"),
        ("[[listen]]\nsource = rtsp://u:hunter2@camera", "line 5"),
        ("[[listen]]\nsource = 'rtsp://camera'\nrate = 48000", "its own rate"),
        ("channels = 2", "its own rate"),
        ("[[listen]]\nsource = 'USB'\ncolumns = 'x'", "choose a `channel`"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, words):
    (file := tmp_path / "listen.toml").write_text(f"\ufeffsource = '-'\r\nmachine = 'P'\r\nsection = 'a'\r\n{text}")
    with pytest.raises(Refusal, match=words) as refusal:
        plan.read(file, {})
    assert "hunter2" not in str(refusal.value)
