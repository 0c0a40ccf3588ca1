"""From the comparison's held-out predictions to its figures, and a ranking for each step."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from automed.assessment.crossing import (
    FoldCells,
    PlannedCell,
    compared_rows,
    fold_tasks,
    planned_cells,
)
from automed.data.dataset import Dataset
from automed.facts.estimates import Estimate, Interval
from automed.facts.methods import (
    CLASSIFIER,
    META,
    RESAMPLER,
    SELECTOR,
    Cell,
    MethodComparison,
    Ranking,
    SelectedFeatures,
    Standing,
)
from automed.observer import Observer
from automed.outcomes.base import HeldOut
from automed.outcomes.estimation import interval_around
from automed.processes import Worker, WorkerDied, results_in_order
from automed.statistics.columns import best_first
from automed.statistics.intervals import patient_weights
from automed.statistics.ranking import half_widths_against, selection_stability
from automed.statistics.splits import count_patients
from automed.steps.recipe import choice_of, choices_of
from automed.steps.registry import META_LEARNERS
from automed.tuning.design import plain_choice
from automed.tuning.problem import Problem
from automed.tuning.trial import TrialLog

_DRAWS = 400
_STAGE = "Comparing methods"


@dataclass(frozen=True)
class _Measured:
    """A cell that every fold fitted.

    ``draws`` has, by metric, the plain value and then one for each draw of a bootstrap of
    patients, which all cells share.
    """

    plan: PlannedCell
    held_out: HeldOut
    draws: dict[str, np.ndarray]


def compare_methods(
    data: Dataset,
    problem: Problem,
    workers: Sequence[Worker],
    log: TrialLog,
    deadline: float,
    observer: Observer,
) -> MethodComparison | None:
    """Cross the space's components on the outer folds of a finished search.

    Parameters
    ----------
    data : Dataset
    problem : Problem
    workers : sequence of Worker
    log : TrialLog
        The search's trials.
    deadline : float
        The ``time.time()`` after which cells are left out.
    observer : Observer

    Returns
    -------
    MethodComparison or None
        None if the space asks for none, or leaves nothing to compare.
    """
    plan = planned_cells(problem.space)
    if len(plan) < 2:
        return None
    waves = math.ceil((len(problem.studies) - 1) / len(workers))
    tasks = fold_tasks(problem, plan, list(log), (deadline - time.time()) / (waves + 1))
    folds = []
    try:
        observer.advance(_STAGE, 0, len(tasks) + 1)
        for fold in results_in_order(workers, tasks):
            folds.append(fold)
            observer.advance(_STAGE, len(folds), len(tasks) + 1)
        cells = _measure(data, problem, workers, plan, folds)
    except WorkerDied:
        observer.warn("The methods were not compared: a worker died twice. Try fewer --jobs.")
        return None
    causes = {at: cause for fold in folds for at, cause in fold.causes.items()}
    left_out: dict[str, list[str]] = {}
    for at, cause in sorted(causes.items()):
        left_out.setdefault(cause, []).append(plan[at].description)
    rankings = dict(_rankings(problem, cells))
    if not rankings:
        if left_out:
            observer.warn(
                f"The methods were not compared: {Counter(causes.values()).most_common(1)[0][0]}."
            )
        return None
    return MethodComparison(
        metric=problem.metric_name,
        rows=len(compared_rows(problem)),
        folds=len(folds),
        rankings=rankings,
        features=dict(_selected_features(data, problem, folds)),
        settings=_settings(cells),
        scaler=_title("scaler", plain_choice(problem.space, "scaler")),
        left_out=left_out,
        cells=[_cell(each) for each in cells],
    )


def _measure(
    data: Dataset,
    problem: Problem,
    workers: Sequence[Worker],
    plan: list[PlannedCell],
    folds: list[FoldCells],
) -> list[_Measured]:
    """The bootstrap takes about as long as a fold's fitting, so the workers share it."""
    rows = np.concatenate([fold.rows for fold in folds])
    numbers = np.repeat(np.arange(1, len(folds) + 1), [len(fold.rows) for fold in folds])
    cells = []
    for at, planned in enumerate(plan):
        if all(at in fold.predicted for fold in folds):
            predicted = np.concatenate([fold.predicted[at] for fold in folds])
            held_out = replace(data.held_out(rows, predicted, None), folds=numbers)
            cells.append(_Measured(planned, held_out, {}))
    resampled = {each.plan.steps[CLASSIFIER] for each in cells if each.plan.crossing == RESAMPLER}
    wanted = [(each.held_out, _metrics_of(each.plan, problem, resampled)) for each in cells]
    count = len(workers)
    tasks = [partial(_bootstrap, wanted[first::count]) for first in range(count)]
    for first, draws in enumerate(results_in_order(workers, tasks)):
        for cell, own in zip(cells[first::count], draws, strict=True):
            cell.draws.update(own)
    return [cell for cell in cells if np.isfinite(cell.draws[problem.metric_name]).all()]


def _metrics_of(cell: PlannedCell, problem: Problem, resampled: set[str]) -> list[str]:
    names = [problem.metric_name]
    if cell.name:
        names += problem.outcome.board_metrics
    if cell.steps[CLASSIFIER] in resampled and _varies_only_in(cell, RESAMPLER, problem):
        names += problem.outcome.balance_metrics
    return list(dict.fromkeys(names))


def _varies_only_in(cell: PlannedCell, step: str, problem: Problem) -> bool:
    """Whether it belongs to that step's crossing. One that has neither step belongs to both."""
    if step == RESAMPLER and cell.crossing == SELECTOR:
        return cell.steps[SELECTOR] == plain_choice(problem.space, SELECTOR)
    return cell.crossing == step


def _bootstrap(wanted: list[tuple[HeldOut, list[str]]], _: object) -> list[dict[str, np.ndarray]]:
    if not wanted:
        return []
    groups = wanted[0][0].groups
    weights = np.vstack([np.ones(len(groups)), patient_weights(groups, _DRAWS)])
    weights = np.asfortranarray(weights)  # Metrics take its columns by fold, and in order of risk.
    return [{name: each.measure(name, weights) for name in names} for each, names in wanted]


def _cell(measured: _Measured) -> Cell:
    plan = measured.plan
    return Cell(
        steps=plan.steps,
        crossing=plan.crossing,
        name=plan.name,
        description=plan.description,
        estimate=_estimate(measured.held_out, measured.draws),
    )


def _estimate(held_out: HeldOut, draws: Mapping[str, np.ndarray]) -> Estimate:
    return {
        name: interval_around(held_out, name, each[0], each[1:].var())
        for name, each in draws.items()
    }


def _rankings(problem: Problem, cells: list[_Measured]) -> Iterator[tuple[str, Ranking]]:
    """Each step against its partner, in the crossing that has both."""
    for step, partner, crossing in (
        (SELECTOR, CLASSIFIER, SELECTOR),
        (RESAMPLER, CLASSIFIER, RESAMPLER),
        (CLASSIFIER, SELECTOR, SELECTOR),
        (META, CLASSIFIER, META),
    ):
        crossed = {
            (each.plan.steps[step], each.plan.steps[partner]): each
            for each in cells
            if _varies_only_in(each.plan, crossing, problem)
        }
        choices, partners = balanced(list(crossed))
        if len(choices) > 1:
            by_choice = {name: [crossed[name, other] for other in partners] for name in choices}
            titles = [_title(partner, name) for each in partners for name in each.split("+")]
            unranked = sorted({_title(step, name) for name, _ in crossed if name not in choices})
            standings = _standings(problem, step, by_choice)
            yield step, Ranking(partners=titles, unranked=unranked, standings=standings)


def balanced(pairs: list[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """The choices and the partners that remain when every pair of them must have a cell.

    The one that lacks the largest share of its cells goes first.

    >>> balanced([("a", "x"), ("b", "x"), ("c", "x"), ("a", "y"), ("b", "y"), ("a", "z")])
    (['a', 'b'], ['x', 'y'])
    """
    choices = list(dict.fromkeys(choice for choice, _ in pairs))
    partners = list(dict.fromkeys(partner for _, partner in pairs))
    while True:
        lacks = np.array([[(one, other) not in pairs for other in partners] for one in choices])
        if not lacks.any():
            return choices, partners
        if lacks.mean(axis=1).max() >= lacks.mean(axis=0).max():
            del choices[lacks.mean(axis=1).argmax()]
        else:
            del partners[lacks.mean(axis=0).argmax()]


def _standings(
    problem: Problem, step: str, by_choice: Mapping[str, list[_Measured]]
) -> list[Standing]:
    names = [problem.metric_name]
    if step == RESAMPLER:
        names += problem.outcome.balance_metrics
    means = [
        {name: np.mean([cell.draws[name] for cell in cells], axis=0) for name in names}
        for cells in by_choice.values()
    ]
    scores = problem.metric.sign * np.array([each[problem.metric_name] for each in means])
    first, *others = best_first(scores[:, 0]).tolist()
    choices = list(by_choice)
    standings = []
    for at in (first, *others):
        held_out = by_choice[choices[at]][0].held_out
        behind = None
        if at != first:
            lead = scores[first, 0] - scores[at, 0]
            half_width = half_widths_against(scores[:, 1:], at, held_out.variance_factor)[first]
            # Two that never disagree still might on one more patient.
            least = problem.metric.one_patients_effect(count_patients(held_out.groups))
            half_width = max(half_width, least)
            behind = Interval(value=lead, low=lead - half_width, high=lead + half_width)
        standings.append(
            Standing(
                choice=choices[at],
                title=_title(step, choices[at]),
                estimate=_estimate(held_out, means[at]),
                behind=behind,
                tied=behind is None or behind.low <= 0,
            )
        )
    return standings


def _title(step: str, name: str) -> str:
    if step == META:
        return META_LEARNERS[name].title
    if name == "none":
        return f"no {step}"
    return choice_of({step: name}, step).component.title


def _selected_features(
    data: Dataset, problem: Problem, folds: list[FoldCells]
) -> Iterator[tuple[str, SelectedFeatures]]:
    """Forced columns and the site's are left out, since no selector chooses about them."""
    columns = data.features.columns
    is_free = ~np.isin(np.arange(len(columns)), problem.samples.forced or ())
    is_free &= columns != data.site_column
    for name in problem.space.selector:
        if is_free.any() and all(name in fold.kept_columns for fold in folds):
            kept = [np.isin(np.arange(len(columns)), fold.kept_columns[name]) for fold in folds]
            selected = np.array(kept)[:, is_free]
            counts = pd.Series(selected.sum(axis=0), columns[is_free])
            yield (
                name,
                SelectedFeatures(
                    title=_title(SELECTOR, name),
                    sizes=selected.sum(axis=1).tolist(),
                    folds_by_feature=counts[counts > 0]
                    .sort_values(ascending=False, kind="stable")
                    .to_dict(),
                    stability=selection_stability(selected),
                ),
            )


def _settings(cells: list[_Measured]) -> dict[str, dict[str, Any]]:
    """Those of the crossings come first, and stay if a named method has others."""
    settings: dict[str, dict[str, Any]] = {}
    for cell in cells:
        for choice in (each for params in cell.plan.pipelines for each in choices_of(params)):
            if choice.settings:
                settings.setdefault(choice.component.title, dict(choice.settings))
    return settings
