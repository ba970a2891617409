"""Every file holds the same two sines, so every reading must give the same figures."""

import struct
from io import BytesIO

import h5py
import nptdms
import numpy as np
import pytest
import pyuff
import scipy

from models.errors import NotAudio, Refusal
from models.sound.records import table
from models.sound.records.preview import preview
from models.sound.sensor import Sensor
from tests.support import heard, saved

RATE = 2_560
TIME = np.arange(1_280) / RATE
X, Y = 0.5 * np.sin(2 * np.pi * 50 * TIME + 1), 1 + 0.25 * np.sin(2 * np.pi * 120 * TIME)
RMS = [0.5 / 2**0.5, 0.25 / 2**0.5]
G = 9.80665


def read(data, **options):
    return heard(data, **{"kind": "accelerometer", "unit": "g", **options})


def assert_right(signal, rms=RMS):
    assert signal.rate == pytest.approx(RATE, rel=0.002)
    assert [audio.samples.std() for audio in signal.each()] == pytest.approx(rms, rel=0.005)
    assert signal.audio().seconds == pytest.approx(0.5, rel=0.005)


def text(*columns, head="time,x,y\n", separator=",", decimal=".", end="\n", foot="", encoding="utf-8"):
    def cell(value):
        return value if isinstance(value, str) else f"{value:.7f}".replace(".", decimal)

    rows = (separator.join(map(cell, row)) + end for row in zip(*(columns or (TIME, X, Y)), strict=True))
    return (head + "".join(rows) + foot).encode(encoding)


def mat(**variables):
    scipy.io.savemat(file := BytesIO(), variables, do_compression=True)
    return file.getvalue()


def mat_7_3(**variables):
    with h5py.File(file := BytesIO(), "w", userblock_size=512) as root:
        root.update({name: np.atleast_2d(values) for name, values in variables.items()})
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + file.getvalue()[128:]


def tdms(**properties):
    with nptdms.TdmsWriter(file := BytesIO()) as writer:
        facts = {"wf_increment": 1 / RATE, "unit_string": "m/s^2", **properties}
        writer.write_segment([nptdms.ChannelObject("rig", n, v * G, facts) for n, v in (("First", X), ("Second", Y))])
    return file.getvalue()


def uff(folder, binary=0, function=1):
    sets = [
        pyuff.prepare_58(
            binary=binary, func_type=function, rsp_node=1, rsp_dir=axis, ref_dir=0, ref_node=0, data=values, x=TIME,
            abscissa_spacing=1, abscissa_spec_data_type=17, ordinate_spec_data_type=12, orddenom_spec_data_type=0,
            ordinate_axis_units_lab="g",
        )
        for axis, values in enumerate((X, Y), 1)
    ]  # fmt: skip
    pyuff.UFF(str(path := folder / f"{function}.uff")).write_sets(sets, "add")
    return path.read_bytes()


def digiducer():
    wav = saved(np.column_stack([X * 30_000, X * 60_000]) * G / 2**23, RATE, subtype="PCM_24")
    chunk = b"CAL1" + struct.pack("<I", 44) + b"333D01  000001    10000013000060000260101   "
    return b"RIFF" + struct.pack("<I", len(wav) + 44) + wav[8:36] + chunk + wav[36:]


CLOCK = [f"2026-03-02 {'23:59:59' if t < 0.2 else '00:00:00'}.{round((t + 0.8) * 1e6) % 10**6:06d}" for t in TIME]
FILES = {
    "clean": (text, {}),
    "no heading": (lambda: text(head=""), {}),
    "decimal commas": (lambda: text(head="Zeit;x;y\r\n", separator=";", decimal=",", end="\r\n"), {}),
    "quoted decimal commas": (lambda: text(*([f'"{v:.7f}"'.replace(".", ",") for v in c] for c in (TIME, X, Y))), {}),
    "spaces": (lambda: text(head="# t (s)  x (g)  y (g)\n", separator="   "), {"unit": None}),
    "UTF-16": (lambda: text(head="time\tx\ty\n", separator="\t", encoding="utf-16"), {}),
    "title and footer": (lambda: text(head="Route 4, pump\nSpeed,1480\n\ntime,x,y\n", foot="\nEnd,,\n0.5,0."), {}),
    "units that win": (lambda: text(1e3 * TIME, G * X, 1e3 * Y, head="t [ms],x (m/s²),y_mg\n", encoding="cp1252"), {}),
    "a row of units": (lambda: text(TIME, G * X, G * Y, head="time,x,y\ns,m/s^2,m/s^2\n"), {}),
    "rate in the title": (lambda: text(G * X, G * Y, head="Sample rate: 2.56 kHz\nUnit: m/s2\nx,y\n"), {}),
    "no time": (lambda: text(X, Y, head=""), {"rate": RATE}),
    "sample numbers": (lambda: text(np.arange(len(X)), X, Y, head=",x,y\n"), {"rate": RATE}),
    "times that win": (text, {"rate": 1_000}),
    "repeated times": (lambda: text(TIME.round(2), X, Y), {}),
    "late times": (lambda: text(1.7e9 + TIME + np.random.default_rng(0).uniform(0, 0.9 / RATE, len(X)), X, Y), {}),
    "times of day, over midnight": (lambda: text(CLOCK, X, Y), {}),
    "counts": (lambda: text(TIME, (256 * X).round(), (256 * Y).round()), {"scale": 1 / 256}),
    "other columns": (
        lambda: text(TIME, X, Y, np.hypot(X, Y), 20 + X, ["ok"] * len(X), head="t,x,y,abs,T (°C),note\n"),
        {},
    ),
    "by name and number": (lambda: text(TIME, Y, 0 * X, X, head="time,a,b,DE side\n"), {"columns": "de, 2"}),
    "MAT": (lambda: mat(run={"x": X, "y": Y, "rate": 25, "Fs": RATE}), {}),
    "MAT with a matrix": (lambda: mat(data=np.column_stack([TIME, X, Y])), {}),
    "MAT with a name twice": (lambda: mat(x=X) + mat(x=Y)[128:], {"rate": RATE}),
    "MAT 7.3": (lambda: mat_7_3(x=X, y=Y, fs=RATE), {}),
    "TDMS": (tdms, {}),
    "WAV": (lambda: saved(np.column_stack([Y, X]) / 4, RATE), {"scale": 4, "columns": "2,1"}),
}


@pytest.mark.parametrize("name", FILES)
def test_a_record_reads_the_same_however_it_was_saved(name):
    make, options = FILES[name]
    assert_right(read(make(), **options))


@pytest.mark.parametrize("binary", [0, 1])
def test_uff_gives_its_waveforms_and_refuses_its_spectra(tmp_path, binary):
    assert_right(signal := read(uff(tmp_path, binary), unit=None))
    assert (signal.name(1), signal.name(2)) == ("1 x", "1 y")
    with pytest.raises(Refusal, match="spectrum"):
        read(uff(tmp_path, binary, function=9))


def test_a_digiducers_calibration_gives_both_gains_one_value():
    assert_right(read(digiducer(), unit=None), RMS[:1] * 2)


def test_one_column_with_decimal_commas_is_not_two():
    assert_right(read(text(X, head="", decimal=","), rate=RATE), RMS[:1])


def without(rows):
    return text(*(np.delete(column, rows) for column in (TIME, X, Y)))


SPECTRUM = np.abs(np.fft.rfft(X)) + 0.01
REFUSED = {
    "spectrum": (lambda: text(TIME * 1e3, X, head="Frequency (Hz),level\n"), {}, "spectrum"),
    "spectrum with no heading": (lambda: text(SPECTRUM, head=""), {"rate": RATE}, "spectrum"),
    "one lost sample": (lambda: without(700), {}, "lost: after sample 700"),
    "several gaps": (lambda: without(np.r_[100:110, 400:410, 700:710, 900:910]), {}, "lost"),
    "a gap in repeated times": (lambda: text(np.r_[TIME[:600], TIME[600:] + 0.05].round(3), X, Y), {}, "lost"),
    "time runs back": (lambda: text(TIME % 0.3, X, Y, head=""), {}, "runs back at sample 769"),
    "newest first": (lambda: text(TIME[::-1], X, Y, head=""), {"rate": RATE}, "runs back"),
    "an empty cell": (lambda: text(TIME, [*X[:500], "", *X[501:]], Y), {}, "Line 502 has nothing in column 2"),
    "NaN": (lambda: text(TIME, np.where(TIME == 0.25, np.nan, X), Y), {}, "lost: sample 641 of x"),
    "units in the cells": (lambda: text(TIME, X, [f"{y:.3f} g" for y in Y]), {}, "no plain numbers in y"),
    "no rate": (lambda: text(X, Y, head=""), {}, "`rate`"),
    "times with no unit": (lambda: text(1e3 * TIME, X, Y), {}, "`rate`"),
    "no unit": (text, {"unit": None}, "`unit`"),
    "volts": (lambda: text(head="t,x (V),y (V)\n"), {}, "scaling is unknown"),
    "counts": (lambda: text(TIME, (256 * X).round(), head=""), {}, "scaling is unknown"),
    "TDMS of an unknown scaling": (
        lambda: tdms(**{"NI_Scaling_Status": "unscaled", "NI_Scale[0]_Scale_Type": "Odd"}),
        {},
        "scaling is unknown",
    ),
    "cut-off TDMS": (lambda: tdms()[:-100], {}, "cut off"),
    "damaged MAT": (lambda: mat(x=X)[:300], {}, "damaged"),
    "another quantity": (lambda: text(head="t,x (mm/s),y (mm/s)\n"), {}, "holds velocity"),
    "a clock in columns": (lambda: text(9 + 0 * X, 1e6 * TIME, X, head=""), {"rate": RATE}, "`columns`"),
    "no such column": (text, {"columns": "z"}, r"no column 'z'.* 1 \(time\), 2 \(x\), 3 \(y\)"),
    "nine axes": (lambda: text(*[X] * 9, head=""), {"rate": RATE}, "1 to 8"),
    "too slow": (lambda: text(X, head=""), {"rate": 50}, "100 Hz or more"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_record_is_refused_by_name(name):
    make, options, cause = REFUSED[name]
    with pytest.raises(Refusal, match=cause):
        read(make(), **options)


def test_a_microphone_takes_a_table_only_of_sound_pressure():
    assert heard(text(TIME / 2, X, head="t,p (Pa)\n")).audio().samples.std() == pytest.approx(RMS[0], rel=0.005)
    for data in (text(), b"Minutes of the meeting\n" * 9):
        with pytest.raises(NotAudio):
            heard(data)


def test_a_mat_file_that_crashes_its_reader_harms_nothing():
    scipy.io.savemat(file := BytesIO(), {"x": X})
    samples = struct.pack("<II", 9, X.nbytes)  # their type and size; SciPy looks the type up unchecked
    for kind in (8, 0xFFFF):
        with pytest.raises(NotAudio, match="damaged"):
            read(file.getvalue().replace(samples, struct.pack("<II", kind, X.nbytes)), rate=RATE)
    assert_right(read(file.getvalue(), rate=RATE), RMS[:1])


def test_a_mat_file_reads_no_other_file(tmp_path):
    X.tofile(other := tmp_path / "other")
    with h5py.File(file := BytesIO(), "w", userblock_size=512) as root:
        root.create_dataset("x", X.shape, float, external=str(other))
    with pytest.raises(Refusal, match="no columns"):
        read(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + file.getvalue()[128:], rate=RATE)


def test_a_preview_shows_the_columns_and_asks_for_what_is_missing():
    sensor = Sensor(kind="accelerometer")
    asked = preview(BytesIO(text()), sensor, None, None)
    assert (asked.needs, [column.name for column in asked.columns]) == ("unit", ["time", "x", "y"])
    answered = preview(BytesIO(text()), sensor.with_options({"unit": "g"}), None, None)
    assert [axis.acceleration_rms for axis in answered.indicators] == pytest.approx(RMS, rel=0.005)


def test_a_table_of_text_keeps_its_cells_and_rows():
    data = 'Assets\r\n\r\nmachine;area\r\n00;"Halle 1; Süd"\r\nP-2;Öl, Gas\r\n'.encode("cp1252")
    assert table.rows(data) == [["Assets"], [], ["machine", "area"], ["00", "Halle 1; Süd"], ["P-2", "Öl, Gas"]]
