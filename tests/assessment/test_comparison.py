from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from automed.outcomes.base import HeldOut
from automed.outcomes.classes import Classes, class_predictions
from automed.outcomes.estimation import difference
from automed.statistics.discrimination import auc_influence
from automed.statistics.intervals import Z


def scored(labels, risks, n_folds=1):
    rows = np.arange(len(labels))
    predictions = class_predictions(labels, np.column_stack([1 - risks, risks]), 0.5)
    return HeldOut(Classes([0, 1]), rows, 1 + rows // 2 % n_folds, rows, predictions)


def two_tests(size, seed, gap=0.0):
    random, labels = np.random.default_rng(seed), np.arange(size) % 2
    shared = labels + random.normal(size=size)
    return labels, *(shared + lead * labels + random.normal(size=size) for lead in (gap, 0))


def error(found):
    return (found.high - found.value) / Z


def test_delong_error_of_hanley_and_mcneils_ratings():
    counts = [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]
    held = scored(np.repeat(np.arange(10) // 5, counts), np.repeat(np.arange(10) % 5, counts) / 4)
    assert held.measure("roc_auc")[0] == pytest.approx(0.8932, abs=5e-5)
    assert np.linalg.norm(
        auc_influence(held.labels == 1, held.predictions.predicted[:, 1], held.groups)
    ) == pytest.approx(0.0307, abs=5e-5)


def test_delong_equals_the_covariance_of_all_pairs():
    labels, *risks = two_tests(61, seed=0, gap=0.5)
    risks = np.round(risks)  # With ties.
    wins = (np.sign(risks[:, labels == 1, None] - risks[:, None, labels == 0]) + 1) / 2
    covariance = np.cov(wins.mean(axis=2)) / 30 + np.cov(wins.mean(axis=1)) / 31
    found = difference(*(scored(labels, each) for each in risks), external=True)
    aucs = [roc_auc_score(labels, each) for each in risks]
    assert found.value == pytest.approx(aucs[0] - aucs[1])
    assert error(found) ** 2 == pytest.approx([1, -1] @ covariance @ [1, -1])


def test_the_bootstrap_agrees_with_delong_and_widens_for_folds():
    labels, *risks = two_tests(400, seed=1, gap=0.5)
    delong = difference(*(scored(labels, each) for each in risks), external=True)
    plain = difference(*(scored(labels, each) for each in risks))
    folded = difference(*(scored(labels, each, n_folds=5) for each in risks))
    assert error(plain) == pytest.approx(error(delong), rel=0.1)
    assert error(folded) > 1.25 * error(plain)


@pytest.mark.parametrize("external", [False, True])
def test_more_rows_of_the_same_patients_add_no_certainty(external):
    labels, *risks = two_tests(80, seed=2)
    once = [scored(labels, each) for each in risks]
    thrice = [HeldOut.join([each] * 3) for each in once]
    assert error(difference(*thrice, external=external)) == pytest.approx(
        error(difference(*once, external=external))
    )


def test_equal_tests_differ_about_one_time_in_twenty():
    trials = (two_tests(100, seed) for seed in range(400))
    found = [difference(scored(y, a), scored(y, b), external=True) for y, a, b in trials]
    assert 0.025 < np.mean([each.p < 0.05 for each in found]) < 0.08


def test_identical_predictions_keep_an_interval():
    labels, risks, _ = two_tests(50, seed=3)
    found = difference(scored(labels, risks), scored(labels, risks))
    assert found.low < found.value == 0 < found.high
    assert (found.p, found.sign) == (1, 0)


def test_only_rows_that_both_scored_count():
    labels, first, second = two_tests(60, seed=4)
    found = difference(scored(labels, first), scored(labels, second).take(np.arange(30)))
    aucs = [roc_auc_score(labels[:30], each[:30]) for each in (first, second)]
    assert found.value == pytest.approx(aucs[0] - aucs[1])
    assert difference(scored(labels, first), scored(labels, second).take(labels == 1)) is None


@pytest.mark.parametrize(("patients", "tested"), [(4, False), (5, True)])
def test_a_handful_of_patients_gets_no_test_and_no_interval_passes_one(patients, tested):
    rows = np.arange(2 * patients)
    labels, ones = rows % 2, np.ones_like(rows)
    right, wrong = (
        HeldOut(Classes([0, 1]), rows, ones, rows, class_predictions(labels, np.eye(2)[called]))
        for called in (labels, 1 - labels)
    )
    lead = difference(right, wrong)
    assert (lead is not None) == tested
    assert not tested or lead.high == 1


def test_against_a_reader_only_the_models_own_variance_is_widened():
    labels, first, second = two_tests(400, seed=5)
    model, reader = scored(labels, first, n_folds=5), scored(labels, second)
    fixed = error(difference(replace(model, inflation=1), reader)) ** 2
    own = np.sum(auc_influence(labels == 1, first, np.arange(len(labels))) ** 2)
    assert error(difference(model, reader)) ** 2 == pytest.approx(fixed + 1.25 * own, rel=0.1)


def test_two_perfect_models_keep_an_interval_in_spite_of_rounding_errors():
    labels = np.arange(20) % 2
    noise = np.random.default_rng(0).random((2, 20)) / 4
    lead = difference(*(scored(labels, labels / 2 + each) for each in noise))
    assert (lead.value, lead.high) == pytest.approx((0, Z / 20))
