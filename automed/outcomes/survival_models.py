"""Learners of a time to event behind one interface, and from their scores to risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from automed.statistics.cox import PartialLikelihood, positive_slope
from automed.statistics.survival import (
    as_if_followed,
    has_competing,
    martingale_residuals,
    without_competing,
)


def as_modelled(labels: np.ndarray, by_incidence: bool) -> np.ndarray:
    """A stored search without ``by_incidence`` took competing events for censoring."""
    if by_incidence or not has_competing(labels):
        return labels
    return without_competing(labels)


@dataclass(frozen=True)
class RiskScorer:
    """A fitted learner that predicts one column, in which higher means an earlier event.

    A scikit-learn regressor learns the martingale residuals. Any other model gets the event and
    the time, as those of scikit-survival do.
    """

    model: Any

    @classmethod
    def fit(cls, model: Any, X: np.ndarray, labels: np.ndarray) -> Self:
        from sklearn.base import ClassifierMixin, RegressorMixin  # Slow to import.
        from sklearn.pipeline import Pipeline

        last = model
        while isinstance(last, Pipeline):
            last = last[-1]
        if isinstance(last, ClassifierMixin):
            raise TypeError(f"{type(last).__name__} is a classifier. Give a regressor instead.")
        if isinstance(last, RegressorMixin):
            return cls(model.fit(X, martingale_residuals(labels)))
        if getattr(last, "takes_competing", False):
            return cls(model.fit(X, labels))
        if has_competing(labels):
            labels = as_if_followed(labels)
        return cls(model.fit(X, labels[["event", "time"]]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.reshape(self.model.predict(X), (len(X), 1)).astype(float)


@dataclass(frozen=True)
class LogHazards:
    """Scores are stacked as they are, once they have the same spread."""

    def spreads(self, predicted: np.ndarray) -> np.ndarray:
        spreads = predicted.std(axis=(1, 2), dtype=float)
        return np.where(spreads > 1e-9, spreads, 1.0)

    def scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.astype(float)

    def distinct(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def predicted(self, scores: np.ndarray) -> np.ndarray:
        return scores


LOG_HAZARDS = LogHazards()


@dataclass(frozen=True)
class AbsoluteRisks:
    """Gives a column with the calibrated score, then one with each horizon's risk.

    The score is ``slope * (raw - centre)``, from a Cox model of the raw score. The risk is
    ``1 - exp(-hazard * exp(power * score))``. With competing events both come from Fine and Gray's
    model (1999), so that the risk is a cumulative incidence. ``power`` is 1, unless the score is
    cause-specific.
    """

    centre: float
    slope: float
    power: float
    hazards: np.ndarray

    @classmethod
    def fit(
        cls,
        predicted: np.ndarray,
        labels: np.ndarray,
        horizons: Sequence[float],
        by_incidence: bool,
    ) -> Self:
        raw = predicted[:, 0].astype(float)
        centre = float(raw.mean())
        spread = float(raw.std()) or 1.0
        standard = (raw - centre) / spread
        cox = PartialLikelihood(as_modelled(labels, by_incidence))
        slope = absolute = positive_slope(lambda value: cox.value(value * standard))
        subdistribution = PartialLikelihood(labels)
        if has_competing(labels) and not by_incidence:
            absolute = positive_slope(lambda value: subdistribution.value(value * standard))
        hazards = subdistribution.hazard(absolute * standard).at(horizons)
        return cls(centre, slope / spread, absolute / slope, hazards)

    @property
    def n_columns(self) -> int:
        return 1 + len(self.hazards)

    def apply(self, predicted: np.ndarray) -> np.ndarray:
        scores = self.slope * (predicted[:, :1].astype(float) - self.centre)
        relative = np.exp(np.minimum(self.power * scores, 50))
        return np.hstack([scores, -np.expm1(-self.hazards * relative)])


@dataclass(frozen=True)
class HazardUpdate:
    """Recalibration of a finished model: a new baseline hazard and, if asked, a new slope.

    References
    ----------
    van Houwelingen, "Validation, calibration, revision and combination of prognostic survival
    models", Stat Med 19:3401-3415, 2000.
    """

    slope: float
    hazards: np.ndarray

    @classmethod
    def fit(
        cls, predicted: np.ndarray, labels: np.ndarray, horizons: Sequence[float], with_slope: bool
    ) -> Self:
        scores = _log_hazards(predicted)
        subdistribution = PartialLikelihood(labels)
        slope = 1.0
        if with_slope:
            slope = positive_slope(lambda value: subdistribution.value(value * scores))
        return cls(slope, subdistribution.hazard(slope * scores).at(horizons))

    def apply(self, predicted: np.ndarray) -> np.ndarray:
        relative = np.exp(self.slope * _log_hazards(predicted))[:, None]
        return np.hstack([self.slope * predicted[:, :1], -np.expm1(-self.hazards * relative)])

    def moved(self, threshold: float) -> float:
        return self.slope * threshold

    def __str__(self) -> str:
        return f"a new baseline hazard, and the risk score times {self.slope:.4f}"


def _log_hazards(predicted: np.ndarray) -> np.ndarray:
    """The logarithm of the cumulative hazard by the last horizon."""
    return np.log(-np.log1p(-predicted[:, -1].clip(1e-15, 1 - 1e-15)))
