"""The loop that runs a problem's studies on workers, and what each study asks for next.

Only the coordinator asks for trials and records them.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Generic, Self, TypeVar

import optuna
from optuna.trial import TrialState

from automed.errors import InputError
from automed.processes import Assignment, Dispatcher, Task, Worker, WorkerDied
from automed.tuning import stacks
from automed.tuning.problem import Problem
from automed.tuning.sampling import KIND, make_sampler, suggest, suggest_rule
from automed.tuning.space import Rule, Space
from automed.tuning.stacks import score_noise
from automed.tuning.trial import PIPELINE, STACK, Trial, TrialLog

ROUND = 8

Result = TypeVar("Result")
MOST_TRIALS = 5000  # For each study, when only the time is limited.
_ROUNDS_OF_A_COLD_CACHE = 2  # How far another worker's study must lag to be helped.
_GRACE = 2.0  # Seconds past the cutoff, after which a new worker is quicker than waiting.


class Study:
    """Asks for trials in rounds. Each round has its own seed, and learns only from earlier rounds.

    So the trials do not depend on the number of workers, or on interruptions. The pipelines come
    first, then the space's listed stacks, then the sampled stacks.
    """

    def __init__(self, name: str, problem: Problem, n_trials: int, logged: list[Trial]) -> None:
        self.name = name
        self._problem = problem
        self._n_trials = n_trials
        self.trials: dict[int, Trial] = {}
        self.n_asked = 0
        self._optuna = optuna.create_study(
            direction="maximize",
            sampler=make_sampler(problem.space, 0, name="random"),
            pruner=optuna.pruners.NopPruner(),
        )
        self._untold: dict[int, optuna.Trial] = {}
        self._waiting: deque[tuple[int, dict[str, Any]]] = deque()
        listed = problem.space.stacks
        drawn = [None] * problem.space.drawn_stacks
        self._stack_rounds = deque[list[Any]](each for each in (listed, drawn) if each)
        self._n_stacks_asked = 0
        self._pipelines: list[Trial] = []
        self._seconds = 0.0
        self._reserve = (0, 0.0)
        for trial in logged:
            self.record(trial)
        # Stacks come last, so one in the log means that an earlier run closed the study.
        self._closed = any(trial.is_stack for trial in logged)

    def record(self, trial: Trial) -> None:
        self.trials[trial.number] = trial
        if not trial.is_stack and not trial.error:
            self._pipelines.append(trial)
            self._seconds += trial.seconds

    def origin(self, trial: Trial) -> str:
        """Where one of this study's trials came from."""
        numbers = [number for number, each in self.trials.items() if not each.is_stack]
        return self._problem.space.origin(trial, first_stack=1 + max(numbers, default=-1))

    def close(self) -> None:
        self._closed = True

    @property
    def has_pipeline(self) -> bool:
        return bool(self._pipelines)

    def next_pipeline(self) -> tuple[int, dict[str, Any]] | None:
        """``None`` when there are no more, or when the sampler must wait for a round's results."""
        while not self._closed and not self._waiting and self._ask_round():
            pass
        if self._waiting and not self._closed:
            return self._waiting.popleft()
        return None

    def next_stacks(self) -> tuple[int, list[Rule]] | None:
        """The next round of stacks, with the number of its first. No pipeline may be running."""
        first = 1 + max(number for number, trial in self.trials.items() if not trial.is_stack)
        while self._stack_rounds:
            numbers = range(first, first + self._n_stacks_asked)
            if any(number not in self.trials for number in numbers):
                break  # Time ran out during the last round.
            # Not TPE, which would also learn from pipelines that a resumed study has not told it.
            is_random = self._problem.space.sampler == "random"
            self._begin_round(STACK, self._n_stacks_asked, "random" if is_random else "adaptive")
            self._untold.clear()  # Pipelines that were asked for, but for which time ran out.
            rules = {}
            for number, listed in enumerate(self._stack_rounds.popleft(), numbers.stop):
                asked = self._ask(STACK, number, listed.params if listed else {})
                rules[number] = suggest_rule(asked, self._problem.space, listed)
            self._n_stacks_asked += len(rules)
            if new := [number for number in rules if number not in self.trials]:
                return new[0], [rules[number] for number in new]
        return None

    def succeeded(self) -> list[Trial]:
        """The trials that have a score, by number. It is an error if there are none."""
        if not self._pipelines:
            cause = self.trials[min(self.trials)].error
            raise InputError(f"Every trial failed. Check the search space. The first said: {cause}")
        return [trial for _, trial in sorted(self.trials.items()) if not trial.error]

    def seconds_to_finish(self) -> float:
        """A forecast for the stacks and the refit, renewed whenever the study has grown a tenth."""
        count = len(self._pipelines)
        if count > 1.1 * self._reserve[0]:
            rules = self._problem.space.stacks
            members = stacks.members(self._pipelines, rules[0])
            refit = sum(trial.seconds for trial in members) * 1.8 / self._problem.n_splits
            self._reserve = count, refit + self._seconds / count * len(rules) / 2
        return self._reserve[1]

    def _ask_round(self) -> bool:
        space = self._problem.space
        is_running = not self._untold.keys() <= self.trials.keys()
        if self.n_asked == self._n_trials or (is_running and space.sampler != "random"):
            return False
        self._begin_round(PIPELINE, self.n_asked, space.sampler)
        for number in range(self.n_asked, min(self.n_asked + ROUND, self._n_trials)):
            fixed = {}
            if number < len(space.portfolio):
                fixed = space.portfolio[number]
            asked = self._ask(PIPELINE, number, fixed)
            params = suggest(asked, space, list(self._problem.feature_sets))
            if number not in self.trials:
                self._waiting.append((number, params))
            self.n_asked += 1
        return True

    def _begin_round(self, kind: str, n_before: int, sampler: str) -> None:
        """Tell Optuna the results so far, and give it this round's sampler."""
        for number in [number for number in self._untold if number in self.trials]:
            asked = self._untold.pop(number)
            trial = self.trials[number]
            if math.isfinite(trial.score):
                self._optuna.tell(asked, trial.score)
            else:
                self._optuna.tell(asked, state=TrialState.FAIL)
        # A resumed study already holds later trials, which this round must not know of.
        known = [t for t in self._pipelines if kind == STACK or t.number < n_before]
        is_guided = kind == STACK or n_before + ROUND > len(self._problem.space.portfolio)
        if is_guided:
            noise = score_noise(sorted(known, key=lambda t: t.number))
        else:
            noise = math.inf
        seed = self._problem.seed_for(kind, self.name, n_before)
        self._optuna.sampler = make_sampler(self._problem.space, seed, noise, sampler)

    def _ask(self, kind: str, number: int, fixed: Mapping[str, Any]) -> optuna.Trial:
        self._optuna.enqueue_trial({KIND: kind, **fixed})
        asked = self._untold[number] = self._optuna.ask()
        asked.suggest_categorical(KIND, [PIPELINE, STACK])
        return asked


@dataclass(frozen=True)
class Budget:
    """Pipelines for each study, the ``time.time()`` to be done by, and seconds for one trial."""

    n_trials: int
    deadline: float = math.inf
    trial_timeout: float = math.inf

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
        needed = sum(study.seconds_to_finish() for study in self._studies) / len(self._studies)
        return self._budget.deadline - needed * waves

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
            trial = replace(finished, origin=study.origin(finished))
            self._log.append(trial)
            study.record(trial)
            if self._on_trial:
                self._on_trial(trial)
