"""The models that a search yields: pipelines, combined and calibrated.

The members' predictions come as one array by pipeline, row and column.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from automed.data.samples import Samples
from automed.errors import InputError
from automed.outcomes.base import Calibrator, FittedLearner, Outcome, StackingScale, Update
from automed.outcomes.class_models import LOG_ODDS
from automed.steps.harmonisation import ComBat, combat_among
from automed.steps.imputation import N_COMPLETIONS, Imputation
from automed.steps.pipeline import Pipeline, predict_each, term_sources
from automed.steps.preparation import Columns
from automed.steps.registry import META_LEARNERS

_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Combiner:
    """Gives each member's scores the same spread, then takes their mean or asks a meta-learner.

    ``weights`` has one for each member, and counts only in a mean.

    References
    ----------
    Wolpert, "Stacked generalization", Neural Networks 5:241-259, 1992.
    """

    spreads: np.ndarray
    meta: FittedLearner | None
    scale: StackingScale = LOG_ODDS
    weights: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        meta: str,
        predictions: np.ndarray,
        labels: np.ndarray,
        outcome: Outcome,
        seed: int,
        weights: np.ndarray | None = None,
    ) -> Self:
        mean = cls(outcome.scale.spreads(predictions), None, outcome.scale, weights)
        component = META_LEARNERS[meta]
        if component.path is None:
            return mean
        every = 1 + int(len(labels) // component.max_rows)
        inputs = mean._inputs(predictions)
        learner = component.make({}, seed, n_inputs=inputs.shape[1])
        return replace(mean, meta=outcome.fit_learner(learner, inputs[::every], labels[::every]))

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        if self.meta is not None:
            return self.meta.predict(self._inputs(predictions))
        if len(predictions) == 1 and self.weights is None:
            return predictions[0].astype(float)
        return self.scale.predicted(np.average(self._scaled(predictions), 0, self.weights))

    def _scaled(self, predictions: np.ndarray) -> np.ndarray:
        return self.scale.scores(predictions) / self.spreads[:, None, None]

    def _inputs(self, predictions: np.ndarray) -> np.ndarray:
        return np.hstack(list(self.scale.distinct(self._scaled(predictions))))


def logistic_meta_learner(n_inputs: int) -> LogisticRegression:
    return LogisticRegression(C=1 / n_inputs)


class FinalModel(ABC):
    """What an exported model predicts with. ``X`` is the encoded table, with all of its columns."""

    @abstractmethod
    def predict(self, X: np.ndarray) -> np.ndarray:
        """Calibrated predictions by row and column."""

    def needed_columns(self, n_columns: int) -> np.ndarray:
        return np.arange(n_columns)

    def combat(self) -> ComBat | None:
        """Its ComBat step, if no later step needs the site."""
        return None

    def site_free(self, X: np.ndarray) -> np.ndarray:
        """The rows after the model's own ComBat, and with no site: its predictions are the same.

        In a SHAP value of raw rows, a site's shift would count for the features, and its removal
        for the site.
        """
        if combat := self.combat():
            X = combat.transform(Samples(X))
            X[:, combat.site_column_] = np.nan
        return X


@dataclass(frozen=True)
class Ensemble(FinalModel):
    """A study's model: one or more pipelines, combined and calibrated.

    With ``averages_gaps``, a row with gaps gets the mean prediction over their completions.
    """

    pipelines: list[Pipeline]
    combiner: Combiner
    calibration: Calibrator
    averages_gaps: bool = False

    def predict(self, X: np.ndarray) -> np.ndarray:
        predicted = np.empty((len(X), self.calibration.n_columns))
        has_gaps = np.zeros(len(X), dtype=bool)
        if self.averages_gaps and np.isnan(X).any():
            used = [pipeline.used_columns(X.shape[1]) for pipeline in self.pipelines]
            has_gaps = np.isnan(X[:, np.unique(np.concatenate(used))]).any(axis=1)
        at_once = max(1, _CELLS_AT_ONCE // max(X.shape[1], 1000))
        for rows in _pieces(np.flatnonzero(~has_gaps), at_once):
            predicted[rows] = self._predict(Samples(X[rows]))
        for rows in _pieces(np.flatnonzero(has_gaps), 1 + at_once // N_COMPLETIONS):
            completions = np.tile(np.arange(N_COMPLETIONS), len(rows))
            each = self._predict(Samples(X[rows.repeat(N_COMPLETIONS)], completions=completions))
            predicted[rows] = each.reshape(len(rows), N_COMPLETIONS, -1).mean(axis=1)
        return predicted

    def _predict(self, samples: Samples) -> np.ndarray:
        return self.calibration.apply(self.combiner.predict(predict_each(self.pipelines, samples)))

    def combat(self) -> ComBat | None:
        steps = [step for pipeline in self.pipelines for step in pipeline.transformers]
        if any(getattr(step, "needs_sites", False) for step in steps):
            return None
        return combat_among(steps)  # It is equal in all pipelines.


def _pieces(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@dataclass(frozen=True)
class Signature(FinalModel):
    """A sparse linear model that is nothing but its printed formula.

    A term is a column or, if its level is not NaN, whether a text column has that level. The
    calibration is part of the coefficients, which are by term and score. ``link`` turns the scores
    into predictions.
    """

    columns: np.ndarray
    levels: np.ndarray
    fills: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    link: Calibrator
    harmoniser: ComBat | None = None

    @classmethod
    def of(cls, ensemble: Ensemble, outcome: Outcome) -> Self:
        """From the one pipeline of a signature's space, which ends with standard scaling."""
        (pipeline,) = ensemble.pipelines
        steps = pipeline.transformers
        start = next(at for at, step in enumerate(steps) if isinstance(step, Imputation))
        imputation, *selections, scaler = steps[start:]
        if not all(isinstance(step, Columns) for step in selections):
            raise InputError(
                "A signature needs a selector that keeps columns, before the scaler. Take any "
                "that makes new columns, such as PCA, out of the space."
            )
        terms = term_sources(selections, len(imputation.sources_))
        return cls(
            imputation.sources_[terms],
            imputation.term_levels[terms],
            imputation.fills_[terms],
            scaler.centre_,
            scaler.spread_,
            *outcome.linear_form(pipeline.classifier, ensemble.calibration),
            harmoniser=combat_among(steps),
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.link.apply(self.terms(X) @ self.coefficients + self.intercepts)

    def terms(self, X: np.ndarray) -> np.ndarray:
        """The standardised terms, by row."""
        if self.harmoniser:
            X = self.harmoniser.transform(Samples(X))
        cells = X[:, self.columns]
        terms = np.where(np.isnan(self.levels), cells, cells == self.levels)
        return (np.where(np.isnan(cells), self.fills, terms) - self.means) / self.deviations

    def needed_columns(self, n_columns: int) -> np.ndarray:
        if self.harmoniser:
            return np.union1d(self.columns, self.harmoniser.needed_columns)
        return np.unique(self.columns)

    def combat(self) -> ComBat | None:
        return self.harmoniser


@dataclass(frozen=True)
class CalibratedColumns(FinalModel):
    """The model of a network, whose first columns already are the classes' probabilities."""

    calibration: Calibrator

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.calibration.apply(X[:, : self.calibration.n_columns])


@dataclass(frozen=True)
class Recalibrated(FinalModel):
    """A finished model, with its predictions updated for another cohort."""

    model: FinalModel
    update: Update

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.update.apply(self.model.predict(X))

    def needed_columns(self, n_columns: int) -> np.ndarray:
        return self.model.needed_columns(n_columns)
