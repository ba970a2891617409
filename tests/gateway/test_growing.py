"""`watch`, a round at a time, on files that change."""

import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from gateway import watching
from gateway.files import growing, riff
from gateway.files.watched import Watched
from gateway.settings import ClientSettings
from gateway.uploader import Uploader
from tests.support import saved

RATE = 16_000
SOUND = np.random.default_rng(0).integers(-3_000, 3_000, 8 * RATE, np.int16)


@pytest.fixture
def watcher(stand_in, tmp_path):
    (drop := tmp_path / "drop").mkdir()
    with closing(Watched(tmp_path / "watched.db")) as watched:
        uploader = Uploader(ClientSettings(tmp_path, stand_in.url, "key"))
        yield watching.Watcher(drop, ("P", "00"), 0, watched, uploader)


def sent(watcher, stand_in, name, data):
    """What the server gets once the file holds this."""
    before = len(stand_in.taken)
    (watcher.folder / name).write_bytes(data)
    for _ in range(3):
        watcher.send_complete_files()
    return stand_in.taken[before:]


def test_what_is_appended_is_scored_and_tags_are_not(watcher, stand_in):
    def heard(data):
        return [upload.samples.tobytes() for upload in sent(watcher, stand_in, "a.wav", data)]

    def seconds(first, last):
        return SOUND[int(first * RATE) : int(last * RATE)]

    assert heard(saved(seconds(0, 2))) == [seconds(0, 2).tobytes()]
    assert heard(saved(seconds(0, 5))) == [seconds(2, 5).tobytes()]
    assert heard(saved(seconds(0, 5)) + riff.chunk(b"LIST", b"INFO")) == []
    assert heard(saved(seconds(0, 5.25))) == [seconds(4.25, 5.25).tobytes()]  # less could not be judged
    assert heard(saved(seconds(1, 8))) == [seconds(1, 8).tobytes()]  # another recording
    assert heard(saved(seconds(1, 8))) == [seconds(1, 8).tobytes()]  # saved anew


def test_a_file_that_never_rests_is_scored_in_parts_and_not_deleted(watcher, stand_in, monkeypatch):
    monkeypatch.setattr(watching, "_OPEN_FILE_TIMEOUT", 0)
    monkeypatch.setattr(growing, "_MAX_SECONDS", 2)
    watcher.settle, watcher.delete = 1e6, True
    for seconds in (1, 5, 8):
        sent(watcher, stand_in, "day.wav", saved(SOUND[:0]) + SOUND[: seconds * RATE].tobytes())
    assert (watcher.folder / "day.wav").exists()
    watcher.settle = 0
    sent(watcher, stand_in, "day.wav", saved(SOUND))
    np.testing.assert_array_equal(np.concatenate([upload.samples for upload in stand_in.taken]), SOUND)
    assert (len(stand_in.taken), list(watcher.folder.iterdir())) == (5, [])


def test_a_tables_new_rows_go_with_its_headings_and_only_to_a_vibration_sensor(watcher, stand_in, capsys):
    headings, rows = b"Logger 7\r\ntime;x (g)\r\n", [b"%d,5;-0,1\r\n" % number for number in range(9)]
    assert sent(watcher, stand_in, "2026-03-01.csv", headings + b"".join(rows[:4])) == []
    assert capsys.readouterr().err.count("no vibration sensor") == 1
    stand_in.sensor, watcher.record_options = "accelerometer", {"rate": 100, "columns": None}
    watcher.sensors.clear()
    (first,) = sent(watcher, stand_in, "2026-03-01.csv", headings + b"".join(rows[:4]))
    (added,) = sent(watcher, stand_in, "2026-03-01.csv", headings + b"".join(rows).strip())
    assert (first.params["recorded_at"][:7] in ("2026-02", "2026-03"), first.params["rate"]) == (True, "100")
    assert added.data == headings + b"".join(rows[4:]).strip()


def test_a_file_that_cannot_be_divided_is_scored_again_whole(watcher, stand_in):
    sent(watcher, stand_in, "a.mp3", b"one")
    assert [upload.data for upload in sent(watcher, stand_in, "a.mp3", b"one, two")] == [b"one, two"]


def test_a_folder_with_an_encoded_slash_names_its_machine(watcher, stand_in):
    watcher.destination = None
    (watcher.folder / "P-101A%2FB/00").mkdir(parents=True)
    assert [upload.place for upload in sent(watcher, stand_in, "P-101A%2FB/00/a.wav", b"sound")] == ["P-101A/B/00"]


def test_files_that_were_sent_cost_a_scan_no_query(watcher, stand_in):
    sent(watcher, stand_in, "a.wav", saved(SOUND))
    watcher.watched = None
    watcher.send_complete_files()
    assert len(stand_in.taken) == 1


def test_the_list_of_an_earlier_release_still_counts(watcher, stand_in, tmp_path):
    (file := watcher.folder / "a.wav").write_bytes(saved(SOUND))
    os.utime(file, ns=(7, 7))
    key = watching._hashed(f"('P', '00'){file}:{file.stat().st_size}:7")
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(f"""
            CREATE TABLE sent (key TEXT PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE scored (opening TEXT PRIMARY KEY, key TEXT UNIQUE, size INTEGER, modified REAL, kept INTEGER);
            INSERT INTO sent VALUES ('{key}');
            INSERT INTO scored VALUES ('opening', '{key}', 1, 0, 1);
        """)
    with closing(Watched(tmp_path / "old.db")) as watcher.watched:
        watcher.delete = True
        assert [upload.data for upload in sent(watcher, stand_in, "b.wav", b"new")] == [b"new"]
    assert not file.exists()
