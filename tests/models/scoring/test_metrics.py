import pytest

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
