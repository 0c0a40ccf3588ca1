import numpy as np
import pytest
from scipy.stats.contingency import odds_ratio

from automed.selection import LassoSelector
from automed.statistics.regression import logistic_ratios

ONE = np.ones(1)


def test_one_factor_gets_woolfs_interval_however_often_a_patient_is_repeated():
    counts = np.array([[300, 200], [150, 350]])
    is_exposed, is_case = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], counts.ravel(), axis=1)
    woolf = odds_ratio(counts, kind="sample")
    expected = woolf.statistic, *woolf.confidence_interval()
    for rows in (np.arange(1000), np.arange(3000) // 3):
        ratios = logistic_ratios(2.0 * is_exposed[rows, None] - 1, is_case[rows], rows)
        assert np.exp(ratios.interval(2 * ONE, 1)) == pytest.approx(expected, rel=0.002)


def test_classes_that_separate_get_a_finite_interval():
    labels = np.arange(40) % 2
    ratios = logistic_ratios(2.0 * labels[:, None] - 1, labels, np.arange(40))
    assert 0 < ratios.interval(ONE, 1)[1] < ratios.interval(ONE, 1)[2] < 10


def test_noise_that_was_selected_looks_significant_only_by_ordinary_intervals():
    random, alarms = np.random.default_rng(0), []
    for _ in range(20):
        X, labels = random.normal(size=(100, 200)), np.arange(100) % 2
        chosen = LassoSelector(k=2).fit(X, labels).selected_
        ratios = logistic_ratios(X[:, chosen], labels, np.arange(100))
        limits = [[ratios.interval(unit, count)[1:] for count in (1, 200)] for unit in np.eye(2)]
        alarms += list(np.prod(limits, axis=2) > 0)
    ordinary, adjusted = np.mean(alarms, axis=0)
    assert ordinary > 0.7 and adjusted <= 0.05
