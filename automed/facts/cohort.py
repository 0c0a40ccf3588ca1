"""Who was studied: the flow of rows, Table 1, the sample size, and the names that they go by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel

from automed.errors import InputError
from automed.facts.estimates import (
    Interval,
    Label,
)
from automed.facts.performance import Fact
from automed.options import Presentation
from automed.tables.cells import spelling_key
from automed.tables.names import listing, words

_GENERIC_TARGETS = {"class", "classification", "diagnosis", "label", "outcome", "target"}


class CohortSize(Fact):
    """``categories`` counts the rows of each class, or without and with the event."""

    name: str
    rows: int
    patients: int
    categories: list[int]


class Flow(Fact):
    """The rows that were read: those ``excluded``, by reason, and each cohort, training first."""

    excluded: dict[str, int]
    cohorts: list[CohortSize]

    @property
    def analysed(self) -> int:
        return sum(cohort.rows for cohort in self.cohorts)

    @property
    def read(self) -> int:
        return self.analysed + sum(self.excluded.values())


class Count(BaseModel):
    n: int

    def __str__(self) -> str:
        return f"{self.n:,}"


class Percentage(BaseModel):
    """A count, and its percentage of the total."""

    n: float
    percent: float

    def __str__(self) -> str:
        return f"{f'{self.n:,.1f}'.removesuffix('.0')} ({self.percent:.0f}%)"


class Quartiles(BaseModel):
    median: float
    q1: float
    q3: float

    def __str__(self) -> str:
        texts = [significant(each) for each in (self.median, self.q1, self.q3)]
        if not any("e" in text for text in texts):  # All get the decimals of the largest.
            largest = max(abs(self.q1), abs(self.q3))
            decimals = min(
                max(len(text.partition(".")[2]) for text in texts),
                len(f"{largest:#.3g}".partition(".")[2]) if largest < 100 else 0,
            )
            texts = [f"{each:z.{decimals}f}" for each in (self.median, self.q1, self.q3)]
        return "{} [{}, {}]".format(*texts)


def significant(value: float) -> str:
    if 100 <= abs(value) < 1e7:
        return f"{value:.0f}"
    return f"{value:.3g}"


class Characteristic(Fact):
    """A line of Table 1. The first line of a column has its standardised ``differences``."""

    name: str
    cells: Sequence[Quartiles | Percentage | Count | None]
    differences: list[float | None] = []


class TableOne(Fact):
    """Characteristics by ``groups`` of rows. ``compared`` names each standardised difference.

    The first ``n_chosen`` lines are of the chosen columns. Any others are of the other features.
    """

    groups: list[str]
    compared: list[str]
    lines: list[Characteristic]
    n_chosen: int


class SampleSize(Fact):
    """The patients that a model of so many parameters needs, by Nagelkerke's R²."""

    model: str
    parameters: int
    events: int
    patients: int
    needed: dict[float, int]


class TestedRatio(Interval):
    """With the p-value of Wald's test."""

    p: float


class PredictorRatio(Fact):
    """A column's odds or hazard ratio: for ``step`` more, or of a ``level`` ``against`` another.

    ``category`` is the outcome's category whose odds it is, and ``rows`` have a value.
    """

    category: int
    column: str
    level: str | None
    against: str | None
    step: float | None
    rows: int
    alone: TestedRatio | None
    adjusted: TestedRatio | None


class ClinicalRatios(Fact):
    """The multivariable model had ``complete_rows``, and was fitted only if they were enough."""

    ratios: list[PredictorRatio]
    complete_rows: int
    is_adjusted: bool
    left_out: int


class CohortFacts(Fact):
    """``has_more_features`` says that Table 1 shows only the leading ones.

    ``p_between_cohorts`` tests whether the headline metric differs between the external cohorts.
    """

    flow: Flow
    by_cohort: TableOne | None
    training_by_outcome: TableOne
    test_by_outcome: TableOne | None
    has_more_features: bool
    sample_sizes: list[SampleSize]
    p_between_cohorts: float | None
    clinical: ClinicalRatios | None
    training_sites: list[str]
    test_sites: list[str]


@dataclass(frozen=True)
class Names:
    """What the reader calls the model, the outcome and its categories.

    A label is a category as the user named it. A title adds the outcome where that is needed.
    """

    model: str
    outcome: str
    labels: list[str]
    titles: list[str]
    time_unit: str = ""

    @classmethod
    def of(cls, given: Presentation, classes: Sequence[Label], target: str) -> Self:
        outcome = given.outcome_name or target
        labels = [str(name) for name in classes]
        titles = class_titles(classes, outcome)
        keys = [spelling_key(label) for label in labels]
        chosen = {}
        for pair in given.class_name:
            label, _, name = (part.strip() for part in pair.partition("="))
            if spelling_key(label) not in keys or not name:
                raise InputError(
                    f"--class-name {pair} must be CLASS=NAME, for one of {listing(classes, 10)}."
                )
            chosen[keys.index(spelling_key(label))] = name
        if len(set(chosen.values())) < len(chosen):
            raise InputError("--class-name gives two classes the same name. Give each its own.")
        for position, name in chosen.items():
            labels[position] = titles[position] = name
        return cls(given.model_name, outcome, labels, titles, given.time_unit or "")

    def time(self, time: str) -> str:
        return f"{time} {self.time_unit}".strip()


def class_titles(classes: Sequence[Label], target: str) -> list[str]:
    """Each class as a reader needs it: with its column's name, unless that adds nothing.

    >>> class_titles(["No", "Yes"], "recurrence"), class_titles([0, 1], "label")
    (['recurrence = No', 'recurrence = Yes'], ['label = 0', 'label = 1'])
    >>> class_titles(["benign", "malignant"], "Diagnosis")
    ['benign', 'malignant']
    """
    if all(str(label).startswith(("< ", ">= ")) for label in classes):
        return [f"{target} {label}" for label in classes]
    are_words = all(len(str(label)) > 3 and not str(label).isdigit() for label in classes)
    are_long = all(len(str(label)) > 15 for label in classes)
    if are_long or (are_words and (len(classes) > 2 or words(target) in _GENERIC_TARGETS)):
        return [str(label) for label in classes]
    return [f"{target} = {label}" for label in classes]


def event_title(title: str) -> str:
    """
    >>> event_title("death = 1"), event_title("status = Dead")
    ('death', 'status = Dead')
    """
    column, _, value = title.rpartition(" = ")
    if column and value.casefold() in ("1", "true", "yes"):
        return column
    return title
