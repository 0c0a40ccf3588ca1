"""What moved one prediction, and where those values lie in the training cohort.

A model spreads its weight over correlated features, so that changing one alone changes little and
makes a patient who could not exist. Features that go together are therefore changed together.
"""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.data.dataset import Dataset
from automed.results.predictor import Predictor
from automed.steps.preparation import quantiles

_CORRELATED = 0.7  # Spearman's.
_MOST_GROUPS = 100
_SHOWN = 6
_SMALLEST_EFFECT = 0.005
_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


class Driver(BaseModel):
    """``effect`` is the probability as it is, less what it is with typical values in place of
    ``feature`` and its ``companions``. The probability is the positive class's or, of three or
    more classes, the likeliest's.

    A number has its ``percentile`` in the training cohort and each class's ``ranges`` (percentiles
    5, 25, 50, 75 and 95). A category has the ``shares`` of each class that have it.
    """

    feature: str
    companions: list[str]
    effect: float
    value: float | str | None
    percentile: float | None = None
    ranges: dict[str, list[float]] = {}
    shares: dict[str, float] = {}


class Drivers:
    def __init__(self, model: Predictor, training: Dataset) -> None:
        self._model, self._training = model, training
        self._matrix = model.encoder.transform(training.features)
        self._typical = quantiles(self._matrix, np.array([0.5]))[0]
        for column in model.encoder.levels:
            self._typical[column] = pd.Series(self._matrix[:, column]).mode().min()
        self._groups = _groups(self._matrix, training.labels, list(model.encoder.levels))

    def of(self, features: pd.DataFrame) -> list[Driver]:
        """The largest effects on the one row of ``features``."""
        row = self._model.encoder.transform(features)[0]
        variants = np.tile(row, (1 + len(self._groups), 1))
        groups = [group[~np.isnan(row[group])] for group in self._groups]
        for variant, group in zip(variants[1:], groups, strict=True):
            variant[group] = self._typical[group]
        probabilities = self._model.learner.predict_proba(variants)
        watched = probabilities[:, 1 if probabilities.shape[1] == 2 else probabilities[0].argmax()]
        effects = watched[0] - watched[1:]
        return [
            self._described(groups[at], float(effects[at]), features)
            for at in np.argsort(-abs(effects), kind="stable")[:_SHOWN]
            if abs(effects[at]) >= _SMALLEST_EFFECT
        ]

    def _described(self, group: np.ndarray, effect: float, features: pd.DataFrame) -> Driver:
        name, *companions = features.columns[group]
        value, seen = features[name].iloc[0], self._training.features[name].dropna()
        driver = Driver(feature=name, companions=companions, effect=effect, value=value)
        labels = self._training.labels[seen.index]
        by_class = {str(self._training.classes[at]): seen[labels == at] for at in np.unique(labels)}
        if isinstance(value, str):
            driver.shares = {
                each: float(cells.eq(value).mean()) for each, cells in by_class.items()
            }
        else:
            driver.percentile = float(50 * (seen.lt(value).mean() + seen.le(value).mean()))
            driver.ranges = {each: np.quantile(v, _SHARES).tolist() for each, v in by_class.items()}
        return driver


def _groups(matrix: np.ndarray, labels: np.ndarray, categorical: list[int]) -> list[np.ndarray]:
    """Columns by group. The first of each is the one that tells the classes apart best."""
    ranks = pd.DataFrame(matrix).rank()
    scores = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).to_numpy(copy=True)
    strength = sum(
        scores[labels == at].sum(axis=0) ** 2 / np.sum(labels == at) for at in set(labels)
    )
    scores[:, categorical] = 0  # Their numbers are only names.
    left, groups = np.argsort(-np.asarray(strength), kind="stable"), list[np.ndarray]()
    while len(left) and len(groups) < _MOST_GROUPS:
        together = abs(scores[:, left[0]] @ scores)[left] >= _CORRELATED * len(scores)
        together[0] = True
        groups.append(left[together])
        left = left[~together]
    return groups
