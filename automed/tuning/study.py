"""One Optuna study: which pipeline or stack comes next, and when it is time to stop."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.trial import TrialState

from automed.errors import InputError
from automed.tuning import stacks
from automed.tuning.noise import score_noise
from automed.tuning.problem import Problem
from automed.tuning.sampling import KIND, make_sampler, suggest, suggest_rule
from automed.tuning.space import Rule
from automed.tuning.trial import PIPELINE, STACK, Trial

ROUND = 8


class Study:
    """Asks for trials in rounds. Each round has its own seed, and learns only from earlier rounds.

    So the trials do not depend on the number of workers, or on interruptions. The pipelines come
    first, then the space's listed stacks, then the sampled stacks.
    """

    def __init__(self, name: str, problem: Problem, n_trials: int, logged: list[Trial]) -> None:
        self.name, self._problem, self._n_trials = name, problem, n_trials
        self.trials: dict[int, Trial] = {}
        self.n_asked = 0
        self._optuna = optuna.create_study(
            direction="maximize",
            sampler=make_sampler(problem.space, 0, name="random"),
            pruner=optuna.pruners.NopPruner(),
        )
        self._untold: dict[int, optuna.Trial] = {}
        self._waiting: deque[tuple[int, dict[str, Any]]] = deque()
        listed, drawn = problem.space.stacks, [None] * problem.space.drawn_stacks
        self._stack_rounds = deque[list[Any]](each for each in (listed, drawn) if each)
        self._n_stacks_asked = 0
        self._pipelines: list[Trial] = []
        self._seconds, self._reserve = 0.0, (0, 0.0)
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
        return self._waiting.popleft() if self._waiting and not self._closed else None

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
        space, is_running = self._problem.space, not self._untold.keys() <= self.trials.keys()
        if self.n_asked == self._n_trials or (is_running and space.sampler != "random"):
            return False
        self._begin_round(PIPELINE, self.n_asked, space.sampler)
        for number in range(self.n_asked, min(self.n_asked + ROUND, self._n_trials)):
            fixed = space.portfolio[number] if number < len(space.portfolio) else {}
            asked = self._ask(PIPELINE, number, fixed)
            params = suggest(asked, space, list(self._problem.feature_sets))
            if number not in self.trials:
                self._waiting.append((number, params))
            self.n_asked += 1
        return True

    def _begin_round(self, kind: str, n_before: int, sampler: str) -> None:
        """Tell Optuna the results so far, and give it this round's sampler."""
        for number in [number for number in self._untold if number in self.trials]:
            asked, trial = self._untold.pop(number), self.trials[number]
            if math.isfinite(trial.score):
                self._optuna.tell(asked, trial.score)
            else:
                self._optuna.tell(asked, state=TrialState.FAIL)
        # A resumed study already holds later trials, which this round must not know of.
        known = [t for t in self._pipelines if kind == STACK or t.number < n_before]
        is_guided = kind == STACK or n_before + ROUND > len(self._problem.space.portfolio)
        noise = score_noise(sorted(known, key=lambda t: t.number)) if is_guided else math.inf
        seed = self._problem.seed_for(kind, self.name, n_before)
        self._optuna.sampler = make_sampler(self._problem.space, seed, noise, sampler)

    def _ask(self, kind: str, number: int, fixed: Mapping[str, Any]) -> optuna.Trial:
        self._optuna.enqueue_trial({KIND: kind, **fixed})
        asked = self._untold[number] = self._optuna.ask()
        asked.suggest_categorical(KIND, [PIPELINE, STACK])
        return asked
