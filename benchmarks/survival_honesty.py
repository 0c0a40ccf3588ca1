"""Whether the estimates and intervals of a time to event are true."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.facts.estimates import WINNER
from automed.outcomes.estimation import estimate
from automed.outcomes.survival import Survival
from automed.statistics.survival import follow_up, from_structured
from benchmarks import survival_tables
from benchmarks.honesty import every_claim, print_coverage, searched
from benchmarks.ledger import Ledger

# Patients, features, the deviation of the true log hazard, and the rate of a competing event.
SCENARIOS = {
    "no signal": (100, 10, 0.0, 0.0),
    "weak": (100, 10, 0.5, 0.0),
    "strong": (300, 10, 1.5, 0.0),
    "competing": (200, 10, 0.8, 0.6),
    "wide": (100, 200, 1.0, 0.0),
}
_RUNS, _SHUFFLES, _POPULATION = 100, 20, 6000


def dataset(X: Any, labels: np.ndarray, horizon: float) -> Dataset:
    rows, outcome = np.arange(len(labels)), Survival([0, 1], horizons=[horizon], by_incidence=True)
    return Dataset(
        "table", pd.DataFrame(X).add_prefix("x"), labels, outcome, rows.astype(str), rows
    )


def simulate(rows: int, columns: int, signal: float, competing: float, seed: int) -> Dataset:
    """Three normal features set the hazard. About two in five rows are censored."""
    random = np.random.default_rng([rows, columns, round(10 * signal), seed])
    X = random.normal(size=(rows, columns))
    rates = np.exp(signal * X[:, :3].sum(axis=1) / np.sqrt(3)), np.full(rows, competing or 1e-12)
    ends = np.array([random.uniform(0, 2.5, rows), *(random.exponential(1 / r) for r in rates)])
    first = ends.argmin(axis=0)
    return dataset(X, follow_up(first == 1, ends.min(axis=0), first == 2), 0.7)


@cache
def population(scenario: str) -> Dataset:
    return simulate(_POPULATION, *SCENARIOS[scenario][1:], seed=0)


def on_simulation(scenario: str, seed: int) -> dict[str, Any]:
    """Each nested interval, and the final model's value on new patients."""
    result, unseen = (
        searched(simulate(*SCENARIOS[scenario], seed), "quick", 3, seed),
        population(scenario),
    )
    groups = unseen.outcome.facts({WINNER: result.held_out[WINNER]}).risk_groups
    return {"claims": every_claim(result, unseen), "p": groups.p, "log_rank": groups.log_rank}


def on_shuffle(seed: int) -> dict[str, Any]:
    """120 patients and 2,000 real gene expressions, with outcomes dealt out anew."""
    random, (X, y) = np.random.default_rng(seed), survival_tables.load("dbcd")
    rows, others = (random.permutation(len(y))[:120] for _ in range(2))
    data = dataset(X.to_numpy()[rows, :2000], from_structured(y[others]), 5.0)
    result = searched(data, "default", 16, seed)
    claim = estimate(result.held_out[WINNER], names=["c_index"])["c_index"]
    return claim.model_dump() | {"best_selection_score": result.final.leaders[0].selection_score}


def coverage() -> None:
    ledger = Ledger("survival_coverage")
    for seed in range(_RUNS, 2 * _RUNS):  # The first hundred served to choose the calibration.
        for scenario in SCENARIOS:
            ledger.once(on_simulation, scenario=scenario, seed=seed)


def shuffled() -> None:
    for seed in range(_SHUFFLES):
        Ledger("survival_shuffled").once(on_shuffle, seed=seed)


def summary() -> None:
    if len(runs := Ledger("survival_coverage").table()):
        print_coverage(runs)
        null = runs[runs["scenario"] == "no signal"]
        reported, plain = (null["p"] < 0.05).mean(), (null["log_rank"] > 3.8415).mean()
        print(f"Log-rank p < 0.05 with no signal: {reported:.1%}; by the plain test, {plain:.1%}")
    if len(runs := Ledger("survival_shuffled").table()):
        print(runs.eval("beats_chance = low > 0.5").drop(columns="seed").agg(["mean", "sem"]))
