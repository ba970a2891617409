import json

import numpy as np
import pytest

from models.errors import Refusal
from models.evaluation import dataset, dcase_files
from models.evaluation.run import Evaluation, Plan
from models.progress import Progress
from models.recipes import Choice
from models.sound.audio import encode
from models.sound.sensor import MICROPHONE, Sensor
from models.sound.simulator import Machine
from models.sound.spatial.simulator import circle, recorded
from tests.support import audio, wav, write_dcase

SPECTRAL = Choice("spectral")


def evaluated(folder, candidates=(SPECTRAL,), sensor=MICROPHONE, **validation):
    data = dataset.load([folder / "data"], {}, dataset.Validation(**validation), Progress(), print, sensor)
    Evaluation(data, folder / "out", "cpu").run(Plan(list(candidates)), Progress())
    return dcase_files.answers(folder / "out", data.truth)


def test_what_would_stop_a_run_is_found_before_any_training(tmp_path):
    data = write_dcase(tmp_path / "data", {"fan": "rotating", "valve": "impulsive"}, normal=5, test=1)
    with pytest.raises(Refusal, match="No section '0' has"):
        evaluated(tmp_path, sections=["0"])
    (fault,) = data.glob("valve/test/*anomaly*")
    fault.write_text("not audio")
    with pytest.raises(Refusal, match=fault.name):
        evaluated(tmp_path)
    fault.unlink()
    with pytest.raises(Refusal, match="no faulty clip of 'valve'"):
        evaluated(tmp_path, [SPECTRAL, Choice("spectral", {"detector": "lof"})], optimistic=True)
    assert not (tmp_path / "out").exists()


def test_a_run_scores_a_clip_of_any_name_and_keeps_no_earlier_choice(tmp_path):
    data = write_dcase(tmp_path / "data", {"fan": "rotating"}, normal=5, test=1)
    (data / "fan/test/section_00_source_test_normal_Pr\udcfcfung.wav").write_bytes(wav(99))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/choices.json").write_text("{}")
    assert [answer.faulty for answer in evaluated(tmp_path)["fan", "00"]] == [True, False, False]
    assert not (tmp_path / "out/choices.json").exists()


@pytest.mark.parametrize("sensor", [Sensor(array=circle(4)), Sensor(reference_channel=2)], ids=["array", "reference"])
def test_an_array_or_a_far_microphone_is_listened_through(tmp_path, sensor):
    data = write_dcase(tmp_path / "data", {"fan": "rotating"}, normal=6, test=2, seconds=1.0)
    for take, path in enumerate(sorted(data.rglob("*.wav"))):
        near, hall = audio(path.read_bytes()).samples, Machine("rotating", 9).record(take, 1.0, stopped=True)
        hall = hall[: len(near)]
        pair = np.column_stack([near + hall, near / 5 + np.roll(hall, 500)])
        path.write_bytes(encode(recorded(sensor.array, {75: near}, hall, seed=take) if sensor.array else pair))
    answers = sorted(evaluated(tmp_path, sensor=sensor)["fan", "00"], key=lambda answer: answer.score)
    assert [answer.faulty for answer in answers] == [False, False, True, True]
    entry = json.loads((tmp_path / "out/model_fan.json").read_text())["sections"]["fan/00"]
    assert (len(entry["channels"]), entry["sensor"]["reference_channel"]) == (1, sensor.reference_channel)
    assert not sensor.array or entry["sensor"]["array"]["azimuth"] == pytest.approx(75, abs=5)
