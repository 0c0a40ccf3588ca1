"""Warnings for a row that is unlike a model's training rows."""

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.data.distance import Distance
from automed.data.schema import Schema
from automed.statistics.splits import assign_folds, splits_of

_USUAL_SHARE = 0.99
_PIXEL_SIZE_MARGIN = 1.2
_DISTANT = "as a whole unlike the training cases"


class Novelty:
    def __init__(self, schema: Schema, training: Dataset, needed: list[str] | None = None) -> None:
        self._schema, self._numeric = schema, list(schema.ranges)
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
            reasons[row] += [far] if far else []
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
