"""The record of a search: what it was asked, what it found, and how.

The terminal, the report and MLflow show a :class:`Record`, and work nothing out themselves.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

import pandas as pd
from pydantic import BaseModel

from automed.data.audit.record import Audit
from automed.facts.cohort import CohortFacts, Names
from automed.facts.estimates import (
    FORMAT,
    VIEW,
    WINNER,
    CalibrationCheck,
    Comparison,
    Estimate,
    Evaluation,
    ExternalCohort,
    Label,
    Leader,
    PermutationTest,
    SiteEffect,
    Subgroups,
    Subset,
    Uses,
    model_key,
)
from automed.facts.formulas import AnyFormula
from automed.facts.methods import MethodComparison
from automed.facts.performance import Array, Fact, Performance
from automed.facts.search import FeatureFacts, PreparationFacts, TrialFacts
from automed.facts.signature import SignatureFacts
from automed.options import Presentation, Settings, Training
from automed.outcomes import stored_outcome
from automed.outcomes.base import Outcome
from automed.outcomes.metric import Metric

REPORT = "report.html"
MANUSCRIPT = "manuscript.docx"
Command = Literal["search", "finetune"]


class Header(BaseModel):
    """Which search a folder belongs to. It is written first and never changes.

    ``data_key`` is equal for searches of the same rows, and ``public`` names a public data set,
    if that is what they are. ``fingerprint`` is a hash of the data and the settings, and
    ``given`` names the settings that the user chose. Only the same ``engine`` resumes a search.
    ``rows_key`` and ``test_key`` identify the rows and the test set, whatever the file names.
    Only a fine-tuning has ``training``.
    """

    format: int = FORMAT
    search_id: str
    fingerprint: str
    version: str
    engine: int
    dataset: str
    data_key: str
    public: str | None
    started: datetime
    settings: Settings
    given: list[str]
    audit: Audit
    extractor: str | None
    rows_key: str | None = None
    test_key: str | None = None
    training: Training | None = None

    @property
    def command(self) -> Command:
        if self.training:
            return "finetune"
        return "search"

    @property
    def learns_from_columns(self) -> bool:
        """Whether the model reads the data set's columns, which can then explain and retrain it."""
        return self.training is None

    def method(self) -> tuple[str, dict[str, Any]]:
        """A short name for the method, and the settings that apply to it."""
        if self.training is None:
            return self.settings.space, self.settings.model_dump(exclude_none=True)
        settings = self.settings.model_dump(include={"metric", "seed", "threshold"})
        return f"finetune, augment {self.training.augment}", settings | dict(self.training)


class ViewModel(BaseModel):
    """The final model of one ``--view``. Its estimate is among the comparisons."""

    description: str
    threshold: float | None
    signature: AnyFormula | None


class Summary(BaseModel):
    """``summary.json``: the estimates. It is written last, and marks the search as finished."""

    format: int = FORMAT
    command: Command = "search"
    dataset: str
    rows: int
    features: int
    groups: int
    classes: list[Label]
    positive: Label | None
    outcome_settings: dict[str, Any] = {}
    unstable: bool
    validation: str
    trials: int
    failed_trials: int
    estimate: Estimate
    calibration: dict[str, CalibrationCheck] = {}
    baseline: Estimate | None = None
    best_single: Estimate | None = None
    patient_level: Estimate | None = None
    test: Subset | None = None
    cohorts: dict[str, ExternalCohort] = {}
    subgroups: dict[str, Subgroups] = {}
    sites: dict[str, Subset] = {}
    site_effect: SiteEffect | None = None
    comparisons: list[Comparison] = []
    repeats: list[dict[str, float]] = []
    permutations: PermutationTest | None = None
    signature: AnyFormula | None = None
    views: dict[str, ViewModel] = {}
    uses: Uses = Uses()
    threshold: float | None
    winner: str
    leaders: list[Leader] = []
    seconds: float
    versions: dict[str, str]
    methods: MethodComparison | None = None
    rows_held: int | None = None  # By the model. It is unknown in formats 1 and 2.
    complete_cases: Subset | None = None
    time_unit: str | None = None

    @property
    def outcome(self) -> Outcome:
        return stored_outcome(self.classes, self.outcome_settings).in_unit(self.time_unit)

    @property
    def formulas(self) -> dict[str, AnyFormula]:
        """By the key of each model that is a signature."""
        models = {WINNER: self.signature}
        models |= {model_key(VIEW, name): view.signature for name, view in self.views.items()}
        return {key: formula for key, formula in models.items() if formula}

    @property
    def named_cohorts(self) -> dict[str, ExternalCohort]:
        """The cohorts to report by name. A single test cohort is already reported as ``test``."""
        later = {name: each for name, each in self.cohorts.items() if each.evaluation}
        if len(self.cohorts) - len(later) > 1:
            return self.cohorts
        return later


class Recipe(BaseModel):
    """A model in plain terms: its trial in the final study, and its pipelines by trial number."""

    trial: int
    params: dict[str, Any]
    members: dict[int, dict[str, Any]]
    threshold: float | None


class Tracked(BaseModel):
    """Where in MLflow a search was logged in full."""

    uri: str
    experiment_id: str
    run_id: str


class TrainingFacts(Fact):
    """``patients`` counts those for training, validation and testing."""

    patients: list[int]
    methods: list[str]
    policy_scores: Array


class Details(Fact):
    """``record/details.json``: every other fact that the report shows.

    All of it follows from the rest of the folder, so it is made again if it is lost or older.

    Attributes
    ----------
    cohorts
        Of each external cohort that is reported by name.
    over_repeats
        The mean and the SD of each metric, if the folds were repeated.
    signatures
        By the key of each model that is a formula.
    image_sets, image_methods
        The feature sets, and the sentences on how they were measured.
    """

    format: int = FORMAT
    time_unit: str | None
    held_out: Performance
    test: Performance | None
    cohorts: dict[str, Performance] = {}
    patients: CohortFacts | None = None
    over_repeats: dict[str, dict[str, float]] = {}
    outcome_methods: str
    image_sets: list[str] = []
    image_methods: list[str] = []
    trials: TrialFacts | None = None
    preparation: PreparationFacts | None = None
    features: FeatureFacts | None = None
    signatures: dict[str, SignatureFacts] = {}
    training: TrainingFacts | None = None


@dataclass(frozen=True)
class Record:
    """All that a report is made from. It holds no table of patients, and no model.

    Attributes
    ----------
    path
        The results folder.
    tables
        By name: ``selected``, ``shap``, ``epochs`` and ``policy``, where there are any.
    uses
        How many searches have used these rows by now.
    complete
        Whether it is for ``automed report``, which also shows what is slow to draw or long.
    """

    path: Path
    header: Header
    summary: Summary
    details: Details
    presentation: Presentation
    tables: dict[str, pd.DataFrame]
    uses: Uses
    complete: bool = False

    @cached_property
    def outcome(self) -> Outcome:
        return self.summary.outcome

    @cached_property
    def names(self) -> Names:
        return Names.of(self.presentation, self.summary.classes, self.header.audit.target)

    @property
    def threshold_text(self) -> str:
        if self.summary.threshold is None:
            return ""
        return f"The final model's threshold is a risk of {self.summary.threshold:.3f}."

    @property
    def metric(self) -> Metric:
        """The metric that ranked the trials."""
        return self.outcome.metrics[self.header.settings.metric]

    @property
    def patients(self) -> CohortFacts:
        assert self.details.patients is not None
        return self.details.patients


class ValidationSummary(ExternalCohort):
    """``summary.json`` of ``automed evaluate`` on a model file: its results on one cohort.

    ``model`` is the file's name and ``model_digest`` its hash. ``earlier_estimate`` came with it.
    """

    format: int = FORMAT
    command: Literal["evaluate"] = "evaluate"
    model: str
    model_digest: str
    description: str
    target: str
    classes: list[Label]
    outcome_settings: dict[str, Any]
    threshold: float | None
    earlier_estimate: Estimate | None
    evaluation: Evaluation


class Subject(Protocol):
    """What the figures of a model's performance need to know about that model."""

    @property
    def outcome(self) -> Outcome: ...

    @property
    def names(self) -> Names: ...

    @property
    def threshold_text(self) -> str:
        """A sentence; empty if there is no threshold."""


@dataclass(frozen=True)
class Validation:
    """All that the report of a model file on a cohort is made from."""

    summary: ValidationSummary
    performance: Performance

    @cached_property
    def outcome(self) -> Outcome:
        return stored_outcome(self.summary.classes, self.summary.outcome_settings)

    @cached_property
    def names(self) -> Names:
        return Names.of(Presentation(), self.summary.classes, self.summary.target)

    @property
    def threshold_text(self) -> str:
        if self.summary.threshold is None:
            return ""
        return f"The model's threshold is a risk of {self.summary.threshold:.3f}."
