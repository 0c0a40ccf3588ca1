"""How well the risks of an event agree with what happened, and what acting on them is worth.

The measures take :class:`Events` and weights of shape (n_weightings, n_rows), and return an array
of shape (n_weightings,). Ties need no special treatment.

References
----------
Van Calster et al., "Calibration: the Achilles heel of predictive analytics", BMC Med 17:230, 2019.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from automed.statistics.intervals import ratio, wilson_ends

LOESS_SPAN = 0.75  # R's default.
_CURVE_POINTS = 60
_MOST_OF_ONE_PATIENT = 0.15  # How far one patient's outcome may move the curve.
_MOST_STEPS = 50
_LEAST_SPREAD = 1e-9


@dataclass(frozen=True)
class Events:
    """Whether each row had one event, such as a class, and its predicted risk of that event.

    ``censoring_weights`` are 1 for a diagnosis, and 0 where the outcome is unknown. ``when`` is
    the end of a title, such as " at 365".
    """

    is_case: np.ndarray
    risks: np.ndarray
    censoring_weights: np.ndarray
    when: str = ""

    @property
    def is_known(self) -> np.ndarray:
        return self.censoring_weights > 0

    @property
    def are_mixed(self) -> bool:
        """Whether there are predicted risks, and both cases and controls."""
        return len(np.unique(self.is_case[self.is_known])) == 2 and not np.isnan(self.risks).any()

    @property
    def log_odds(self) -> np.ndarray:
        return logit(self.risks.astype(float).clip(1e-9, 1 - 1e-9))


def observed_share(events: Events, weights: np.ndarray) -> np.ndarray:
    """The share of cases, weighted for censoring."""
    cases = weights @ (events.censoring_weights * events.is_case)
    return ratio(cases, weights @ events.censoring_weights)


def mean_risk(events: Events, weights: np.ndarray) -> np.ndarray:
    """The mean predicted risk of all rows, censored or not."""
    return weights @ events.risks / weights.sum(axis=1)


def observed_to_expected(events: Events, weights: np.ndarray) -> np.ndarray:
    """The share of cases over the mean risk. It is 1 if the risks are right on average."""
    return observed_share(events, weights) / mean_risk(events, weights).clip(1e-9)


def scaled_brier(events: Events, weights: np.ndarray) -> np.ndarray:
    """1 minus the Brier score divided by that of predicting the share of cases for every row.

    References
    ----------
    Kattan and Gerds, "The index of prediction accuracy", Diagn Progn Res 2:7, 2018.
    """
    errors = events.censoring_weights * (events.is_case - events.risks) ** 2
    brier = weights @ errors / (weights @ events.censoring_weights)
    share = observed_share(events, weights)
    return 1 - brier / (share * (1 - share))


def calibration_intercept(events: Events, weights: np.ndarray) -> np.ndarray:
    """The shift in log-odds that makes the expected cases equal the observed ones.

    It is the intercept of a logistic regression with the log-odds as an offset. It is exact for
    the mean of the weightings, and each weighting gets one Newton step from there.

    References
    ----------
    Cox, "Two further applications of a model for binary regression", Biometrika 45:562-565, 1958.
    """
    from scipy.optimize import brentq  # Slow to import, and not needed to predict.

    log_odds = events.log_odds
    mean_weights = weights.mean(axis=0) * events.censoring_weights
    shift = brentq(lambda shift: mean_weights @ (events.is_case - expit(log_odds + shift)), -60, 60)
    fitted = expit(log_odds + shift)
    information = max(mean_weights @ (fitted * (1 - fitted)), 1e-9)
    return shift + weights @ (events.censoring_weights * (events.is_case - fitted)) / information


def calibration_slope(events: Events, weights: np.ndarray) -> np.ndarray:
    """The slope of a logistic regression of the event on the log-odds of the risk.

    Below 1, the risks are too extreme. It is fitted as :func:`calibration_intercept` is, and has
    the same source. It is NaN if the risks separate the cases from the controls.
    """
    log_odds = events.log_odds
    cases = log_odds[events.is_case & events.is_known]
    controls = log_odds[~events.is_case & events.is_known]
    if cases.min() >= controls.max() or cases.max() <= controls.min():
        return np.full(len(weights), np.nan)
    X = np.column_stack([np.ones(len(log_odds)), log_odds - log_odds.mean()])
    mean_weights = weights.mean(axis=0)
    coefficients = np.zeros(2)
    for _ in range(_MOST_STEPS):
        fitted = expit(X @ coefficients)
        curvature = mean_weights * events.censoring_weights * fitted * (1 - fitted)
        errors = events.censoring_weights * (events.is_case - fitted)
        influence = (X * errors[:, None]) @ np.linalg.pinv(X.T * curvature @ X)
        step = mean_weights @ influence
        if np.abs(step).max() < 1e-8:
            break
        coefficients += step
    return coefficients[1] + weights @ influence[:, 1]


def evened(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The predictions of several folds' models, each brought to the mean and spread of all.

    A fold whose rows hide the signal gets the boldest model, since the other rows show it best.
    So where the signal is weak, the slope of all folds together is lower than the final model's.

    Examples
    --------
    >>> evened(np.array([0.0, 2, 0, 14]), np.array([1, 1, 2, 2])).tolist()
    [-1.0, 9.0, -1.0, 9.0]
    """
    _, fold, sizes = np.unique(folds, return_inverse=True, return_counts=True)
    centred = values - (np.bincount(fold, values) / sizes)[fold]
    spreads = np.sqrt(np.bincount(fold, centred**2) / sizes)[fold]
    return values.mean() + centred * (centred.std() / spreads.clip(_LEAST_SPREAD))


def evened_slope(events: Events, weights: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The calibration slope of the :func:`evened` log-odds."""
    return calibration_slope(replace(events, risks=expit(evened(events.log_odds, folds))), weights)


def net_benefit(events: Events, thresholds: np.ndarray) -> np.ndarray:
    """True positives per row, less false positives per row weighted by the threshold's odds.

    A risk equal to the threshold is positive.

    Returns
    -------
    ndarray of shape (n_thresholds,)

    References
    ----------
    Vickers and Elkin, "Decision curve analysis", Med Decis Making 26:565-574, 2006.
    """
    is_positive = events.risks >= thresholds[:, None]
    shares = events.censoring_weights / events.censoring_weights.sum()
    true_positives = is_positive @ (shares * events.is_case)
    false_positives = is_positive @ (shares * ~events.is_case)
    return true_positives - false_positives * thresholds / (1 - thresholds)


class SmoothCurve(NamedTuple):
    """Risks from the 1st to the 99th percentile, the share of cases there, and the band's ends."""

    risks: np.ndarray
    shares: np.ndarray
    low: np.ndarray
    high: np.ndarray


def calibration_curve(events: Events, groups: np.ndarray, inflation: float) -> SmoothCurve:
    """The share of cases as a smooth function of the risk: loess of degree 1.

    The band is Wilson's pointwise 95% interval, at the number of patients behind each point.
    Risks at which one patient would decide the curve are left out.

    Parameters
    ----------
    groups : ndarray of shape (n_rows,)
        Each row's patient.
    inflation : float
        The factor by which cross-validation raises a variance.

    Returns
    -------
    SmoothCurve

    References
    ----------
    Austin and Steyerberg, "Graphical assessment of internal and external calibration of logistic
    regression models by using loess smoothers", Stat Med 33:517-535, 2014.
    """
    is_known = events.is_known
    risks = events.risks[is_known].astype(float)
    points = []
    heaviest = []
    for risk in np.linspace(np.quantile(risks, 0.01), np.quantile(risks, 0.99), _CURVE_POINTS):
        weights = _loess_weights(risks - risk, events.censoring_weights[is_known])
        share = float(np.clip(weights @ events.is_case[is_known], 0, 1))
        by_patient = np.bincount(groups[is_known], weights)
        heaviest.append(np.abs(by_patient).max())
        patients = 1 / np.sum(by_patient**2)
        points.append((risk, share, *wilson_ends(share, patients / inflation)))
    # In a very small cohort every point is such, and the steadiest stay.
    is_steady = np.array(heaviest) <= max(_MOST_OF_ONE_PATIENT, 1.5 * min(heaviest))
    return SmoothCurve(*np.transpose(points)[:, is_steady])


def _loess_weights(offsets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's weight in the value, at offset 0, of a local linear regression."""
    distances = np.abs(offsets)
    radius = np.sort(distances)[max(int(LOESS_SPAN * len(offsets)) - 1, 0)]
    # Rows at exactly that distance keep a little weight, as there may be no nearer ones.
    tricube = weights * (1 - (distances / (radius * 1.0001 + 1e-12)).clip(0, 1) ** 3) ** 3
    tricube /= tricube.sum()
    centre = tricube @ offsets
    variance = tricube @ (offsets - centre) ** 2
    if variance <= 1e-12:
        return tricube
    return tricube * (1 - centre * (offsets - centre) / variance)
