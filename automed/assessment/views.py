"""Searching some of the columns on the workers that already hold them all."""

from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from automed.tuning.problem import Problem
from automed.tuning.workers import Lane, Task
from automed.tuning.workspace import Workspace

# On a worker: the view that a workspace served last, and that view's own workspace.
_LATEST: WeakKeyDictionary[Workspace, tuple[tuple[int, ...], Workspace]] = WeakKeyDictionary()


def narrowed(problem: Problem, columns: tuple[int, ...]) -> Problem:
    """The same rows and folds, with only these columns."""
    space = problem.space.adapted(len(problem.labels), len(columns))
    text = tuple(at for at, column in enumerate(columns) if column in problem.categorical)
    X = problem.X.take(columns, axis=1)
    return replace(problem, X=X, categorical=text, space=space, views={})


@dataclass(frozen=True)
class ViewLane(Lane):
    """A lane whose tasks see the narrowed problem."""

    lane: Lane
    columns: tuple[int, ...]

    def submit(self, task: Task) -> Future:
        return self.lane.submit(partial(_run, task, self.columns))

    def is_ready(self) -> bool:
        return self.lane.is_ready()

    def reset(self) -> None:
        self.lane.reset()


def _run(task: Task, columns: tuple[int, ...], whole: Workspace) -> Any:
    if whole not in _LATEST or _LATEST[whole][0] != columns:
        _LATEST[whole] = columns, Workspace(narrowed(whole.problem, columns))
    return task(_LATEST[whole][1])
