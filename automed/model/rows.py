"""Counting the training rows that a model holds."""

import io
from typing import Any

import cloudpickle
import numpy as np

from automed.data.samples import Samples
from automed.steps.classifiers import KernelMachine, NearestNeighbours
from automed.steps.kernels import KernelRegression
from automed.steps.models import Ensemble, FinalModel
from automed.steps.pipeline import transformed


def rows_held(model: FinalModel, X: np.ndarray | None = None) -> int:
    """The most rows that any one part of the model holds, as they are or scaled.

    Parameters
    ----------
    model : FinalModel
    X : ndarray, default=None
        The encoded training rows. With them, a user's own steps are searched for what they were
        given. Without them, only built-in parts count.
    """
    if not isinstance(model, Ensemble):
        return 0
    learners = [pipeline.classifier for pipeline in model.pipelines] + [model.combiner.meta]
    counts = [_held_by_built_in(getattr(each, "model", None)) for each in learners]
    for pipeline in model.pipelines:
        parts = [*pipeline.transformers, getattr(pipeline.classifier, "model", None)]
        if X is None or all(map(_is_built_in, parts)):
            continue
        samples = Samples(X)
        for step in pipeline.transformers:
            counts.append(_found_in(step, samples.X))
            samples = transformed(step, samples)
        counts.append(_found_in(parts[-1], samples.X))
    return max(counts)


def _held_by_built_in(learner: Any) -> int:
    if isinstance(learner, KernelMachine):
        return len(learner.vectors_)
    if isinstance(learner, NearestNeighbours):
        return len(learner.rows_)
    if isinstance(learner, KernelRegression):
        return learner.rows_held
    return 0


def _is_built_in(part: Any) -> bool:
    inner = getattr(part, "step", None)  # A user's own selector, beside the forced columns.
    is_ours = type(part).__module__.startswith("automed.") and inner is None
    return is_ours or type(part).__name__ == "LogisticRegression"


class _ArrayFinder(cloudpickle.Pickler):
    """Pickling reaches every array that a saved model would hold."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.arrays: list[np.ndarray] = []

    def persistent_id(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind == "f":
            self.arrays.append(value)


def _found_in(part: Any, given: np.ndarray) -> int:
    if _is_built_in(part):
        return 0
    finder = _ArrayFinder()
    finder.dump(part)
    held = {row.tobytes() for array in finder.arrays for row in array.astype(np.float32)}
    return sum(row.tobytes() in held for row in given.astype(np.float32))
