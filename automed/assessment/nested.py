"""Cross-validation around the whole search: a study for each outer fold, and the final one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from automed.data.dataset import Dataset
from automed.data.samples import Encoder
from automed.errors import InputError
from automed.facts.estimates import BASELINE, BEST_SINGLE, MOST_INFLATION, WINNER, Leader
from automed.facts.methods import MethodComparison
from automed.facts.search import FINAL
from automed.options.groups import FEWEST_PATIENTS
from automed.outcomes.base import HeldOut
from automed.outcomes.metric import Predictions
from automed.outcomes.threshold import ThresholdRule
from automed.processes import Worker
from automed.statistics.agreement import rank_correlation
from automed.statistics.splits import assign_folds, hold_out, patients_per_class, splits_of
from automed.steps.pipeline import SamplesStep
from automed.steps.recipe import Choice, preparation_step
from automed.tables.names import expand
from automed.tuning.coordinator import Budget, Coordinator
from automed.tuning.problem import Problem
from automed.tuning.space import Space
from automed.tuning.trial import Trial, TrialLog
from automed.tuning.workspace import BASELINE_NUMBER, FittedTrial, Workspace

# Each fold trains on fewer rows than the final model, which makes a small table's estimate too low.
_MOST_ROWS_FOR_TEN_FOLDS = 2000
_MOST_ROWS_FOR_FOLDS = 20_000
_TRIALS_SHOWN = 5
# The rank correlation of two models that learned only noise, from overlapping rows.
_CORRELATION_OF_NOISE = 0.75

_FEWEST_TO_TRAIN = 3


@dataclass(frozen=True)
class StudyResult:
    """What one study yields, by model. Only the final study includes its fitted models.

    Attributes
    ----------
    predicted
        For the rows that the study did not have.
    selected
        For each column, the share of the winner's selecting pipelines that kept it; NaN if none
        selects.
    preparation
        The fitted steps that the study's pipelines began with.
    """

    predicted: dict[str, np.ndarray]
    thresholds: dict[str, float | None]
    selected: np.ndarray
    preparation: tuple[SamplesStep, ...]
    models: dict[str, FittedTrial] = field(default_factory=dict)
    leaders: list[Leader] = field(default_factory=list)


@dataclass(frozen=True)
class Nested:
    """A nested search: its studies, and each model's predictions in the outer folds.

    ``tested`` has the predictions for the external test, and ``views`` each view's own search.
    ``methods`` is the comparison of the space's components on the same folds.
    """

    studies: dict[str, StudyResult]
    held_out: dict[str, HeldOut]
    tested: dict[str, HeldOut] = field(default_factory=dict)
    views: dict[str, "Nested"] = field(default_factory=dict)
    methods: MethodComparison | None = None

    @property
    def final(self) -> StudyResult:
        return self.studies[FINAL]

    @property
    def selected(self) -> np.ndarray:
        """Each outer fold's ``StudyResult.selected``, by column and fold."""
        return np.column_stack([each.selected for n, each in self.studies.items() if n != FINAL])


def check_enough_patients(data: Dataset) -> None:
    counts = patients_per_class(data.strata, data.groups)
    if counts.min() < FEWEST_PATIENTS:
        raise InputError(data.outcome.too_few(int(counts.argmin()), counts.min(), FEWEST_PATIENTS))


def outer_folds(
    data: Dataset, n_folds: int | None, repeats: int, seed: int, by_site: bool = False
) -> np.ndarray:
    """Each row's fold, for each repeat. A large table gets one hold-out in place of folds."""
    if by_site:
        return site_folds(data)[None]
    strata, sites = data.strata, data.compared_sites
    if not n_folds:
        n_folds = 5
        if len(strata) <= _MOST_ROWS_FOR_TEN_FOLDS:
            n_folds = 10
    folds = [
        assign_folds(strata, data.groups, n_folds, seed + 7919 * r, sites) for r in range(repeats)
    ]
    if len(data) > _MOST_ROWS_FOR_FOLDS:
        return hold_out(np.array(folds))
    return np.array(folds)


def forced_columns(patterns: Sequence[str], data: Dataset) -> list[str]:
    columns = data.features.columns.tolist()
    chosen = expand(patterns, columns, "--force", "the feature table")
    return [column for column in columns if column in chosen]


def outer_studies(folds: np.ndarray) -> dict[str, np.ndarray]:
    """Study ``fold-N`` trains without the Nth fold, counting on through the repeats."""
    splits = [split for repeat in folds for split in splits_of(repeat)]
    return {f"fold-{number}": train for number, (train, _) in enumerate(splits, 1)}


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
        data.samples(forced_columns(force, data)),
        data.outcome,
        {FINAL: np.arange(len(data))} | outer_studies(folds),
        space,
        metric,
        seed,
        sets if len(sets) > 1 else {},
        _preparation(data, space),
    )


def held_out_rows(problem: Problem, study: str) -> np.ndarray:
    return np.setdiff1d(np.arange(len(problem.labels)), problem.studies[study])


def site_folds(data: Dataset) -> np.ndarray:
    """Each row's fold when one site is left out at a time. A patient has their first row's site."""
    if data.sites is None or len(set(data.sites)) < 2:
        raise InputError("--outer site needs two or more training sites. Name them with --site.")
    if data.compared_sites is None:
        raise InputError(
            "--outer site cannot score sites that hold one class each, or nearly. Leave it out."
        )
    _, first_rows, patients = np.unique(data.groups, return_index=True, return_inverse=True)
    names, folds = np.unique(data.sites[first_rows][patients], return_inverse=True)
    for fold, name in enumerate(names):
        counts = np.zeros(data.strata.max() + 1, dtype=int)
        if (others := folds != fold).any():
            found = patients_per_class(data.strata[others], data.groups[others])
            counts[: len(found)] = found
        if counts[np.unique(data.strata)].min() < _FEWEST_TO_TRAIN:
            raise InputError(
                f"Without the site '{name}', a class has fewer than {_FEWEST_TO_TRAIN} patients to "
                "train on. Leave out --outer site, or add patients from other sites."
            )
    return folds


def _preparation(data: Dataset, space: Space) -> tuple[Choice, ...]:
    """The steps that every pipeline needs on this data set. The ICC is of raw values."""
    steps = []
    if data.site_column:
        (names,) = Encoder.of(data.features[[data.site_column]]).levels.values()
        steps.append(preparation_step("site", names=names))
    steps.append(preparation_step("missing"))
    if data.retests:
        for_own_steps = bool(space.samples_steps)
        settings = {"min_icc": data.retests.min_icc, "passes_on_retests": for_own_steps}
        steps.append(preparation_step("icc", **settings))
    if data.harmonisation:
        steps.append(preparation_step("combat"))
    return *steps, preparation_step("imputation"), preparation_step("screen")


def run_nested(
    data: Dataset,
    problem: Problem,
    workers: Sequence[Worker],
    budget: Budget,
    threshold: ThresholdRule,
    log: TrialLog,
    on_trial: Callable[[Trial], None] | None = None,
) -> Nested:
    """Run every study of the problem, and gather the outer folds' predictions."""
    finish = partial(_finish, threshold=threshold)
    studies = Coordinator(problem, budget, log, finish, on_trial).run(workers)
    final = studies[FINAL]
    outer = [study for study in studies if study != FINAL]
    validated = problem.validation(FINAL).rows
    held_out = {}
    for model, fitted in final.models.items():
        parts = [
            data.held_out(
                held_out_rows(problem, study),
                studies[study].predicted[model],
                studies[study].thresholds[model],
                fold,
            )
            for fold, study in enumerate(outer, 1)
        ]
        held_out[model] = with_final_model(
            HeldOut.join(parts), validated, fitted.validation, final.thresholds[model]
        )
    return Nested(studies, held_out)


def _finish(
    workspace: Workspace, trials: list[Trial], deadline: float, threshold: ThresholdRule
) -> StudyResult:
    """On a worker: refit a study's three models, and predict the rows that it did not have."""
    study = trials[0].study
    problem = workspace.problem
    ranked = sorted((each for each in trials if not each.is_stack), key=lambda each: -each.score)
    (baseline,) = workspace.evaluate(study, BASELINE_NUMBER, dict(problem.outcome.baseline))
    if baseline.error:
        raise InputError(
            f"A plain {problem.outcome.baseline_title} cannot be fitted. {baseline.error}"
        )
    models = {BASELINE: workspace.refit(baseline, [baseline])}
    preparation = workspace.preparation(study)  # While the baseline's is still in the cache.
    models[BEST_SINGLE] = workspace.refit(ranked[0], ranked[:1])
    models[WINNER] = workspace.winner(trials, deadline)
    unseen = problem.samples.X[held_out_rows(problem, study)]
    result = StudyResult(
        predicted={name: fitted.model.predict(unseen) for name, fitted in models.items()},
        thresholds={name: fitted.threshold(threshold) for name, fitted in models.items()},
        selected=_selection_shares(models[WINNER].kept_columns, unseen.shape[1]),
        preparation=preparation,
    )
    if study != FINAL:
        return result
    leaders = [
        Leader(
            trial=trial.number,
            description=trial.description,
            selection_score=problem.metric.sign * trial.score,
            tied=not workspace.scorer(study).beats(ranked[0], trial),
        )
        for trial in ranked[:_TRIALS_SHOWN]
    ]
    return replace(result, models=models, leaders=leaders)


def _selection_shares(kept_columns: list[np.ndarray], n_columns: int) -> np.ndarray:
    if not kept_columns:
        return np.full(n_columns, np.nan)
    return np.mean([np.isin(np.arange(n_columns), kept) for kept in kept_columns], axis=0)


def with_final_model(
    held_out: HeldOut, rows: np.ndarray, final: Predictions, threshold: float | None
) -> HeldOut:
    """Add how far the final model may differ from the folds' models, which widens the intervals.

    A cross-validated metric varies more than one on a test set when predictions depend on which
    patients were in training. The factor is 1 for a stable model, and highest for one that has
    learned only noise.

    Parameters
    ----------
    held_out : HeldOut
        The outer folds' predictions.
    rows, final
        The final study's cross-validated predictions, and the rows that they are for.
    threshold : float or None
        The final model's.

    References
    ----------
    Bates, Hastie and Tibshirani, "Cross-validation: what does it estimate and how well does it do
    it?", JASA 119:1434-1445, 2024, on why plain intervals are too narrow.
    """
    outcome = held_out.outcome
    if held_out.n_folds > 1:
        noise = (1 - _agreement(held_out, rows, final)) / (1 - _CORRELATION_OF_NOISE)
        held_out = replace(held_out, inflation=1 + (MOST_INFLATION - 1) * min(noise, 1))
    if threshold is None or not any(metric.needs_threshold for metric in outcome.metrics.values()):
        return held_out
    risks = outcome.thresholded(held_out.predictions.predicted)
    positives = round(outcome.classify(final.predicted, threshold).mean() * len(risks))
    return replace(held_out, final_classes=(rankdata(-risks) <= positives).astype(int))


def _agreement(held_out: HeldOut, rows: np.ndarray, final: Predictions) -> float:
    """The rank correlation of each row's outer-fold and final-study held-out predictions."""
    at = pd.Index(rows).get_indexer(held_out.rows)
    outer = held_out.predictions.take(at >= 0)
    sites = outer.sites
    if sites is None:
        sites = np.zeros(len(outer.labels))
    return rank_correlation(outer.predicted, final.predicted[at[at >= 0]], sites)
