"""The loop that runs a problem's studies on workers.

Only the coordinator asks for trials and records them.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from statistics import fmean
from typing import Any, Generic, Self, TypeVar

from automed.errors import InputError
from automed.processes import Assignment, Dispatcher, Task, Worker, WorkerDied
from automed.tuning.problem import Problem
from automed.tuning.space import Space
from automed.tuning.study import ROUND, Study
from automed.tuning.trial import Trial, TrialLog

Result = TypeVar("Result")
MOST_TRIALS = 5000  # For each study, when only the time is limited.
_ROUNDS_OF_A_COLD_CACHE = 2  # How far another worker's study must lag to be helped.
_MOST_TO_SPARE = 0.3  # Of a time budget, for the fits that follow the search.
_GRACE = 2.0  # Seconds past the cutoff, after which a new worker is quicker than waiting.


@dataclass(frozen=True)
class Budget:
    """Pipelines for each study, the ``time.time()`` to be done by, and seconds for one trial.

    Time is left before the deadline for ``spare_fits`` more pipelines on each study's rows.
    """

    n_trials: int
    deadline: float = math.inf
    trial_timeout: float = math.inf
    spare_fits: int = 0

    @classmethod
    def of(cls, space: Space, n_trials: int | None, seconds: float | None, started: float) -> Self:
        if any(limit is not None and not limit > 0 for limit in (n_trials, seconds)):
            raise InputError("The number of trials and the time budget must be above 0.")
        if seconds is None:
            return cls(n_trials or space.trials)
        return cls(n_trials or MOST_TRIALS, started + seconds)


@dataclass(frozen=True)
class _Job:
    """A study's task. That of a ``pipeline`` has the trial's number and parameters."""

    study: Study
    task: Task
    on_result: Callable[[Any], None]
    pipeline: tuple[int, dict[str, Any]] | None = None


class Coordinator(Generic[Result]):
    """Takes each study through its pipelines, its stacks, and ``finish``, which runs on a worker.

    ``finish`` gets the workspace, the study's successful trials and the deadline.
    """

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        log: TrialLog,
        finish: Callable[..., Result],
        on_trial: Callable[[Trial], None] | None = None,
    ) -> None:
        self._budget = budget
        self._log = log
        self._finish = finish
        self._on_trial = on_trial
        self._most_to_spare = max(0, budget.deadline - time.time()) * _MOST_TO_SPARE
        logged = list(log)
        self._studies = [
            Study(name, problem, budget.n_trials, [each for each in logged if each.study == name])
            for name in problem.studies
        ]
        self._results: dict[str, Result] = {}

    def run(self, workers: Sequence[Worker]) -> dict[str, Result]:
        self._workers = workers
        self._dispatcher = Dispatcher[_Job](workers)
        while len(self._results) < len(self._studies):
            for worker in self._dispatcher.idle():
                if job := self._next_job(worker):
                    self._dispatcher.start(worker, job.task, job)
            for assignment in self._dispatcher.ended():
                self._collect(assignment)
            self._stop_late_pipelines()
        return {study.name: self._results[study.name] for study in self._studies}

    def _next_job(self, worker: int) -> _Job | None:
        def priority(at: int) -> tuple[int, int]:
            # A worker prefers its own studies, whose folds it has cached. With a deadline, all
            # studies advance together, so that the outer folds assess a search as long as the final
            # one.
            foreign = at % len(self._workers) != worker % len(self._studies)
            rounds_ahead = 0
            if foreign:
                rounds_ahead += _ROUNDS_OF_A_COLD_CACHE
            if math.isfinite(self._budget.deadline):
                rounds_ahead += len(self._studies[at].trials) // ROUND
            return rounds_ahead, at

        for at in sorted(range(len(self._studies)), key=priority):
            if job := self._job_of(self._studies[at]):
                return job
        return None

    def _job_of(self, study: Study) -> _Job | None:
        if study.name in self._results:
            return None
        if study.has_pipeline:
            cutoff = self._cutoff()
        else:
            cutoff = math.inf
        if time.time() > cutoff:
            study.close()
        if pipeline := study.next_pipeline():
            task = methodcaller("evaluate", study.name, *pipeline, cutoff)
            return _Job(study, task, partial(self._record, study), pipeline)
        if any(each.purpose.study is study for each in self._dispatcher.running.values()):
            return None
        study.close()
        trials = study.succeeded()
        if stacks := study.next_stacks():
            pipelines = [each for each in trials if not each.is_stack]
            first, rules = stacks
            arguments = study.name, first, pipelines, rules, self._share_of_time(0.2)
            return _Job(study, methodcaller("stack", *arguments), partial(self._record, study))
        last = partial(self._finish, trials=trials, deadline=self._share_of_time(1))
        return _Job(study, last, partial(self._results.__setitem__, study.name))

    def _cutoff(self) -> float:
        """When pipelines must stop, to leave time for every study's stacks and refit."""
        if math.isinf(self._budget.deadline):
            return math.inf
        waves = math.ceil(len(self._studies) / len(self._workers))
        needed = fmean(study.seconds_to_finish() for study in self._studies)
        a_fit = fmean(study.seconds_a_fit for study in self._studies)
        spare = min(self._budget.spare_fits * a_fit * waves, self._most_to_spare)
        return self._budget.deadline - needed * waves - spare

    def _share_of_time(self, share: float) -> float:
        """A deadline for one study, which leaves time for the other unfinished studies."""
        waves = math.ceil((len(self._studies) - len(self._results)) / len(self._workers))
        now = time.time()
        return now + (self._budget.deadline - now) * share / waves

    def _collect(self, assignment: Assignment[_Job]) -> None:
        job = assignment.purpose
        if not assignment.has_died:
            job.on_result(assignment.future.result())
        elif job.pipeline:
            self._fail(assignment, "Its worker died, from a crash or too little memory.")
        else:
            raise WorkerDied(f"A worker died twice while finishing the study '{job.study.name}'.")

    def _stop_late_pipelines(self) -> None:
        limit = self._budget.trial_timeout
        for worker, assignment in list(self._dispatcher.running.items()):
            job = assignment.purpose
            if not job.pipeline or assignment.future.done() or not self._workers[worker].is_ready():
                continue
            if assignment.seconds > limit:
                self._dispatcher.cancel(worker)
                self._fail(assignment, f"It was stopped after {limit:g} seconds.")
            elif job.study.has_pipeline and time.time() > self._cutoff() + _GRACE:
                self._dispatcher.cancel(worker)

    def _fail(self, assignment: Assignment[_Job], cause: str) -> None:
        job = assignment.purpose
        assert job.pipeline
        failed = Trial(job.study.name, *job.pipeline, assignment.seconds, time.time(), error=cause)
        job.on_result([failed])

    def _record(self, study: Study, trials: list[Trial]) -> None:
        for finished in trials:
            trial = replace(finished, origin=study.origins[finished.number])
            self._log.append(trial)
            study.record(trial)
            if self._on_trial:
                self._on_trial(trial)
