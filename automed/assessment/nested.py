"""Cross-validation around the whole search: a study for each outer fold, and the final one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from automed.assessment.held_out import BASELINE, BEST_SINGLE, WINNER, HeldOut
from automed.assessment.importance import selection_shares
from automed.assessment.signature import as_signature
from automed.data.dataset import Dataset
from automed.data.splits import assign_folds, hold_out, patients_per_class, splits_of
from automed.errors import InputError
from automed.steps.calibration import ThresholdRule
from automed.steps.preparation import Encoder
from automed.tuning.coordinator import Budget, Coordinator
from automed.tuning.problem import FINAL, Problem
from automed.tuning.space import Space
from automed.tuning.trial import Trial, TrialLog
from automed.tuning.workers import Lane
from automed.tuning.workspace import Model, Workspace

FEWEST_PATIENTS = 5
_MOST_ROWS_FOR_FOLDS = 20_000
_TRIALS_SHOWN = 5
_BASELINE = {"scaler": "standard", "classifier": "logistic", "logistic.max_iter": 1000}


@dataclass(frozen=True)
class Outcome:
    """What one study gives back. Only the final study's models travel."""

    probabilities: dict[str, np.ndarray]
    thresholds: dict[str, float | None]
    selected: np.ndarray
    models: dict[str, Model] = field(default_factory=dict)
    leaders: list[tuple[Trial, bool]] = field(default_factory=list)  # And if it ties the first.


@dataclass(frozen=True)
class Nested:
    """``selected`` has, by column and fold, the share of the winner's pipelines that kept it."""

    held_out: dict[str, HeldOut]
    final: Outcome
    selected: np.ndarray


def check_enough_patients(data: Dataset) -> None:
    counts = patients_per_class(data.labels, data.groups)
    if counts.min() < FEWEST_PATIENTS:
        raise InputError(
            f"Class '{data.classes[counts.argmin()]}' has too few patients ({counts.min()}): "
            f"the folds need {FEWEST_PATIENTS}. Add patients, or merge or leave out that class."
        )


def outer_folds(data: Dataset, n_folds: int, repeats: int, seed: int) -> np.ndarray:
    """Each row's fold, for each repeat. A large table gets one hold-out in place of folds."""
    folds = [
        assign_folds(data.labels, data.groups, n_folds, seed + 7919 * r) for r in range(repeats)
    ]
    return hold_out(np.array(folds)) if len(data) > _MOST_ROWS_FOR_FOLDS else np.array(folds)


def nested_problem(
    data: Dataset, folds: np.ndarray, space: Space, metric: str, seed: int
) -> Problem:
    """Study ``fold-N`` trains without the Nth fold, counting on through the repeats."""
    splits = [split for repeat in folds for split in splits_of(repeat)]
    studies = {f"fold-{number}": train for number, (train, _) in enumerate(splits, 1)}
    encoder, columns = Encoder.of(data.features), data.features.columns
    views = {name: columns.get_indexer(members) for name, members in data.views.items()}
    return Problem(
        encoder.transform(data.features),
        tuple(encoder.levels),
        data.labels,
        data.groups,
        {FINAL: np.arange(len(data))} | studies,
        space,
        metric,
        seed,
        views if len(views) > 1 else {},
    )


def run_nested(
    data: Dataset,
    problem: Problem,
    lanes: Sequence[Lane],
    budget: Budget,
    threshold: ThresholdRule,
    log: TrialLog,
    on_trial: Callable[[Trial], None] | None = None,
    signature: bool = False,
) -> Nested:
    finish = partial(_finish, threshold=threshold, signature=signature)
    outcomes = Coordinator(problem, budget, log, finish, on_trial).run(lanes)
    final = outcomes.pop(FINAL)

    def gathered(model: str) -> HeldOut:
        parts = []
        for fold, (study, outcome) in enumerate(outcomes.items(), 1):
            rows, probabilities = _held_out_rows(problem, study), outcome.probabilities[model]
            parts.append(HeldOut.of(data, rows, probabilities, outcome.thresholds[model], fold))
        return HeldOut.join(parts)

    selected = np.column_stack([outcome.selected for outcome in outcomes.values()])
    return Nested({model: gathered(model) for model in final.models}, final, selected)


def _held_out_rows(problem: Problem, study: str) -> np.ndarray:
    return np.setdiff1d(np.arange(len(problem.labels)), problem.studies[study])


def _finish(
    workspace: Workspace,
    trials: list[Trial],
    deadline: float,
    threshold: ThresholdRule,
    signature: bool,
) -> Outcome:
    study, problem = trials[0].study, workspace.problem
    ranked = sorted((each for each in trials if not each.is_stack), key=lambda each: -each.score)
    (baseline,) = workspace.evaluate(study, -1, _BASELINE)
    if baseline.error:
        raise InputError(f"Not even a logistic regression fits these rows. {baseline.error}")
    models = {
        BASELINE: workspace.refit(baseline, [baseline]),
        BEST_SINGLE: workspace.refit(ranked[0], ranked[:1]),
        WINNER: workspace.winner(trials, deadline),
    }
    selected = selection_shares(models[WINNER], problem.X.shape[1])
    if signature:
        models |= {name: as_signature(models[name]) for name in (BEST_SINGLE, WINNER)}
    unseen = problem.X[_held_out_rows(problem, study)]
    probabilities = {name: model.ensemble.predict_proba(unseen) for name, model in models.items()}
    thresholds = {name: model.threshold(threshold) for name, model in models.items()}
    if study != FINAL:
        return Outcome(probabilities, thresholds, selected)
    judge = workspace.judge(study)
    leaders = [(trial, not judge.beats(ranked[0], trial)) for trial in ranked[:_TRIALS_SHOWN]]
    return Outcome(probabilities, thresholds, selected, models, leaders)
