"""Fitting pipelines on one split, with each step fitted once for all pipelines that share it."""

import inspect
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache

from automed.data.samples import Samples
from automed.steps.pipeline import Pipeline, fit_step, transformed
from automed.steps.preparation import Columns, beside_forced, rows_to_select_on
from automed.steps.recipe import (
    ALL_COLUMNS,
    IMPUTER,
    MEDIAN,
    REGRESSION,
    Choice,
    Params,
    make_importable,
    own_order,
    preparation_step,
)
from automed.steps.resampling import balance
from automed.tuning.problem import Problem

_CACHE_BYTES = 250_000_000
_MOST_PREPARATIONS = 48


@dataclass(frozen=True)
class Stage:
    """A split's rows after some of a pipeline's steps."""

    train: Samples
    held_out: Samples  # Without labels.
    transformers: tuple[Any, ...] = ()
    class_weights: np.ndarray | None = None
    note: str | None = None

    def through(self, step: Any) -> "Stage":
        train = transformed(step, self.train)
        if len(self.held_out):
            held_out = transformed(step, self.held_out)
        else:  # A refit holds out no rows, and scikit-learn's transformers refuse none.
            held_out = Samples(train.X[:0])
        return replace(
            self, train=train, held_out=held_out, transformers=(*self.transformers, step)
        )


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    held_out: np.ndarray
    note: str | None


class FoldCache:
    """Caches each stage by its split and all steps so far. An evicted stage is fitted again."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        make_importable(problem.space.folder)
        self._offered = {"keeps_rows": True} if problem.is_former else {}
        self._stages: LRUCache = LRUCache(_CACHE_BYTES, getsizeof=_bytes)
        self._rankings: LRUCache = LRUCache(10_000)
        # A large table's stages do not all fit, but its fitted preparations do.
        self._preparations: LRUCache = LRUCache(_MOST_PREPARATIONS)
        self._lock = threading.Lock()  # A Dask worker runs trials in several threads.

    def fit(
        self, split: Hashable, train: np.ndarray, held_out: np.ndarray, params: Params, seed: int
    ) -> Fitted:
        """``split`` names these rows. ``seed`` is the classifier's; shared steps use the run's."""
        stage = self.transform(split, train, held_out, params)
        model = self.problem.space.choice(params, "classifier").make(seed)
        learner = self.problem.outcome.fit_learner(
            model, stage.train.X, stage.train.labels, stage.class_weights
        )
        predicted = np.empty(0)
        if len(held_out):
            predicted = learner.predict(stage.held_out.X)
        return Fitted(Pipeline(stage.transformers, learner), predicted, stage.note)

    def transform(
        self, split: Hashable, train: np.ndarray, held_out: np.ndarray, params: Params
    ) -> Stage:
        """The rows as the pipeline's classifier would get them."""
        space = self.problem.space
        feature_set = params.get("feature_set", ALL_COLUMNS)
        imputer = params.get(IMPUTER, MEDIAN)
        choices = [space.choice(params, step) for step in own_order(params) or space.order]

        def after(choices: list[Choice]) -> Stage:
            key = (split, feature_set, imputer, *(choice.key for choice in choices))
            if not choices:
                prepare = partial(self._prepare, split, train, held_out, feature_set, imputer)
                return self._cached(self._stages, key, prepare)
            return self._cached(
                self._stages, key, lambda: self._apply(choices[-1], after(choices[:-1]), key[:-1])
            )

        return after([choice for choice in choices if choice.name != "none"])

    def _prepare(
        self,
        split: Hashable,
        train: np.ndarray,
        held_out: np.ndarray,
        feature_set: str,
        imputer: str,
    ) -> Stage:
        problem = self.problem
        rows = replace(problem.samples.take(train), candidates=problem.columns_of(feature_set))
        stage = Stage(rows, Samples(problem.samples.X[held_out]))
        for choice in problem.preparation:
            if choice.name == "imputation" and imputer == REGRESSION:
                choice = preparation_step(REGRESSION)
            step = choice.make(problem.seed, outcome=problem.outcome)
            key = (split, feature_set, imputer, choice.name)
            fit = partial(step.fit, stage.train)
            stage = stage.through(self._cached(self._preparations, key, fit))
        return stage

    def _apply(self, choice: Choice, stage: Stage, key: tuple) -> Stage:
        if choice.step == "selector":
            select = partial(self._selection, choice, key=key)
            return stage.through(beside_forced(stage.train, select))
        model = choice.make(self.problem.seed, **self._offered)
        if choice.step != "resampler":
            return stage.through(fit_step(model, stage.train))
        train, weights, note = balance(model, stage.train)
        return replace(stage, train=train, class_weights=weights, note=note)

    def _selection(self, choice: Choice, samples: Samples, key: tuple) -> Any:
        if not choice.is_built_in:
            selector = self._selector(choice, samples)
            if hasattr(selector, "get_support"):
                return Columns(np.flatnonzero(selector.get_support()))
            return selector  # One that makes new columns, such as PCA.
        size = choice.settings.get("k")
        if size is not None:  # One ranking, as long as the space can ask for, serves each size.
            longest = max(size, self.problem.space.largest_subset(choice.name))
            choice = replace(choice, settings={**choice.settings, "k": longest})
        ranking = self._cached(
            self._rankings, (*key, choice.key), lambda: self._selector(choice, samples).selected_
        )
        return Columns(ranking[:size])

    def _selector(self, choice: Choice, samples: Samples) -> Any:
        rows = rows_to_select_on(samples, self.problem.outcome, self.problem.seed)
        selector = choice.make(self.problem.seed)
        if "groups" in inspect.signature(selector.fit).parameters:
            return selector.fit(rows.X, rows.labels, groups=rows.groups)
        return fit_step(selector, rows)

    def _cached(self, cache: LRUCache, key: Hashable, compute: Callable[[], Any]) -> Any:
        with self._lock:
            value = cache.get(key)
        if value is None:
            value = compute()
            with self._lock:
                cache[key] = value
        return value


def _bytes(stage: Stage) -> int:
    return min(stage.train.X.nbytes + stage.held_out.X.nbytes, _CACHE_BYTES // 2)
