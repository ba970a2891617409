import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor

from models.detectors import DETECTORS, Density, Gmm, Lof
from models.detectors.gmm import log_likelihood


def cloud(count, seed=0, dims=16):
    return np.random.default_rng(seed).normal(40, 2, (count, dims)).astype(np.float32)


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("count", [3, 200])
def test_every_detector_keeps_the_contract(name, count):
    detector, points = DETECTORS[name](), cloud(count)
    fit, held_out = detector.fit_and_hold_out(points, np.arange(count), np.ones(count, bool))
    assert all(array.dtype.kind == "f" for array in fit.values())
    assert np.isfinite(held_out).all()
    tests = np.concatenate([cloud(10, 1), cloud(10, 2) + 15])
    scores = detector.score(fit, tests)
    assert scores[10:].min() > scores[:10].max()
    np.testing.assert_allclose([detector.score(fit, point[None])[0] for point in tests], scores, atol=1e-4)


@pytest.mark.parametrize("name", DETECTORS)
def test_a_twin_in_the_same_group_does_not_lower_a_held_out_score(name):
    detector, points = DETECTORS[name](), cloud(60)
    twins, wanted = np.concatenate([points, points + 0.01]), np.ones(120, bool)
    fit, held_out = detector.fit_and_hold_out(twins, np.tile(np.arange(60), 2), wanted)
    assert held_out.mean() == pytest.approx(detector.score(fit, cloud(200, 1)).mean(), abs=0.1)


def test_lof_agrees_with_scikit_learn():
    points, tests = cloud(100), cloud(30, 1) + 1
    expected = -LocalOutlierFactor(n_neighbors=8, novelty=True).fit(points).score_samples(tests)
    np.testing.assert_allclose(np.exp(Lof(8).score(Lof(8).fit(points, np.arange(100)), tests)), expected, rtol=1e-4)


@pytest.mark.parametrize("components", [1, 2])
def test_gmm_agrees_with_scikit_learn(components):
    points, tests = np.concatenate([cloud(100), cloud(100, 1) + 9]), cloud(30, 2)
    mixture = GaussianMixture(components, reg_covar=0.05 * points.var(axis=0).mean(), random_state=0)
    mixture.fit(points.astype(float))
    fit = Gmm(components, 50, shrinkage=0.05).fit(points, np.arange(200))
    np.testing.assert_allclose(log_likelihood(fit, tests), mixture.score_samples(tests), rtol=1e-4)


def test_density_gives_the_worked_out_score():
    # 0 has its neighbours at 1 and 4, so its radius is 2; the score of -3 is log 3 - log(2) / 2.
    detector = Density(bands=1, resolution=0, emphasis=0)
    fit = detector.fit(np.array([[0.0], [1.0], [4.0]]), np.arange(3))
    assert detector.score(fit, np.array([[-3.0]]))[0] == pytest.approx(np.log(3) - np.log(2) / 2)


@given(st.integers(0, 1_000), st.integers(4, 12), st.integers(1, 3))
def test_densitys_one_pass_equals_leaving_each_group_out(seed, group_count, size):
    detector, groups = Density(emphasis=0), np.repeat(np.arange(group_count), size)
    points = cloud(len(groups), seed)
    _, quick = detector.fit_and_hold_out(points, groups, np.ones(len(groups), bool))
    for group in range(group_count):
        out = groups == group
        slow = detector.score(detector.fit(points[~out], groups[~out]), points[out])
        np.testing.assert_allclose(quick[out], slow, atol=1e-2)
