"""Running a search's studies, then its views', and scoring its comparators on the same folds."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from automed.assessment.compared import ComparedModels
from automed.assessment.held_out import COMPARATOR, VIEW, WINNER, HeldOut, model_key
from automed.assessment.nested import Nested, StudyResult, run_nested
from automed.assessment.readings import Readings
from automed.data.loading import Cohort
from automed.observer import Observer
from automed.outcomes.threshold import ThresholdRule
from automed.processes import Worker
from automed.steps.preparation import Encoder
from automed.tuning.coordinator import Budget
from automed.tuning.problem import FINAL, Problem
from automed.tuning.trial import Trial, TrialLog
from automed.tuning.workers import ViewWorker


@dataclass(frozen=True)
class Scored:
    """Predictions by model: in the outer folds, and for the external test; and each view's fit."""

    held_out: dict[str, HeldOut]
    test: dict[str, HeldOut]
    views: dict[str, StudyResult] = field(default_factory=dict)


@dataclass(frozen=True)
class Studies:
    cohort: Cohort
    problem: Problem
    workers: Sequence[Worker]
    budget: Budget
    threshold: ThresholdRule
    observer: Observer

    def run(self, compared: ComparedModels, logs: Sequence[TrialLog]) -> tuple[Nested, Scored]:
        """``logs`` has the trial log of the search, then one for each view."""
        nested = self._search(logs[0], "Searching", len(compared.views))
        scored = Scored(dict(nested.held_out), self._tested(nested.final))
        for number, (name, columns) in enumerate(compared.views.items(), 1):
            view, to_follow = self._only(columns), len(compared.views) - number
            found = view._search(logs[number], f"Searching view {number}", to_follow)
            scored.held_out[model_key(VIEW, name)] = found.held_out[WINNER]
            scored.views[name] = found.final
            if tested := view._tested(found.final):
                scored.test[model_key(VIEW, name)] = tested[WINNER]
        for readings in compared.readings:
            self._score(readings, scored)
        return nested, scored

    def _only(self, names: list[str]) -> "Studies":
        train = self.cohort.train
        columns = tuple(train.features.columns.get_indexer(names).tolist())
        return replace(
            self,
            cohort=replace(self.cohort, train=replace(train, features=train.features[names])),
            problem=self.problem.only(columns),
            workers=[ViewWorker(worker, columns) for worker in self.workers],
        )

    def _search(self, log: TrialLog, stage: str, searches_to_follow: int) -> Nested:
        now = time.time()
        deadline = now + (self.budget.deadline - now) / (1 + searches_to_follow)
        budget = replace(self.budget, deadline=deadline)
        progress = _progress(self.problem, budget, list(log), self.observer, stage)
        return run_nested(
            self.cohort.train,
            self.problem,
            self.workers,
            budget,
            self.threshold,
            log,
            progress,
        )

    def _tested(self, final: StudyResult) -> dict[str, HeldOut]:
        features, test = self.cohort.train.features, self.cohort.test
        if test is None:
            return {}
        rows = np.arange(len(test))
        X = Encoder.of(features).transform(test.features[features.columns])
        return {
            name: HeldOut.of(
                test, rows, model.ensemble.predict_proba(X, test.sites), final.thresholds[name]
            )
            for name, model in final.models.items()
        }

    def _score(self, readings: Readings, scored: Scored) -> None:
        key, train, test = model_key(COMPARATOR, readings.name), self.cohort.train, self.cohort.test
        training = [rows for study, rows in self.problem.studies.items() if study != FINAL]
        scored.held_out[key] = readings.held_out(train, training, self.threshold)
        if test and (tested := readings.tested(train, test, self.threshold)):
            scored.test[key] = tested


def _progress(
    problem: Problem, budget: Budget, logged: list[Trial], observer: Observer, stage: str
) -> Callable[[Trial], None]:
    if logged:
        observer.say(f"Resuming after {len(logged):,} finished trials.")
    total = len(problem.studies) * (budget.n_trials + problem.space.n_stacks)
    began, done = time.time(), len(logged)
    best = max((trial.score for trial in logged if trial.study == FINAL), default=-math.inf)
    observer.advance(stage, done / total, 1)

    def advance(trial: Trial) -> None:
        nonlocal done, best
        done, best = done + 1, max(best, trial.score) if trial.study == FINAL else best
        share = max(done / total, (time.time() - began) / max(budget.deadline - began, 1e-3))
        note = (
            f", best selection score {problem.metric.sign * best:.3f}"
            if math.isfinite(best)
            else ""
        )
        observer.advance(stage, min(share, 1), 1, f"{done:,} trials{note}")

    return advance
