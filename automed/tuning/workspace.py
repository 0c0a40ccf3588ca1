"""What a worker does. Each result depends only on the problem and the arguments.

A ``deadline`` is a ``time.time()``. It is infinite unless the user set a time budget.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from automed.outcomes.base import Outcome
from automed.outcomes.metric import Predictions
from automed.outcomes.threshold import ThresholdRule
from automed.quiet import ignoring
from automed.steps.kernels import KernelRegression
from automed.steps.models import Combiner, Ensemble, FinalModel, Signature
from automed.steps.pipeline import Pipeline, SamplesStep, input_positions
from automed.steps.preparation import Columns
from automed.steps.recipe import Params, choice_of
from automed.tuning import stacks
from automed.tuning.fold_cache import Fitted, FoldCache
from automed.tuning.problem import Problem, Scorer
from automed.tuning.space import Rule
from automed.tuning.stacks import score_noise
from automed.tuning.trial import PIPELINE, STACK, Trial

BASELINE_NUMBER = -1  # The outcome's plain pipeline is no trial of the study.
_NO_ROWS = np.empty(0, dtype=int)


@dataclass(frozen=True)
class FittedTrial:
    """A trial refitted on all of its study's rows.

    ``validation`` has its calibrated, cross-fitted predictions, from which a threshold is chosen.
    ``kept_columns`` has the table's columns that each member that selects among them kept.
    """

    trial: Trial
    members: list[Trial]
    model: FinalModel
    outcome: Outcome
    validation: Predictions
    kept_columns: list[np.ndarray]

    def threshold(self, rule: ThresholdRule) -> float | None:
        return self.outcome.threshold(rule, self.validation)

    @property
    def description(self) -> str:
        if len(self.members) == 1:
            return self.members[0].description
        families = Counter(choice_of(m.params, "classifier").component.title for m in self.members)
        shares = ", ".join(f"{count} {title}" for title, count in families.most_common())
        return f"the {self.trial.meta_title} of {len(self.members)} pipelines ({shares})"


class _OutOfTime(Exception):
    pass


@contextmanager
def unchecked() -> Iterator[None]:
    """Skip input checks that the data already passed, and ignore convergence warnings."""
    with sklearn.config_context(assume_finite=True), ignoring(ConvergenceWarning):
        yield


class Workspace:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._cache = FoldCache(problem)
        self.validation = cache(problem.validation)
        self.scorer = cache(lambda study: Scorer(problem, self.validation(study)))

    def evaluate(
        self, study: str, number: int, params: dict[str, Any], deadline: float = math.inf
    ) -> list[Trial]:
        """Cross-validate a pipeline. It gives no trial if the deadline passes first."""

        def predict() -> tuple[np.ndarray, str | None]:
            fits = []
            seed = self.problem.seed_for(study, number)
            for fold, split in enumerate(self.validation(study).splits):
                if time.time() > deadline:
                    raise _OutOfTime
                fits.append(self._cache.fit((study, fold), *split, params, seed))
            note = next((fit.note for fit in fits if fit.note), None)
            return np.concatenate([fit.held_out for fit in fits]), note

        try:
            return [self._trial(PIPELINE, study, number, params, predict)]
        except _OutOfTime:
            return []

    def stack(
        self,
        study: str,
        first_number: int,
        pipelines: Sequence[Trial],
        rules: Sequence[Rule] = (),
        deadline: float = math.inf,
    ) -> list[Trial]:
        """A trial for each rule, or else for each stack that the space lists.

        When time is short, only the space's first stack is tried.
        """
        listed = self.problem.space.stacks
        noise = score_noise(pipelines)
        validation = self.validation(study)
        labels = self.problem.labels[validation.rows]
        trials: list[Trial] = []
        for number, rule in enumerate(rules or listed, first_number):
            is_first = rule.params.items() >= listed[0].params.items()
            if not is_first and time.time() > deadline:
                break

            def predict(rule: Rule = rule) -> tuple[np.ndarray, None]:
                parts = validation.parts
                outcome = self.problem.outcome
                seed = self.problem.seed
                return stacks.cross_fit(pipelines, rule, labels, parts, outcome, seed), None

            trial = self._trial(STACK, study, number, rule.params, predict)
            trials.append(replace(trial, noise=noise if math.isfinite(noise) else None))
        return trials

    def fit(self, study: str, params: Params, seed: int, unseen: np.ndarray = _NO_ROWS) -> Fitted:
        """Fit a pipeline on all of a study's rows, and predict any ``unseen`` ones."""
        split = study, "all", unseen.tobytes()
        return self._cache.fit(split, self.problem.studies[study], unseen, params, seed)

    def refit(
        self, trial: Trial, members: Sequence[Trial], deadline: float = math.inf
    ) -> FittedTrial:
        """Refit a trial on all its study's rows. Members that miss the deadline are left out."""
        problem, study = self.problem, trial.study
        labels = problem.labels[self.validation(study).rows]
        pipelines = []
        kept = list[Trial]()
        with unchecked():
            for member in members:
                if kept and time.time() > deadline:
                    break
                seed = problem.seed_for(study, member.number)
                pipeline = self.fit(study, member.params, seed).pipeline
                learner = getattr(pipeline.classifier, "model", None)
                if isinstance(learner, KernelRegression) and not problem.is_former:
                    learner.forget_rows()
                pipelines.append(pipeline)
                kept.append(member)
            if trial.is_stack:
                rule = Rule(**trial.params)
            else:
                rule = Rule()
            weights = stacks.weights(kept, rule, trial.noise or math.inf)
            combiner = Combiner.fit(
                rule.meta, stacks.stacked(kept), labels, problem.outcome, problem.seed, weights
            )
        groups = problem.groups[self.validation(study).rows]
        calibration = problem.outcome.calibrate(trial.predictions, labels, groups)
        validation = problem.outcome.predictions(labels, calibration.apply(trial.predictions))
        ensemble = Ensemble(pipelines, combiner, calibration, averages_gaps=not problem.is_former)
        model: FinalModel = ensemble
        if problem.space.signature and trial.number != BASELINE_NUMBER:
            model = Signature.of(ensemble, problem.outcome)
        kept_columns = [
            pipeline.used_columns(problem.samples.X.shape[1])
            for pipeline in pipelines
            if selects_columns(pipeline)
        ]
        return FittedTrial(trial, kept, model, problem.outcome, validation, kept_columns)

    def preparation(self, study: str) -> tuple[SamplesStep, ...]:
        """The fitted steps that a refit of this study on all columns begins with."""
        rows = self.problem.studies[study]
        return self._cache.transform((study, "all", b""), rows, _NO_ROWS, {}).transformers

    def winner(self, trials: Sequence[Trial], deadline: float = math.inf) -> FittedTrial:
        """Refit the best of a study's trials."""
        eligible = [each for each in trials if each.is_stack]
        if self.problem.space.row_free:
            eligible = [each for each in eligible if Rule(**each.params).is_row_free] or eligible
        winner = self.scorer(trials[0].study).winner(eligible)
        return self.refit(winner, members_of(winner, trials), deadline)

    def _trial(
        self,
        kind: str,
        study: str,
        number: int,
        params: dict[str, Any],
        predict: Callable[[], tuple[np.ndarray, str | None]],
    ) -> Trial:
        started = time.perf_counter()
        try:
            with unchecked():
                predicted, note = predict()
            if not np.isfinite(predicted).all():
                raise ValueError("The learner gave predictions that are not numbers.")
        except _OutOfTime:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            seconds = time.perf_counter() - started
            return Trial(study, number, params, seconds, time.time(), error=cause, kind=kind)
        # Rounded as the trial log stores them, so that a resumed search sees the same numbers.
        stored = predicted.astype(np.float32)
        scorer = self.scorer(study)
        scores = scorer.part_scores(stored, np.ones((1, len(stored))))
        metrics = scorer.logged_metrics(stored)
        seconds = time.perf_counter() - started
        part_scores = np.concatenate(scores).tolist()
        return Trial(
            study,
            number,
            params,
            seconds,
            time.time(),
            part_scores,
            metrics,
            stored,
            note,
            kind=kind,
        )


def selects_columns(pipeline: Pipeline) -> bool:
    """Whether a selector chose among the table's columns. PCA, for one, only makes new ones."""
    for step in pipeline.transformers:
        if input_positions(step) is None:
            break
        if type(step) is Columns:  # The ANOVA screen is a subclass, and no selector.
            return True
    return False


def members_of(trial: Trial, study_trials: Sequence[Trial]) -> list[Trial]:
    """The pipelines behind a trial: itself, or those that its rule takes."""
    if not trial.is_stack:
        return [trial]
    pipelines = [each for each in study_trials if not each.is_stack and not each.error]
    return stacks.members(pipelines, Rule(**trial.params))
