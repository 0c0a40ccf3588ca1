"""Fitted steps, and the pipelines that are made of them.

A step is a scikit-learn transformer or a :class:`SamplesStep`. Trials, refits and exported models
all send rows through :func:`transformed`, so they cannot differ.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from automed.data.samples import Samples
from automed.outcomes.base import FittedLearner

SAME_COLUMNS = slice(None)


class SamplesStep(ABC):
    """A transformer that needs more than ``fit(X, y)``: the sites, patients or retests.

    Attributes
    ----------
    needs_sites : bool
        Whether ``transform`` reads ``samples.sites``. The exported model then asks for each new
        row's site. A site that training did not have is called "unknown".
    """

    needs_sites: ClassVar[bool] = True

    @abstractmethod
    def fit(self, samples: Samples) -> Self: ...

    @abstractmethod
    def transform(self, samples: Samples) -> np.ndarray:
        """The new features. ``samples`` has no labels, and may have sites that ``fit`` lacked."""

    def input_positions(self) -> np.ndarray | slice | None:
        """The input column behind each output column; ``None`` if it makes new columns."""
        return None

    def pass_on(self, samples: Samples) -> Samples:
        """What the next step gets, given these transformed samples."""
        return samples

    def methods(self, names: Sequence[str]) -> str:
        """A sentence on what the fitted step did, if anything. ``names`` are the columns."""
        return ""


def fit_step(step: Any, samples: Samples) -> Any:
    if isinstance(step, SamplesStep):
        return step.fit(samples)
    return step.fit(samples.X, samples.labels)


def input_positions(step: Any) -> np.ndarray | slice | None:
    """The input column behind each of a fitted step's columns; ``None`` if it makes new ones."""
    if isinstance(step, SamplesStep):
        return step.input_positions()
    if isinstance(step, OneToOneFeatureMixin):
        return SAME_COLUMNS
    return None


def transformed(step: Any, samples: Samples) -> Samples:
    """The samples after a fitted step, which their retests go through as well."""
    X = _features(step, samples)
    retests = _retests(step, samples, X.shape[1])
    positions = input_positions(step)
    if isinstance(positions, slice):
        after = replace(samples, X=X, retests=retests)
    else:
        forced = _forced_after(samples, positions, X.shape[1])
        after = Samples(X, samples.labels, samples.groups, samples.sites, retests, forced=forced)
    if isinstance(step, SamplesStep):
        return step.pass_on(after)
    return after


def _features(step: Any, samples: Samples) -> np.ndarray:
    if isinstance(step, SamplesStep):
        return step.transform(samples.unlabelled())
    return step.transform(samples.X)


def _retests(step: Any, samples: Samples, n_columns: int) -> np.ndarray | None:
    if samples.retests is None:
        return None
    retests = np.full((*samples.retests.shape[:2], n_columns), np.nan)
    rows, repeats = np.nonzero(~np.isnan(samples.retests).all(axis=2))
    if len(rows):
        again = replace(samples.take(rows), X=samples.retests[rows, repeats])
        retests[rows, repeats] = _features(step, again)
    return retests


def _forced_after(
    samples: Samples, positions: np.ndarray | None, n_columns: int
) -> tuple[int, ...] | None:
    if not samples.forced:
        return samples.forced
    if positions is not None:
        return tuple(np.flatnonzero(np.isin(positions, samples.forced)).tolist())
    if n_columns == samples.X.shape[1]:  # A user's own scaler need not say that it keeps them.
        return samples.forced
    return None


def term_sources(steps: Sequence[Any], n_columns: int) -> np.ndarray:
    """The table's column behind each term, up to any step that makes new terms, such as PCA."""
    sources = np.arange(n_columns)
    for step in steps:
        positions = input_positions(step)
        if positions is None:
            break
        sources = sources[positions]
    return sources


@dataclass(frozen=True)
class Pipeline:
    """Pipelines fitted on the same rows hold the very same objects for the steps they share."""

    transformers: tuple[Any, ...]
    classifier: FittedLearner

    def used_columns(self, n_columns: int) -> np.ndarray:
        """The positions of those of a table's columns that reach the classifier."""
        return np.unique(term_sources(self.transformers, n_columns))


def predict_each(pipelines: Sequence[Pipeline], samples: Samples) -> np.ndarray:
    """Predictions by pipeline, row and column. A step that pipelines share runs once."""
    predictions: dict[int, np.ndarray] = {}

    def descend(members: list[int], depth: int, rows: Samples) -> None:
        branches: dict[int, list[int]] = {}
        for member in members:
            pipeline = pipelines[member]
            if depth == len(pipeline.transformers):
                predictions[member] = pipeline.classifier.predict(rows.X)
            else:
                branches.setdefault(id(pipeline.transformers[depth]), []).append(member)
        for branch in branches.values():
            descend(branch, depth + 1, transformed(pipelines[branch[0]].transformers[depth], rows))

    descend(list(range(len(pipelines))), 0, samples)
    return np.stack([predictions[member] for member in range(len(pipelines))])
