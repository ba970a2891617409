import os
import struct
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from gateway.errors import Refusal
from gateway.files.times import recorded_at, zone_named
from tests.gateway.phones import encoded
from tests.support import saved

BERLIN = ZoneInfo("Europe/Berlin")
NAMES = {
    "2026-03-01_08-30-00": "03-01 07:30:00",
    "20260301T083000Z": "03-01 08:30:00",
    "20260301T083000.250Z": "03-01 08:30:00",
    "20260301_083000_UTC": "03-01 08:30:00",
    "20260301_083000_Zone2": "03-01 07:30:00",
    "rec_2026-03-01T08-30-00+0300": "03-01 05:30:00",
    "2026-03-01T08:30:00-03:30": "03-01 12:00:00",
    "2026-03-01 08.30.00 UTC+05": "03-01 03:30:00",
    "2026-03-01_08-30-00-0001": "03-01 07:30:00",
    "2026-03-01_08-30-00-0900": "03-01 07:30:00",
    "20260301-083000-0130": "03-01 07:30:00",
    "20260301T083000-0900": "03-01 17:30:00",
    "2026-03-01 08:30:00-0900": "03-01 17:30:00",
    "2026-03-01_08-30-00_-0900": "03-01 17:30:00",
    "2026-03-01_08-30-00-02": "03-01 07:30:00",
    "2026-03-04-pump-14:34:58": "03-04 13:34:58",
    "2026-03-04-P101-14:34:58": "03-04 13:34:58",
    "Recording 2026-07-04 at 14.34.58": "07-04 12:34:58",
    "Recording 2026-07-04 at 02.34.58 PM": "07-04 12:34:58",
    "2026-07-04_12-34-58_AM": "07-03 22:34:58",
    "2026-07-04_02-34-58_PM2": "07-04 00:34:58",
    "260301_083000": "03-01 07:30:00",
    "ZOOM_260301-083000_Tr1": "03-01 07:30:00",
    "000123_000456": None,
    "2026-03-01": None,
    "pump_1772353800": "03-01 08:30:00",
    "1772353800123": "03-01 08:30:00",
    "ab1772353800cd": None,
    "section_00_source_train_normal_0001": None,
    "2026-13-01_08-30-00": None,
    "2099-03-01_08-30-00": None,
}


def with_chunk(name, content):
    data = saved(np.zeros(100), subtype="FLOAT")
    return data + name + struct.pack("<I", len(content)) + content


def guano(time):
    return with_chunk(b"guan", b"GUANO|Version: 1.0\nTimestamp: " + time)


def audiomoth(zone):
    comment = b"Recorded at 10:00:00 02/03/2026 " + zone + b" by AudioMoth 24E144085F256163 at medium gain.\0"
    return with_chunk(b"LIST", b"INFOICMT" + struct.pack("<I", len(comment)) + comment)


def bext(time):
    return with_chunk(b"bext", bytes(320) + time + bytes(264))


def phone(seconds=0.1, **metadata):
    silence = np.zeros(int(8_000 * seconds))
    return encoded(silence, "mp4", "aac", 8_000, metadata=metadata, movflags="use_metadata_tags")


IXML = b"<BWF_ORIGINATION_TIME>10:00:00</BWF_ORIGINATION_TIME><BWF_ORIGINATION_DATE>2026-03-02</BWF_ORIGINATION_DATE>"
ENDED = {"seconds": 8, "creation_time": "2026-03-02T10:00:09Z"}


def time_of(path, data=b"", zone=BERLIN):
    if not path.exists():
        path.write_bytes(data)
    return (time := recorded_at(path, zone)) and f"{time:%m-%d %H:%M:%S}"


@pytest.mark.parametrize("name", NAMES)
def test_a_name_gives_its_time(tmp_path, name):
    assert time_of(tmp_path / f"{name}.wav") == NAMES[name]


def test_a_neighbour_with_a_zone_does_not_disturb_the_hour_that_repeats(tmp_path):
    (tmp_path / "20261025T021000Z.wav").touch()
    assert time_of(tmp_path / "2026-10-25_02-30-00.wav") == "10-25 00:30:00"


FILES = {
    "guano": ("20260301T083000Z.wav", guano(b"2026-03-02T10:00:00-03:30"), "03-02 13:30:00"),
    "guano without a zone": ("20260301T083000Z.wav", guano(b"2026-03-02T10:00:00"), "03-01 08:30:00"),
    "guano alone": ("a.wav", guano(b"2026-03-02T10:00:00"), "03-02 09:00:00"),
    "guano in tenths": ("a.wav", guano(b"2026-03-02T10:00:00.5Z"), "03-02 10:00:00"),
    "guano in hundredths": ("a.wav", guano(b"2026-03-02 10:00:00.25+01:00\r\nModel: X\0"), "03-02 09:00:00"),
    "bext": ("a.wav", bext(b"2026-03-0210:00:00"), "03-02 09:00:00"),
    "bext with other separators": ("a.wav", bext(b"2026:03:0210-00-00"), "03-02 09:00:00"),
    "empty bext": ("a.wav", bext(bytes(18)), None),
    "bext of an export": ("20260301_083000.wav", bext(b"2026-03-0210:00:00"), "03-01 07:30:00"),
    "ixml": ("a.wav", with_chunk(b"iXML", IXML), "03-02 09:00:00"),
    "android": ("a.m4a", phone(**ENDED, **{"com.android.version": "14"}), "03-02 10:00:01"),
    "stamped at its end, in Tokyo": ("VID_20260302_190000.mp4", phone(**ENDED), "03-02 10:00:00"),
    "stamped at its start": ("VID_20260302_190009.mp4", phone(**ENDED), "03-02 10:00:09"),
    "damaged guano": ("20260301_083000.wav", guano(b"soon\nno colon"), "03-01 07:30:00"),
    "audiomoth": ("20260302_100000.WAV", audiomoth(b"(UTC)"), "03-02 10:00:00"),
    "audiomoth in a zone": ("20260302_100000.WAV", audiomoth(b"(UTC-3:30)"), "03-02 13:30:00"),
    "audiomoth in a whole zone": ("a.WAV", audiomoth(b"(UTC+10)"), "03-02 00:00:00"),
    "phone": ("20260301T083000Z.m4a", phone(creation_time="2026-03-02T10:00:00Z"), "03-02 10:00:00"),
    "phone without a clock": ("20260301_083000.m4a", phone(creation_time="1980-01-01T00:00:00Z"), "03-01 07:30:00"),
    "no film at all": ("20260301_083000.mp4", b"junk", "03-01 07:30:00"),
}


@pytest.mark.parametrize("kind", FILES)
def test_metadata_with_a_zone_is_believed_first(tmp_path, kind):
    name, data, time = FILES[kind]
    assert time_of(tmp_path / name, data) == time


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("P-101_2026-03-01.csv", "02-28 23:00:00"),
        ("P-101 2026-03-01 08.30.csv", "03-01 07:30:00"),
        ("route_2026-03.mat", "02-28 23:00:00"),
        ("2026.03.01.08.30.39", "03-01 07:30:39"),
        ("20260528_x.csv", "05-28 20:26:40"),  # the day on which it was written
        ("280526_083000.csv", "05-28 06:30:00"),  # likewise, with the day first
        ("2026-03-45.csv", None),
    ],
)
def test_a_records_name_need_not_give_the_second(tmp_path, name, time):
    (path := tmp_path / name).touch()
    os.utime(path, (1_780_000_000, 1_780_000_000))
    assert ((found := recorded_at(path, BERLIN, by_day=True)) and f"{found:%m-%d %H:%M:%S}") == time


@pytest.mark.parametrize("told_by", ["time of writing", "order of writing", "counter"])
def test_the_hour_that_repeats_keeps_its_order(tmp_path, told_by):
    times = [datetime.fromisoformat("2025-10-25T23:50Z").timestamp() + 1_321 * step for step in range(8)]
    paths = []
    for number, time in enumerate(times):
        counter = f"{number:03}_" * (told_by == "counter")
        paths.append(path := tmp_path / f"{counter}{datetime.fromtimestamp(time, BERLIN):%Y-%m-%d_%H-%M-%S}.wav")
        path.touch()
        written = {"time of writing": time + 10, "order of writing": 1.79e9 + number, "counter": 1.79e9}[told_by]
        os.utime(path, (written, written))
    assert [recorded_at(path, BERLIN).timestamp() for path in paths] == times


def test_a_zone_is_a_name_or_an_offset(tmp_path):
    path = tmp_path / "20260301_083000.wav"
    assert [time_of(path, zone=zone_named(name)) for name in ("Asia/Tokyo", "-03:30", "UTC")] == [
        "02-28 23:30:00",
        "03-01 12:00:00",
        "03-01 08:30:00",
    ]
    for name in ("Berlin", "Europe", "../x", "+99"):
        with pytest.raises(Refusal, match="no time zone"):
            zone_named(name)
