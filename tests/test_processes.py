import os
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial
from operator import methodcaller
from threading import Event

import pytest

from automed.processes import WorkerProcess, results_in_order


class Thread(ThreadPoolExecutor):
    def is_ready(self):
        return True


def test_results_keep_their_order_and_a_dead_worker_gets_one_more_try():
    last_is_done, deaths = Event(), [BrokenExecutor()]

    def dies_once():
        if deaths:
            raise deaths.pop()
        return 2

    def always_dies():
        raise BrokenExecutor

    tasks = [lambda: last_is_done.wait(60) and 1, dies_once, lambda: last_is_done.set() or 3]
    with Thread(1) as first, Thread(1) as second:
        assert list(results_in_order([first, second], tasks)) == [1, 2, 3]
        with pytest.raises(MemoryError, match="died twice"):
            list(results_in_order([first], [always_dies]))


def test_a_process_keeps_its_state_and_starts_again_after_a_crash_or_a_hang():
    with WorkerProcess(list) as worker:
        worker.run(methodcaller("append", "kept"))
        assert worker.run(list) == ["kept"]
        with pytest.raises(BrokenExecutor):
            worker.run(lambda _: os._exit(1))
        assert worker.run(list) == []
        with pytest.raises(TimeoutError):
            worker.run(lambda _: time.sleep(600), seconds=0.1)
        assert worker.run(len) == 0


def test_an_error_in_making_the_state_reaches_the_caller():
    with WorkerProcess(partial(int, "none")) as worker, pytest.raises(ValueError, match="none"):
        worker.run(str)
