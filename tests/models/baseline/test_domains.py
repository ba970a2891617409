import numpy as np
import pytest

from models.baseline.domains import Domains

SHIFT = np.resize([1.0, -1.0], 32)


def windows(rng, count, shift=0.0):
    """The level swings far more than the domains differ."""
    return 10 * rng.normal(size=(count, 1)) + rng.normal(size=(count, 32)) + shift * SHIFT


def fitted(rng, shift, too_few_groups=False):
    points = np.vstack([windows(rng, 990), windows(rng, 10, shift)])
    return Domains.of(points, np.repeat([0, 1], [990, 10]), np.array([False, too_few_groups]))


def test_a_domain_of_ten_is_told_from_one_of_990():
    rng = np.random.default_rng(0)
    domains = fitted(rng, 2)
    for domain, shift in enumerate((0, 2)):
        assert (domains(windows(rng, 500, shift)).argmax(axis=1) == domain).mean() > 0.98


def test_domains_that_sound_the_same_have_even_odds():
    rng = np.random.default_rng(0)
    assert fitted(rng, 0)(windows(rng, 500)).mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.1)


def test_a_crowded_domain_takes_nothing_that_is_far_from_it():
    rng = np.random.default_rng(0)
    domains = fitted(rng, 2, too_few_groups=True)
    assert (domains(windows(rng, 50, 2))[:, 1] > 0.5).all()
    assert (domains(windows(rng, 50, 20))[:, 1] == 0).all()
