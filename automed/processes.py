"""Worker processes: spawned, single-threaded, never left behind, and tried again if they die.

Everything that automed runs in another process runs in a :class:`WorkerProcess`: trials, image
measurements, the MLflow writer, uploads, retraining, and networks on a Mac.
"""

import gc
import math
import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, Generic, Self, TypeVar

import loky
import psutil

from automed.garbage import collect_garbage_rarely

Result = TypeVar("Result")
Purpose = TypeVar("Purpose")
Task = Callable[..., Any]

_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # glibc would hand each freed matrix back to the system, and fault its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    # Otherwise loky would mistake a worker's cache for a memory leak, and replace the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
}
_MOST_EARLY = 2  # They hold memory while images are measured, and are wasted on bad input.
_ATTEMPTS = 2  # A worker may die for a reason that is not its task.
_PAUSE = 0.2  # Seconds. Windows notices Ctrl-C only between waits.

_early_pools: list[Any] = []
_state_of_this_worker: Callable[[], Any] | None = None  # Set only in a worker process.


class WorkerDied(MemoryError):
    """A task's worker died on every attempt, most often for lack of memory."""


class Worker(ABC):
    """Runs one task at a time. A worker that keeps a state gives it to each task."""

    @abstractmethod
    def submit(self, task: Task) -> Future:
        """Start a task. The future raises ``BrokenExecutor`` if the worker dies."""

    def is_ready(self) -> bool:
        """False while it is still starting."""
        return True

    @abstractmethod
    def stop(self) -> None:
        """Stop the running task. The worker can be used again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class WorkerProcess(Worker):
    """One process, so that a crash or a hang costs only one task.

    It starts with its first task, and again after it was stopped or has died.

    Parameters
    ----------
    make_state : callable, default=None
        Called once in the process. Each task then gets the result as its only argument.
    may_be_early : bool, default=False
        Whether to take a process of :func:`started_early`, if one is left.
    """

    def __init__(
        self, make_state: Callable[[], Any] | None = None, may_be_early: bool = False
    ) -> None:
        self._make_state = make_state
        self._may_be_early = may_be_early
        self._pool: Any = None

    def submit(self, task: Task) -> Future:
        while True:
            try:
                if self._pool is None:
                    self._start()
                return self._pool.submit(_run, task)
            except BrokenExecutor:  # It was killed while it had nothing to do.
                self.stop()

    def run(self, task: Callable[..., Result], seconds: float = math.inf) -> Result:
        """The task's result. Raises ``BrokenExecutor``, or ``TimeoutError`` after ``seconds``."""
        future = self.submit(task)
        give_up = time.monotonic() + seconds
        for _ in waiting_for(future):
            if not self.is_ready():
                give_up = time.monotonic() + seconds
            if time.monotonic() > give_up:
                self.stop()
                raise TimeoutError
        return future.result()

    def is_ready(self) -> bool:
        return self._started.done()

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _start(self) -> None:
        if self._may_be_early and _early_pools:
            self._pool = _early_pools.pop()
        else:
            self._pool = _pool_of_one()
        self._started = self._pool.submit(_keep_state, self._make_state)


@contextmanager
def worker_processes(
    count: int, make_state: Callable[[], Any] | None = None, may_be_early: bool = False
) -> Iterator[list[Worker]]:
    """So many processes, for as long as the block lasts."""
    with ExitStack() as workers:
        yield [workers.enter_context(WorkerProcess(make_state, may_be_early)) for _ in range(count)]


@dataclass
class Assignment(Generic[Purpose]):
    """A task on a worker. ``purpose`` is what the caller needs to use its result."""

    task: Task
    purpose: Purpose
    future: Future
    attempt: int = 1
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def has_died(self) -> bool:
        return isinstance(self.future.exception(), BrokenExecutor)


class Dispatcher(Generic[Purpose]):
    """The tasks that are running, by worker. A task whose worker dies is started once more."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        self.running: dict[int, Assignment[Purpose]] = {}

    def idle(self) -> list[int]:
        return [worker for worker in range(len(self.workers)) if worker not in self.running]

    def start(self, worker: int, task: Task, purpose: Purpose, attempt: int = 1) -> None:
        self.running[worker] = Assignment(task, purpose, self.workers[worker].submit(task), attempt)

    def cancel(self, worker: int) -> None:
        del self.running[worker]
        self.workers[worker].stop()

    def ended(self) -> Iterator[Assignment[Purpose]]:
        """Wait a moment, and give the tasks that have finished or have died for the last time."""
        wait([each.future for each in self.running.values()], _PAUSE, FIRST_COMPLETED)
        for worker, assignment in list(self.running.items()):
            if not assignment.future.done():
                if not self.workers[worker].is_ready():  # Start-up is not the task's time.
                    assignment.started = time.monotonic()
            elif assignment.has_died and assignment.attempt < _ATTEMPTS:
                self.start(worker, assignment.task, assignment.purpose, assignment.attempt + 1)
            else:
                del self.running[worker]
                yield assignment


def results_in_order(workers: Sequence[Worker], tasks: Sequence[Task]) -> Iterator[Any]:
    """Each task's result. Raises ``WorkerDied`` in the turn of a task that kills its worker."""
    dispatcher = Dispatcher[int](workers)
    waiting = deque(range(len(tasks)))
    ended: dict[int, Assignment] = {}

    def keep_workers_busy() -> None:
        for worker in dispatcher.idle()[: len(waiting)]:
            position = waiting.popleft()
            dispatcher.start(worker, tasks[position], position)

    keep_workers_busy()
    for wanted in range(len(tasks)):
        while wanted not in ended:
            ended |= {assignment.purpose: assignment for assignment in dispatcher.ended()}
            keep_workers_busy()
        assignment = ended.pop(wanted)
        if assignment.has_died:
            raise WorkerDied("A worker died twice on the same task.")
        yield assignment.future.result()


def waiting_for(future: Future) -> Iterator[None]:
    """Yield a few times a second until the future is done."""
    while not wait([future], _PAUSE).done:
        yield


def in_order(
    threads: Executor, task: Callable[[Any], Result], items: Iterable, ahead: int
) -> Iterator[Result]:
    """``threads.map`` with few items queued: memory stays flat, and Ctrl-C stops it soon."""
    queued: deque[Future[Result]] = deque()
    for item in items:
        queued.append(threads.submit(task, item))
        if len(queued) >= ahead:
            yield queued.popleft().result()
    for future in queued:
        yield future.result()


def process_count(n_jobs: int | None) -> int:
    """``None`` is one process and -1 one for each core, as in scikit-learn."""
    if n_jobs is not None and n_jobs < 0:
        return max(1, loky.cpu_count(only_physical_cores=True) + 1 + n_jobs)
    return n_jobs or 1


@contextmanager
def started_early(count: int, module: str) -> Iterator[None]:
    """Let a few processes import ``module`` while this one does the same and reads its data."""
    _early_pools.extend(_pool_of_one() for _ in range(min(count, _MOST_EARLY)))
    try:
        for pool in _early_pools:
            pool.submit(_import, module)
        yield
    finally:
        while _early_pools:
            _early_pools.pop().shutdown(kill_workers=True)


def _pool_of_one() -> Executor:
    # Unlike multiprocessing, loky does not rerun the user's script in each worker.
    return loky.ProcessPoolExecutor(
        1, initializer=_follow_parent, initargs=(os.getpid(),), env=_ENVIRONMENT
    )


def _import(module: str) -> None:
    import_module(module)
    gc.freeze()  # After its first task, loky collects all garbage.


def _keep_state(make_state: Callable[[], Any] | None) -> None:
    global _state_of_this_worker
    if make_state is not None:
        # An error is not cached, so it is raised again by the first task, whose caller sees it.
        _state_of_this_worker = cache(make_state)
        _state_of_this_worker()
        gc.freeze()  # Keeps the garbage collector from walking the imported libraries.


def _run(task: Task) -> Any:
    if _state_of_this_worker is None:
        return task()
    return task(_state_of_this_worker())


def _follow_parent(parent_id: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    collect_garbage_rarely()
    threading.Thread(target=_exit_after, args=(parent_id,), daemon=True).start()


def _exit_after(parent_id: int) -> None:
    try:
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.3)
    finally:
        os._exit(1)
