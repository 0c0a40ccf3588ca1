"""Calibration against scikit-learn, textbook formulas, and risks whose faults are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import d2_brier_score, log_loss

from automed.outcomes.base import HeldOut
from automed.outcomes.classes import Classes, class_predictions
from automed.outcomes.estimation import calibration_checks, difference, estimate
from automed.outcomes.survival import Survival
from automed.reporting.findings import calibration_faults
from automed.statistics.calibration import Events, calibration_curve, net_benefit
from automed.statistics.survival import follow_up

pytestmark = pytest.mark.slow


def simulated(size, stretch=1.0, shift=0.0, seed=0):
    random, rows = np.random.default_rng(seed), np.arange(size)
    scores = random.normal(-1, 1.3, size)
    labels, risks = 1 * (random.random(size) < expit(scores)), expit(stretch * scores + shift)
    return HeldOut(
        Classes([0, 1]),
        rows,
        np.ones(size, int),
        rows,
        class_predictions(labels, np.c_[1 - risks, risks]),
    )


def curve_of(held):
    return calibration_curve(events_of(held), held.groups, held.variance_factor)


def events_of(held):
    (events,) = held.outcome.events(held.predictions).values()
    return events


def faults(held):
    results = SimpleNamespace(estimate=estimate(held), calibration=calibration_checks(held))
    names = SimpleNamespace(titles=list(map(str, held.outcome.names)))
    return " ".join(calibration_faults(held.outcome, names, results, "there"))


def test_the_measures_and_their_errors_are_the_textbooks():
    held = simulated(2000, 1.2, 0.3)
    y, risks = held.predictions.labels, held.predictions.predicted[:, 1]
    found, odds = calibration_checks(held)["1"].estimate, logit(risks)
    assert found == estimate(held, names=list(found))
    logistic = LogisticRegression(C=np.inf, tol=1e-9).fit(odds[:, None], y)
    shift = minimize_scalar(lambda shift: log_loss(y, expit(odds + shift)), (-1, 1)).x
    assert [each.value for each in found.values()] == pytest.approx(
        [d2_brier_score(y, risks), y.mean() / risks.mean(), logistic.coef_[0, 0], shift], rel=1e-4
    )
    X, variances = np.c_[y * 0 + 1, odds], logistic.predict_proba(odds[:, None]).prod(axis=1)
    wald = 1.96 * np.sqrt(np.linalg.inv(X.T * variances @ X)[1, 1])
    slope = found["calibration_slope"]
    assert slope.high - slope.value == pytest.approx(wald, rel=0.1)


def test_copies_of_a_patient_do_not_narrow_an_interval():
    held = simulated(200)
    copied = held.take(np.repeat(held.rows, 3))
    once, thrice = (calibration_checks(each)["1"].estimate for each in (held, copied))
    assert [each.low for each in thrice.values()] == pytest.approx([e.low for e in once.values()])
    assert curve_of(copied).low == pytest.approx(curve_of(held).low, abs=0.02)


@pytest.mark.parametrize(
    ("size", "stretch", "shift", "words"),
    [
        (300, 1, 1, "too high: the mean risk was 0.49, against 0.3"),
        (300, 1, -1, "too low"),
        (300, 2, 1, "too extreme"),
        (300, 0.4, -0.4, "too close together"),
    ],
)
def test_a_fault_is_named(size, stretch, shift, words):
    assert words in faults(simulated(size, stretch, shift))


@pytest.mark.parametrize(("size", "shift"), [(300, 0), (10_000, 0.12), (15, 0.4)])
def test_a_fault_that_is_small_or_unproven_is_not(size, shift):
    assert faults(simulated(size, shift=shift)) == ""


def test_each_of_three_classes_is_checked_alone():
    random, rows = np.random.default_rng(0), np.arange(600)
    risks = random.dirichlet([2, 2, 2], 600)
    labels = np.array([random.choice(3, p=each) for each in risks])
    skewed = risks * [4, 1, 1] / (risks @ [4, 1, 1])[:, None]
    held = HeldOut(Classes([0, 1, 2]), rows, rows * 0 + 1, rows, class_predictions(labels, skewed))
    assert "risks of 0 were too high" in faults(held)
    assert "risks of 2 were too low" in faults(held)


def test_risks_at_a_horizon_are_checked_in_spite_of_censoring():
    random, rows = np.random.default_rng(0), np.arange(3000)
    rates = np.exp(random.normal(-1, 0.8, 3000))
    time, end = random.exponential(1 / rates), random.exponential(2, 3000)
    labels, outcome = follow_up(time < end, np.minimum(time, end)), Survival(["0", "1"], "t", [1.0])

    def held(risks):
        return HeldOut(
            outcome, rows, rows * 0 + 1, rows, outcome.predictions(labels, np.c_[rates, risks])
        )

    true, thresholds = 1 - np.exp(-rates), np.array([0.2, 0.4])
    assert faults(held(true)) == ""
    assert "risks at 1 were too high" in faults(held(expit(logit(true) + 0.7)))
    uncensored = Events(time <= 1, true, np.ones(3000))
    censored = events_of(held(true))
    assert net_benefit(censored, thresholds) == pytest.approx(
        net_benefit(uncensored, thresholds), abs=0.015
    )
    reading = replace(held(true), predictions=outcome.predictions(labels, -rates[:, None]))
    assert calibration_checks(reading) == {}
    assert difference(held(true).take(rows[:200]), reading).sign == 1
    curve = curve_of(held(true))
    assert curve.shares == pytest.approx(curve.risks, abs=0.05)


def test_the_curve_is_a_local_line_with_tricube_weights():
    held = simulated(200, 1.5)
    events = events_of(held)
    curve = curve_of(held)
    for risk, share in zip(curve.risks[5::10], curve.shares[5::10], strict=True):
        distances = np.abs(events.risks - risk)
        weights = (1 - (distances / np.sort(distances)[149]).clip(0, 1) ** 3) ** 3
        line = np.polyfit(events.risks, events.is_case, 1, w=np.sqrt(weights))
        assert share == pytest.approx(np.polyval(line, risk), abs=1e-3)


@pytest.mark.parametrize("risks", [[0.3] * 8, [0.0, 1.0] * 4, [1.0, 0.0] * 4])
def test_constant_or_separating_risks_have_no_slope_but_a_band(risks):
    labels, risks = np.arange(8) % 2, np.array(risks)
    held = replace(simulated(8), predictions=class_predictions(labels, np.c_[1 - risks, risks]))
    figures = calibration_checks(held)["1"].estimate
    assert figures.pop("calibration_slope") is None
    assert np.isfinite([[e.low, e.value, e.high] for e in figures.values()]).all()
    curve = curve_of(held)
    assert (curve.high - curve.low > 0.1).all()


def test_net_benefit_weighs_false_alarms_by_the_odds():
    counts = [65, 22, 225, 590]
    is_case, risks = np.repeat([True, True, False, False], counts), np.repeat([1, 0, 1, 0], counts)
    benefits = net_benefit(Events(is_case, risks, np.ones(902)), np.array([0.1, 0.5]))
    assert benefits == pytest.approx([0.0443, (65 - 225) / 902], abs=5e-5)
