"""MLflow's UI on loopback, and links into it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from automed.errors import InputError
from automed.tracking.location import Location

_HOST = "127.0.0.1"
_METRICS = ("roc_auc", "roc_auc_low", "roc_auc_high", "accuracy", "selection_score")
_VIEW = {
    "orderByKey": "metrics.`roc_auc`",
    "orderByAsc": False,
    "selectedColumns": [*(f"metrics.`{name}`" for name in _METRICS), "tags.`protocol`"],
}
# A link cannot choose columns, but it can name a view that is kept in a tag of the experiment.
VIEW_TAG = {"mlflow.sharedViewState.leaderboard": json.dumps(_VIEW)}


def leaderboard_link(server: str, experiment_id: str) -> str:
    query = "workflowType=machine_learning&viewStateShareKey=leaderboard"
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?{query}"


@contextmanager
def running_ui(location: Location, port: int | None) -> Iterator[tuple[str, subprocess.Popen]]:
    """The UI's address, once it answers, and its process. The default port is 5000, if free."""
    if port is not None and _answers(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    port = port or next(each for each in range(5000, 5100) if not _answers(each))
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", location.uri]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        server = psutil.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            while not _answers(port):
                if server.poll() is not None:
                    output.seek(0)
                    raise InputError(f"MLflow's UI did not start: {output.read()[-500:].strip()}")
                time.sleep(0.2)
            yield f"http://{_HOST}:{port}", server
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    process.kill()
            server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.3)
        return probe.connect_ex((_HOST, port)) == 0
