import numpy as np
import pytest
from scipy.stats import binomtest, norm

from automed.assessment.nested import with_final_model
from automed.outcomes.base import HeldOut
from automed.outcomes.classes import Classes, class_predictions
from automed.outcomes.estimation import estimate, wilson
from automed.statistics.intervals import patient_weights


def held_out(labels, risks, n_folds=1):
    rows = np.arange(len(labels))
    predictions = class_predictions(labels, np.column_stack([1 - risks, risks]), 0.5)
    return HeldOut(Classes([0, 1]), rows, rows // 2 % n_folds, rows, predictions)


def sample(n, seed=0, auc=0.8):
    labels = np.arange(n) % 2
    noise = np.random.default_rng(seed).normal(size=n)
    return labels, norm.cdf(noise + (labels - 0.5) * np.sqrt(2) * norm.ppf(auc))


def width(interval):
    return interval.high - interval.low


@pytest.mark.parametrize("correct", [0, 31, 40])
def test_wilson_equals_scipys(correct):
    interval = wilson(correct / 40, 40)
    expected = binomtest(correct, 40).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(expected, abs=1e-6)


def test_a_perfect_score_keeps_its_doubt():
    labels = np.arange(40) % 2
    intervals = estimate(held_out(labels, labels.astype(float)))
    shares = ("roc_auc", "average_precision", "accuracy", "specificity", "ppv", "f1", "brier")
    assert all(width(intervals[name]) > 0.07 for name in shares)
    assert intervals["sensitivity"].low == pytest.approx(wilson(1, 20).low)


def test_more_rows_of_the_same_patients_add_no_certainty():
    once = held_out(*sample(60))
    repeated = estimate(once.take(np.tile(np.arange(60), 10)))
    for metric, interval in estimate(once).items():
        assert width(repeated[metric]) == pytest.approx(width(interval))


def test_cross_validation_widens_an_interval():
    single, folded = (estimate(held_out(*sample(400), n))["accuracy"] for n in (1, 5))
    assert width(folded) / width(single) == pytest.approx(1.5, rel=0.02)


def test_auc_is_the_mean_over_folds_whatever_their_scales():
    labels, risks = np.array([0, 1, 0, 1]), np.array([0.1, 0.2, 0.8, 0.9])
    assert held_out(labels, risks, 2).measure("roc_auc")[0] == 1
    assert held_out(labels, risks, 1).measure("roc_auc")[0] == 0.75


def test_ppv_is_undefined_when_nobody_is_called_positive():
    assert estimate(held_out(np.arange(20) % 2, np.full(20, 0.1)))["ppv"] is None


@pytest.mark.parametrize("auc", [0.7, 0.97])
def test_a_test_sets_interval_covers_the_true_auc(auc):
    intervals = [estimate(held_out(*sample(40, seed, auc)))["roc_auc"] for seed in range(100)]
    assert sum(each.low <= auc <= each.high for each in intervals) >= 92
    assert np.mean([width(each) for each in intervals]) < 0.35


@pytest.mark.parametrize(("noise", "low", "high"), [(0.02, 1, 1.02), (3, 2.25, 2.25)])
def test_only_predictions_that_depend_on_the_training_rows_are_widened(noise, low, high):
    labels, risks = sample(400)
    again = norm.cdf(norm.ppf(risks) + noise * np.random.default_rng(1).normal(size=400))
    order = np.arange(400)[::-1]
    final = held_out(labels, again).predictions.take(order)
    assert low <= with_final_model(held_out(labels, risks, 5), order, final, None).inflation <= high


def test_sensitivitys_interval_also_covers_the_final_models_threshold():
    labels, risks = sample(400)
    folds = held_out(labels, risks, 5)
    strict = estimate(with_final_model(folds, folds.rows, folds.predictions, 0.8))
    usual = estimate(with_final_model(folds, folds.rows, folds.predictions, 0.5))
    assert strict["sensitivity"].value == usual["sensitivity"].value
    assert strict["sensitivity"].low < np.mean(risks[labels == 1] >= 0.8) < usual["sensitivity"].low
    assert strict["roc_auc"] == usual["roc_auc"]


def test_the_bootstrap_sees_the_only_case_of_each_fold():
    def fold_means(seed):
        labels, risks = 1 * (np.arange(100) < 10), np.random.default_rng(seed).random(100)
        held = held_out(labels, risks)
        held = HeldOut(Classes([0, 1]), held.rows, held.rows % 10, held.groups, held.predictions)
        return held.measure("roc_auc", patient_weights(held.groups, 100, seed)).var()

    # The true variance is that of the mean of ten draws of a uniform rank among nine controls.
    assert 0.9 < np.mean([fold_means(seed) for seed in range(20)]) / (11 / 1080) < 1.5
