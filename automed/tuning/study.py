"""One study: which pipelines and stacks it asks Optuna for, and in which order."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.trial import TrialState

from automed.errors import InputError
from automed.steps.recipe import ORDER
from automed.tuning import stacks
from automed.tuning.design import listed_pipelines
from automed.tuning.problem import Problem
from automed.tuning.sampling import FrequencySampler, suggest, suggest_rule, tpe_sampler
from automed.tuning.space import Rule
from automed.tuning.trial import LISTED, PIPELINE, SAMPLED, STACK, Trial

ROUND = 6
_REFIT_COST = 1.8  # In fits on one inner fold, which has fewer rows and shares more steps.


class Study:
    """Asks for trials in rounds. Each round has its own seed, and learns only from earlier rounds.

    So the trials do not depend on the number of workers, or on interruptions. The listed pipelines
    come first, then the sampled ones, then the listed stacks, and last the sampled stacks.

    Attributes
    ----------
    origins : dict of int to str
        Whether each trial that was asked for is listed or sampled.
    """

    def __init__(self, name: str, problem: Problem, n_trials: int, logged: list[Trial]) -> None:
        self.name = name
        self.trials: dict[int, Trial] = {}
        self.origins: dict[int, str] = {}
        self._problem = problem
        self._n_trials = n_trials
        self._listed = listed_pipelines(problem.space, n_trials)
        self._n_asked = 0
        self._optuna = _new_optuna_study()
        self._untold: dict[int, optuna.Trial] = {}
        self._waiting: deque[tuple[int, dict[str, Any]]] = deque()
        self._stack_rounds: deque[list[Rule | None]] | None = None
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

    def close(self) -> None:
        self._closed = True

    @property
    def has_pipeline(self) -> bool:
        return bool(self._pipelines)

    @property
    def seconds_a_fit(self) -> float:
        """A forecast for an average pipeline on all of the study's rows."""
        return self._seconds / max(1, len(self._pipelines)) * _REFIT_COST / self._problem.n_splits

    def next_pipeline(self) -> tuple[int, dict[str, Any]] | None:
        """``None`` when there are no more, or when the sampler must wait for a round's results."""
        while not self._closed and not self._waiting and self._ask_round():
            pass
        if self._waiting and not self._closed:
            return self._waiting.popleft()
        return None

    def next_stacks(self) -> tuple[int, list[Rule]] | None:
        """The next round of stacks, with the number of its first. No pipeline may be running."""
        space = self._problem.space
        if self._stack_rounds is None:
            self._stack_rounds = self._planned_stacks()
            self._optuna = _new_optuna_study()  # Stacks and pipelines share no parameter.
            self._untold.clear()
        first = 1 + max(number for number, trial in self.trials.items() if not trial.is_stack)
        while self._stack_rounds:
            numbers = range(first, first + self._n_stacks_asked)
            if any(number not in self.trials for number in numbers):
                break  # Time ran out during the last round.
            planned = self._stack_rounds.popleft()
            self._begin_round(STACK, self._n_stacks_asked, self._is_steered(planned[0] is None))
            rules = {}
            for number, listed in enumerate(planned, numbers.stop):
                asked = self._ask(number, listed.params if listed else None)
                rule = suggest_rule(asked, space, listed)
                if space.row_free and not rule.required:
                    rule = rule.model_copy(update={"row_free": True})
                rules[number] = rule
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
            refit = sum(trial.seconds for trial in members) * _REFIT_COST / self._problem.n_splits
            self._reserve = count, refit + self._seconds / count * len(rules) / 2
        return self._reserve[1]

    def _planned_stacks(self) -> deque[list[Rule | None]]:
        space = self._problem.space
        tried = {trial.params["classifier"] for trial in self._pipelines}
        rounds = deque[list[Rule | None]]()
        rounds.append([rule for rule in space.stacks if rule.required <= tried])
        if space.drawn_stacks:
            rounds.append([None] * space.drawn_stacks)
        return rounds

    def _is_steered(self, is_sampled: bool) -> bool:
        """Whether a round depends on earlier results. What a listed trial leaves open is random."""
        return is_sampled and self._problem.space.sampler != "random"

    def _ask_round(self) -> bool:
        is_sampled = self._n_asked >= len(self._listed)
        is_steered = self._is_steered(is_sampled)
        is_running = not self._untold.keys() <= self.trials.keys()
        if self._n_asked == self._n_trials or (is_running and is_steered):
            return False
        self._begin_round(PIPELINE, self._n_asked, is_steered)
        last = self._n_trials if is_sampled else len(self._listed)
        for number in range(self._n_asked, min(self._n_asked + ROUND, last)):
            listed = None if is_sampled else self._listed[number]
            asked = self._ask(number, listed)
            problem = self._problem
            params = suggest(asked, problem.space, list(problem.feature_sets), problem.imputers)
            if listed and ORDER in listed:
                params[ORDER] = listed[ORDER]
            if number not in self.trials:
                self._waiting.append((number, params))
            self._n_asked += 1
        return True

    def _begin_round(self, kind: str, n_before: int, is_steered: bool) -> None:
        """Tell Optuna the results so far, and give it this round's sampler."""
        for number in [number for number in self._untold if number in self.trials]:
            asked = self._untold.pop(number)
            trial = self.trials[number]
            if math.isfinite(trial.score):
                self._optuna.tell(asked, trial.score)
            else:
                self._optuna.tell(asked, state=TrialState.FAIL)
        seed = self._problem.seed_for(kind, self.name, n_before)
        if is_steered:
            self._optuna.sampler = tpe_sampler(seed)
        else:
            self._optuna.sampler = FrequencySampler(self._problem.space, seed)

    def _ask(self, number: int, listed: Mapping[str, Any] | None) -> optuna.Trial:
        self.origins[number] = SAMPLED
        if listed is not None:
            self.origins[number] = LISTED
            self._optuna.enqueue_trial(dict(listed))
        asked = self._untold[number] = self._optuna.ask()
        return asked


def _new_optuna_study() -> optuna.Study:
    """Each round gives it another sampler."""
    return optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(0),
        pruner=optuna.pruners.NopPruner(),
    )
