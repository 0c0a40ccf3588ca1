"""How the time and memory of one default ``fit`` grow with rows and with features."""

import threading
import time
from functools import partial
from typing import Any

import psutil
from sklearn.datasets import make_classification

from automed import AutoMedClassifier
from automed.processes import WorkerProcess
from benchmarks import accuracy, tables
from benchmarks.ledger import Ledger

_CASES = [
    *(("cardio_train", rows, 11) for rows in (500, 2000, 8000, 70_000)),
    *(("synthetic", 200, features) for features in (30, 300, 2000, 20_000)),
]


def in_new_process(function: Any, *arguments: Any) -> dict[str, Any]:
    with WorkerProcess() as worker:
        return worker.run(partial(_with_peak_memory, function, *arguments))


def _with_peak_memory(function: Any, *arguments: Any) -> dict[str, Any]:
    sizes = []

    def watch() -> None:
        while True:
            sizes.append(psutil.Process().memory_info().rss)
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    return function(*arguments) | {"peak_mb": max(sizes) / 1e6}


def _fit(table: str, rows: int, features: int) -> dict[str, Any]:
    accuracy.warm_up()
    if table == "synthetic":
        X, y = make_classification(rows, features, n_informative=10, random_state=0)
    else:
        X, y = (part[:rows] for part in tables.load("tune", table))
    started = time.process_time()
    AutoMedClassifier().fit(X, y)
    return {"seconds": time.process_time() - started}


def main() -> None:
    for table, rows, features in _CASES:
        Ledger("growth").once(
            lambda **case: in_new_process(_fit, *case.values()),
            table=table,
            rows=rows,
            features=features,
        )


def large_table() -> None:
    """``cardio_train`` on its first fold, beside the peers at 60 seconds."""
    case = {"folder": "tune", "table": "cardio_train", "fold": 0, "seed": 0, "budget": None}
    Ledger("large").once(lambda **_: in_new_process(accuracy.fit_once, *case.values()), **case)
    accuracy.run_peers("tune", "60", "1", "cardio_train")
