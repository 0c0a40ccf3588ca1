"""SHAP values of a model: for a cohort in the report, and for one patient on the page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.data.dataset import Dataset
from automed.data.samples import Encoder
from automed.facts.search import ShapValues
from automed.statistics.shapley import (
    Explainer,
    Score,
    correlated_groups,
    influence,
    leading_columns,
)
from automed.steps.models import FinalModel, Signature

_MOST_TRAINING_ROWS = 2000
_ROWS_AT_ONCE = 20  # Between two reports of progress.
_SHOWN = 6
_EFFECTS_A_DEVIATION = 10  # For a measurement in small units.
_SMALLEST_EFFECT = 0.005
_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


class Driver(BaseModel):
    """``effect`` is the SHAP value of ``feature`` together with its ``companions``, as a
    probability: the positive class's or, of three or more classes, the likeliest's.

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


class Drivers(BaseModel):
    """``base``, the drivers' effects and ``other_effects`` add up to the probability."""

    base: float | None = None
    drivers: list[Driver] = []
    other_effects: float | None = None


class DriverFinder:
    """Explains ``score`` with correlated features together, as a reader thinks of them."""

    def __init__(
        self,
        score: Score,
        encode: Callable[[pd.DataFrame], np.ndarray],
        training: Dataset,
        is_linear: bool,
    ) -> None:
        self._encode = encode
        self._training = training
        self._categories = training.outcome.categories(training.labels)
        X = encode(training.features)
        categorical = list(Encoder.of(training.features).levels)
        self._groups = correlated_groups(influence(score, X), X, categorical)
        self._explainer = Explainer(score, X, categorical, self._groups, is_linear)
        scores = score(X)
        self._smallest = min(_SMALLEST_EFFECT, scores.std(axis=0).max() / _EFFECTS_A_DEVIATION)
        self._means = scores.mean(axis=0)  # That of the few reference rows is only near it.

    def of(self, features: pd.DataFrame) -> Drivers:
        """The largest effects on the highest score of the one row of ``features``."""
        values, _, _, scores = self._explainer.explain(self._encode(features))
        at = scores[0].argmax()
        effects = values[0, :, at]
        cells = features.to_numpy(dtype=object)[0]
        drivers = [
            self._described(self._groups[each], float(effects[each]), cells)
            for each in np.argsort(-abs(effects), kind="stable")[:_SHOWN]
            if abs(effects[each]) >= self._smallest
        ]
        rest = scores[0, at] - self._means[at] - sum(each.effect for each in drivers)
        return Drivers(base=self._means[at], drivers=drivers, other_effects=rest)

    def _described(self, group: np.ndarray, effect: float, cells: np.ndarray) -> Driver:
        known_first = group[np.argsort(pd.isna(cells[group]), kind="stable")]
        name, *companions = self._training.features.columns[known_first]
        value = cells[known_first[0]]
        driver = Driver(feature=name, companions=companions, effect=effect, value=None)
        if pd.isna(value):
            return driver
        column = self._training.features[name].to_numpy()
        is_known = pd.notna(column)
        seen, labels = column[is_known], self._categories[is_known]
        by_class = {str(self._training.classes[at]): seen[labels == at] for at in np.unique(labels)}
        if isinstance(value, str):
            driver.value = str(value)
            driver.shares = {each: float(np.mean(own == value)) for each, own in by_class.items()}
        else:
            driver.value = float(value)  # For NumPy's, pydantic would print a warning with it.
            driver.percentile = float(50 * (np.mean(seen < value) + np.mean(seen <= value)))
            driver.ranges = {each: np.quantile(v, _SHARES).tolist() for each, v in by_class.items()}
        return driver


class FoldModel(NamedTuple):
    """A model with the encoded rows that it learned from. Fold 0 is the exported model."""

    fold: int
    model: FinalModel
    training: np.ndarray


def explain_rows(
    data: Dataset,
    encoder: Encoder,
    folds: np.ndarray,
    models: Sequence[FoldModel],
    dates: set[str],
    progress: Callable[[int, int], None],
) -> ShapValues:
    """The SHAP values of every row of ``data``, each by the model of its fold in ``folds``."""

    def score_of(model: FinalModel) -> Score:
        return lambda X: data.outcome.scores(model.predict(X))

    X = encoder.transform(data.features)
    references = []
    for _, model, training in models:
        drawn = np.random.default_rng(0).permutation(len(training))[:_MOST_TRAINING_ROWS]
        references.append(model.site_free(training[drawn]))
    strengths = [
        influence(score_of(each.model), rows) for each, rows in zip(models, references, strict=True)
    ]
    groups = leading_columns(np.mean(strengths, axis=0))
    places: list[np.ndarray] = []
    explained = []
    for (fold, model, _), rows in zip(models, references, strict=True):
        explainer = Explainer(
            score_of(model), rows, list(encoder.levels), groups, isinstance(model, Signature)
        )
        own = np.flatnonzero(folds == fold)
        for batch in np.array_split(own, 1 + len(own) // _ROWS_AT_ONCE):
            progress(sum(map(len, places)), len(data))
            places.append(batch)
            explained.append(explainer.explain(model.site_free(X[batch])))
    order = np.argsort(np.concatenate(places))
    parts = [np.concatenate(part)[order] for part in zip(*explained, strict=True)]
    features = data.features.iloc[:, np.concatenate(groups)]
    return ShapValues(data.ids, features, X.shape[1] - len(groups), dates, folds, *parts)


def importance_table(explained: ShapValues, count: int) -> pd.DataFrame:
    """Each feature's mean absolute SHAP value in the first ``count`` rows, also by fold."""
    sizes = pd.DataFrame(abs(explained.values[:count]).mean(axis=2))
    sizes.columns = explained.features.columns
    by_fold = sizes.groupby(explained.folds[:count]).mean().T.drop(columns=0, errors="ignore")
    table = by_fold.add_prefix("fold ").assign(mean=sizes.mean(), rows=count)
    return table.sort_values("mean", ascending=False, kind="stable")
