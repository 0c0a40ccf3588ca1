"""What an outcome says about itself in the terminal, the report and the reading page.

Every method has a plain default, so that a new outcome overrides only what it can say better.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, Field

from automed.facts.estimates import Label
from automed.facts.methods import CLASSIFIER, STEP_TITLES
from automed.outcomes.threshold import ThresholdRule

CALIBRATION_IDEALS = (
    "The scaled Brier score is 0 for a constant risk and 1 at best. Observed/expected and the "
    "calibration slope are best at 1, and the intercept at 0."
)
WILSON_INTERVALS = (
    "The 95% confidence intervals are score intervals (Wilson, 1927), at an effective sample size "
    "from a bootstrap of patients."
)


class PageFields(BaseModel):
    """How the page presents one model's predictions.

    A row of a predicted table is shown by the highest of its ``figure_columns``, and by its
    ``decision_column``. ``is_share`` says that this figure is a probability, and ``no_cases`` why
    the page saves no cases, if it does not.
    """

    titles: dict[str, str] = Field(description="The title of each class or horizon.")
    positive: str | None = Field(default=None, description="The class or horizon whose risk leads.")
    survival: bool = Field(
        default=False, description="Whether the outcome is the time to an event."
    )
    no_cases: str | None
    is_share: bool
    figure_heading: str
    figure_columns: list[str]
    decision_heading: str | None = None
    decision_column: str | None = None
    result_columns: list[str]


class Reading(BaseModel):
    """``probabilities`` are calibrated, and ``called`` is the class at the model's threshold.

    A survival model gives the risk by each horizon, the risk group, and a ``risk_score``. A model
    of a measurement gives a ``prediction`` with its 90% ``interval``.
    """

    probabilities: dict[str, float]
    called: str
    risk_score: float | None = None
    prediction: float | None = None
    interval: tuple[float, float] | None = None


class ShownReading(BaseModel):
    """One prediction as the page lays it out.

    ``figure`` is the headline, and ``words`` follow it. With a ``threshold``, it is drawn as a bar
    with that mark. ``earlier_risks`` are listed, and ``shares`` are drawn as bars, the longest
    first unless ``is_ordered``. ``decision`` is a sentence in three parts, of which the second is
    bold. ``explained`` names what the SHAP values add up to.
    """

    figure: float
    words: str
    threshold: float | None = None
    earlier_risks: dict[str, float] = {}
    shares: dict[str, float] = {}
    is_ordered: bool = False
    decision: tuple[str, str, str] | None = None
    explained: str


class Wording:
    """The words of an :class:`automed.outcomes.base.Outcome`.

    ``titles`` always names the categories as the reader sees them.
    """

    names: list[Label]
    time_unit = ""

    learner_title: ClassVar[str] = "learner"
    baseline_title: ClassVar[str] = "baseline"
    calibration_title: ClassVar[str] = "calibration"
    headline_meaning: ClassVar[str] = ""
    strata_title: ClassVar[str] = "outcome"
    site_weights: ClassVar[str] = "by its size"
    scarce: ClassVar[str] = "patients"  # What there can be too few of: "fewer than 20 events".
    comparable: ClassVar[str] = "patients"  # What a subgroup needs five of, to be compared.
    intervals_method: ClassVar[str] = "The 95% intervals come from a bootstrap of patients."
    counted_events: ClassVar[str] = ""  # Ends "Events are patients ...", for the sample size.
    known_when: ClassVar[str] = "before the outcome"  # By when a feature must be known.
    below_chance: ClassVar[str] = "the risks were reversed"  # What a figure below chance shows.
    over_all_sites: ClassVar[str] = "The metrics that do not rank"
    reversed_readings: ClassVar[bool] = True  # Whether readings below chance are the wrong way up.
    events_note: ClassVar[str] = "Each class against the rest"  # Where there are several events.
    event_kind: ClassVar[str] = "class"
    shows_baseline_metrics: ClassVar[bool] = False  # In the table of the model's own metrics.
    # Why the page saves no cases and the model is not retrained; None if it is.
    no_cases: ClassVar[str | None] = "This model saves no cases and is not retrained here."

    def definition(self, target: str, labels: np.ndarray) -> list[str]:
        """Lines that tell the user how the outcome was read."""
        return []

    def time_title(self, time: str) -> str:
        """A time as the reader sees it."""
        return time

    def methods_definition(self, name: str, titles: list[str]) -> str:
        return f"The outcome was {name}."

    def selection_note(self, selectors: list[str]) -> str:
        """A sentence for Methods on what the selectors with these titles took as their target."""
        return ""

    def methods(self, labels: np.ndarray, groups: np.ndarray, variance_factor: float) -> str:
        """A paragraph of Methods on what is particular to this outcome."""
        return ""

    def follow_up_hint(self, time_column: str) -> str:
        """Advice for a table with a follow-up time that this outcome does not use."""
        return ""

    def too_few(self, stratum: int, patients: int, needed: int) -> str:
        return (
            f"One of the outcome's groups, by {self.strata_title}, has too few patients "
            f"({patients}): the folds need {needed}. Add patients."
        )

    def task(self, target: str, titles: list[str]) -> str:
        """Words for what the model did, to follow "The model"."""
        return f"predicted {target}"

    def in_practice(self, values: Mapping[str, float]) -> str:
        """A sentence that explains the metrics' values."""
        return ""

    def metrics_note(self, is_within_sites: bool, per_patient: str) -> str:
        """The caption of the metrics. ``per_patient`` explains that column, if there is one."""
        return per_patient

    def per_patient_note(self) -> str:
        """How a patient's rows became one prediction."""
        return ""

    def risks_title(self, event: str, titles: list[str]) -> str:
        """Words for the risks of one of the outcome's events."""
        return "risks"

    @property
    def effects_note(self) -> str:
        """What a reader must know about the ratios of single predictors."""
        return ""

    def step_title(self, step: str) -> str:
        """The name of a step in the comparison of methods."""
        if step == CLASSIFIER:
            return self.learner_title.capitalize()
        return STEP_TITLES[step]

    def event_titles(self, titles: list[str]) -> dict[str, str]:
        """A title for each of the outcome's events that share a plot, by its name."""
        return dict(zip(map(str, self.names), titles, strict=True))

    def target_titles(self, titles: list[str]) -> list[str]:
        """A title for each column that a selector regresses on."""
        return ["the outcome"]

    def score_titles(self, titles: list[str]) -> list[str]:
        """A title for each score that SHAP values explain."""
        return ["predicted score"]

    def score_text(self, score: float) -> str:
        return f"{score:z.2f}"

    def threshold_text(self, threshold: float) -> str:
        return f"Positive at {threshold:.3f} or more"

    def threshold_method(self, rule: ThresholdRule, threshold: float | None, rows: str) -> str:
        """A sentence for Methods. ``rows`` names those that chose the threshold."""
        return ""

    def page_fields(self, target: str, titles: list[str], columns: list[str]) -> PageFields:
        """``columns`` are those of a predicted table."""
        return PageFields(
            titles=dict(zip(map(str, self.names), titles, strict=True)),
            no_cases=self.no_cases,
            is_share=False,
            figure_heading=f"Predicted {target}",
            figure_columns=columns[:1],
            result_columns=columns,
        )

    def reading(self, predicted: np.ndarray, predicted_class: int) -> Reading:
        """One row's prediction, as the page's API returns it."""
        return Reading(probabilities={}, called="", risk_score=predicted[0])

    def leading_risk(self, reading: Reading) -> float | None:
        """The one probability that sums up a reading, if there is one."""
        return None

    def shown(self, reading: Reading, threshold: float | None, page: PageFields) -> ShownReading:
        words = page.figure_heading.lower()
        return ShownReading(figure=reading.risk_score or 0, words=f" {words}", explained=words)
