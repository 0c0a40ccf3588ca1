"""One generation's predictions, with warnings and explanations based on its training data."""

from functools import cached_property

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.data.extracted import PIXEL_SIZE
from automed.data.schema import Schema
from automed.model.explanation import DriverFinder, Drivers
from automed.results.folder import ResultsFolder
from automed.serving.cases import Prediction
from automed.statistics.columns import Distance
from automed.statistics.splits import assign_folds, splits_of
from automed.steps.models import Signature
from automed.tables.numbers import parse

_USUAL_SHARE = 0.99
_PIXEL_SIZE_MARGIN = 1.2
_DISTANT = "as a whole unlike the training cases"

_MOST_ROWS, _MOST_CELLS = 2000, 1_000_000  # Of the training data, to compare a case with.


class Novelty:
    def __init__(self, schema: Schema, training: Dataset, needed: list[str] | None = None) -> None:
        self._schema = schema
        self._numeric = list(schema.ranges)
        self._needed = needed or schema.columns
        gaps = training.features[self._needed].isna().sum(axis=1)
        self._usual_gaps = max(gaps.quantile(_USUAL_SHARE), len(self._needed) / 2)
        values = self._numbers(training.features)
        self._distance = Distance.fit(values)
        # Training rows are closer than new rows would be, so limits come from held-out rows.
        splits = splits_of(assign_folds(training.strata, training.groups, 5, seed=0))
        self._usual_distance = _usual([Distance.fit(values[r])(values[held]) for r, held in splits])
        # Among a thousand features, an ordinary patient often has one far outside the range.
        frames = [(training.features.iloc[r], training.features.iloc[held]) for r, held in splits]
        self._usual_far = _usual([Schema.learn(r).far(held).sum(axis=1) for r, held in frames])

    def warnings(self, features: pd.DataFrame) -> list[str]:
        """For each row, the reasons, with semicolons between; empty if there are none."""
        is_distant = self._distance(self._numbers(features)) > self._usual_distance
        reasons = [[_DISTANT] if each else [] for each in is_distant]
        odd = np.flatnonzero(
            is_distant | (self._schema.far(features).sum(axis=1) > self._usual_far)
        )
        for row, far in zip(odd, self._schema.unusual(features.iloc[odd]), strict=True):
            if far:
                reasons[row] += [far]
        unknown = self._schema.unknown(features, self._needed, self._usual_gaps)
        return ["; ".join(own + more) for own, more in zip(reasons, unknown, strict=True)]

    def _numbers(self, features: pd.DataFrame) -> np.ndarray:
        return features[self._numeric].to_numpy(dtype=float)


def pixel_size_warnings(sizes: np.ndarray, low: float, high: float) -> list[str]:
    """Warn of an unusual pixel size. It scales all lengths, so other checks may miss it."""
    outside = (sizes < low / _PIXEL_SIZE_MARGIN) | (sizes > high * _PIXEL_SIZE_MARGIN)
    return [
        f"the pixel size {size:.3g} is outside the training range, {low:.3g} to {high:.3g}"
        if is_outside
        else ""
        for size, is_outside in zip(sizes, outside, strict=True)
    ]


def _usual(by_fold: list[np.ndarray]) -> float:
    return np.quantile(np.concatenate(by_fold), _USUAL_SHARE, method="lower")


class ServedModel:
    """A generation's ``Predictor``. All ``features`` must have passed ``schema.conform``."""

    def __init__(self, folder: ResultsFolder, generation: int) -> None:
        self.folder = folder
        self.generation = generation
        self.predictor = folder.model()

    def predictions(self, features: pd.DataFrame, given: pd.DataFrame) -> list[Prediction]:
        """``given`` is the table that ``features`` came from, with any pixel sizes."""
        outcome = self.predictor.outcome
        predicted = self.predictor.predict_features(features)
        readings = map(
            outcome.reading, predicted, outcome.classify(predicted, self.predictor.threshold)
        )
        return [
            Prediction(**dict(reading), generation=self.generation, warning=warning)
            for reading, warning in zip(readings, self._warnings(features, given), strict=True)
        ]

    def predict_table(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """As ``Predictor.predict_table``, with fuller warnings and the generation."""
        features = self.predictor.schema.conform(table, source, self.predictor.needed)
        columns = self.predictor.table_columns(features)
        added = {"warning": self._warnings(features, table), "generation": self.generation}
        return pd.DataFrame(columns | added, table.index)

    def drivers(self, features: pd.DataFrame) -> Drivers:
        if self._drivers:
            return self._drivers.of(features)
        return Drivers()

    @cached_property
    def pixel_size_range(self) -> list[float] | None:
        """The smallest and largest pixel size in training, if it was recorded."""
        if self.generation == 1:
            first = self.folder
        else:
            first = ResultsFolder(self.folder.path.parents[1])
        data = first.inputs.data()
        sizes = self._pixel_sizes(pd.concat([data.carried, data.features], axis=1))
        if np.isnan(sizes).all():
            return None
        return [np.nanmin(sizes), np.nanmax(sizes)]

    def _pixel_sizes(self, table: pd.DataFrame) -> np.ndarray:
        column = getattr(self.predictor.extractor, "spacing", None) or PIXEL_SIZE
        if column not in table:
            return np.full(len(table), np.nan)
        return parse(table[column], "decimal comma").values

    def _warnings(self, features: pd.DataFrame, given: pd.DataFrame) -> list[str]:
        novelty = self._novelty
        if novelty:
            reasons = novelty.warnings(features)
        else:
            reasons = self.predictor.row_warnings(features)
        if self.predictor.extractor and self.pixel_size_range:
            sizes = pixel_size_warnings(self._pixel_sizes(given), *self.pixel_size_range)
            return ["; ".join(filter(None, both)) for both in zip(sizes, reasons, strict=True)]
        return reasons

    @cached_property
    def _drivers(self) -> DriverFinder | None:
        if self._training is None:
            return None
        model = self.predictor
        outcome = model.outcome
        return DriverFinder(
            lambda X: outcome.page_scores(model.learner.predict(X)),
            lambda table: model.learner.site_free(model.encoder.transform(table)),
            self._training,
            isinstance(model.learner, Signature),
        )

    @cached_property
    def _novelty(self) -> Novelty | None:
        if not self._training:
            return None
        return Novelty(self.predictor.schema, self._training, self.predictor.needed)

    @cached_property
    def _training(self) -> Dataset | None:
        """None for a fine-tuned network, which learned from pixels and not from columns."""
        data = self.folder.inputs.data()
        if data.features.columns.tolist() != self.predictor.schema.columns:
            return None
        size = np.clip(_MOST_CELLS // data.features.shape[1], 200, _MOST_ROWS)
        return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:size]))
