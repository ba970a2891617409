import numpy as np
import pytest

from models.diagnosis.messages import sentence
from models.diagnosis.trend import Trend, grade, highest

HOURS = np.linspace(0, 72, 64)


def scattered(multiples, seed=0):
    return multiples * np.random.default_rng(seed).lognormal(0, 0.15, len(HOURS))


def test_the_time_to_double_is_found_through_scatter_and_a_bang():
    multiples = scattered(2 ** (HOURS / 24))
    multiples[40] = 500
    assert Trend.of(HOURS, multiples) == Trend("rising", pytest.approx(24, rel=0.2))


def test_scatter_and_a_rise_that_has_levelled_off_are_steady():
    assert sum(Trend.of(HOURS, scattered(3, seed)) == Trend("steady") for seed in range(100)) >= 97
    assert Trend.of(HOURS, scattered(np.minimum(1 + HOURS / 4, 8))) == Trend("steady")


def test_a_slight_rise_gets_no_time_and_a_short_span_no_trend():
    assert Trend.of(HOURS, 2 ** (HOURS / 80)) == Trend("rising")
    assert Trend.of(HOURS, 9 * 2 ** (-HOURS / 30)) == Trend("falling")
    assert Trend.of(HOURS / 3_600, 2**HOURS) == Trend.of(HOURS[:2], 2 ** HOURS[:2]) == Trend()


def test_a_grade_needs_most_of_five_scores():
    assert grade(highest(HOURS[:6], np.array([1.2, 1.3, 90, 80, 1.1, 1.4]))) == 0
    assert [grade(multiple) for multiple in (1.9, 2, 3.9, 4, 8)] == [0, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("multiple", "trend", "end"),
    [
        (4.1, Trend("rising", 25), "four times the threshold and doubling daily."),
        (2, Trend("rising", 36), "twice the threshold and doubling every 36 hours."),
        (1_234, Trend("rising", 500), "1,200 times the threshold and doubling every 3 weeks."),
        (1.5, Trend("rising", 0.2), "1.5 times the threshold and doubling every 12 minutes."),
        (1.1, Trend("steady"), "just over the threshold and steady."),
        (-0.2, None, "within the threshold."),
    ],
)
def test_the_sentence_ends_with_how_bad_it_is(multiple, trend, end):
    assert sentence("Hiss", multiple, trend) == f"Hiss; {end}"


@pytest.mark.parametrize("days_before", [0, 1, 13])
@pytest.mark.parametrize("climb", [9, 4, 0.1])
def test_a_score_that_tripled_in_nine_hours_is_rising_whatever_came_before(days_before, climb):
    hours = np.linspace(-24 * days_before - 1, 9, 256)
    multiples = 2 * 3 ** (hours / climb).clip(0, 1) * np.random.default_rng(0).lognormal(0, 0.15, len(hours))
    assert Trend.of(hours, multiples).direction == "rising"


def test_monthly_records_have_a_trend_and_each_counts_for_the_grade():
    months, multiples = 730.0 * np.arange(7), np.geomspace(1.5, 32, 7)
    assert Trend.of(months, multiples) == Trend("rising", pytest.approx(992, rel=0.05))
    assert Trend.of(months[:3], multiples[:3]).direction == "rising"
    assert Trend.of(months[:4], np.array([3, 3.2, 2.9, 3.1])) == Trend("steady")
    assert highest(months, multiples) == pytest.approx(32)
