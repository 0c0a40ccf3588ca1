"""Starting a retraining whenever one is due, in a process of its own, while a server answers."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

import psutil

from automed.errors import brief
from automed.processes import process_pool
from automed.serving.lineage import Lineage
from automed.serving.promotion import Verdict
from automed.workflows.observer import Observer
from automed.workflows.retraining import is_due, retrain_if_due, unfinished
from automed.workflows.update import outcome

_PAUSE = 1.0  # Seconds between looks at the cases.
_ATTEMPTS = 3  # A process may die through no fault of its search.


@contextmanager
def supervised(
    lineage: Lineage, every: int, jobs: int | None, observer: Observer
) -> Iterator[None]:
    """A retraining that the block's end cuts short goes on the next time."""
    supervisor = _Supervisor(lineage, every, jobs, observer)
    thread = threading.Thread(target=supervisor.run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        supervisor.stopping.set()
        thread.join()


class _Supervisor:
    def __init__(self, lineage: Lineage, every: int, jobs: int | None, observer: Observer) -> None:
        self._lineage, self._every, self._jobs, self._observer = lineage, every, jobs, observer
        self.stopping = threading.Event()

    def run(self) -> None:
        failures, problem = 0, None
        while not self.stopping.wait(_PAUSE * min(2**failures, 300)):
            try:
                if problem and failures >= _ATTEMPTS and (stuck := unfinished(self._lineage)):
                    self._lineage.generations.conclude(stuck, Verdict(reason=problem), failed=True)
                if is_due(self._lineage, self._every):
                    self._retrain()
                failures = 0
            except Exception as error:  # The page must go on answering, whatever went wrong.
                failures += 1
                problem = f"The retraining stopped ({type(error).__name__}: {brief(error)})."
                self._observer.warn(problem)

    def _retrain(self) -> None:
        self._observer.say("Retraining on the confirmed cases.")
        pool: Any = process_pool(1)
        try:
            pool.submit(_give_way)
            done = pool.submit(retrain_if_due, self._lineage.root.path, self._every, self._jobs)
            while not wait([done], timeout=0.2).done:
                if self.stopping.is_set():
                    return
            if generation := done.result():
                self._observer.say(outcome(generation))
        finally:
            pool.shutdown(kill_workers=True)


def _give_way() -> None:
    """The page comes first. The search's workers inherit this priority."""
    process = psutil.Process()
    low = psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else max(process.nice(), 10)
    process.nice(low)
