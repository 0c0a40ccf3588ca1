from math import exp, log

import numpy as np
import pandas as pd
import pytest

from automed.statistics.agreement import standardised_difference
from automed.statistics.regression import sample_size_for_classes, sample_size_for_survival


# The sizes are those of the R package pmsampsize, which rounds the largest R² to two decimals.
@pytest.mark.parametrize(
    ("r2", "parameters", "ill", "size"),
    [
        (0.288, 24, 0.174, 668),
        (0.288, 36, 0.174, 1002),
        (0.288, 24, 0.25, 623),
        (0.4, 1, 0.25, 289),
    ],
)
def test_rileys_size_for_two_classes(r2, parameters, ill, size):
    largest = 1 - (ill**ill * (1 - ill) ** (1 - ill)) ** 2
    ours = sample_size_for_classes(parameters, np.array([1 - ill, ill]), r2 / largest)
    assert ours == pytest.approx(size, rel=0.01)


@pytest.mark.parametrize(
    ("r2", "parameters", "rate", "time", "size"),
    [(0.051, 25, 0.065, 2.07, 4286), (0.06, 40, 0.08, 5, 5798), (0.3, 80, 0.03, 5, 2279)],
)
def test_rileys_size_for_survival(r2, parameters, rate, time, size):
    share = rate * time
    largest = 1 - exp(2 * share * (log(share) - 1))
    assert sample_size_for_survival(parameters, share, r2 / largest) == pytest.approx(
        size, rel=0.01
    )


def test_the_size_for_survival_has_no_floor_from_the_overall_risk():
    assert 10 * sample_size_for_survival(1, 0.4, 0.15) == pytest.approx(
        sample_size_for_survival(10, 0.4, 0.15), abs=10
    )


def test_of_three_classes_the_rarest_pair_decides():
    pair = sample_size_for_classes(10, np.array([0.5, 0.5]), 0.15)
    assert sample_size_for_classes(10, np.array([0.8, 0.1, 0.1]), 0.15) == pytest.approx(
        5 * pair, abs=5
    )


def levels(*counts):
    return pd.Series(np.repeat(list("abc")[: len(counts)], counts))


def test_standardised_differences_of_categories():
    assert standardised_difference(levels(30, 70), levels(5, 5)) == pytest.approx(0.2 / 0.23**0.5)
    gap, spread = np.array([0.3, 0]), np.array([[0.205, -0.105], [-0.105, 0.21]])
    expected = np.sqrt(gap @ np.linalg.solve(spread, gap))
    assert standardised_difference(levels(5, 3, 2), levels(2, 3, 5)) == pytest.approx(expected)
    assert standardised_difference(levels(5), levels(9)) == 0
    assert standardised_difference(levels(5, 0), levels(0, 5)) is None
