"""Fitting a paper's pipelines with the search's engine, on the rows that a protocol names."""

import time
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import optuna

from automed.data.samples import Samples
from automed.errors import InputError
from automed.outcomes.base import HeldOut
from automed.papers.paper import Paper, PaperModel, Protocol, Scoring
from automed.statistics.splits import Split, assign_folds
from automed.steps.models import Ensemble
from automed.steps.pipeline import predict_each
from automed.steps.recipe import Params, choice_of
from automed.steps.scaling import TukeyFences
from automed.tuning.fold_cache import FoldCache, Stage
from automed.tuning.problem import Problem
from automed.tuning.sampling import FrequencySampler, suggest
from automed.tuning.trial import Trial
from automed.tuning.workspace import Workspace, members_of

STUDY = "training"
_FEWEST_PATIENTS = 3  # Of a class: a stack needs folds within its folds.


def divided(problem: Problem, rows: np.ndarray, share: float, seed: int) -> Split:
    """A stratified split of these rows that holds out about ``share`` of their groups."""
    n_folds = Fraction(share).limit_denominator(10).denominator
    folds = assign_folds(problem.labels[rows], problem.groups[rows], n_folds, seed)
    held = folds > folds.max() - max(1, round(share * (folds.max() + 1)))
    return rows[~held], rows[held]


def without_outliers(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """The rows with no value outside Tukey's fences, which are computed from these rows."""
    numbers = np.delete(problem.samples.X[rows], problem.samples.categorical, axis=1)
    fenced = TukeyFences().fit(numbers, problem.labels[rows]).transform(numbers)
    kept = rows[~(np.abs(fenced - numbers) > 0).any(axis=1)]
    labels, groups = problem.labels[kept], problem.groups[kept]
    if min(len(np.unique(groups[labels == label])) for label in (0, 1)) < _FEWEST_PATIENTS:
        raise InputError(
            f"The paper removes each row that has an outlier, which leaves {len(kept):,} of "
            f"{len(rows):,} rows and too few of one class. Give more patients, or use --drop to "
            f"keep fewer than these {numbers.shape[1]:,} features; the paper had nine."
        )
    return kept


def transformed(problem: Problem, test: np.ndarray, steps: Params) -> tuple[Problem, Stage]:
    """The problem after these steps were fitted on all of its study's rows, as a paper may do.

    Any validation within the new study leaks. The ``test`` rows are only transformed; they follow
    the study's rows in the new problem.
    """
    train = problem.studies[STUDY]
    stage = FoldCache(problem).transform(STUDY, train, test, steps)
    # SMOTE appends its rows, which belong to no patient.
    made_up = problem.groups.max() + 1 + np.arange(len(stage.train) - len(train))
    samples = Samples(
        np.vstack([stage.train.X, stage.held_out.X]),
        np.concatenate([stage.train.labels, problem.labels[test]]),
        np.concatenate([problem.groups[train], made_up, problem.groups[test]]),
    )
    studies = {STUDY: np.arange(len(stage.train))}
    return replace(problem, samples=samples, studies=studies, feature_sets={}), stage


def candidates(paper: Paper, model: PaperModel, problem: Problem) -> list[dict[str, Any]]:
    """Up to ``paper.grid`` draws from the space, within the model's own steps."""
    space = problem.space
    space = space.model_copy(
        update={kind: {name: space.choices(kind)[name]} for kind, name in model.steps.items()}
    )
    study = optuna.create_study(sampler=FrequencySampler(space, problem.seed_for("grid")))
    drawn = [suggest(study.ask(), space, [], []) | paper.settings for _ in range(paper.grid)]
    return [params for at, params in enumerate(drawn) if params not in drawn[:at]]


def lacks_penalty(params: Params) -> bool:
    return params["selector"] == "lasso" and params.get("lasso.alpha") is None


def penalty_on_real_rows(problem: Problem, paper: Paper) -> float:
    """The Lasso's penalty, cross-validated by patient before SMOTE adds synthetic rows."""
    complete, _ = transformed(problem, problem.studies[STUDY][:0], {})
    selector = choice_of({"selector": "lasso"} | paper.settings, "selector").make(problem.seed)
    return float(selector.fit(complete.samples.X, complete.labels, complete.groups).lasso_.alpha_)


class PaperStudy:
    """Training rows and test rows, to which the steps ``early`` have been applied already.

    ``fits`` has a trial for everything that was scored, with its accuracy, for the trial log.
    """

    def __init__(
        self, problem: Problem, test: np.ndarray, protocol: Protocol, early: Params
    ) -> None:
        self._problem = problem
        self._test = test
        self._early = early
        self.fits: list[Trial] = []
        self._workspace = Workspace(problem)
        self._cache = FoldCache(problem)
        self._trials: dict[str, Trial] = {}
        rows = problem.studies[STUDY]
        self._splits: dict[str, Split] = {
            "validation": divided(problem, rows, protocol.validation_share, problem.seed),
            "test": (rows, test),
        }

    def best(self, tried: Sequence[Params]) -> Params:
        if len(tried) == 1:
            return tried[0]
        return max(tried, key=lambda params: accuracy(self.scored(params, "folds")))

    def scored(self, params: Params, scoring: Scoring) -> HeldOut:
        if scoring == "folds":
            return self._on_folds(self.trial(params))
        started = time.time()
        if scoring == "leave_one_out":
            rows = self._problem.studies[STUDY]
            splits = {row: (rows[rows != row], np.array([row])) for row in rows}
        else:
            splits = {scoring: self._splits[scoring]}
        probabilities = [
            self._cache.fit(name, *split, params, self._problem.seed).held_out
            for name, split in splits.items()
        ]
        rows = np.concatenate([held for _, held in splits.values()])
        held_out = self._held_out(rows, np.vstack(probabilities))
        ended = time.time()
        self._log(
            Trial(STUDY, 0, dict(params), ended - started, ended, [accuracy(held_out)]), scoring
        )
        return held_out

    def selected(self, params: Params) -> np.ndarray:
        """The columns of the pipeline that predicts the test rows."""
        fitted = self._cache.fit("test", *self._splits["test"], params, self._problem.seed)
        return fitted.pipeline.used_columns(self._problem.samples.X.shape[1])

    def trial(self, params: Params) -> Trial:
        """The pipeline, cross-validated on the study's rows."""
        if (key := repr(params)) not in self._trials:
            (trial,) = self._workspace.evaluate(STUDY, len(self._trials), dict(params))
            self._trials[key] = self._log(trial, "folds")
        return self._trials[key]

    def stacks(self, pipelines: Sequence[Trial]) -> dict[str, Trial]:
        """The space's stacks of these pipelines, by meta-learner."""
        trials = self._workspace.stack(STUDY, len(self._trials), pipelines)
        return {trial.params["meta"]: self._log(trial, "folds") for trial in trials}

    def stack_scored(self, stack: Trial, pipelines: Sequence[Trial], scoring: Scoring) -> HeldOut:
        if scoring == "folds":
            return self._on_folds(stack)
        ensemble = self._workspace.refit(stack, members_of(stack, pipelines)).model
        assert isinstance(ensemble, Ensemble)
        by_member = predict_each(ensemble.pipelines, Samples(self._problem.samples.X[self._test]))
        return self._held_out(self._test, ensemble.combiner.predict(by_member))

    def _log(self, trial: Trial, scoring: Scoring) -> Trial:
        if trial.error:
            raise InputError(
                f"The paper's {trial.description} cannot be fitted to these rows ({trial.error}). "
                "Give more patients, or other data."
            )
        if trial.is_stack:
            params = trial.params
        else:
            params = {**trial.params, **self._early}
        note = f"accuracy, scored on: {scoring.replace('_', ' ')}"
        self.fits.append(replace(trial, params=params, note=note, predictions=np.empty(0)))
        return trial

    def _on_folds(self, trial: Trial) -> HeldOut:
        validation = self._workspace.validation(STUDY)
        return replace(self._held_out(validation.rows, trial.predictions), folds=validation.parts)

    def _held_out(self, rows: np.ndarray, probabilities: np.ndarray) -> HeldOut:
        """The papers neither calibrate nor choose a threshold: they predict the likelier class."""
        outcome = self._problem.outcome
        predictions = outcome.predictions(self._problem.labels[rows], probabilities)
        folds = np.ones(len(rows), int)
        return HeldOut(outcome, rows, folds, self._problem.groups[rows], predictions)


def accuracy(held_out: HeldOut) -> float:
    return float(held_out.measure("accuracy")[0])
