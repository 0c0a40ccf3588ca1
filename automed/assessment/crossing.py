"""The comparison's cells, and fitting them on an outer fold.

Every cell has fixed settings, so nothing is chosen, and its held-out figure needs no inner folds.
Only a meta-learner has them, to learn from its members' predictions.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from automed.errors import brief
from automed.facts.methods import CLASSIFIER, META, RESAMPLER, SELECTOR, STEP_TITLES
from automed.facts.search import FINAL
from automed.steps.models import Combiner
from automed.steps.recipe import ALL_COLUMNS, IMPUTER, MEDIAN, Params, choices_of, describe
from automed.steps.registry import META_LEARNERS, STEPS
from automed.tuning import stacks
from automed.tuning.design import at_fixed_settings
from automed.tuning.problem import Problem
from automed.tuning.space import Rule, Space
from automed.tuning.trial import Trial
from automed.tuning.workspace import Workspace, selects_columns, unchecked

MOST_ROWS = 5000
OUT_OF_TIME = "--time ran out"
_FEWEST_OF_A_STRATUM = 100  # Patients that a sample of a large table keeps, if there are so many.
_SEVERAL = 4  # Classifiers, where the space does not say which go with the resamplers, or stack.


@dataclass(frozen=True)
class PlannedCell:
    """A pipeline or, with a ``meta`` learner, a stack of several."""

    pipelines: tuple[Params, ...]
    crossing: str | None = None
    meta: str | None = None
    name: str | None = None

    @property
    def steps(self) -> dict[str, str]:
        steps = {META: self.meta or "none"}
        for step in (SELECTOR, RESAMPLER, CLASSIFIER):
            steps[step] = "+".join(dict.fromkeys(params[step] for params in self.pipelines))
        return {step: steps[step] for step in STEP_TITLES}

    @property
    def description(self) -> str:
        if self.meta is None:
            return describe(self.pipelines[0])
        return f"{META_LEARNERS[self.meta].title} of {'; '.join(map(describe, self.pipelines))}"


def planned_cells(space: Space) -> list[PlannedCell]:
    """Each selector and each resampler with classifiers, the stacks, and the named methods."""
    if not space.comparison:
        return []
    classifiers = list(space.classifier)
    cells = [
        PlannedCell((at_fixed_settings(space, {SELECTOR: name, CLASSIFIER: other}),), SELECTOR)
        for other in classifiers
        for name in space.selector
    ]
    for other in space.with_resamplers or classifiers[:_SEVERAL]:
        for name in space.resampler:
            pipelines = (at_fixed_settings(space, {RESAMPLER: name, CLASSIFIER: other}),)
            if all(cell.pipelines != pipelines for cell in cells):
                cells.append(PlannedCell(pipelines, RESAMPLER))

    entries = space.members or [{CLASSIFIER: name} for name in classifiers[:_SEVERAL]]
    members = tuple(at_fixed_settings(space, entry) for entry in entries)
    if len(members) > 1:
        metas = dict.fromkeys(rule.meta for rule in space.stacks)
        cells += [PlannedCell(members, META, meta) for meta in metas]

    for name, entry in space.named.items():
        named = PlannedCell(members, None, entry.get(META), name)  # type: ignore[arg-type]
        if META not in entry:
            named = replace(named, pipelines=(at_fixed_settings(space, entry),))
        for at, cell in enumerate(cells):
            if (cell.pipelines, cell.meta, cell.name) == (named.pipelines, named.meta, None):
                cells[at] = replace(cell, name=name)
                break
        else:
            cells.append(named)
    return cells


def unproven_steps(space: Space, trials: Sequence[Trial]) -> set[str]:
    """The user's own steps with which no trial succeeded. Such a step may hang, or crash."""
    proven = {trial.params.get(step) for trial in trials if not trial.error for step in STEPS}
    own = {name for step in STEPS for name, its in space.choices(step).items() if _is_own(its)}
    return own - proven


def _is_own(settings: dict[str, Any]) -> bool:
    return "import" in settings or "object" in settings


def compared_rows(problem: Problem) -> np.ndarray:
    """All rows or, in a large table, those of the same share of each stratum's patients."""
    every = np.arange(len(problem.labels))
    if len(every) <= MOST_ROWS:
        return every
    random = np.random.default_rng(problem.seed_for("comparison"))
    _, first_rows = np.unique(problem.groups, return_index=True)
    strata = problem.outcome.strata(problem.labels)[first_rows]
    kept = []
    for stratum in np.unique(strata):
        patients = random.permutation(problem.groups[first_rows[strata == stratum]])
        count = round(len(patients) * MOST_ROWS / len(every))
        kept.append(patients[: max(count, _FEWEST_OF_A_STRATUM)])
    return np.flatnonzero(np.isin(problem.groups, np.concatenate(kept)))


@dataclass(frozen=True)
class FoldCells:
    """One outer fold's results. Cells go by their position in the plan.

    Attributes
    ----------
    rows
        The held-out rows.
    predicted, causes
        Each cell's uncalibrated predictions for them, or else why it has none.
    kept_columns
        By the name of each selector that keeps columns.
    """

    rows: np.ndarray
    predicted: dict[int, np.ndarray] = field(default_factory=dict)
    causes: dict[int, str] = field(default_factory=dict)
    kept_columns: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class FoldTask:
    """What a worker does for one outer fold, in at most ``seconds``.

    ``trials`` are those of the fold's study that are a stack's member, and need not run again.
    """

    study: str
    cells: Sequence[PlannedCell]
    trials: Sequence[Trial]
    unproven: Collection[str]
    seconds: float

    def __call__(self, workspace: Workspace) -> FoldCells:
        deadline = time.time() + self.seconds
        fold = _Fold(workspace, self.study, self.trials)
        for at, cell in enumerate(self.cells):
            names = {choice.name for params in cell.pipelines for choice in choices_of(params)}
            if unproven := sorted(names.intersection(self.unproven)):
                fold.cells.causes[at] = f"no trial succeeded with {unproven[0]}"
            elif time.time() > deadline:
                fold.cells.causes[at] = OUT_OF_TIME
            else:
                try:
                    fold.cells.predicted[at] = fold.predicted(cell)
                except Exception as error:
                    fold.cells.causes[at] = f"{type(error).__name__}: {brief(error)}".rstrip(".")
        return fold.cells


def fold_tasks(
    problem: Problem, cells: list[PlannedCell], logged: list[Trial], seconds: float
) -> list[FoldTask]:
    """A task for each outer fold. ``logged`` has the trials of the search."""
    members = next((cell.pipelines for cell in cells if cell.meta), ())
    reusable = [
        replace(trial, params=dict(params))
        for trial in logged
        for params in members
        if not trial.error and _without_defaults(trial.params) == params
    ]
    unproven = unproven_steps(problem.space, logged)
    return [
        FoldTask(study, cells, [t for t in reusable if t.study == study], unproven, seconds)
        for study in problem.studies
        if study != FINAL
    ]


def _without_defaults(params: Params) -> Params:
    defaults = {"feature_set": ALL_COLUMNS, IMPUTER: MEDIAN}.items()
    return dict(pair for pair in params.items() if pair not in defaults)


class _Fold:
    """Fits cells on a study's rows, and predicts the rows that it did not have."""

    def __init__(self, workspace: Workspace, study: str, trials: Sequence[Trial]) -> None:
        problem = workspace.problem
        rows = compared_rows(problem)
        if len(rows) < len(problem.labels):
            sample = {study: np.intersect1d(problem.studies[study], rows)}
            workspace = Workspace(replace(problem, studies=sample))
            trials = []
        self._workspace = workspace
        self._study = study
        self._trials = list(trials)
        self._predicted: dict[str, np.ndarray] = {}
        self.cells = FoldCells(np.setdiff1d(rows, problem.studies[study]))

    def predicted(self, cell: PlannedCell) -> np.ndarray:
        with unchecked():
            if cell.meta:
                predicted = self._of_stack(cell.pipelines, cell.meta)
            else:
                predicted = self._of_pipeline(cell.pipelines[0], cell.crossing == SELECTOR)
        if not np.isfinite(predicted).all():
            raise ValueError("The predictions are not numbers.")
        return predicted

    def _of_pipeline(self, params: Params, notes_columns: bool = False) -> np.ndarray:
        if (key := repr(params)) not in self._predicted:
            problem = self._workspace.problem
            seed = problem.seed_for("comparison", self._study)
            fitted = self._workspace.fit(self._study, params, seed, self.cells.rows)
            self._predicted[key] = fitted.held_out
            selector = params[SELECTOR]
            is_new = notes_columns and selector not in self.cells.kept_columns
            if is_new and selects_columns(fitted.pipeline):
                n_columns = problem.samples.X.shape[1]
                self.cells.kept_columns[selector] = fitted.pipeline.used_columns(n_columns)
        return self._predicted[key]

    def _of_stack(self, pipelines: Sequence[Params], meta: str) -> np.ndarray:
        problem = self._workspace.problem
        every = Rule(meta=meta, share=1, per_family=len(pipelines))
        members = stacks.members([self._trial(params) for params in pipelines], every)
        labels = problem.labels[self._workspace.validation(self._study).rows]
        learned_from = stacks.stacked(members)
        combiner = Combiner.fit(meta, learned_from, labels, problem.outcome, problem.seed)
        return combiner.predict(np.stack([self._of_pipeline(each.params) for each in members]))

    def _trial(self, params: Params) -> Trial:
        """The member, cross-validated on the study's rows."""
        trial = next((each for each in self._trials if each.params == params), None)
        if trial is None:
            (trial,) = self._workspace.evaluate(self._study, 0, dict(params))
            self._trials.append(trial)
        if trial.error:
            raise ValueError(f"A member failed. {trial.error}")
        return trial
