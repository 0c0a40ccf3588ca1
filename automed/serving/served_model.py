"""One generation's predictions, with warnings and explanations based on its training data."""

from functools import cached_property

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.data.extracted import PIXEL_SIZE
from automed.model.explanation import DriverFinder, Drivers
from automed.results.folder import ResultsFolder
from automed.serving.novelty import Novelty, pixel_size_warnings
from automed.serving.records import Prediction
from automed.tables.numbers import parse

_MOST_ROWS, _MOST_CELLS = 2000, 1_000_000  # Of the training data, to compare a case with.


class ServedModel:
    """A generation's ``Predictor``. All ``features`` must have passed ``schema.conform``."""

    def __init__(self, folder: ResultsFolder, generation: int) -> None:
        self.folder, self.generation, self.predictor = folder, generation, folder.model()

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
        columns = self.predictor.predicted_columns(features)
        added = {"warning": self._warnings(features, table), "generation": self.generation}
        return pd.DataFrame(columns | added, table.index)

    def drivers(self, features: pd.DataFrame) -> Drivers:
        return self._drivers.of(features) if self._drivers else Drivers()

    @cached_property
    def pixel_size_range(self) -> list[float] | None:
        """The smallest and largest pixel size in training, if it was recorded."""
        first = self.folder if self.generation == 1 else ResultsFolder(self.folder.path.parents[1])
        data = first.inputs.data()
        sizes = self._pixel_sizes(pd.concat([data.carried, data.features], axis=1))
        return None if np.isnan(sizes).all() else [np.nanmin(sizes), np.nanmax(sizes)]

    def _pixel_sizes(self, table: pd.DataFrame) -> np.ndarray:
        column = getattr(self.predictor.extractor, "spacing", None) or PIXEL_SIZE
        if column not in table:
            return np.full(len(table), np.nan)
        return parse(table[column], "decimal comma").values

    def _warnings(self, features: pd.DataFrame, given: pd.DataFrame) -> list[str]:
        novelty = self._novelty
        reasons = novelty.warnings(features) if novelty else self.predictor.row_warnings(features)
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
        )

    @cached_property
    def _novelty(self) -> Novelty | None:
        return (
            Novelty(self.predictor.schema, self._training, self.predictor.needed)
            if self._training
            else None
        )

    @cached_property
    def _training(self) -> Dataset | None:
        """None for a fine-tuned network, which learned from pixels and not from columns."""
        data = self.folder.inputs.data()
        if data.features.columns.tolist() != self.predictor.schema.columns:
            return None
        size = np.clip(_MOST_CELLS // data.features.shape[1], 200, _MOST_ROWS)
        return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:size]))
