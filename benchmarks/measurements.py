"""``python -m benchmarks.measurements [PART ...]``: accuracy and honesty for amounts and grades.

The part ``grades`` needs statsmodels.
"""

import os
import sys

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Before NumPy loads.

import time
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import somersd
from sklearn.metrics import cohen_kappa_score

from automed import AutoMedClassifier, AutoMedRegressor
from automed.data.dataset import Dataset
from automed.facts.estimates import WINNER
from automed.outcomes.continuous import Continuous
from automed.outcomes.estimation import estimate
from automed.outcomes.ordinal import Ordinal
from automed.tuning.estimator import SearchEstimator
from benchmarks.accuracy import run_peers
from benchmarks.honesty import every_claim, print_coverage, searched
from benchmarks.ledger import Ledger
from benchmarks.measurement_tables import CONTINUOUS, ORDINAL, case, entries, load, peer_scores

SETTINGS = {"0.3 s": {"time_budget": 0.3}, "default": {}}
# Patients, rows a patient, features, the best R² that any model can reach, and the outcome's form.
SCENARIOS = {
    "no signal": (100, 1, 10, 0.0, "normal"),
    "weak": (100, 1, 10, 0.2, "normal"),
    "strong": (300, 1, 10, 0.7, "normal"),
    "skewed": (200, 1, 10, 0.5, "skewed"),
    "visits": (60, 4, 10, 0.5, "normal"),
    "wide": (100, 1, 200, 0.5, "normal"),
    "grades": (150, 1, 10, 0.4, "graded"),
}
_RUNS, _SHUFFLES, _POPULATION = 200, 3, 6000


@cache
def warm_up() -> None:
    """Pay for imports and compilation, which are left out on both sides."""
    random = np.random.default_rng(0)
    AutoMedRegressor(n_trials=150).fit(random.normal(size=(60, 70)), random.normal(size=60))


def on_measurement(table: str, fold: int, setting: str, seed: int) -> dict[str, Any]:
    warm_up()
    X, y, new, truth = case(CONTINUOUS, table, fold)
    started = time.perf_counter()
    model = AutoMedRegressor(**SETTINGS[setting], random_state=seed).fit(X, y)
    seconds = time.perf_counter() - started
    low, high = model.predict_interval(new).T
    covered = np.mean((low <= truth) & (truth <= high))
    return {"r2": model.score(new, truth), "covered": covered, "seconds": seconds}


def accuracy() -> None:
    for seed, setting, table, fold in product(range(3), SETTINGS, peer_scores().index, range(3)):
        run = {"table": table, "fold": fold, "setting": setting, "seed": seed}
        Ledger("measurements").once(on_measurement, **run)


class OrderedSearch(SearchEstimator):
    def fit(self, X: pd.DataFrame, y: np.ndarray) -> "OrderedSearch":
        outcome = Ordinal(list(range(y.max() + 1)))
        return self._search(self._table(X, reset=True), y, np.arange(len(y)), outcome, time.time())


def ordered_search(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    return OrderedSearch(metric="c_index").fit(X, y)._predicted(new)[:, 1:]


def unordered_search(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    return AutoMedClassifier().fit(X, y).predict_proba(new)


def ordered_model(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    """With medians for gaps, and with indicators for text."""
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    both = pd.get_dummies(pd.concat([X, new]), drop_first=True, dtype=float)
    both = both.fillna(both[: len(X)].median())
    known = both[: len(X)]
    both = ((both - known.mean()) / known.std()).loc[:, known.std() > 0].to_numpy()
    model = OrderedModel(y, both[: len(X)], distr="logit", hasconst=False)
    return model.fit(method="bfgs", maxiter=500, disp=False).predict(both[len(X) :])


METHODS = {"ordinal": ordered_search, "unordered": unordered_search, "OrderedModel": ordered_model}


def on_grades(table: str, fold: int, method: str) -> dict[str, Any]:
    """Every method is ranked by its expected grade, and predicts its median one."""
    X, y, new, truth = case(ORDINAL, table, fold)
    shares = METHODS[method](X, y, new)
    below = shares.cumsum(axis=1)[:, :-1]
    return {
        "c_index": (1 + somersd(truth, -below.sum(axis=1)).statistic) / 2,
        "kappa": cohen_kappa_score(truth, np.sum(below <= 0.5, axis=1), weights="quadratic"),
        "rps": np.mean((below - (truth[:, None] <= np.arange(below.shape[1]))) ** 2),
    }


def grades() -> None:
    for table, fold, method in product(entries(ORDINAL).index, range(3), METHODS):
        Ledger("grades").once(on_grades, table=table, fold=fold, method=method)


def simulate(patients: int, rows: int, columns: int, best: float, form: str, seed: int) -> Dataset:
    """Three normal features set the outcome. Of a visit's variance, 70% is the patient's own."""
    random = np.random.default_rng([patients, rows, columns, round(10 * best), seed])
    groups = np.repeat(np.arange(patients), rows)
    draws = np.sqrt(0.7) * random.normal(size=(patients, columns + 1))[groups]
    draws += np.sqrt(0.3) * random.normal(size=draws.shape)
    X = pd.DataFrame(draws[:, 1:]).add_prefix("x")
    y = np.sqrt(best / 3) * draws[:, 1:4].sum(axis=1) + np.sqrt(1 - best) * draws[:, 0]
    ids = np.arange(len(y)).astype(str)
    if form == "graded":
        grades = np.digitize(y, [-0.5, 0.3, 1.2])
        return Dataset("table", X, grades, Ordinal([0, 1, 2, 3]), ids, groups)
    if form == "skewed":
        y = np.exp(y / 2)
    return Dataset("table", X, y, Continuous(["low", "high"]), ids, groups)


@cache
def population(scenario: str) -> Dataset:
    return simulate(_POPULATION, 1, *SCENARIOS[scenario][2:], seed=0)


def on_simulation(scenario: str, seed: int) -> dict[str, Any]:
    result = searched(simulate(*SCENARIOS[scenario], seed), "quick", 3, seed)
    return {"claims": every_claim(result, population(scenario))}


def coverage() -> None:
    for seed, scenario in product(range(_RUNS), SCENARIOS):
        Ledger("measurements_coverage").once(on_simulation, scenario=scenario, seed=seed)


def on_shuffle(table: str, seed: int) -> dict[str, Any]:
    X, y = load(CONTINUOUS, table)
    rows = np.arange(len(y))
    shuffled = np.random.default_rng(seed).permutation(y).astype(float)
    data = Dataset(table, X, shuffled, Continuous(["low", "high"]), rows.astype(str), rows)
    result = searched(data, "default", 12, seed)
    return estimate(result.held_out[WINNER], names=["r2"])["r2"].model_dump()


def shuffled() -> None:
    for seed, table in product(range(_SHUFFLES), peer_scores().index):
        Ledger("measurements_shuffled").once(on_shuffle, table=table, seed=seed)


def summary() -> None:
    if len(runs := Ledger("measurements").table()):
        scores = runs.pivot_table("r2", "table", "setting").join(peer_scores())
        print(pd.concat([scores, scores.agg(["mean"])]).round(3).to_string())
        print(runs.drop(columns=["table", "fold"]).groupby("setting").mean().round(3))
    if len(runs := Ledger("grades").table()):
        measures = ["c_index", "kappa", "rps"]
        print(runs.pivot_table(measures, "table", "method", margins=True).round(3).to_string())
    if len(runs := Ledger("measurements_coverage").table()):
        print_coverage(runs)
    if len(runs := Ledger("measurements_shuffled").table()):
        figures = runs.eval("beats_chance = 1 * (low > 0)")[["value", "beats_chance"]]
        print(figures.agg(["mean", "max", "count"]))


PARTS = {
    "accuracy": accuracy,
    "autogluon": partial(run_peers, "continuous"),
    "grades": grades,
    "coverage": coverage,
    "shuffled": shuffled,
    "summary": summary,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {unknown.pop()}. Choose from {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
