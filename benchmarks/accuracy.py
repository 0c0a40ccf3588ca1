"""Test AUC of one ``fit`` on one core, beside AutoGluon and FLAML on the same folds."""

import os
import subprocess
import tempfile
import time
import venv
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from automed import AutoMedClassifier, SearchResult, search
from automed.tuning.space_files import load_space
from benchmarks import tables
from benchmarks.ledger import Ledger

_PEERS = ["autogluon.tabular[lightgbm,catboost]==1.6.3", "flaml[automl]==2.8.0"]


@cache
def warm_up() -> None:
    """Pay for imports and compilation, which are left out on both sides."""
    AutoMedClassifier(n_trials=150).fit(*make_classification(60, weights=[0.7], random_state=0))


def auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    risks = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return roc_auc_score(labels, risks, multi_class="ovr")


def fit_once(
    folder: str, table: str, fold: int, seed: int, budget: float | None, sampler: str | None = None
) -> dict[str, Any]:
    warm_up()
    X, y, train, test = tables.case(folder, table, fold)
    changes = {"sampler": sampler, "portfolio": []}
    space = load_space("default").model_copy(update=changes) if sampler else "default"
    model = AutoMedClassifier(space, time_budget=budget, random_state=seed)
    started = time.perf_counter()
    model.fit(X.iloc[train], y[train])
    seconds = time.perf_counter() - started
    score = auc(y[test], model.predict_proba(X.iloc[test]))
    return {"auc": score, "seconds": seconds, "trials": len(model.trials_)}


def against_peers(budget: float | None, folder: str = "check", seeds: range = range(3)) -> None:
    ledger = Ledger("accuracy")
    for seed in seeds:
        for table in tables.names(folder):
            for fold in range(3):
                ledger.once(
                    fit_once, folder=folder, table=table, fold=fold, seed=seed, budget=budget
                )


def planted() -> None:
    run_peers("planted-2", "30")
    for folder in ("planted-1", "planted-2"):
        against_peers(None, folder, range(1))


def samplers() -> None:
    """Each sampler without the portfolio, so that it must find the right family by itself."""
    ledger = Ledger("samplers")
    for fold in range(6):
        for table in ("linear", "interaction", "steps"):
            for sampler in ("tpe", "random"):
                case = {"table": table, "fold": fold, "sampler": sampler}
                ledger.once(fit_once, folder="planted-2", seed=fold, budget=None, **case)


def _on_ddti(seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as working, chdir(working):
        result = search("ddti", data=tables.DATA / "ddti", features="thyroid", seed=seed)
        assert isinstance(result, SearchResult)
        own, baseline = result.summary.estimate, result.summary.baseline
    assert baseline
    return {"auc": own["roc_auc"].value, "logistic": baseline["roc_auc"].value}


def ddti() -> None:
    for seed in range(3):
        Ledger("ddti").once(_on_ddti, seed=seed)


def run_peers(*arguments: str) -> None:
    """AutoGluon holds pandas back, so the peers get an environment of their own."""
    folder = Path(os.environ.get("AUTOMED_PEERS", ".venv-peers"))
    python = str(folder / ("Scripts" if os.name == "nt" else "bin") / "python")
    if not folder.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", *_PEERS], check=True)
        # FLAML asks for an XGBoost that is too old for AutoGluon to use with this scikit-learn.
        subprocess.run([python, "-m", "pip", "install", "xgboost>=3.2"], check=True)
    subprocess.run([python, "-m", "benchmarks.peers", *arguments], check=True)
