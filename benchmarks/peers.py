"""AutoGluon and FLAML on one core. Started by ``benchmarks.accuracy`` in their own environment."""

import sys
import tempfile
import time
from typing import Any

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor
from flaml import AutoML
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks import measurement_tables, tables
from benchmarks.ledger import Ledger


def flaml(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, budget: float) -> tuple:
    model = AutoML(task="classification")
    started = time.perf_counter()
    model.fit(X, y, metric="roc_auc", time_budget=budget, n_jobs=1, verbose=0)
    seconds = time.perf_counter() - started
    return model.predict_proba(new)[:, 1], 1 - model.best_loss, seconds


def fitted_autogluon(
    X: pd.DataFrame, y: np.ndarray, budget: float, folder: str, **task: str
) -> tuple[TabularPredictor, float]:
    model = TabularPredictor("label", path=folder, verbosity=0, **task)
    started = time.perf_counter()
    model.fit(
        X.assign(label=y),
        presets="best_quality",
        time_limit=budget,
        num_cpus=1,
        num_stack_levels=0,
        dynamic_stacking=False,
        excluded_model_types=["FASTAI", "NN_TORCH"],
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    return model, time.perf_counter() - started


def autogluon(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, budget: float) -> tuple:
    with tempfile.TemporaryDirectory() as folder:
        model, seconds = fitted_autogluon(X, y, budget, folder, eval_metric="roc_auc")
        own_score = model.leaderboard()["score_val"].max()
        return model.predict_proba(new)[1].to_numpy(), own_score, seconds


def on_measurement(table: str, fold: int, setting: str, budget: float = 30) -> dict[str, Any]:
    X, y, new, truth = measurement_tables.case(measurement_tables.CONTINUOUS, table, fold)
    with tempfile.TemporaryDirectory() as folder:
        task = {"eval_metric": "r2", "problem_type": "regression"}
        model, seconds = fitted_autogluon(X, y, budget, folder, **task)
        return {"r2": r2_score(truth, model.predict(new)), "seconds": seconds}


def measurements() -> None:
    on_measurement("prostate_psa", 0, "", budget=3)  # Pays for the imports that a fit makes.
    for fold in range(3):
        for table in measurement_tables.peer_scores().index:
            case = {"table": table, "fold": fold, "setting": "AutoGluon, 30 s"}
            Ledger("measurements").once(on_measurement, **case)


PEERS = {"autogluon": autogluon, "flaml": flaml}


def measure(method: str, folder: str, table: str, fold: int, budget: float) -> dict[str, Any]:
    X, y, train, test = tables.case(folder, table, fold)
    risk, own_score, seconds = PEERS[method](X.iloc[train], y[train], X.iloc[test], budget)
    return {"auc": roc_auc_score(y[test], risk), "own_score": own_score, "seconds": seconds}


def main(folder: str, budget: str, n_folds: str = "3", *names: str) -> None:
    for method in PEERS:
        measure(method, "check", "coimbra_dataR2", 0, 3)  # Pays for the imports that a fit makes.
    ledger = Ledger("peers")
    for fold in range(int(n_folds)):
        for table in names or tables.names(folder):
            for method in PEERS:
                case = {"folder": folder, "table": table, "fold": fold, "budget": float(budget)}
                ledger.once(measure, method=method, **case)


if __name__ == "__main__":
    if sys.argv[1:] == ["continuous"]:
        measurements()
    else:
        main(*sys.argv[1:])
