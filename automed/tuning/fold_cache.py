"""Fitting pipelines on one split, with each step fitted once for all pipelines that share it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cachetools import LRUCache

from automed.steps.pipeline import Classifier, Pipeline
from automed.steps.preparation import Columns, Preparation
from automed.steps.recipe import ALL_COLUMNS, Params, Step, step_of
from automed.tuning.problem import Problem

_CACHE_BYTES = 250_000_000
_MOST_ROWS_TO_SELECT_ON = 3000
_MOST_COLUMNS = 3000


@dataclass(frozen=True)
class Stage:
    """A split's rows after some of a pipeline's steps."""

    train: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None  # Unknown once a resampler has made up rows.
    held_out: np.ndarray
    transformers: tuple[Any, ...] = ()
    class_weights: np.ndarray | None = None
    note: str | None = None

    def through(self, transformer: Any) -> "Stage":
        return replace(
            self,
            train=transformer.transform(self.train),
            held_out=transformer.transform(self.held_out),
            transformers=(*self.transformers, transformer),
        )


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    held_out: np.ndarray
    note: str | None


class FoldCache:
    """A stage's key is its split and every step so far. What is evicted is only fitted again."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._stages: LRUCache = LRUCache(_CACHE_BYTES, getsizeof=_bytes)
        self._rankings: LRUCache = LRUCache(10_000)
        self._lock = threading.Lock()  # A Dask worker runs trials in several threads.

    def fit(
        self, split: Hashable, train: np.ndarray, held_out: np.ndarray, params: Params, seed: int
    ) -> Fitted:
        """``split`` names these rows. ``seed`` is the classifier's; shared steps use the run's."""
        steps = [Step("view", params.get("view", ALL_COLUMNS), {})]
        steps += [step_of(params, kind) for kind in self.problem.space.order]
        stage = self._stage(split, train, held_out, [step for step in steps if step.name != "none"])
        classifier = Classifier.fit(
            step_of(params, "classifier").make(seed),
            stage.train,
            stage.labels,
            self.problem.n_classes,
            stage.class_weights,
        )
        probabilities = classifier.predict_proba(stage.held_out) if len(held_out) else np.empty(0)
        return Fitted(Pipeline(stage.transformers, classifier), probabilities, stage.note)

    def _stage(
        self, split: Hashable, train: np.ndarray, held_out: np.ndarray, steps: list[Step]
    ) -> Stage:
        key = (split, *(step.key for step in steps))
        if len(steps) == 1:
            view = steps[0].name
            return self._cached(self._stages, key, lambda: self._prepare(train, held_out, view))

        def apply_last() -> Stage:
            return self._apply(steps[-1], self._stage(split, train, held_out, steps[:-1]), key[:-1])

        return self._cached(self._stages, key, apply_last)

    def _prepare(self, train: np.ndarray, held_out: np.ndarray, view: str) -> Stage:
        X, labels, groups = self.problem.X, self.problem.labels, self.problem.groups
        stage = Stage(X[train], labels[train], groups[train], X[held_out])
        preparation = Preparation(self.problem.columns_of(view), self.problem.categorical)
        stage = stage.through(preparation.fit(stage.train, stage.labels))
        if stage.train.shape[1] <= _MOST_COLUMNS:
            return stage
        screen = Step("selector", "anova", {"k": _MOST_COLUMNS})
        return stage.through(Columns(np.sort(self._rank(screen, stage))))

    def _apply(self, step: Step, stage: Stage, key: tuple) -> Stage:
        if step.kind == "selector":
            size = step.settings.get("k")
            if size is not None:  # One ranking, as long as the space can ask for, serves each size.
                longest = max(size, self.problem.space.largest_subset(step.name))
                step = replace(step, settings={**step.settings, "k": longest})
            ranking = self._cached(
                self._rankings, (*key, step.key), lambda: self._rank(step, stage)
            )
            return stage.through(Columns(ranking[:size]))
        model = step.make(self.problem.seed)
        if step.kind != "resampler":
            return stage.through(model.fit(stage.train, stage.labels))
        rows, labels, weights, note = model.balance(stage.train, stage.labels)
        groups = stage.groups if rows is stage.train else None
        return replace(
            stage, train=rows, labels=labels, groups=groups, class_weights=weights, note=note
        )

    def _rank(self, step: Step, stage: Stage) -> np.ndarray:
        rows = _sample(stage.labels, self.problem.seed)
        groups = None if stage.groups is None else stage.groups[rows]
        selector = step.make(self.problem.seed)
        return selector.fit(stage.train[rows], stage.labels[rows], groups).selected_

    def _cached(self, cache: LRUCache, key: Hashable, compute: Callable[[], Any]) -> Any:
        with self._lock:
            value = cache.get(key)
        if value is None:
            value = compute()
            with self._lock:
                cache[key] = value
        return value


def _bytes(stage: Stage) -> int:
    return min(stage.train.nbytes + stage.held_out.nbytes, _CACHE_BYTES // 2)


def _sample(labels: np.ndarray, seed: int) -> np.ndarray | slice:
    """All rows or, of a large table, as many from each class, so that a rare one is kept whole."""
    if len(labels) <= _MOST_ROWS_TO_SELECT_ON:
        return slice(None)
    shuffled, classes = np.random.default_rng(seed).permutation(len(labels)), np.unique(labels)
    share = _MOST_ROWS_TO_SELECT_ON // len(classes)
    return np.concatenate([shuffled[labels[shuffled] == label][:share] for label in classes])
