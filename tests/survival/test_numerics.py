"""Against scikit-survival, SciPy and scikit-learn, on data with ties and times of 0."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sksurv import metrics, nonparametric
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

from automed.outcomes.survival import Survival
from automed.statistics import cox
from automed.statistics.survival import (
    censoring_weights,
    follow_up,
    incidence,
    is_case,
    median_follow_up,
)
from automed.steps.hazards import RidgeCox

HORIZONS = [12.0, 36.0]
OUTCOME = Survival([0, 1], horizons=HORIZONS)


def arrays(table):
    labels = follow_up(table["status"] == 1, table["months"], table["status"] == 2)
    return table[["marker", "noise", "weight"]].to_numpy(), labels, labels[["event", "time"]]


@pytest.fixture(scope="module")
def data(simulated):
    X, labels, y = arrays(simulated())
    assert (labels["time"] == 0).any()
    return X, labels, y


@pytest.fixture(scope="module")
def predictions(data):
    X, labels, _ = data
    raw = X[:, :1].round(1)  # With tied scores.
    return OUTCOME.predictions(labels, OUTCOME.calibrate(raw, labels, np.arange(len(X))).apply(raw))


def measured(name, predictions, weights=None):
    return OUTCOME.metrics[name](predictions, weights)[0]


@pytest.mark.parametrize(("alpha", "rows", "noise"), [(0, 160, 0), (5, 160, 0), (30, 40, 60)])
def test_cox_coefficients_equal_the_reference(data, alpha, rows, noise):
    X, _, y = (each[:rows] for each in data)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(rows, noise))])
    expected = CoxPHSurvivalAnalysis(alpha=alpha, tol=1e-12).fit(X, y).coef_
    assert cox.ridge_cox(X, y, alpha) == pytest.approx(expected, abs=1e-6)
    learner = RidgeCox(alpha / X.var(axis=0).sum()).fit(X, y)
    assert learner.coef_ == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("competing", "early"), [(0, 0), (0.03, 1)])
def test_conjugate_gradients_equal_the_exact_steps(simulated, monkeypatch, competing, early):
    X, labels, _ = arrays(simulated(200, competing=competing))
    X = np.hstack([X, np.random.default_rng(1).normal(size=(len(X), 60))])
    exact = cox.ridge_cox(X, labels, 5, early=early)
    monkeypatch.setattr(cox, "_MOST_COLUMNS_TO_SOLVE", 0)
    monkeypatch.setattr(cox, "_MOST_STEPS", 7)  # Wrong second derivatives would need more.
    assert cox.ridge_cox(X, labels, 5, early=early) == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
def test_the_elastic_net_path_equals_the_reference(data, l1_ratio):
    X, _, y = data
    X = np.hstack([X, np.random.default_rng(1).normal(size=(len(X), 20))])
    penalties = cox.highest_penalty(X, y) / l1_ratio * np.array([1.001, 0.5, 0.1])
    reference = CoxnetSurvivalAnalysis(alphas=penalties, l1_ratio=l1_ratio, tol=1e-14).fit(X, y)
    path = np.transpose(list(cox.elastic_net_path(X, y, penalties, l1_ratio, 1e-8)))
    assert not path[:, 0].any()
    assert path == pytest.approx(reference.coef_, abs=1e-4)


def test_metrics_equal_the_reference(data, predictions):
    _, _, y = data
    scores, risks = predictions.predicted[:, 0], predictions.predicted[:, 1:]
    # The reference counts censoring at the time of an event against it, so events come first.
    later = y.copy()
    later["time"] += 1 - 1e-3 * y["event"]
    expected = [
        metrics.concordance_index_censored(y["event"], y["time"], scores)[0],
        metrics.concordance_index_ipcw(y, y, scores, tau=36)[0],
        *metrics.cumulative_dynamic_auc(later, later, scores, np.add(HORIZONS, 1))[0],
        *metrics.brier_score(later, later, 1 - risks, np.add(HORIZONS, 1))[1],
    ]
    names = ["c_index", "uno_c", "auc_12", "auc_36", "brier_12", "brier_36"]
    assert [measured(name, predictions) for name in names] == pytest.approx(expected, abs=1e-12)


def test_a_weight_of_two_counts_a_row_twice(predictions):
    counts = np.random.default_rng(0).integers(1, 4, len(predictions.labels))
    repeated = predictions.take(np.repeat(range(len(counts)), counts))
    weighted = measured("c_index", predictions, counts[None].astype(float))
    assert weighted == pytest.approx(measured("c_index", repeated))


def test_within_sites_a_score_that_only_knows_the_site_is_guessing(predictions):
    sites = (predictions.labels["time"] < 15).astype(int)
    by_site = replace(predictions, predicted=sites[:, None] * 1.0)
    assert measured("c_index", by_site) > 0.7
    assert measured("c_index", replace(by_site, sites=sites)) == pytest.approx(0.5)


def test_risks_are_breslows(data, predictions):
    X, _, y = data
    raw = X[:, :1].round(1)
    curves = CoxPHSurvivalAnalysis().fit(raw, y).predict_survival_function(raw)
    expected = np.array([1 - curve(HORIZONS) for curve in curves])
    assert predictions.predicted[:, 1:] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("factor", [-1, 0])
def test_a_useless_score_keeps_its_order_and_gives_nearly_everyones_risk(data, factor):
    X, labels, _ = data
    raw = factor * X[:, :1]
    scores, _, risks = OUTCOME.calibrate(raw, labels, np.arange(len(X))).apply(raw).T
    assert np.argsort(scores, stable=True).tolist() == np.argsort(raw[:, 0], stable=True).tolist()
    assert risks == pytest.approx(incidence(labels).at(36), abs=0.03)


def test_calibration_and_follow_up_equal_the_references(data, predictions):
    _, labels, y = data
    risks = predictions.predicted[:, 2]
    times, free = nonparametric.kaplan_meier_estimator(y["event"], y["time"])
    observed = 1 - free[times <= 36][-1]
    assert measured("calibration_ratio_36", predictions) == pytest.approx(observed / risks.mean())
    logistic = LogisticRegression(C=np.inf, tol=1e-10).fit(
        logit(risks)[:, None], is_case(labels, 36), censoring_weights(labels, 36)
    )
    assert measured("calibration_slope_36", predictions) == pytest.approx(logistic.coef_[0, 0])
    times, followed = nonparametric.kaplan_meier_estimator(y["event"], y["time"], reverse=True)
    assert median_follow_up(labels) == times[followed <= 0.5][0]


def test_with_a_competing_event_risks_are_cumulative_incidences(simulated):
    table = simulated(3000, competing=0.04)
    X, labels, _ = arrays(table)
    times, curves = nonparametric.cumulative_incidence_competing_risks(
        table["status"].to_numpy(), labels["time"]
    )
    assert incidence(labels).at(times) == pytest.approx(curves[1])
    risks = OUTCOME.calibrate(X[:, :1], labels, np.arange(len(X))).apply(X[:, :1])
    naive = incidence(follow_up(labels["event"], labels["time"])).at(36)
    assert risks[:, 2].mean() == pytest.approx(incidence(labels).at(36), abs=0.01)
    assert naive > risks[:, 2].mean() + 0.15
    predictions = OUTCOME.predictions(labels, risks)
    assert measured("calibration_ratio_36", predictions) == pytest.approx(1, abs=0.02)
    assert measured("calibration_slope_36", predictions) == pytest.approx(1, abs=0.15)


def test_a_cohort_that_ends_before_the_horizon_has_no_figures_there(predictions):
    time = predictions.labels["time"]
    short = follow_up(predictions.labels["event"] & (time < 20), np.minimum(time, 20))
    values = {name: measured(name, replace(predictions, labels=short)) for name in OUTCOME.metrics}
    assert [np.isnan(value) for value in values.values()] == [False] * 8 + [True] * 6


def test_fine_and_gray_equal_r(simulated):
    """From crr and its predict in cmprsk 2.2.12, which treats censoring at tied times otherwise."""
    X, labels, _ = arrays(simulated(200, competing=0.03))
    coefficients = cox.ridge_cox(X, labels, 0)
    assert coefficients == pytest.approx([0.80380, -0.04462, 0.04613], abs=1e-3)
    hazard = cox.PartialLikelihood(labels).hazard(X @ coefficients).at(24)
    risks = 1 - np.exp(-hazard * np.exp(X[:2] @ coefficients))
    assert risks == pytest.approx([0.54654, 0.54239], abs=1e-3)
