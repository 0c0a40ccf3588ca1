"""The whole ``automed search`` command, its bookkeeping, and the model that it exports."""

import pickle
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd

from automed.assessment.nested import nested_problem
from automed.results.folder import ResultsFolder
from automed.results.storage import TrialFile
from automed.tuning.study import Study
from benchmarks import tables
from benchmarks.ledger import Ledger
from benchmarks.usage import usage

_AUTOMED = [sys.executable, "-m", "automed"]
_TUNE = tables.DATA / "tables" / "tune"
_DATASETS = {
    "wdbc": ["wdbc"],
    "Song2020": [str(_TUNE / "Song2020.csv.gz"), "--target", "Target"],
}
_TRACK = """
from pathlib import Path
from automed.results.folder import ResultsFolder
from automed.tracking.writer import tracking
with tracking(ResultsFolder(Path("..", "out"))):
    pass
"""


def search(dataset: str, jobs: int, flags: str) -> dict[str, Any]:
    """In a new working folder, so that creating MLflow's database counts. A core a job."""
    with tempfile.TemporaryDirectory() as working, chdir(working):
        arguments = ["--dataset", *_DATASETS[dataset], "--jobs", str(jobs), *flags.split()]
        measured: dict[str, Any] = usage(
            [*_AUTOMED, "search", *arguments, "--out", "out"], cores=jobs
        )
        folder = ResultsFolder.open(Path("out"))
        measured |= {name: folder.summary.estimate[name].value for name in ("roc_auc", "accuracy")}
        measured["trials"] = folder.summary.trials
        if jobs == 2 and not flags:
            measured |= _bookkeeping(folder) | _exported_model(folder)
        return measured


def _bookkeeping(folder: ResultsFolder) -> dict[str, float]:
    """CPU seconds to do the search's Optuna, journal and MLflow work again, imports included."""
    data, trials = folder.inputs.data(), list(folder.trials)
    problem = nested_problem(data, folder.inputs.folds(), folder.inputs.space(), "roc_auc", 0)
    started, journal = time.process_time(), TrialFile(Path("again.jsonl"))
    for name in problem.studies:
        done = [trial for trial in trials if trial.study == name and not trial.is_stack]
        Study(name, problem, len(done), done).next_pipeline()  # Asks and tells every round.
    for trial in trials:
        journal.append(trial)
    own = time.process_time() - started
    own += usage([sys.executable, "-c", "import optuna"])["cpu_seconds"]
    Path("again").mkdir()
    # The writer is a process of its own; its parent here stands for the search and is not counted.
    parent = usage([sys.executable, "-c", _TRACK.partition("with ")[0]])["cpu_seconds"]
    both = usage([sys.executable, "-c", _TRACK], "again")["cpu_seconds"]
    return {"optuna_and_journal_seconds": own, "mlflow_seconds": both - parent}


def _exported_model(folder: ResultsFolder) -> dict[str, float]:
    content = folder.model_path.read_bytes()
    model, measured = pickle.loads(content), {"model_mb": len(content) / 1e6}
    for count in (1, 10_000):
        rows = folder.inputs.data().features.sample(count, replace=True, random_state=0)
        times = repeat(lambda rows=rows: model.predict_proba(rows), number=1, repeat=3)
        measured[f"predict_{count}_seconds"] = min(times)
    return measured


def _permutations(count: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(150, 1000))).add_prefix("x")
    table["label"] = (table.iloc[:, :5].sum(axis=1) + 2 * random.normal(size=150) > 0).astype(int)
    flags = f"--dataset table.csv --target label --space quick --jobs 2 --permutations {count}"
    with tempfile.TemporaryDirectory() as working:
        table.to_csv(Path(working, "table.csv"), index=False)
        return usage([*_AUTOMED, "search", *flags.split()], working, cores=2)


def permutations() -> None:
    Ledger("permutations").once(_permutations, count=100)


def main() -> None:
    ledger = Ledger("command")
    ledger.once(lambda flags: usage([*_AUTOMED, flags]), flags="--help")
    for dataset, jobs, flags in [("wdbc", 2, ""), ("Song2020", 2, ""), ("wdbc", 2, "--time 20")]:
        ledger.once(search, dataset=dataset, jobs=jobs, flags=flags)
