from pathlib import Path

import pytest

from models.errors import Refusal
from models.evaluation import dcase_files
from models.evaluation.score_table import headline, tables
from models.scoring.metrics import Answer, figures, official_score


def test_the_tables_give_each_domain_against_its_own_faults_and_harmonic_means_by_type():
    scores = {("source", False): [1, 2], ("source", True): [3], ("target", False): [4, 6], ("target", True): [5]}
    found = figures([Answer(*kind, score) for kind, members in scores.items() for score in members])
    lowest = (1 - 0.005 / 0.095) / 2  # the pAUC of no fault before the first false alarm
    assert found.within == {"source": (1, 1), "target": (0.5, pytest.approx(lowest))}
    _, by_type, within = tables({("fan", "00"): found}).values()
    assert by_type[1] == ["fan", "hmean", "100.00", "25.00", "47.37", f"{100 * official_score([found]):.2f}"]
    assert dict(zip(within[0], within[2], strict=True))["both target"] == f"{200 / (2 + 1 / lowest):.2f}"
    assert headline({("fan", "00"): found}, 2021).endswith(f"{400 / (4 + 1 / lowest):.2f}")


@pytest.mark.parametrize(
    ("row", "encoding"),
    [("{};{},5\r\n", "utf-8-sig"), ('"{}","{},5"\n', "utf-8"), ("{}\t{},5\r\n", "utf-16"), ("{};{}.5;\r", "cp1252")],
)
def test_scores_saved_by_a_spreadsheet_keep_their_values(tmp_path, row, encoding):
    rows = row.format("section_00_source_test_normal_0.wav", -3) + row.format("section_00_source_test_anomaly_0.wav", 2)
    (tmp_path / "anomaly_score_fan_section_00.csv").write_bytes(rows.encode(encoding))
    assert [answer.score for answer in dcase_files.answers(tmp_path, {})["fan", "00"]] == [-3.5, 2.5]


def test_dcase_2020_has_ids_and_one_list_of_labels(tmp_path):
    clips = [Path(f"fan/test/id_05_0000000{number}.wav") for number in range(2)]
    dcase_files.write(tmp_path, ("fan", "05"), [(clips[0], 2.0, True), (clips[1], 0.5, False)])
    assert (tmp_path / "anomaly_score_fan_id_05.csv").read_text() == f"{clips[0].name},2.0\n{clips[1].name},0.5\n"
    listed = f"fan\n{clips[0].name},anomaly_id_05_00000007.wav,1\n{clips[1].name},normal_id_05_00000003.wav,0\n"
    (tmp_path / "eval_data_list.csv").write_text(listed)
    for named in (tmp_path, tmp_path / "eval_data_list.csv"):
        answers = dcase_files.answers(tmp_path, dcase_files.ground_truth(named))
        assert answers == {("fan", "05"): [Answer("source", True, 2.0, True), Answer("source", False, 0.5, False)]}
    assert dcase_files.edition(tmp_path) == 2020
    sections = {
        ("fan", "05"): figures(answers["fan", "05"]),
        ("fan", "06"): figures([Answer("source", faulty, 0) for faulty in (False, True)]),
    }
    assert headline(sections, 2020).endswith("AUC 75.00 and pAUC 75.00 (%): 75.00")


def test_dcase_2021_has_a_file_for_each_domain(tmp_path):
    clips = {domain: Path(f"fan/{domain}_test/section_03_{domain}_test_0000.wav") for domain in ("source", "target")}
    dcase_files.write(tmp_path, ("fan", "03"), [(clip, 2.0, True) for clip in clips.values()])
    for domain, clip in clips.items():
        assert (tmp_path / f"decision_result_fan_section_03_{domain}_test.csv").read_text() == f"{clip.name},1\n"
        (tmp_path / f"ground_truth_fan_section_03_{domain}_test.csv").write_text(f"{clip.name},1\n")
    answers = dcase_files.answers(tmp_path, dcase_files.ground_truth(tmp_path))
    assert ([answer.domain for answer in answers["fan", "03"]], dcase_files.edition(tmp_path)) == (list(clips), 2021)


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


@pytest.mark.parametrize("row", ["b.wav,nan", "b.wav,0,5", "name,score", "a.wav,2", "b.wav;0,5"])
def test_a_row_that_cannot_be_used_is_named(tmp_path, row):
    (tmp_path / "anomaly_score_fan_section_00.csv").write_text(f"a.wav,1\n{row}\n")
    with pytest.raises(Refusal, match="line 2"):
        dcase_files.answers(tmp_path, {})
