"""Learners of a measurement behind one interface, their calibration, and prediction intervals."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from automed.statistics.measurements import conformal_quantile

COVERAGE = 0.9

_SKEWED = 0.75
_POWERS = (0.5, 0.0)
_SMEARING_POINTS = 16
_SLOPE_PRIOR_SD = 0.2  # Around 1. Held-out predictions are seldom further off.
_LEAST_SLOPE = 0.05
_WIDENING_ERRORS = 3  # The evidence, in standard errors, that errors grow with the prediction.
_NARROWEST = 0.25  # A half-width, as a share of the average one.


@dataclass(frozen=True)
class TargetScale:
    """Box and Cox's transformation of ``values + shift``, standardised.

    ``highest`` is the largest transformed value in training, which a logarithm must not pass.

    References
    ----------
    Box and Cox, "An analysis of transformations", J R Stat Soc B 26:211-252, 1964.
    """

    shift: float = 0.0
    power: float = 1.0
    centre: float = 0.0
    spread: float = 1.0
    highest: float = np.inf

    @classmethod
    def fit(cls, values: np.ndarray, may_transform: bool) -> Self:
        """A target with a long upper tail gets a root or a logarithm, whichever evens it most."""
        scale = cls()
        if may_transform and _skewness(values) > _SKEWED:
            shift = 0.0
            if values.min() <= 0:
                shift = np.quantile(values[values > values.min()], 0.1) - 2 * values.min()
            options = [cls(float(shift), power) for power in _POWERS]
            scale = min(options, key=lambda each: abs(_skewness(each.apply(values))))
        changed = scale.apply(values)
        spread = float(changed.std()) or 1.0
        return replace(
            scale, centre=float(changed.mean()), spread=spread, highest=float(changed.max())
        )

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.power == 0:
            return (np.log(values + self.shift) - self.centre) / self.spread
        return ((values + self.shift) ** self.power - self.centre) / self.spread

    def undo(self, standard: np.ndarray) -> np.ndarray:
        changed = self.centre + self.spread * standard
        if self.power == 1:
            return changed
        changed = np.minimum(changed, self.highest)
        if self.power == 0:
            return np.exp(changed) - self.shift
        return changed.clip(0) ** (1 / self.power) - self.shift


def _skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float(np.mean(centred**3) / (centred.std() ** 3 or 1))


@dataclass(frozen=True)
class Regressor:
    """Any fitted regressor, which predicts one column in the target's own units.

    A built-in one learns the target on a ``scale``, and a user's own gets it as it is. Undoing a
    transformation gives a median, so the mean is taken over some ``residuals``.

    References
    ----------
    Duan, "Smearing estimate: a nonparametric retransformation method", JASA 78:605-610, 1983.
    """

    model: Any
    scale: TargetScale
    residuals: np.ndarray

    @classmethod
    def fit(cls, model: Any, X: np.ndarray, values: np.ndarray) -> Self:
        from sklearn.base import is_classifier  # Slow to import.

        if hasattr(model, "__sklearn_tags__") and is_classifier(model):
            raise TypeError(f"{type(model).__name__} is a classifier. Give a regressor instead.")
        scale = TargetScale()
        if hasattr(model, "transform_target"):
            scale = TargetScale.fit(values, model.transform_target)
        model.fit(X, scale.apply(values))
        residuals = np.zeros(1)
        if scale.power != 1:
            shares = (np.arange(_SMEARING_POINTS) + 0.5) / _SMEARING_POINTS
            residuals = np.quantile(scale.apply(values) - np.ravel(model.predict(X)), shares)
        return cls(model, scale, residuals)

    def predict(self, X: np.ndarray) -> np.ndarray:
        standard = np.reshape(self.model.predict(X), (len(X), 1)).astype(float)
        return self.scale.undo(standard + self.residuals).mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class OwnUnits:
    """Predictions are stacked as they are."""

    def spreads(self, predicted: np.ndarray) -> np.ndarray:
        return np.ones(len(predicted))

    def scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.astype(float)

    def distinct(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def predicted(self, scores: np.ndarray) -> np.ndarray:
        return scores


@dataclass(frozen=True)
class PredictionIntervals:
    """Gives a column with the calibrated prediction, and two with the ends of its 90% interval.

    The prediction is ``intercept + slope * raw``. The half-width is ``half_width + widening *
    prediction``, and at least ``least_half_width``. It is conformal: 90% of the held-out patients
    lay within it. Where no outcome was negative, ``lowest`` is 0, and nothing lies below it.
    """

    intercept: float
    slope: float
    half_width: float
    widening: float
    least_half_width: float
    lowest: float | None

    n_columns = 3

    @classmethod
    def fit(
        cls,
        raw: np.ndarray,
        values: np.ndarray,
        groups: np.ndarray,
        prior_sd: float = _SLOPE_PRIOR_SD,
    ) -> Self:
        """The slope is drawn towards 1 by a normal prior. A ``prior_sd`` of 0 keeps it there."""
        raw = raw[:, 0].astype(float)
        slope, error = _line(raw, values, groups)
        slope = max(1 + (slope - 1) * prior_sd**2 / (prior_sd**2 + error**2), _LEAST_SLOPE)
        intercept = float(np.mean(values - slope * raw))
        predicted = intercept + slope * raw
        lowest = None
        if values.min() >= 0:
            lowest = 0.0
            predicted = predicted.clip(lowest)
        sizes = np.abs(values - predicted)
        widening, error = _line(predicted, sizes, groups)
        if abs(widening) < _WIDENING_ERRORS * error:
            widening = 0.0
        usual = float(sizes.mean()) or 1.0
        start = usual - widening * predicted.mean()
        shape = np.maximum(start + widening * predicted, _NARROWEST * usual)
        factor = conformal_quantile(sizes / shape, groups, COVERAGE)
        least = factor * _NARROWEST * usual
        return cls(intercept, slope, factor * start, factor * widening, least, lowest)

    def apply(self, raw: np.ndarray) -> np.ndarray:
        predicted = (self.intercept + self.slope * raw[:, :1].astype(float)).clip(self.lowest)
        half_width = np.maximum(self.half_width + self.widening * predicted, self.least_half_width)
        return (predicted + [0, -1, 1] * half_width).clip(self.lowest)

    def moved(self, threshold: float) -> float:
        return threshold

    def __str__(self) -> str:
        return (
            f"new prediction = {self.intercept:.5g} + {self.slope:.4f} * old prediction, with new "
            "prediction intervals"
        )


def _line(x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The slope of least squares, and its standard error with patients as the units."""
    x, y = x - x.mean(), y - y.mean()
    if not x.any():
        return 0.0, np.inf
    slope = x @ y / (x @ x)
    by_patient = np.bincount(groups, x * (y - slope * x))
    return float(slope), float(np.sqrt(by_patient @ by_patient) / (x @ x)) + 1e-12
