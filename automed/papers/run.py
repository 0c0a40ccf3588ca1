"""The runs of a reproduction: all of a paper's models on each split, under each protocol."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from automed.outcomes.base import HeldOut
from automed.papers.paper import MAIN, Paper, PaperModel, Protocol
from automed.papers.study import (
    STUDY,
    PaperStudy,
    accuracy,
    candidates,
    divided,
    lacks_penalty,
    penalty_on_real_rows,
    transformed,
    without_outliers,
)
from automed.quiet import ignoring
from automed.statistics.splits import Split, splits_of
from automed.steps.pipeline import term_sources
from automed.steps.recipe import Params
from automed.tuning.problem import Problem
from automed.tuning.trial import Trial
from automed.tuning.workspace import Workspace, members_of


@dataclass
class RunResult:
    """Test predictions by model and label, the first model's columns, and a trial for each fit."""

    rows_kept: int
    held_out: dict[tuple[str, str], HeldOut] = field(default_factory=dict)
    selected: np.ndarray | None = None
    winner: str | None = None
    members: list[str] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)


@dataclass
class ProtocolRun:
    """A task for a search's worker, which holds the data."""

    paper: Paper
    protocol: Protocol
    seed: int
    split: Split

    def __call__(self, workspace: Workspace) -> RunResult:
        return replace(self)._run(replace(workspace.problem, seed=self.seed))

    def _run(self, problem: Problem) -> RunResult:
        """Called on a copy, so that the fitted steps are freed when it returns."""
        self._problem = problem
        train, self._test = self.split
        if self.paper.removes_outliers:
            train = without_outliers(self._problem, train)
        self._training = replace(self.protocol.grouped(self._problem), studies={STUDY: train})
        self._studies: dict[str, tuple[PaperStudy, np.ndarray | None]] = {}
        self._result = RunResult(len(train))
        with sklearn.config_context(skip_parameter_validation=True), ignoring(ConvergenceWarning):
            tuned = {model.name: self._pipeline(model) for model in self._runnable()}
            self._stack(tuned)
            self._pick_winner(tuned)
        self._result.trials = [fit for study, _ in self._studies.values() for fit in study.fits]
        return self._result

    def _runnable(self) -> list[PaperModel]:
        """The pipelines whose libraries are installed."""
        return [
            model
            for model in self.paper.models
            if not model.meta
            and all(name in self._problem.space.choices(kind) for kind, name in model.steps.items())
        ]

    def _pipeline(self, model: PaperModel) -> tuple[PaperStudy, Params]:
        tried = candidates(self.paper, model, self._problem)
        early = self.protocol.before_validation
        study, selected = self._study_after(_steps(tried[0], early))
        done = dict.fromkeys(early, "none")
        params = study.best([self._with_penalty(each | done) for each in tried])
        for label, scoring in self.protocol.scored_on.items():
            self._keep(model, label, study.scored(params, scoring))
        if model is self.paper.models[0] and tried[0]["selector"] != "none":
            if early:
                self._result.selected = selected
            else:
                self._result.selected = study.selected(params)
        return study, params

    def _keep(self, model: PaperModel, label: str, held_out: HeldOut) -> None:
        if self.protocol.scored_on[label] == "test":  # A split by row ignored the patients.
            held_out = replace(held_out, rows=self._test, groups=self._problem.groups[self._test])
        self._result.held_out[model.name, label] = held_out

    def _study_after(self, early: Params) -> tuple[PaperStudy, np.ndarray | None]:
        """One study serves all models that have the same steps before validation."""
        if (key := repr(early)) not in self._studies:
            problem = self._training
            test = self._test
            selected = None
            if early:
                problem, stage = transformed(problem, test, early)
                test = np.arange(len(problem.studies[STUDY]), len(problem.labels))
                n_columns = self._training.samples.X.shape[1]
                selected = np.unique(term_sources(stage.transformers, n_columns))
            self._studies[key] = PaperStudy(problem, test, self.protocol, early), selected
        return self._studies[key]

    def _with_penalty(self, params: Params) -> Params:
        if lacks_penalty(params):
            return {**params, "lasso.alpha": self._penalty}
        return params

    @cached_property
    def _penalty(self) -> float:
        return penalty_on_real_rows(self._training, self.paper)

    def _stack(self, tuned: dict[str, tuple[PaperStudy, Params]]) -> None:
        models = [model for model in self.paper.models if model.meta]
        if not models:
            return
        (study,) = {study for study, _ in tuned.values()}
        named = {name: study.trial(params) for name, (_, params) in tuned.items()}
        pipelines = list(named.values())
        stacks = study.stacks(pipelines)
        for model in models:
            for label, scoring in self.protocol.scored_on.items():
                stack = stacks[str(model.meta)]
                self._keep(model, label, study.stack_scored(stack, pipelines, scoring))
        taken = {trial.number for trial in members_of(stacks[str(models[0].meta)], pipelines)}
        self._result.members = [name for name, trial in named.items() if trial.number in taken]

    def _pick_winner(self, tuned: dict[str, tuple[PaperStudy, Params]]) -> None:
        if self.paper.winner is None:
            return
        held_out = self._result.held_out

        def score(name: str) -> float:
            study, params = tuned[name]
            on_test = self.protocol.winner_on_test
            return accuracy(held_out[name, MAIN] if on_test else study.scored(params, "folds"))

        self._result.winner = max(tuned, key=score)
        held_out[self.paper.winner.name, MAIN] = held_out[self._result.winner, MAIN]


def _steps(params: Params, kinds: list[str]) -> Params:
    """The part of a pipeline that belongs to these kinds of step."""
    names = {*kinds, *(params[kind] for kind in kinds)}
    return {key: value for key, value in params.items() if key.partition(".")[0] in names}


@dataclass(frozen=True)
class PaperSamples:
    """The data's own rows, then any copies, then any official test rows.

    ``origins`` has the index of each row's original. Official test rows have no entry.
    """

    problem: Problem
    origins: np.ndarray

    @property
    def official_test(self) -> np.ndarray:
        return np.arange(len(self.origins), len(self.problem.labels))


@dataclass(frozen=True)
class PaperResults:
    """``own`` has a list of results for each protocol, and ``leak_free`` one for each fold."""

    own: list[list[RunResult]]
    leak_free: list[RunResult]

    def repeats(self, model: str, label: str) -> list[HeldOut]:
        found = (result.held_out.get((model, label)) for each in self.own for result in each)
        return [held_out for held_out in found if held_out]

    def joined(self, model: str) -> HeldOut:
        parts = [result.held_out[model, MAIN] for result in self.leak_free]
        return HeldOut.join(
            [replace(part, folds=part.folds * fold) for fold, part in enumerate(parts, 1)]
        )


def own_runs(paper: Paper, protocol: Protocol, samples: PaperSamples) -> list[ProtocolRun]:
    problem = samples.problem
    divisible = protocol.grouped(problem)
    every = np.arange(len(samples.origins))
    if protocol.test_share is None or len(samples.official_test):
        return [ProtocolRun(paper, protocol, problem.seed, (every, samples.official_test))]
    seeds = [problem.seed_for("split", number) for number in range(protocol.splits)]
    return [
        ProtocolRun(paper, protocol, seed, divided(divisible, every, protocol.test_share, seed))
        for seed in seeds
    ]


def leak_free_runs(paper: Paper, samples: PaperSamples, folds: np.ndarray) -> list[ProtocolRun]:
    """On the search's ``folds``. A copy trains with its original, and is never scored."""
    splits: list[Split] = [
        (np.flatnonzero(np.isin(samples.origins, train)), held) for train, held in splits_of(folds)
    ]
    if len(samples.official_test):
        splits = [(np.arange(len(samples.origins)), samples.official_test)]
    protocol = paper.protocols[0].leak_free()
    return [ProtocolRun(paper, protocol, samples.problem.seed, split) for split in splits]
