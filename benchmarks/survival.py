"""``python -m benchmarks.survival [PART ...]``: accuracy, speed and honesty for a time to event."""

import os
import sys

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Before NumPy loads.

import json
import tempfile
import time
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automed import AutoMedSurvival
from benchmarks import survival_honesty, survival_tables
from benchmarks.ledger import Ledger
from benchmarks.survival_tables import FOLDER, HALVES, WIDE, c_index, entry, folds, load
from benchmarks.usage import usage

SETTINGS = {"1 s": {"time_budget": 1}, "default": {}, "2 trials": {"n_trials": 2}}


@cache
def warm_up() -> None:
    """Pay for imports and compilation, which are left out on both sides."""
    random = np.random.default_rng(0)
    y = np.rec.fromarrays([random.random(60) < 0.7, random.random(60)])
    AutoMedSurvival(n_trials=150).fit(random.normal(size=(60, 70)), y)


def fit_once(table: str, fold: int, setting: str, seed: int) -> dict[str, Any]:
    warm_up()
    X, y = load(table)
    train, test = list(folds(y))[fold]
    known, unseen, started = X.iloc[train], X.iloc[test], time.process_time()
    if setting == "peers":
        scores, trials = survival_tables.peer_average(known, y[train], unseen), None
    else:
        model = AutoMedSurvival(**SETTINGS[setting], random_state=seed).fit(known, y[train])
        scores, trials = model.predict(unseen), len(model.trials_)
    seconds = time.process_time() - started
    return {"c_index": c_index(y[test], scores), "seconds": seconds, "trials": trials}


def accuracy(half: str, setting: str, seeds: int = 1) -> None:
    for seed, table, fold in product(range(seeds), HALVES[half], range(3)):
        Ledger("survival").once(fit_once, table=table, fold=fold, setting=setting, seed=seed)


def wide() -> None:
    for table in WIDE:
        for fold in range(3):
            for setting in ("peers", "2 trials"):
                case = {"table": table, "fold": fold, "setting": setting, "seed": 0}
                Ledger("survival_wide").once(fit_once, **case)


def command(table: str, flags: str) -> dict[str, Any]:
    """The whole command, with its report and MLflow."""
    about = entry(table)
    given = ["--dataset", str(FOLDER / about.name), "--target", about["event_column"]]
    given += ["--duration", about["time_column"], *flags.format(FOLDER).split("|")]
    with tempfile.TemporaryDirectory() as folder:
        used = usage([sys.executable, "-m", "automed", "search", *given, "--out", "out"], folder)
        summary = json.loads(Path(folder, "out", "summary.json").read_text(encoding="utf-8"))
    scored = summary["test"] or summary
    return used | {key: scored[key]["c_index"] for key in ("estimate", "baseline")}


def external() -> None:
    flags = "--horizon|730,1825|--test|{}/gbsg2.csv.gz"
    Ledger("survival_command").once(command, table="rotterdam", flags=flags)


def large() -> None:
    flags = "--drop|" + entry("support2")["drop"].replace(";", ",")
    Ledger("survival_command").once(command, table="support2", flags=flags)


def _fit_largest(rows: int, features: int) -> dict[str, Any]:
    warm_up()
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    times, ends = (
        random.exponential(np.exp(-X[:, :5].sum(axis=1) / 2)),
        random.exponential(size=rows),
    )
    y = np.rec.fromarrays([times <= ends, np.minimum(times, ends)])
    started = time.process_time()
    trials = len(AutoMedSurvival().fit(X, y).trials_)
    return {"trials": trials, "seconds_a_trial": (time.process_time() - started) / trials}


def largest() -> None:
    Ledger("survival_largest").once(_fit_largest, rows=5000, features=2000)


def summary() -> None:
    if len(runs := Ledger("survival").table()):
        scores = runs.pivot_table("c_index", "table", "setting").join(survival_tables.peer_scores())
        means = {half: scores.reindex(tables).mean() for half, tables in HALVES.items()}
        print(
            pd.concat([scores, pd.DataFrame(means | {"all": scores.mean()}).T]).round(4).to_string()
        )
        print(runs.pivot_table("c_index", "seed", "setting").round(4))
        print(runs.pivot_table(["seconds", "trials"], "table", "setting").round(1))
    if len(runs := Ledger("survival_wide").table()):
        means = runs.pivot_table(["c_index", "seconds"], "table", "setting", margins=True)
        means["speed", "ratio"] = means["seconds", "peers"] / means["seconds", "2 trials"]
        print(means.drop(columns="All", level=1).round(3).to_string())
    print(Ledger("survival_command").table().to_string())
    survival_honesty.summary()


PARTS = {
    "tune": partial(accuracy, "tune", "default", 3),
    "check": partial(accuracy, "check", "default", 3),
    "tune-1s": partial(accuracy, "tune", "1 s"),
    "check-1s": partial(accuracy, "check", "1 s"),
    "wide": wide,
    "external": external,
    "large": large,
    "largest": largest,
    "coverage": survival_honesty.coverage,
    "shuffled": survival_honesty.shuffled,
    "summary": summary,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {unknown.pop()}. Choose from {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
