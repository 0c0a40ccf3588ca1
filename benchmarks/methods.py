"""Whether the comparison names the right method on planted tables, and none on random labels."""

import math
from typing import Any

import numpy as np
import pandas as pd

from automed.assessment import nested
from automed.assessment.ranking import compare_methods
from automed.observer import Observer
from automed.tuning.space_files import load_space
from automed.tuning.workers import inline_worker
from benchmarks.honesty import dataset
from benchmarks.ledger import Ledger

_PLANTED_SEEDS, _RANDOM_SEEDS = 10, 100
_LINEAR = {"linear_kernel", "logistic", "lda"}
_ROUND = {"svm", "gaussian_kernel", "naive_bayes"}
_BALANCING = set(load_space("default").resampler) - {"none"}
# By table: the step that decides, its right choices, and the metric that can show them.
RIGHT = {
    "interaction": ("selector", {"relief"}, "roc_auc"),
    "many weak": ("selector", {"none"}, "roc_auc"),
    "contrasts": ("classifier", _LINEAR, "roc_auc"),
    "sphere": ("classifier", _ROUND, "roc_auc"),
    "rare": ("resampler", _BALANCING, "balanced_accuracy"),
}


def draw(table: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng([seed, *table.encode()])
    if table == "random":
        rows, columns, share = [(60, 200, 0.5), (150, 30, 0.3), (300, 12, 0.15)][seed % 3]
        return random.normal(size=(rows, columns)), random.permutation(rows) < share * rows
    X = random.normal(size=(300, 40))
    noise = random.normal(size=300)
    if table == "interaction":
        return X, X[:, 0] * X[:, 1] + 0.2 * noise > 0
    if table == "many weak":
        return X, X.sum(axis=1) + 2 * noise > 0
    if table == "contrasts":  # Small differences between near copies.
        return X[:, [0]] + 0.15 * X[:, 1:13], X[:, 1:13] @ np.resize([1, -1], 12) + noise > 0
    if table == "sphere":
        return X[:, :6], (X[:, :6] ** 2).sum(axis=1) + 0.5 * noise > 5.3
    return X[:, :10], X[:, :3].sum(axis=1) + 2 * noise > 3.4


def compared(table: str, seed: int) -> dict[str, Any]:
    """The default space's comparison. It needs no trials, so the search is left out."""
    X, y = draw(table, seed)
    data = dataset(pd.DataFrame(X).add_prefix("x"), y.astype(int), np.arange(len(y)))
    metric = RIGHT[table][2] if table in RIGHT else "roc_auc"
    folds = nested.outer_folds(data, None, 1, seed)
    space = load_space("default").adapted(*X.shape)
    problem = nested.nested_problem(data, folds, space, metric, seed)
    with inline_worker(problem) as workers:
        comparison = compare_methods(data, problem, workers, [], math.inf, Observer())
    rankings = comparison.rankings.items()
    return {
        "firsts": {step: ranking.first.choice for step, ranking in rankings},
        "tied": {step: [s.choice for s in each.standings if s.tied] for step, each in rankings},
    }


def summary(runs: pd.DataFrame) -> str:
    lines = []
    for table, (step, right, _) in RIGHT.items():
        own = runs[runs["table"] == table]
        first = sum(firsts[step] in right for firsts in own["firsts"])
        alone = sum(set(tied[step]) <= right for tied in own["tied"])
        lines.append(f"{table}: of {len(own)}, {first} put a right {step} first, {alone} untied")
    null = pd.DataFrame(runs.loc[runs["table"] == "random", "tied"].tolist()).map(len) == 1
    lines.append(f"Winners in {len(null)} sets of random labels: {null.sum().to_dict()}")
    lines.append(f"Sets with a winner of any step: {null.any(axis=1).sum()}")
    return "\n".join(lines)


def main() -> None:
    ledger = Ledger("methods")
    for table in RIGHT:
        for seed in range(_PLANTED_SEEDS):
            ledger.once(compared, table=table, seed=seed)
    for seed in range(_RANDOM_SEEDS):
        ledger.once(compared, table="random", seed=seed)
