import numpy as np
import pytest

from models.domains import Domains

SHIFT = np.resize([1.0, -1.0], 32)


def windows(chance, count, shift=0.0):
    """The level swings far more than the domains differ. The second cue is noise, on another scale."""
    levels = 10 * chance.normal(size=(count, 1)) + chance.normal(size=(count, 32)) + shift * SHIFT
    return [levels, 1_000 * chance.normal(size=(count, 8))]


def fitted(chance, shift, crowded=False):
    cues = [np.vstack(pair) for pair in zip(windows(chance, 990), windows(chance, 10, shift), strict=True)]
    return Domains.of(cues, np.repeat([0, 1], [990, 10]), np.array([False, crowded]))


def test_a_domain_of_ten_is_told_from_one_of_990():
    chance = np.random.default_rng(0)
    domains = fitted(chance, 2)
    for domain, shift in enumerate((0, 2)):
        assert (domains(windows(chance, 500, shift)).argmax(axis=1) == domain).mean() > 0.98


def test_domains_that_sound_the_same_have_even_odds():
    chance = np.random.default_rng(0)
    assert fitted(chance, 0)(windows(chance, 500)).mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.1)


def test_a_crowded_domain_takes_nothing_that_is_far_from_it():
    chance = np.random.default_rng(0)
    domains = fitted(chance, 2, crowded=True)
    assert (domains(windows(chance, 50, 2))[:, 1] > 0.5).all()
    assert (domains(windows(chance, 50, 20))[:, 1] == 0).all()
