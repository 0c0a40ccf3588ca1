"""What is shown of a signature beside its formula: its ratios, its nomogram, its calculator."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from automed.facts.estimates import Estimate, Interval
from automed.facts.formulas import AnyFormula, Term
from automed.facts.performance import Fact

RAD_SCORE = "Rad-score"
LEAST_RISK = 0.001  # That a nomogram labels with its number.


class Effects(NamedTuple):
    """What a regression of an outcome gives for each term. ``name`` is used for files."""

    name: str
    regression: str
    are_ratios: bool = True

    @property
    def title(self) -> str:
        return self.name.replace("-", " ").capitalize()


ODDS_RATIOS = Effects("odds-ratios", "logistic")
HAZARD_RATIOS = Effects("hazard-ratios", "Cox")
COMMON_ODDS_RATIOS = Effects("odds-ratios", "proportional-odds")
COEFFICIENTS = Effects("coefficients", "linear", are_ratios=False)


class Ratio(Fact):
    """One term's ratio, or its coefficient: in the model, and in a refit without a penalty.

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
