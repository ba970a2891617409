import numpy as np
import pytest

from models.diagnosis.course import Course, grade, held
from models.diagnosis.words import sentence

HOURS = np.linspace(0, 72, 64)


def scattered(multiples, seed=0):
    return multiples * np.random.default_rng(seed).lognormal(0, 0.15, len(HOURS))


def test_the_time_to_double_is_found_through_scatter_and_a_bang():
    multiples = scattered(2 ** (HOURS / 24))
    multiples[40] = 500
    assert Course.of(HOURS, multiples) == Course("rising", pytest.approx(24, rel=0.2))


def test_scatter_and_a_rise_that_has_levelled_off_are_steady():
    assert sum(Course.of(HOURS, scattered(3, seed)) == Course("steady") for seed in range(100)) >= 97
    assert Course.of(HOURS, scattered(np.minimum(1 + HOURS / 4, 8))) == Course("steady")


def test_a_slight_rise_gets_no_time_and_a_short_span_no_trend():
    assert Course.of(HOURS, 2 ** (HOURS / 80)) == Course("rising")
    assert Course.of(HOURS, 9 * 2 ** (-HOURS / 30)) == Course("falling")
    assert Course.of(HOURS / 3_600, 2**HOURS) == Course.of(HOURS[:5], 2 ** HOURS[:5]) == Course()


def test_a_grade_needs_most_of_five_scores():
    assert grade(held(np.array([1.2, 1.3, 90, 80, 1.1, 1.4])).max()) == 0
    assert [grade(multiple) for multiple in (1.9, 2, 3.9, 4, 8)] == [0, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("multiple", "course", "end"),
    [
        (4.1, Course("rising", 25), "four times the threshold and doubling daily."),
        (2, Course("rising", 36), "twice the threshold and doubling every 36 hours."),
        (1_234, Course("rising", 500), "1,200 times the threshold and doubling every 3 weeks."),
        (1.5, Course("rising", 0.2), "1.5 times the threshold and doubling every 12 minutes."),
        (1.1, Course("steady"), "just over the threshold and steady."),
        (-0.2, None, "within the threshold."),
    ],
)
def test_the_sentence_ends_with_how_bad_it_is(multiple, course, end):
    assert sentence("Hiss", multiple, course) == f"Hiss; {end}"
