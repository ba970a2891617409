import pytest

from gateway.errors import Refusal
from gateway.files.layouts import scan

PATHS = {
    "fan/train/normal_id_02_00000001.wav": ("fan", "02", "source", "normal", False),
    "fan/test/anomaly_id_02_00000001.wav": ("fan", "02", "source", "anomaly", True),
    "fan/test/id_05_00000001.wav": ("fan", "05", "source", None, True),
    "pump/target_test/section_01_target_test_normal_0003.wav": ("pump", "01", "target", "normal", True),
    "pump/source_test/section_03_source_test_0003.wav": ("pump", "03", "source", None, True),
    "dev_ToyCar/ToyCar/train/section_00_target_train_normal_0001_car_A1.wav": (
        "ToyCar",
        "00",
        "target",
        "normal",
        False,
    ),
    "valve/train/section_00_source_train_normal_0001_mode_test_fault.wav": ("valve", "00", "source", "normal", False),
    "valve/test/section_00_0001.wav": ("valve", "00", "source", None, True),
    "6_dB_fan/fan/id_04/normal/00000001.wav": ("fan", "04", "source", "normal", False),
    "6_dB_fan/fan/id_04/abnormal/00000001.wav": ("fan", "04", "source", "anomaly", False),
    "Pumpe Süd 01.WAV": ("plant", "00", "source", "normal", False),
    "off/night.flac": ("plant", "00", "source", "off", False),
    "2026-03-01/0800.wav": ("plant", "00", "source", "normal", False),
    "faulty/2026/0800.wav": ("plant", "00", "source", "anomaly", False),
    "2026/03/01/0800.wav": ("plant", "00", "source", "normal", False),
    "P-1A%2FB/100%25/a.wav": ("P-1A/B", "100%25", "source", "normal", False),
    "P-1/a.wav": ("P-1", "00", "source", "normal", False),
    "P-1/inlet/2026-03-01/a.wav": ("P-1", "inlet", "source", "normal", False),
    "P-1/Faulty clips/a.wav": ("P-1", "00", "source", "anomaly", False),
    "healthy/a.wav": ("plant", "00", "source", "normal", False),
    "train/night/a.wav": ("plant", "00", "source", "normal", False),
    "Gebl\udce4se/a.wav": ("Gebl?se", "00", "source", "normal", False),
    "pump_fault_01.wav": ("plant", "00", "source", "anomaly", False),
    "pump_no_fault_01.wav": ("plant", "00", "source", "normal", False),
    "fault_free_01.wav": ("plant", "00", "source", "normal", False),
    "test/0800.wav": ("plant", "00", "source", None, True),
}


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()


@pytest.mark.parametrize("path", PATHS)
def test_a_path_says_what_its_clip_is(tmp_path, path):
    touch(tmp_path / "plant" / path)
    (entry,) = scan(tmp_path / "plant")
    assert (entry.machine, entry.section, entry.domain, entry.label, entry.test) == PATHS[path]


def test_test_clips_stay_test_clips_when_their_folder_is_the_one_named(tmp_path):
    touch(tmp_path / "fan/test/normal_id_00_00000001.wav")
    (entry,) = scan(tmp_path / "fan/test")
    assert (entry.machine, entry.test) == ("fan", True)


def test_the_folders_of_a_named_machine_are_its_sections(tmp_path):
    for path in ("inlet/a.wav", "outlet/a.wav", "a.wav"):
        touch(tmp_path / path)
    assert [(e.machine, e.section) for e in scan(tmp_path, "P")] == [("P", "00"), ("P", "inlet"), ("P", "outlet")]


def test_records_are_found_on_request_and_notes_never(tmp_path):
    for name in (
        "a.wav",
        "a.txt",
        "a.wav.txt",
        "README.txt",
        "b.txt",
        "c.CSV",
        "c.txt",
        "d.tdms",
        "d.tdms_index",
        "wav",
    ):
        touch(tmp_path / name)
    assert [entry.path.name for entry in scan(tmp_path)] == ["a.wav"]
    assert [entry.path.name for entry in scan(tmp_path, records=True)] == ["a.wav", "b.txt", "c.CSV", "d.tdms"]


def test_leftovers_and_supplements_are_not_clips(tmp_path):
    for path in (
        "fan/supplemental/section_00_noise_0001.wav",
        "__MACOSX/fan/a.wav",
        "fan/._a.wav",
        "fan/attributes_00.csv",
    ):
        touch(tmp_path / path)
    with pytest.raises(Refusal, match="no recordings"):
        scan(tmp_path)
