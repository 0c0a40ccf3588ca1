"""One generation's model, with what its training data adds to a prediction."""

from functools import cached_property

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.metrics import call
from automed.results.folder import ResultsFolder
from automed.serving.cases import Prediction
from automed.serving.drivers import Driver, Drivers
from automed.serving.novelty import Novelty

_MOST_ROWS, _MOST_CELLS = 2000, 1_000_000  # Of the training data, to set a new case against.


class Reader:
    """``features`` are rows as ``model.schema.conform`` gives them."""

    def __init__(self, folder: ResultsFolder, generation: int) -> None:
        self.folder, self.generation, self.model = folder, generation, folder.model()

    def predictions(self, features: pd.DataFrame) -> list[Prediction]:
        probabilities = self.model.probabilities(features)
        classes = list(map(str, self.model.classes))
        calls = call(probabilities, self.model.threshold)
        return [
            Prediction(
                generation=self.generation,
                probabilities=dict(zip(classes, row, strict=True)),
                called=classes[called],
                warning=warning,
            )
            for row, called, warning in zip(
                probabilities.tolist(), calls, self._warnings(features), strict=True
            )
        ]

    def predict_table(self, table: pd.DataFrame, source: str) -> pd.DataFrame:
        """As ``Predictor.predict_table``, with fuller warnings and the generation."""
        features = self.model.schema.conform(table, source, self.model.needed)
        columns = self.model.predicted_columns(features)
        added = {"warning": self._warnings(features), "generation": self.generation}
        return pd.DataFrame(columns | added, table.index)

    def drivers(self, features: pd.DataFrame) -> list[Driver]:
        return self._drivers.of(features) if self._drivers else []

    def _warnings(self, features: pd.DataFrame) -> list[str]:
        if self._novelty is None:
            return self.model.schema.unusual(features)
        return self._novelty.warnings(features)

    @cached_property
    def _drivers(self) -> Drivers | None:
        return Drivers(self.model, self._training) if self._training else None

    @cached_property
    def _novelty(self) -> Novelty | None:
        return (
            Novelty(self.model.schema, self._training, self.model.needed)
            if self._training
            else None
        )

    @cached_property
    def _training(self) -> Dataset | None:
        """None for a fine-tuned network, which learned from pixels and not from columns."""
        data = self.folder.data()
        if data.features.columns.tolist() != self.model.schema.columns:
            return None
        size = np.clip(_MOST_CELLS // data.features.shape[1], 200, _MOST_ROWS)
        return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:size]))
