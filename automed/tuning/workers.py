"""A search's workers. Each keeps a :class:`Workspace`, which is its tasks' argument."""

import gc
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from threadpoolctl import threadpool_limits

from automed.errors import InputError
from automed.processes import Task, Worker, worker_processes
from automed.tuning.problem import Problem
from automed.tuning.workspace import Workspace

# On a worker: each workspace's most recent view, and the workspace for that view.
_LATEST_VIEW: WeakKeyDictionary[Workspace, tuple[tuple[int, ...], Workspace]] = WeakKeyDictionary()


def open_workers(
    problem: Problem, n_jobs: int, scheduler: str | None = None
) -> AbstractContextManager[list[Worker]]:
    """Processes on this machine, or the workers of the Dask cluster at ``scheduler``."""
    if scheduler is None:
        return process_workers(problem, n_jobs)
    try:
        from automed.tuning.cluster import cluster_workers
    except ImportError:
        raise InputError('--scheduler needs Dask: run pip install ".[dask]" in automed.') from None
    return cluster_workers(problem, scheduler)


def process_workers(problem: Problem, count: int) -> AbstractContextManager[list[Worker]]:
    return worker_processes(count, partial(Workspace, problem), may_be_early=True)


@contextmanager
def inline_worker(problem: Problem) -> Iterator[list[Worker]]:
    """The calling thread as the only worker."""
    with threadpool_limits(1):  # As in a process: the last digits depend on the number of threads.
        yield [_InlineWorker(problem)]


class _InlineWorker(Worker):
    def __init__(self, problem: Problem) -> None:
        self._workspace = Workspace(problem)

    def submit(self, task: Task) -> Future:
        future: Future = Future()
        future.set_result(task(self._workspace))
        return future

    def stop(self) -> None:
        """There is nothing to stop: each task has finished when ``submit`` returns."""


@dataclass(frozen=True)
class ViewWorker(Worker):
    """A worker that holds the whole table, for tasks that see only the columns of one view."""

    worker: Worker
    columns: tuple[int, ...]

    def submit(self, task: Task) -> Future:
        return self.worker.submit(partial(_run_on_view, task, self.columns))

    def is_ready(self) -> bool:
        return self.worker.is_ready()

    def stop(self) -> None:
        self.worker.stop()


def _run_on_view(task: Task, columns: tuple[int, ...], whole: Workspace) -> Any:
    if whole not in _LATEST_VIEW or _LATEST_VIEW[whole][0] != columns:
        _LATEST_VIEW[whole] = columns, Workspace(whole.problem.only(columns))
    return task(_LATEST_VIEW[whole][1])


@contextmanager
def short_collections() -> Iterator[None]:
    """Keep the garbage collector from walking all imported libraries, which takes 0.15 s."""
    if gc.get_freeze_count():  # The caller sees to it.
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
