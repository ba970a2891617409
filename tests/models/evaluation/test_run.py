import pytest

from models.errors import Refusal
from models.evaluation import dataset, dcase_files
from models.evaluation.run import Evaluation, Plan
from models.progress import Progress
from models.recipes import Choice
from tests.support import wav, write_dcase

SPECTRAL = Choice("spectral")


def evaluated(folder, candidates=(SPECTRAL,), **validation):
    data = dataset.load([folder / "data"], {}, dataset.Validation(**validation), Progress(), print)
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
