"""Workers on a dask.distributed cluster. Imported only when a scheduler is named."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from typing import Any, cast
from uuid import uuid4

import distributed
from threadpoolctl import threadpool_limits

from automed.errors import InputError
from automed.processes import Task, Worker
from automed.tuning.problem import Problem
from automed.tuning.workspace import Workspace

_SECONDS_TO_CONNECT = 5
_SECONDS_FOR_A_WORKER = 60
_LOST = "The Dask scheduler went away. Start it, and run the same command to continue."


class _WorkspacePlugin(distributed.WorkerPlugin):
    """Brings the data to each worker once, also to those that join or restart later."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def setup(self, worker: distributed.Worker) -> None:
        threadpool_limits(1)
        self.workspace = Workspace(self.problem)


def _run(task: Task, plugin: str) -> Any:
    return task(cast(_WorkspacePlugin, distributed.get_worker().plugins[plugin]).workspace)


class ClusterWorker(Worker):
    """Prefers one Dask worker, whose cache serves its study, but runs on another if that dies."""

    def __init__(self, client: distributed.Client, plugin: str, worker: str) -> None:
        self._client = client
        self._plugin = plugin
        self._worker = worker
        self._remote: Any = None

    def submit(self, task: Task) -> Future:
        future: Future = Future()

        def relay(remote: distributed.Future) -> None:
            try:
                future.set_result(remote.result())
            except distributed.KilledWorker as error:
                future.set_exception(BrokenExecutor(error))
            except BaseException as error:
                future.set_exception(error if remote.status == "error" else InputError(_LOST))

        self._remote = self._client.submit(
            _run, task, self._plugin, pure=False, workers=[self._worker], allow_other_workers=True
        )
        self._remote.add_done_callback(relay)
        return future

    def stop(self) -> None:
        self._remote.cancel()


@contextmanager
def cluster_workers(problem: Problem, address: str) -> Iterator[list[Worker]]:
    """One for each thread of each Dask worker."""
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "--scheduler the address that it prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(f"{address} has no workers. Run `dask worker {address}`.") from None
        plugin = f"automed-{uuid4().hex}"
        client.register_plugin(_WorkspacePlugin(problem), name=plugin)
        try:
            threads = client.nthreads().items()
            yield [ClusterWorker(client, plugin, name) for name, n in threads for _ in range(n)]
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(plugin)
