"""A signature as a formula with the table's column names, its ratios and its nomogram."""

import math
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.facts.cohort import Names, event_title
from automed.facts.estimates import Estimate, Interval
from automed.facts.performance import Fact

RAD_SCORE = "Rad-score"
LEAST_RISK = 0.001  # That a nomogram labels with its number.
_NOT_IN_THE_TABLE = {"coefficients", "harmonised", "in_rad_score"}


class Term(BaseModel):
    """A column or, with a ``level``, an indicator that is 1 where the column has that value."""

    column: str
    level: str | None
    if_missing: float
    mean: float
    deviation: float
    coefficients: list[float]
    harmonised: bool = False
    in_rad_score: bool = False

    @property
    def name(self) -> str:
        if self.level is None:
            return f"[{self.column}]"
        return f"[{self.column} is {self.level}]"

    def line(self, score: int) -> str:
        centred = f"({self.name} {_signed(-self.mean)}) / {self.deviation:.7g}"
        return f"  {_signed(self.coefficients[score])} * {centred}"


class Formula(BaseModel):
    """A score for each of ``classes``. With two classes, only the positive one has a score."""

    classes: list[str]
    intercepts: list[float]
    terms: list[Term]
    threshold: float | None

    ratio: ClassVar[str] = "odds"

    def lines(self, names: Names | None = None) -> list[str]:
        classes = self.classes
        if names:
            classes = names.labels[-len(classes) :]
        lines = []
        for at, name in enumerate(classes):
            lines.append(f"score({name}) = {self.intercepts[at]:.7g}")
            lines += [term.line(at) for term in self.terms]
        if self.threshold is None:
            lines.append("risk(class) = exp(score(class)) / the sum of exp(score) over all classes")
            lines.append("The predicted class is the one with the highest risk.")
        else:
            lines.append(f"risk = 1 / (1 + exp(-score({classes[0]})))")
            lines.append(f"Positive ({classes[0]}) if risk >= {self.threshold:.7g}.")
        return lines + _notes(self.terms)

    def sums_at(self, risks: np.ndarray) -> list[np.ndarray]:
        """What the terms must add up to for these risks. Only a formula of one score has them."""
        return [np.log(risks / (1 - risks)) - self.intercepts[0]]

    def risks_at(self, sums: np.ndarray) -> list[np.ndarray]:
        """The inverse of :meth:`sums_at`."""
        return [np.exp(-np.logaddexp(0, -sums - self.intercepts[0]))]

    def risk_titles(self, names: Names) -> list[str]:
        """A title for each array of :meth:`sums_at`."""
        return [f"Risk of {event_title(names.titles[-1])}"]

    def output_titles(self, class_titles: list[str]) -> list[str]:
        """A title for each risk that it gives."""
        return [f"Risk of {title}" for title in class_titles[-len(self.classes) :]]

    def table(self) -> pd.DataFrame:
        """At full precision."""
        names = [f"coefficient_{name}" for name in self.classes]
        rows = [{"column": "(intercept)"} | dict(zip(names, self.intercepts, strict=True))]
        rows += [
            term.model_dump(exclude=_NOT_IN_THE_TABLE)
            | dict(zip(names, term.coefficients, strict=True))
            for term in self.terms
        ]
        return pd.DataFrame(rows)


class CoxFormula(BaseModel):
    """``hazards`` has the cumulative hazard of a score of 0 at each horizon.

    ``power`` is 1 unless there are competing events.
    """

    intercept: float
    terms: list[Term]
    hazards: dict[str, float]
    power: float
    threshold: float

    ratio: ClassVar[str] = "hazard"

    def lines(self, names: Names | None = None) -> list[str]:
        unit = ""
        if names:
            unit = f" {names.time_unit}".rstrip()
        score = "score"
        if self.power != 1:
            score = f"{self.power:.7g} * score"
        return [
            f"score = {self.intercept:.7g}",
            *(term.line(0) for term in self.terms),
            *(
                f"risk at {time}{unit} = 1 - exp(-{hazard:.7g} * exp({score}))"
                for time, hazard in self.hazards.items()
            ),
            f"High risk if score >= {self.threshold:.7g}.",
            *_notes(self.terms),
        ]

    def table(self) -> pd.DataFrame:
        """At full precision."""
        terms = pd.DataFrame(term.model_dump(exclude=_NOT_IN_THE_TABLE) for term in self.terms)
        terms = terms.join(self._ratios())
        constants = {"(intercept)": self.intercept, "(power)": self.power}
        constants |= {f"(hazard at {time})": value for time, value in self.hazards.items()}
        others = pd.DataFrame(constants.items(), columns=["column", "coefficient"])
        return pd.concat([terms, others], ignore_index=True)

    def sums_at(self, risks: np.ndarray) -> list[np.ndarray]:
        """What the terms must add up to for these risks, at each horizon that has had an event."""
        hazards = [hazard for hazard in self.hazards.values() if hazard > 0]
        return [np.log(-np.log1p(-risks) / each) / self.power - self.intercept for each in hazards]

    def risks_at(self, sums: np.ndarray) -> list[np.ndarray]:
        """The inverse of :meth:`sums_at`."""
        relative = np.exp(np.minimum(self.power * (sums + self.intercept), 200))
        return [-np.expm1(-hazard * relative) for hazard in self.hazards.values() if hazard > 0]

    def risk_titles(self, names: Names) -> list[str]:
        """A title for each array of :meth:`sums_at`."""
        return [
            f"Risk at {names.time(time)}" for time, hazard in self.hazards.items() if hazard > 0
        ]

    def output_titles(self, class_titles: list[str]) -> list[str]:
        """A title for each risk that it gives."""
        return [f"Risk of {class_titles[-1]} by {time}" for time in self.hazards]

    def _ratios(self) -> pd.DataFrame:
        with np.errstate(over="ignore"):  # A column in tiny units.
            return pd.DataFrame(
                {
                    "coefficient": term.coefficients[0],
                    "hazard_ratio": np.exp(term.coefficients[0] / term.deviation),
                    "hazard_ratio_per_sd": np.exp(term.coefficients[0]),
                }
                for term in self.terms
            )


def _notes(terms: list[Term]) -> list[str]:
    fills = ", ".join(f"{term.name} = {term.if_missing:.7g}" for term in terms)
    notes = []
    if any(term.level is not None for term in terms):
        notes.append("[column is value] is 1 if true and 0 if false.")
    if adjusted := [term.name for term in terms if term.harmonised]:
        notes.append(f"First adjust to the site, by harmonisation.csv: {', '.join(adjusted)}.")
    return [*notes, f"If missing: {fills}."]


def _signed(number: float) -> str:
    if number < 0:
        return f"- {-number:.7g}"
    return f"+ {abs(number):.7g}"


AnyFormula = Formula | CoxFormula


class Ratio(Fact):
    """One term's odds or hazard ratio: in the model, and in a refit without a penalty.

    A number's ratios are per unit, per ``sd`` and per round ``step``. A category's are ``against``
    a reference, and a rare one has no refit. ``selected`` is false for a forced column.
    """

    outcome: str
    column: str
    level: str | None
    against: str | None
    selected: bool
    sd: float | None
    in_model: float
    per_unit: Interval | None
    per_sd: Interval | None
    step: float | None
    in_model_per_step: float
    per_step: Interval | None


class Scale(Fact):
    """One predictor of a nomogram: each tick's value, and its points."""

    name: str
    ticks: list[tuple[float | str, float]]


class Nomogram(Fact):
    """A signature as scales on paper, whose points add up to the model's own risk.

    The longest of the ``predictors`` runs from 0 to 100 points. ``totals`` are the ticks of their
    sum, and cover all that it can be. ``risks`` has, for each of the formula's risks, its ticks and
    their total points. ``summed`` names the columns whose terms are added up in one Rad-score.
    """

    predictors: list[Scale]
    totals: list[float]
    risks: list[list[tuple[float, float]]]
    summed: list[str]


class SignatureFacts(Fact):
    """``candidates`` counts the terms that the selectors could choose from."""

    ratios: list[Ratio]
    candidates: int
    nomogram: Nomogram | None

    def table(self) -> pd.DataFrame:
        """The ratios at full precision."""
        rows = []
        for ratio in self.ratios:
            row = ratio.model_dump(
                exclude={"per_unit", "per_sd", "per_step", "step", "in_model_per_step"}
            )
            for name, interval in (("ratio", ratio.per_unit), ("ratio_per_sd", ratio.per_sd)):
                row[name] = interval and interval.value
                row[f"{name}_low"] = interval and interval.low
                row[f"{name}_high"] = interval and interval.high
            rows.append(row)
        return pd.DataFrame(rows)


class CalculatorField(Fact):
    """A column that a signature needs. ``missing`` has the numbers that stand for a gap."""

    name: str
    kind: str
    categories: list[str] = []
    range: list[float] = []
    missing: list[float] = []


class Covariate(Fact):
    """A term whose effect harmonising preserves."""

    column: str
    level: str | None
    if_missing: float


class Adjustment(Fact):
    """One column's harmonising at one site: a slope, an offset, and a factor for each covariate."""

    site: str
    column: str
    numbers: list[float]


class Calculator(Fact):
    """A signature with all that a page needs to calculate it. ``site`` is a column's name."""

    fields: list[CalculatorField]
    formula: AnyFormula
    estimate: Estimate | None
    site: str | None = None
    covariates: list[Covariate] = []
    adjustments: list[Adjustment] = []


def round_ticks(values: np.ndarray, most: int = 8) -> list[float]:
    """Round numbers from below the lowest value to above the highest, so neither is shown."""
    from matplotlib.ticker import MaxNLocator

    values = values[np.isfinite(values)]
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=not (values % 1).any())
    return [float(f"{tick:.12g}") for tick in locator.tick_values(values.min(), values.max())]


def round_step(deviation: float, is_whole: bool) -> float:
    """A power of ten near a column's standard deviation: a useful unit for its ratio.

    >>> round_step(11, True), round_step(0.3, True), round_step(0.3, False), round_step(9e3, False)
    (10.0, 1.0, 0.1, 10000.0)
    """
    exponent = math.floor(math.log10(2 * deviation))
    if is_whole:
        exponent = max(exponent, 0)
    return 10.0**exponent


def rad_score_lines(terms: list[Term]) -> list[str]:
    if lines := [term.line(0) for term in terms if term.in_rad_score]:
        return [f"{RAD_SCORE} = 0", *lines]
    return []
