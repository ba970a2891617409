from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.baseline.calibration import HeldOut, by_range, by_spread, calibrate
from models.detectors import Density
from models.views.view import View

VIEWS = [View("only", None, Density())]


def calibrated(*domains, scaling=by_spread):
    scores = np.concatenate(domains)
    numbers = np.repeat(np.arange(len(domains)), [len(domain) for domain in domains])
    held = HeldOut(scores[:, None], numbers, np.arange(len(scores)), ["source", "target"][: len(domains)], len(scores))
    return calibrate(held, VIEWS, np.ones(1), scaling)


def scores(calibration, raw, domain=0, windows=1):
    odds = np.eye(len(calibration.centres))[np.full(len(raw), domain)]
    return calibration.scaled(calibration.deviations(raw[:, None], odds), windows)


@pytest.mark.parametrize("clips", [8, 30, 500])
def test_fresh_normal_scores_pass_the_threshold_at_about_the_chosen_rate(clips):
    rng = np.random.default_rng(0)
    rates = [(scores(calibrated(rng.normal(1, 0.25, clips)), rng.normal(1, 0.25, 500)) > 1).mean() for _ in range(200)]
    assert 0.03 < np.mean(rates) < 0.06


def test_a_skewed_tail_is_followed_once_there_are_enough_clips():
    rng = np.random.default_rng(0)
    calibration, fresh = calibrated(rng.exponential(0.2, 1_000)), rng.exponential(0.2, 100_000)
    for rate in (0.05, 0.01):
        assert (scores(calibration, fresh) > calibration.threshold(rate)).mean() == pytest.approx(rate, rel=0.4)


def test_a_low_rate_holds_though_few_clips_show_no_tail():
    rng = np.random.default_rng(0)
    fresh, calibrations = rng.gumbel(0, 0.2, 5_000), [calibrated(rng.gumbel(0, 0.2, 10)) for _ in range(200)]
    assert np.mean([scores(calibration, fresh) > calibration.threshold(0.01) for calibration in calibrations]) < 0.02


def test_one_threshold_serves_domains_whose_raw_scores_differ():
    rng = np.random.default_rng(0)
    calibration = calibrated(rng.normal(0, 0.2, 500), rng.normal(3, 0.4, 300))
    for domain, fresh in enumerate([rng.normal(0, 0.2, 5_000), rng.normal(3, 0.4, 5_000)]):
        scaled = scores(calibration, fresh, domain)
        assert abs(np.median(scaled)) < 0.1
        assert 0.03 < (scaled > 1).mean() < 0.07


def test_a_window_is_held_to_the_most_lenient_domain_that_it_may_be_of():
    calibration = calibrated(np.linspace(-0.5, 0.5, 30), np.linspace(2.5, 3.5, 30))
    doubtful, sure = calibration.deviations(np.array([[3.0], [3.0]]), np.array([[0.7, 0.3], [0.99, 0.01]]))
    assert doubtful == pytest.approx(0, abs=1e-6)
    assert sure > 5


def test_a_domain_of_ten_beside_990_gets_the_chosen_rate_though_it_varies_more():
    rng, rates = np.random.default_rng(0), []
    for _ in range(100):
        calibration = calibrated(rng.normal(0, 0.2, 990), rng.normal(0.5, 0.3, 10))
        deviations = calibration.deviations(rng.normal(0.5, 0.3, (200, 1)), np.tile([0.6, 0.4], (200, 1)))
        rates.append((calibration.scaled(deviations, 1) > 1).mean())
    assert np.mean(rates) < 0.07


def test_the_one_view_that_hears_a_fault_decides_at_the_same_rate():
    rng, views = np.random.default_rng(0), [View(str(n), None, Density()) for n in range(6)]
    held = HeldOut(rng.normal(0, 0.25, (300, 6)), np.zeros(300, int), np.arange(300), ["source"], 300)
    calibration, fresh = calibrate(held, views, np.ones(6), by_spread), rng.normal(0, 0.25, (5_000, 6))
    flagged = [
        (calibration.scaled(calibration.deviations(fresh + shift * np.eye(6)[0], np.ones((5_000, 1))), 1) > 1).mean()
        for shift in (0, 1)
    ]
    assert 0.03 < flagged[0] < 0.07
    assert flagged[1] > 0.9  # their mean would find half


def test_the_worst_of_many_windows_is_flagged_no_more_often():
    rng = np.random.default_rng(0)
    calibration = calibrated(rng.normal(0, 0.2, 200))
    assert (scores(calibration, rng.normal(0, 0.2, (2_000, 60)).max(axis=1), windows=60) > 1).mean() < 0.06


def test_range_scaling_gives_the_domains_one_mean_and_one_maximum():
    source, target = np.arange(4.0).repeat(5) + np.resize([0, 0, 0, 1, -1], 20), np.resize([10.0, 20, 30], 21)
    calibration = calibrated(source, target, scaling=by_range)
    # Less their means, the highest are 2.5 and 10, so the target's scores shrink by 0.25.
    np.testing.assert_allclose(
        scores(calibration, target, 1), scores(calibration, 1.5 + 0.25 * (target - 20), 0), atol=1e-9
    )


@given(st.lists(st.floats(-5, 5), min_size=3, max_size=80), st.floats(1, 120))
def test_thresholds_are_finite_and_fall_as_the_rate_rises(raw, windows):
    calibration = calibrated(np.array(raw))
    thresholds = [calibration.threshold(rate, windows) for rate in (0.0001, 0.01, 0.05, 0.25)]
    assert np.isfinite(thresholds).all()
    assert thresholds == sorted(thresholds, reverse=True)
    assert thresholds[2] == pytest.approx(1)


def test_rare_healthy_sounds_that_were_left_out_use_up_their_share_of_the_rate():
    rng, rare = np.random.default_rng(0), 0.03
    held = HeldOut(rng.normal(0, 0.25, (2_000, 1)), np.zeros(2_000, int), np.arange(2_000), ["source"], 2_000)
    calibration = calibrate(replace(held, left_out=rare), VIEWS, np.ones(1), by_spread)
    usual = (scores(calibration, rng.normal(0, 0.25, 20_000)) > 1).mean()
    assert rare + (1 - rare) * usual == pytest.approx(0.05, abs=0.01)
