"""Whether the reported estimate and its interval are true."""

import time
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from automed.assessment import nested
from automed.data.dataset import Dataset
from automed.data.samples import Encoder
from automed.facts.estimates import WINNER
from automed.options import Settings
from automed.outcomes.base import HeldOut
from automed.outcomes.class_models import from_scores
from automed.outcomes.classes import Classes
from automed.outcomes.estimation import difference, estimate
from automed.outcomes.threshold import ThresholdRule
from automed.tuning.coordinator import Budget
from automed.tuning.space_files import load_space
from automed.tuning.workers import inline_worker
from benchmarks import tables
from benchmarks.accuracy import warm_up
from benchmarks.ledger import Ledger

# Patients, the best AUC that any model can reach, rows a patient, and features.
SCENARIOS = [(n, best, 1, 10) for n in (50, 500) for best in (0.5, 0.8, 0.99)]
SCENARIOS += [(50, 0.8, 5, 10), (100, 0.5, 1, 2000), (100, 0.95, 1, 2000)]
_INFORMATIVE, _POPULATION = 3, 4000
_CLAIMED = ("roc_auc", "sensitivity", "specificity")


def dataset(X: pd.DataFrame, labels: np.ndarray, groups: np.ndarray) -> Dataset:
    return Dataset("table", X, labels, Classes([0, 1]), np.arange(len(X)).astype(str), groups)


def searched(data: Dataset, space_name: str, n_trials: int | None, seed: int) -> nested.Nested:
    kind = data.outcome.kind
    space = load_space(space_name, kind).adapted(*data.features.shape, kind)
    folds = nested.outer_folds(data, Settings().folds, 1, seed)
    problem = nested.nested_problem(data, folds, space, data.outcome.headline, seed)
    with inline_worker(problem) as workers:
        budget = Budget(n_trials or space.trials)
        return nested.run_nested(data, problem, workers, budget, ThresholdRule(), [])


def claims_and_truths(result: nested.Nested, data: Dataset, unseen: Dataset) -> dict[str, float]:
    """Each nested estimate with its interval, and the final model's value on unseen rows."""
    X, final = Encoder.of(data.features).transform(unseen.features), result.final
    risks = final.models[WINNER].model.predict(X)
    tested = unseen.held_out(np.arange(len(X)), risks, final.thresholds[WINNER])
    return {
        f"{name}_{part}": value
        for name, claim in estimate(result.held_out[WINNER], names=list(_CLAIMED)).items()
        for part, value in (claim.model_dump() | {"truth": tested.measure(name)[0]}).items()
    }


def every_claim(result: nested.Nested, unseen: Dataset) -> dict[str, dict[str, float]]:
    """By metric, the nested interval and the final model's value on new patients."""
    predicted = result.final.models[WINNER].model.predict(unseen.features.to_numpy())
    tested = unseen.held_out(np.arange(len(unseen)), predicted, result.final.thresholds[WINNER])
    return {
        name: claim.model_dump() | {"truth": tested.measure(name)[0]}
        for name, claim in estimate(result.held_out[WINNER]).items()
        if claim
    }


def print_coverage(runs: pd.DataFrame) -> None:
    """For runs that have a ``scenario``, and the ``claims`` of :func:`every_claim`."""
    claims = pd.DataFrame(
        {"scenario": run.scenario, "metric": name, **claim}
        for run in runs.itertuples()
        for name, claim in run.claims.items()
    ).eval("covers = low <= truth <= high\nbias = value - truth")
    for column in ("covers", "bias", "truth"):
        table = claims.pivot_table(column, "metric", "scenario", margins=True)
        print(column, table.round(3).to_string(), sep="\n")


def on_table(table: str, fold: int) -> dict[str, Any]:
    warm_up()
    X, y = tables.load("check", table)
    data = dataset(X, y, np.arange(len(y)))
    train, test = list(tables.folds(y))[fold]
    started = time.process_time()
    result = searched(data.take(train), "default", None, seed=fold)
    seconds = time.process_time() - started
    return claims_and_truths(result, data.take(train), data.take(test)) | {"seconds": seconds}


def simulate(
    patients: int, best: float, rows: int, columns: int, random: np.random.Generator
) -> Dataset:
    """Normal features. With several rows a patient, 90% of their variance is the patient's own."""
    groups = np.repeat(np.arange(patients), rows)
    labels = (groups < 0.4 * patients).astype(int)
    X = random.normal(size=(patients, columns))[groups]
    if rows > 1:
        X = np.sqrt(0.9) * X + np.sqrt(0.1) * random.normal(size=X.shape)
    X[:, :_INFORMATIVE] += labels[:, None] * ndtri(best) * np.sqrt(2 / _INFORMATIVE)
    return dataset(pd.DataFrame(X).add_prefix("x"), labels, groups)


@lru_cache(len(SCENARIOS))
def population(best: float, columns: int) -> Dataset:
    return simulate(_POPULATION, best, 1, columns, np.random.default_rng(0))


def reader(data: Dataset, auc: float, random: np.random.Generator) -> HeldOut:
    """A score with this true AUC, which nothing fits."""
    scores = random.normal(size=data.n_groups)[data.groups] + data.labels * np.sqrt(2) * ndtri(auc)
    return data.held_out(np.arange(len(data)), from_scores(scores[:, None]), 0.5)


def on_simulation(patients: int, best: float, rows: int, columns: int, pair: int) -> dict[str, Any]:
    """Two searches of the same patients on different, equally good columns: any lead is false."""
    random = np.random.default_rng([patients, round(best * 100), rows, columns, pair])
    runs, winners = [], []
    for _ in range(2):
        data = simulate(patients, best, rows, columns, random)
        result = searched(data, "quick", 8, seed=pair)
        claims = claims_and_truths(result, data, population(best, columns))
        winners.append(result.held_out[WINNER])
        equal = reader(data, min(claims["roc_auc_truth"], 0.9999), random)
        runs.append(claims | {"reader_p": difference(winners[-1], equal).p})
    return {"runs": runs, "twin_p": difference(*winners).p}


def bias() -> None:
    ledger = Ledger("bias")
    for fold in range(3):
        for table in tables.catalogue("check").index:
            ledger.once(on_table, table=table, fold=fold)


def coverage(pairs: int = 38) -> None:
    ledger = Ledger("coverage")
    for pair in range(pairs):
        for patients, best, rows, columns in SCENARIOS:
            ledger.once(
                on_simulation, patients=patients, best=best, rows=rows, columns=columns, pair=pair
            )
