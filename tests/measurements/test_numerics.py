"""Against scikit-learn, SciPy, and figures from statsmodels."""

import numpy as np
import pytest
from scipy.stats import linregress, somersd
from sklearn import linear_model, metrics

from automed.outcomes.continuous import Continuous
from automed.outcomes.continuous_models import PredictionIntervals, Regressor
from automed.outcomes.ordinal import Ordinal
from automed.statistics.concordance import grade_concordance
from automed.statistics.grades import proportional_odds
from automed.statistics.measurements import conformal_quantile, r_squared
from automed.steps import regressors

ROWS = np.arange(200)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
Y = X[:, 0] + X[:, 1] + RANDOM.normal(size=200)
GRADES = np.digitize(Y, [-1, 0, 2])
WEIGHTS = RANDOM.integers(1, 4, (1, 200))


def test_the_metrics_of_a_measurement_equal_the_references():
    outcome = Continuous([])
    predictions = outcome.predictions(Y, 0.5 + X[:, :1])
    observed, predicted = np.repeat([Y, 0.5 + X[:, 0]], WEIGHTS[0], axis=1)
    expected = {
        "r2": metrics.r2_score(observed, predicted),
        "rmse": metrics.root_mean_squared_error(observed, predicted),
        "mae": metrics.mean_absolute_error(observed, predicted),
        "calibration_slope": linregress(predicted, observed).slope,
        "bias": np.mean(predicted - observed),
    }
    found = {name: outcome.metrics[name](predictions, WEIGHTS)[0] for name in expected}
    assert found == pytest.approx(expected)


def test_the_metrics_of_grades_equal_the_references():
    outcome = Ordinal([0, 1, 2, 3])
    raw = X[:, :1].round(1)
    predictions = outcome.predictions(GRADES, outcome.calibrate(raw, GRADES, ROWS).apply(raw))
    grades, scores, classes = np.repeat(
        [GRADES, raw[:, 0], predictions.predicted_classes], WEIGHTS[0], 1
    )
    expected = {
        "c_index": (1 + somersd(grades, scores).statistic) / 2,
        "weighted_kappa": metrics.cohen_kappa_score(grades, classes, weights="quadratic"),
        "auc_cut_2": metrics.roc_auc_score(grades >= 2, scores),
    }
    found = {name: outcome.metrics[name](predictions, WEIGHTS)[0] for name in expected}
    assert found == pytest.approx(expected)


def test_knowing_only_the_site_earns_nothing():
    sites = ROWS % 3
    assert r_squared(Y + 9 * sites, 9.0 * sites, WEIGHTS)[0] > 0.9
    assert r_squared(Y + 9 * sites, 9.0 * sites, WEIGHTS, sites) == pytest.approx(0)
    assert grade_concordance(GRADES + sites, 1.0 * sites, WEIGHTS, sites) == pytest.approx(0.5)


def test_proportional_odds_equal_those_of_statsmodels():
    """From OrderedModel(GRADES, X, distr="logit")."""
    fitted = proportional_odds(X, GRADES, 0)
    assert fitted.coefficients == pytest.approx([1.69632, 1.65842, 0.16779], abs=1e-4)
    assert fitted.cuts == pytest.approx([-1.77201, 0.23438, 3.96123], abs=1e-4)
    assert np.sqrt(np.diag(fitted.covariance)) == pytest.approx(
        [0.19747, 0.20342, 0.14926], abs=1e-4
    )


@pytest.mark.parametrize("rows", [200, 2])
def test_ridge_equals_scikit_learns_with_more_rows_or_more_columns(rows):
    x, y = X[:rows], Y[:rows]
    expected = linear_model.Ridge(2 * x.var(axis=0).sum()).fit(x, y).predict(X)
    assert regressors.Ridge(penalty=2).fit(x, y).predict(X) == pytest.approx(expected, abs=1e-6)


def test_the_elastic_net_equals_scikit_learns():
    highest = np.abs((Y - Y.mean()) @ X).max() / len(X) / 0.5
    expected = linear_model.ElasticNet(0.2 * highest).fit(X, Y).coef_
    assert regressors.ElasticNet(penalty=0.2).fit(X, Y).coef_ == pytest.approx(expected, abs=1e-3)


def test_a_transformed_target_is_predicted_by_its_mean_in_its_own_units():
    random = np.random.default_rng(1)
    x = random.normal(size=(4000, 1))
    y = np.exp(x[:, 0] + 0.7 * random.normal(size=4000))
    fitted = Regressor.fit(regressors.Ridge(transform_target=True), x, y)
    at = np.array([[-1.0], [1.0]])
    assert fitted.predict(at) == pytest.approx(np.exp(at + 0.7**2 / 2), rel=0.06)


def test_intervals_hold_nine_in_ten_where_errors_grow_with_the_prediction():
    random = np.random.default_rng(2)
    raw = random.uniform(10, 100, (2, 3000, 1))
    known, new = raw[..., 0] * (1 + 0.2 * random.normal(size=(2, 3000)))
    _, low, high = PredictionIntervals.fit(raw[0], known, np.arange(3000)).apply(raw[1]).T
    is_inside = (low <= new) & (new <= high)
    for half in (raw[1, :, 0] < 55, raw[1, :, 0] >= 55):
        assert is_inside[half].mean() == pytest.approx(0.9, abs=0.03)


def test_a_patient_with_many_rows_counts_once_in_the_interval():
    errors = np.r_[np.arange(1.0, 20), np.ones(500)]
    assert conformal_quantile(errors, np.r_[np.arange(19), np.zeros(500, int)], 0.9) == 18
