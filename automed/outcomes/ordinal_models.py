"""Learners of a grade behind one interface, and from their scores to each grade's probability."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from automed.statistics.columns import standardised
from automed.statistics.grades import grade_probabilities, proportional_odds, ridits

_PRIOR_ROWS = 0.5  # Of each grade, at the mean score. So a grade that nobody had stays possible.
_SLOPE_RIDGE = 0.04  # Keeps the slope finite where the scores separate the grades.
_LEAST_SLOPE = 0.01


@dataclass(frozen=True)
class GradeScorer:
    """A fitted learner that predicts one column, in which higher means a higher grade.

    A regressor learns the grades' ridits, whose differences are those that concordance counts. A
    classifier learns the grades, and its score is the expected ridit.
    """

    model: Any
    ridit_of_class: np.ndarray | None = None

    @classmethod
    def fit(cls, model: Any, X: np.ndarray, grades: np.ndarray) -> Self:
        if getattr(model, "takes_grades", False):
            return cls(model.fit(X, grades))
        targets = standardised(ridits(grades)[:, None])[:, 0]
        if hasattr(model, "predict_proba"):
            return cls(model.fit(X, grades), np.unique(targets))
        return cls(model.fit(X, targets))

    def predict(self, X: np.ndarray) -> np.ndarray:
        if self.ridit_of_class is not None:
            return self.model.predict_proba(X) @ self.ridit_of_class[:, None]
        return np.reshape(self.model.predict(X), (len(X), 1)).astype(float)


@dataclass(frozen=True)
class GradeRisks:
    """Gives a column with the calibrated score, and then one with each grade's probability.

    The score is ``slope * (raw - centre)``, from a proportional-odds model of the raw score. So a
    higher score makes every higher grade likelier, and the cumulative risks never cross.
    """

    centre: float
    slope: float
    cuts: np.ndarray

    @classmethod
    def fit(
        cls, raw: np.ndarray, grades: np.ndarray, n_grades: int, with_slope: bool = True
    ) -> Self:
        scores = raw[:, 0].astype(float)
        centre = float(scores.mean())
        spread = float(scores.std()) or 1.0
        standard = np.r_[(scores - centre) / spread, np.zeros(n_grades)]
        grades = np.r_[grades, np.arange(n_grades)]
        weights = np.r_[np.ones(len(scores)), np.full(n_grades, _PRIOR_ROWS)]
        slope = spread
        if with_slope:
            fitted = proportional_odds(standard[:, None], grades, _SLOPE_RIDGE, weights)
            slope = max(float(fitted.coefficients[0]), _LEAST_SLOPE)
        no_terms = np.empty((len(grades), 0))
        cuts = proportional_odds(no_terms, grades, 0, weights, slope * standard).cuts
        return cls(centre, slope / spread, cuts)

    @property
    def n_columns(self) -> int:
        return 2 + len(self.cuts)

    def apply(self, raw: np.ndarray) -> np.ndarray:
        scores = self.slope * (raw[:, :1].astype(float) - self.centre)
        return np.hstack([scores, grade_probabilities(scores, self.cuts)])

    def moved(self, threshold: float) -> float:
        return threshold

    def __str__(self) -> str:
        if np.isclose(self.slope, 1):
            return "new cuts between the grades"
        return f"new cuts between the grades, and the score times {self.slope:.4f}"
