"""Classifiers behind one interface, the scale for stacking them, and their calibration."""

import inspect
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_softmax, softmax

_FLOOR = 1e-4
_TINY = 1e-15
_LEAST_SLOPE, _MOST_SLOPE = 0.05, 5.0


def from_shares(shares: np.ndarray) -> np.ndarray:
    """A column for each class, if there is only that of the positive one."""
    if shares.shape[1] == 1:
        return np.concatenate([1 - shares, shares], axis=1)
    return shares


def from_scores(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-odds: one column for two classes, or one for each class."""
    if scores.shape[1] == 1:
        return from_shares(expit(scores))
    return softmax(scores, axis=1)


def log_scores(probabilities: np.ndarray, floor: float) -> np.ndarray:
    """Logarithms, centred over the classes. ``floor`` limits the weight of 0 and 1."""
    logarithms = np.log(probabilities.astype(float) + floor)
    return logarithms - logarithms.mean(axis=-1, keepdims=True)


@dataclass(frozen=True)
class LogOdds:
    """The scale on which classifiers are stacked."""

    floor: float = 0.02

    def spreads(self, predicted: np.ndarray) -> np.ndarray:
        return self.scores(predicted).std(axis=1).mean(axis=1) + self.floor

    def scores(self, predicted: np.ndarray) -> np.ndarray:
        return log_scores(predicted, self.floor)

    def distinct(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[2] == 2:
            return scores[:, :, 1:]
        return scores

    def predicted(self, scores: np.ndarray) -> np.ndarray:
        return from_scores(scores)


LOG_ODDS = LogOdds()


@dataclass(frozen=True)
class Classifier:
    """Any fitted classifier, giving a probability for each of the study's classes."""

    model: Any
    seen: np.ndarray  # For each class, whether the training rows had it.
    prior_shift: np.ndarray | float

    @classmethod
    def fit(
        cls,
        model: Any,
        X: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        class_weights: np.ndarray | None = None,
    ) -> Self:
        classes, labels = np.unique(y, return_inverse=True)
        seen = np.bincount(classes, minlength=n_classes) > 0
        if class_weights is None:
            return cls(model.fit(X, labels), seen, 1.0)
        if "sample_weight" in inspect.signature(model.fit).parameters:
            return cls(model.fit(X, labels, sample_weight=class_weights[y]), seen, 1.0)
        return cls(model.fit(X, labels), seen, class_weights[classes])

    def predict(self, X: np.ndarray) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            of_seen = self.model.predict_proba(X)
        else:
            of_seen = from_scores(self.model.decision_function(X).reshape(len(X), -1))
        probabilities = np.zeros((len(X), len(self.seen)))
        probabilities[:, self.seen] = of_seen * self.prior_shift
        return probabilities.clip(0) / probabilities.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class LinearClassifier:
    """What a stored model keeps of scikit-learn's logistic regression."""

    coef_: np.ndarray
    intercept_: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_scores(X @ self.coef_.T + self.intercept_)


@dataclass(frozen=True)
class Calibration:
    """Platt's sigmoid, or its softmax form. It always rises, so it never reverses a ranking.

    The calibrated probabilities are ``softmax(slope * log_scores + offsets)``, fitted by maximum
    likelihood.

    References
    ----------
    Platt, "Probabilistic outputs for support vector machines and comparisons to regularized
    likelihood methods", Advances in Large Margin Classifiers, 1999.
    """

    slope: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, probabilities: np.ndarray, labels: np.ndarray) -> Self:
        n_classes = probabilities.shape[1]
        # Platt's softened labels keep the slope finite when the classes separate perfectly.
        doubt = 1 / (np.bincount(labels)[labels, None] + n_classes)
        targets = np.eye(n_classes)[labels] * (1 - n_classes * doubt) + doubt
        # With free offsets, a class that is absent from these rows could never be predicted.
        has_offsets = len(np.unique(labels)) == n_classes
        scores = log_scores(probabilities, _FLOOR)
        return cls(*_slope_and_offsets(scores, targets, (_LEAST_SLOPE, None), has_offsets))

    @property
    def n_columns(self) -> int:
        return len(self.offsets)

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.slope * log_scores(probabilities, _FLOOR) + self.offsets, axis=1)


def _slope_and_offsets(
    scores: np.ndarray, targets: np.ndarray, slopes: tuple[float, float | None], has_offsets: bool
) -> tuple[float, np.ndarray]:
    """The maximum likelihood fit of ``softmax(slope * scores + offsets)``, within ``slopes``."""
    from scipy.optimize import minimize  # Slow to import, and needed only in a worker.

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logarithms = log_softmax(values[0] * scores + values[1:], axis=1)
        errors = np.exp(logarithms) - targets
        return -np.sum(targets * logarithms), np.r_[np.sum(errors * scores), errors.sum(axis=0)]

    offset: tuple[float | None, float | None] = (0, 0)
    if has_offsets:
        offset = (None, None)
    n_classes = scores.shape[1]
    bounds = [slopes, *[offset] * n_classes]
    best = minimize(loss, np.r_[1, np.zeros(n_classes)], jac=True, bounds=bounds).x
    return float(best[0]), best[1:]


@dataclass(frozen=True)
class OddsUpdate:
    """Logistic recalibration of a finished model: a new intercept and, if asked, a new slope.

    References
    ----------
    Steyerberg et al., "Validation and updating of predictive logistic regression models", Stat Med
    23:2567-2586, 2004.
    """

    slope: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, probabilities: np.ndarray, labels: np.ndarray, with_slope: bool) -> Self:
        slopes = (1.0, 1.0)
        if with_slope:
            slopes = (_LEAST_SLOPE, _MOST_SLOPE)
        targets = np.eye(probabilities.shape[1])[labels]
        return cls(*_slope_and_offsets(log_scores(probabilities, _TINY), targets, slopes, True))

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.slope * log_scores(probabilities, _TINY) + self.offsets, axis=1)

    def moved(self, threshold: float) -> float:
        return float(self.apply(from_shares(np.array([[threshold]])))[0, 1])

    def __str__(self) -> str:
        if len(self.offsets) == 2:
            shift = self.offsets[1] - self.offsets[0]
            return f"new log-odds = {shift:.4f} + {self.slope:.4f} * old log-odds"
        shifts = ", ".join(f"{each:.4f}" for each in self.offsets - self.offsets[0])
        return f"each class's log-risk times {self.slope:.4f}, plus in turn {shifts}"


@dataclass(frozen=True)
class Logistic:
    """The link of a signature: from its log-odds to each class's probability."""

    n_columns: int = 2

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return from_scores(scores)
