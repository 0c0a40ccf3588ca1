"""Each selector's CPU time against the usual way, and how good its subset is on held-out rows."""

import time
from typing import Any

import numpy as np
import skrebate
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from automed.selection import BPSOSelector, ForwardSelector, ReliefSelector
from benchmarks import tables
from benchmarks.accuracy import auc
from benchmarks.ledger import Ledger

_LDA = LinearDiscriminantAnalysis()
_WRAPPERS = {
    "sfs": (ForwardSelector(k=5), SequentialFeatureSelector(_LDA, n_features_to_select=5)),
    "bpso": (BPSOSelector(), BPSOSelector(_LDA)),  # The same swarm, scored by cross_val_score.
}


def seconds_to_fit(model: Any, X: np.ndarray, y: np.ndarray, repeats: int = 1) -> float:
    """The median of several, which also leaves out compilation."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        model.fit(X, y)
        times.append(time.process_time() - started)
    return float(np.median(times))


def relief(table: str) -> dict[str, Any]:
    X, y = load_breast_cancer(return_X_y=True)
    if table != "wdbc":
        X, y = make_classification(200, 2000, random_state=0)
    ours, theirs = ReliefSelector(), skrebate.ReliefF(n_neighbors=10)
    seconds = {
        "seconds": seconds_to_fit(ours, X, y, 5),
        "peer_seconds": seconds_to_fit(theirs, X, y),
    }
    return seconds | {"score_gap": np.abs(ours.scores_ - theirs.feature_importances_).max()}


def wrapper(selector: str, table: str, fold: int) -> dict[str, Any]:
    frame, y = tables.load("check", table)
    X, (train, test) = frame.to_numpy(dtype=float), list(tables.folds(y))[fold]
    measured = {}
    for prefix, model, repeats in zip(("", "peer_"), _WRAPPERS[selector], (5, 1), strict=True):
        measured[f"{prefix}seconds"] = seconds_to_fit(model, X[train], y[train], repeats)
        kept = model.transform(X)
        judge = make_pipeline(StandardScaler(), LogisticRegression()).fit(kept[train], y[train])
        measured[f"{prefix}auc"] = auc(y[test], judge.predict_proba(kept[test]))
    return measured


def main() -> None:
    ledger = Ledger("selectors")
    for table in ("wdbc", "200 x 2,000"):
        ledger.once(lambda selector, table: relief(table), selector="relief", table=table)
    for table in (
        "wdbc",
        "heart_failure_clinical_records_dataset",
        "Head-Neck-Radiomics-HN1",
        "LNDb",
    ):
        for fold in range(3):
            for selector in _WRAPPERS:
                ledger.once(wrapper, selector=selector, table=table, fold=fold)
