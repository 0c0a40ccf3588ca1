import numpy as np
import pytest
from scipy.special import expit

from automed.errors import InputError
from automed.outcomes.class_models import Calibration
from automed.outcomes.threshold import ThresholdRule


def two_columns(risk):
    return np.column_stack([1 - np.array(risk), risk])


def test_calibration_recovers_the_true_risk_from_a_timid_model():
    random = np.random.default_rng(0)
    log_odds = random.normal(-1, 2, size=20_000)
    labels = (random.random(20_000) < expit(log_odds)).astype(int)
    timid = two_columns(expit(log_odds / 4 + 0.3))
    calibrated = Calibration.fit(timid, labels).apply(timid)[:, 1]
    assert np.abs(calibrated - expit(log_odds)).max() < 0.02


def test_calibration_never_turns_a_ranking_round():
    backwards = two_columns(np.linspace(0.1, 0.9, 20))
    calibrated = Calibration.fit(backwards, np.repeat([1, 0], 10)).apply(backwards)
    assert (np.diff(calibrated[:, 1]) > 0).all()


@pytest.mark.parametrize(
    ("rule", "threshold"),
    [
        *[("Youden", 0.6), ("0,3", 0.3), ("sensitivity=1", 0.15), ("sensitivity = 0.5", 0.75)],
        *[("specificity=0.9", 0.6), ("Specificity=0.75", 0.45), ("specificity=0.25", 0.15)],
    ],
)
def test_threshold_rules(rule, threshold):
    risks = two_columns([0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.8, 0.9])
    labels = np.array([0, 1, 0, 0, 0, 1, 1, 1])
    assert ThresholdRule.parse(rule).choose(risks, labels) == pytest.approx(threshold)


@pytest.mark.parametrize("rule", ["best", "95", "sensitivity=95", "ppv=0.9", "-0.1", "nan", ""])
def test_an_unclear_threshold_is_refused(rule):
    with pytest.raises(InputError, match="--threshold"):
        ThresholdRule.parse(rule)
