"""From a model's scores to risks, and from risks to a decision."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.metrics import roc_curve

from automed.errors import InputError
from automed.steps.links import log_scores

_FLOOR = 1e-4


@dataclass(frozen=True)
class Calibration:
    """Platt's sigmoid, or its softmax form. It always rises, so it never reverses a ranking."""

    slope: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, probabilities: np.ndarray, labels: np.ndarray) -> Self:
        scores, n_classes = log_scores(probabilities, _FLOOR), probabilities.shape[1]
        # Platt's softened labels keep the slope finite when the classes separate perfectly.
        doubt = 1 / (np.bincount(labels)[labels, None] + n_classes)
        targets = np.eye(n_classes)[labels] * (1 - n_classes * doubt) + doubt

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            logarithms = log_softmax(values[0] * scores + values[1:], axis=1)
            errors = np.exp(logarithms) - targets
            return -np.sum(targets * logarithms), np.r_[np.sum(errors * scores), errors.sum(axis=0)]

        # A class that these rows lack would get an offset at which it is never called.
        offset = (None, None) if len(np.unique(labels)) == n_classes else (0, 0)
        bounds = [(0.05, None), *[offset] * n_classes]
        best = minimize(loss, np.r_[1, np.zeros(n_classes)], jac=True, bounds=bounds).x
        return cls(float(best[0]), best[1:])

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.slope * log_scores(probabilities, _FLOOR) + self.offsets, axis=1)


@dataclass(frozen=True)
class CalibratedColumns:
    """The learner of a model whose first columns already are the classes' probabilities."""

    calibration: Calibration

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.calibration.apply(X[:, : len(self.calibration.offsets)])


@dataclass(frozen=True)
class ThresholdRule:
    """Youden's index, unless a ``fixed`` risk or a least ``sensitivity`` is given."""

    fixed: float | None = None
    sensitivity: float | None = None

    @classmethod
    def parse(cls, rule: str | float) -> Self:
        text = str(rule).lower().replace(" ", "").replace(",", ".")
        if text == "youden":
            return cls()
        number = text.removeprefix("sensitivity=")
        if not (number.replace(".", "", 1).isdecimal() and 0 < float(number) <= 1):
            raise InputError(
                f"--threshold {rule} is unclear. Give youden, a risk like 0.3, or sensitivity=0.95."
            )
        return cls(fixed=float(number)) if number == text else cls(sensitivity=float(number))

    def check(self, n_classes: int) -> None:
        if n_classes > 2 and self != ThresholdRule():
            raise InputError(
                "--threshold needs two classes; of three or more the likeliest is called."
            )

    def choose(self, probabilities: np.ndarray, labels: np.ndarray) -> float | None:
        """The lowest risk that is called positive; ``None`` for three or more classes."""
        if probabilities.shape[1] != 2:
            return None
        if self.fixed is not None:
            return self.fixed
        false_alarms, found, risks = roc_curve(labels, probabilities[:, 1], drop_intermediate=False)
        if self.sensitivity is not None:
            at = np.argmax(found >= self.sensitivity)
        else:
            at = 1 + np.argmax((found - false_alarms)[1:])
        return float(risks[at : at + 2].mean())  # Half-way down to the next patient.
