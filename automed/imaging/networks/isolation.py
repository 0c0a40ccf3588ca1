"""Keeping torch out of the main process on a Mac.

There torch and LightGBM load two OpenMP runtimes, and a process that runs both crashes or hangs.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing import Pipe
from operator import methodcaller
from typing import Any, Protocol, TypeVar

import numpy as np

from automed.processes import WorkerProcess

Result = TypeVar("Result")
_building = threading.Lock()  # transformers cannot build two models at once.


class Embedder(Protocol):
    def embed(self, crops: Sequence[np.ndarray], with_middle: bool = False) -> np.ndarray: ...


def keeps_torch_apart() -> bool:
    return sys.platform == "darwin" and "torch" not in sys.modules


def run_apart(job: Callable[..., Result], *callbacks: Callable[..., None]) -> Result:
    """``job(*callbacks)``. On a Mac the job runs in a worker, and its callbacks still run here."""
    if not keeps_torch_apart():
        return job(*callbacks)
    received, sent = Pipe(duplex=False)
    relays = [partial(_send, sent, at) for at in range(len(callbacks))]
    with WorkerProcess() as worker:
        future = worker.submit(partial(job, *relays))
        while not future.done() or received.poll():
            if received.poll(0.1):
                at, arguments = received.recv()
                callbacks[at](*arguments)
        return future.result()


def _send(connection: Any, at: int, *arguments: Any) -> None:
    connection.send((at, arguments))


class LazyEmbedder:
    """A network that is built on first use.

    All threads share it, except on a Mac, where each thread has a worker process.
    """

    def __init__(self, build: Callable[[], Embedder]) -> None:
        self._build, self._workers = build, threading.local()
        self._network: Embedder | None = None

    def embed(self, crops: Sequence[np.ndarray], with_middle: bool = False) -> np.ndarray:
        if not keeps_torch_apart():
            with _building:
                self._network = self._network or self._build()
            return self._network.embed(crops, with_middle)
        if not hasattr(self._workers, "process"):
            self._workers.process = WorkerProcess(self._build)  # It ends with its thread.
        return self._workers.process.run(methodcaller("embed", crops, with_middle))
