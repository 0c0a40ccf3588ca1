"""Retraining in a background process, whenever it is due, while the server runs."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import psutil

from automed.errors import brief
from automed.observer import Observer
from automed.processes import WorkerProcess, waiting_for
from automed.serving.history import ModelHistory
from automed.serving.promotion import Decision
from automed.workflows.update import retrain_if_due

_PAUSE = 1.0  # Seconds between looks at the cases.
_ATTEMPTS = 3  # A process can also be killed from outside, so one failure is not final.


@contextmanager
def supervised(
    history: ModelHistory, every: int, jobs: int | None, observer: Observer
) -> Iterator[None]:
    """Retrain in the background during the block. A stopped retraining resumes later."""
    supervisor = _Supervisor(history, every, jobs, observer)
    thread = threading.Thread(target=supervisor.run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        supervisor.stopping.set()
        thread.join()


class _Supervisor:
    def __init__(
        self, history: ModelHistory, every: int, jobs: int | None, observer: Observer
    ) -> None:
        self._history, self._every, self._jobs, self._observer = history, every, jobs, observer
        self.stopping = threading.Event()

    def run(self) -> None:
        failures, problem = 0, None
        while not self.stopping.wait(_PAUSE * min(2**failures, 300)):
            try:
                if (
                    problem
                    and failures >= _ATTEMPTS
                    and (stuck := self._history.generations.unfinished)
                ):
                    self._history.generations.conclude(stuck, Decision(reason=problem), failed=True)
                if self._history.is_retraining_due(self._every):
                    self._retrain()
                failures = 0
            except Exception as error:  # The page must keep running after any error.
                failures += 1
                problem = f"The retraining stopped ({type(error).__name__}: {brief(error)})."
                self._observer.warn(problem)

    def _retrain(self) -> None:
        self._observer.say("Retraining on the confirmed cases.")
        with WorkerProcess() as worker:
            worker.submit(_lower_priority)
            done = worker.submit(
                partial(retrain_if_due, self._history.root.path, self._every, self._jobs)
            )
            for _ in waiting_for(done):
                if self.stopping.is_set():
                    return
        if generation := done.result():
            self._observer.say(generation.announcement())


def _lower_priority() -> None:
    """Keep the page responsive. The search's workers inherit this priority."""
    process = psutil.Process()
    low = psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else max(process.nice(), 10)
    process.nice(low)
