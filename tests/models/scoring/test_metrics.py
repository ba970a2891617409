import pytest

from models.errors import Refusal
from models.evaluation import dcase_files
from models.scoring.metrics import Answer, figures, official_score, wilson_interval


def test_each_domains_normal_clips_meet_the_faults_of_both():
    normal = [
        Answer("source", False, 1),
        Answer("source", False, 2),
        Answer("target", False, 4),
        Answer("target", False, 6),
    ]
    found = figures([*normal, Answer("source", True, 3), Answer("target", True, 7)])
    assert found.auc == {"source": 1.0, "target": 0.5}
    # Half the faults come before any false alarm: an area of 0.05, between rng's 0.005 and the best, 0.1.
    assert found.pauc == pytest.approx((1 + 0.045 / 0.095) / 2)
    assert official_score([found]) == pytest.approx(3 / (1 + 2 + 1 / found.pauc))


def test_wilson_interval_matches_the_textbook():
    assert wilson_interval(0.1, 10) == pytest.approx((0.0179, 0.4042), abs=1e-4)


def test_ground_truth_labels_blind_names(tmp_path):
    dcase_files.write(
        tmp_path, ("Toy_Car", "03"), [("section_03_0.wav", 0.1 + 0.2, False), ("section_03_1.wav", 2.0, True)]
    )
    for kind, values in (("data", "01"), ("domain", "10")):
        (folder := tmp_path / f"truth/ground_truth_{kind}").mkdir(parents=True)
        rows = "".join(f"section_03_{n}.wav,{value}\r\n" for n, value in enumerate(values))
        (folder / "ground_truth_Toy_Car_section_03_test.csv").write_text(rows, "utf-8-sig")
    assert dcase_files.answers(tmp_path, dcase_files.ground_truth(tmp_path / "truth")) == {
        ("Toy_Car", "03"): [Answer("target", False, 0.1 + 0.2, False), Answer("source", True, 2.0, True)]
    }


@pytest.mark.parametrize("row", ["b.wav,nan", "b.wav,0,5", "name,score", "a.wav,2"])
def test_a_row_that_cannot_be_used_is_named(tmp_path, row):
    (tmp_path / "anomaly_score_fan_section_00.csv").write_text(f"a.wav,1\n{row}\n")
    with pytest.raises(Refusal, match="line 2"):
        dcase_files.answers(tmp_path, {})
