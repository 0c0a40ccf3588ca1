"""Cross-validation around the whole search: a study for each outer fold, and the final one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from automed.assessment.held_out import BASELINE, BEST_SINGLE, WINNER, HeldOut
from automed.assessment.signature import as_signature
from automed.assessment.sites import site_folds
from automed.assessment.stability import with_final_model
from automed.data.dataset import Dataset
from automed.data.samples import Samples, SiteColumns
from automed.data.splits import assign_folds, hold_out, patients_per_class, splits_of
from automed.data.tables.names import expand
from automed.errors import InputError
from automed.outcomes.threshold import ThresholdRule
from automed.processes import Worker
from automed.steps.preparation import Encoder
from automed.tuning.coordinator import Budget, Coordinator
from automed.tuning.problem import FINAL, Problem
from automed.tuning.space import Space
from automed.tuning.trial import Trial, TrialLog
from automed.tuning.workspace import FittedTrial, Workspace

FEWEST_PATIENTS = 5
# Each fold trains on fewer rows than the final model, which makes a small table's estimate too low.
_MOST_ROWS_FOR_TEN_FOLDS = 2000
_MOST_ROWS_FOR_FOLDS = 20_000
_TRIALS_SHOWN = 5


@dataclass(frozen=True)
class StudyResult:
    """The result of one study. Only the final study includes its fitted models."""

    probabilities: dict[str, np.ndarray]
    thresholds: dict[str, float | None]
    selected: np.ndarray
    models: dict[str, FittedTrial] = field(default_factory=dict)
    leaders: list[tuple[Trial, bool]] = field(default_factory=list)  # True if tied with the best.


@dataclass(frozen=True)
class Nested:
    """``selected`` has, by column and fold, the share of the winner's pipelines that kept it."""

    held_out: dict[str, HeldOut]
    final: StudyResult
    selected: np.ndarray


def check_enough_patients(data: Dataset) -> None:
    counts = patients_per_class(data.strata, data.groups)
    if counts.min() < FEWEST_PATIENTS:
        raise InputError(
            f"Class '{data.classes[counts.argmin()]}' has too few patients ({counts.min()}): "
            f"the folds need {FEWEST_PATIENTS}. Add patients, or merge or leave out that class."
        )


def outer_folds(
    data: Dataset, n_folds: int | None, repeats: int, seed: int, by_site: bool = False
) -> np.ndarray:
    """Each row's fold, for each repeat. A large table gets one hold-out in place of folds."""
    if by_site:
        return site_folds(data)[None]
    strata, sites = data.strata, data.compared_sites
    n_folds = n_folds or (10 if len(strata) <= _MOST_ROWS_FOR_TEN_FOLDS else 5)
    folds = [
        assign_folds(strata, data.groups, n_folds, seed + 7919 * r, sites) for r in range(repeats)
    ]
    return hold_out(np.array(folds)) if len(data) > _MOST_ROWS_FOR_FOLDS else np.array(folds)


def forced_columns(patterns: Sequence[str], data: Dataset) -> list[str]:
    columns = data.features.columns.tolist()
    chosen = expand(patterns, columns, "--force", "the feature table")
    return [column for column in columns if column in chosen]


def outer_studies(folds: np.ndarray) -> dict[str, np.ndarray]:
    """Study ``fold-N`` trains without the Nth fold, counting on through the repeats."""
    splits = [split for repeat in folds for split in splits_of(repeat)]
    return {f"fold-{number}": train for number, (train, _) in enumerate(splits, 1)}


def samples_of(data: Dataset, force: Sequence[str] = ()) -> Samples:
    def positions(names: Sequence[str]) -> tuple[int, ...]:
        found = data.features.columns.get_indexer(names)
        return tuple(found[found >= 0].tolist())  # A view has only some of the columns.

    encoder = Encoder.of(data.features)
    X, text = encoder.transform(data.features), tuple(encoder.levels)
    forced = positions(forced_columns(force, data))
    samples = Samples(X, data.labels, data.groups, data.sites, categorical=text, forced=forced)
    if retests := data.retests:
        samples = replace(samples, retests=retests.array(data.features), min_icc=retests.min_icc)
    if plan := data.harmonisation:
        (site,) = positions([plan.site])
        columns = SiteColumns(site, positions(plan.columns), positions(plan.covariates))
        samples = replace(samples, harmonisation=columns)
    return samples


def nested_problem(
    data: Dataset,
    folds: np.ndarray,
    space: Space,
    metric: str,
    seed: int,
    force: Sequence[str] = (),
) -> Problem:
    columns = data.features.columns
    sets = {name: columns.get_indexer(members) for name, members in data.feature_sets.items()}
    return Problem(
        samples_of(data, force),
        data.outcome,
        {FINAL: np.arange(len(data))} | outer_studies(folds),
        space,
        metric,
        seed,
        sets if len(sets) > 1 else {},
    )


def run_nested(
    data: Dataset,
    problem: Problem,
    workers: Sequence[Worker],
    budget: Budget,
    threshold: ThresholdRule,
    log: TrialLog,
    on_trial: Callable[[Trial], None] | None = None,
) -> Nested:
    finish = partial(_finish, threshold=threshold)
    results = Coordinator(problem, budget, log, finish, on_trial).run(workers)
    final, validated = results.pop(FINAL), problem.validation(FINAL).rows

    def gathered(model: str) -> HeldOut:
        parts = []
        for fold, (study, result) in enumerate(results.items(), 1):
            rows, probabilities = held_out_rows(problem, study), result.probabilities[model]
            parts.append(HeldOut.of(data, rows, probabilities, result.thresholds[model], fold))
        validation, threshold = final.models[model].validation, final.thresholds[model]
        return with_final_model(HeldOut.join(parts), validated, validation, threshold)

    selected = np.column_stack([result.selected for result in results.values()])
    return Nested({model: gathered(model) for model in final.models}, final, selected)


def held_out_rows(problem: Problem, study: str) -> np.ndarray:
    return np.setdiff1d(np.arange(len(problem.labels)), problem.studies[study])


def _finish(
    workspace: Workspace,
    trials: list[Trial],
    deadline: float,
    threshold: ThresholdRule,
) -> StudyResult:
    study, problem = trials[0].study, workspace.problem
    ranked = sorted((each for each in trials if not each.is_stack), key=lambda each: -each.score)
    (baseline,) = workspace.evaluate(study, -1, dict(problem.outcome.baseline))
    if baseline.error:
        raise InputError(
            f"A plain {problem.outcome.baseline_title} cannot be fitted. {baseline.error}"
        )
    models = {
        BASELINE: workspace.refit(baseline, [baseline]),
        BEST_SINGLE: workspace.refit(ranked[0], ranked[:1]),
        WINNER: workspace.winner(trials, deadline),
    }
    selected = _selection_shares(models[WINNER], problem.samples.X.shape[1])
    if problem.space.signature:
        models |= {name: as_signature(models[name]) for name in (BEST_SINGLE, WINNER)}
    unseen = problem.samples.take(held_out_rows(problem, study))
    probabilities = {
        name: model.ensemble.predict_proba(unseen.X, unseen.sites) for name, model in models.items()
    }
    thresholds = {name: model.threshold(threshold) for name, model in models.items()}
    if study != FINAL:
        return StudyResult(probabilities, thresholds, selected)
    scorer = workspace.scorer(study)
    leaders = [(trial, not scorer.beats(ranked[0], trial)) for trial in ranked[:_TRIALS_SHOWN]]
    return StudyResult(probabilities, thresholds, selected, models, leaders)


def _selection_shares(model: FittedTrial, n_columns: int) -> np.ndarray:
    """For each column, the share of the model's selecting pipelines that kept it; NaN if none."""
    kept = [
        np.isin(np.arange(n_columns), pipeline.used_columns())
        for member, pipeline in zip(model.members, model.ensemble.pipelines, strict=True)
        if member.params.get("selector", "none") != "none"
    ]
    return np.mean(kept, axis=0) if kept else np.full(n_columns, np.nan)
