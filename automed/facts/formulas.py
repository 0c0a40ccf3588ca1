"""A signature as a formula with the table's column names, for each kind of outcome."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.facts.cohort import Names, event_title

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


class GradeFormula(BaseModel):
    """``cuts`` has, for each grade but the lowest, the score at which half reach that grade."""

    grades: list[str]
    cuts: list[float]
    intercept: float
    terms: list[Term]

    def lines(self, names: Names | None = None) -> list[str]:
        grades = self.grades
        if names:
            grades = names.labels
        return [
            f"score = {self.intercept:.7g}",
            *(term.line(0) for term in self.terms),
            *(
                f"risk({grade} or higher) = 1 / (1 + exp({cut:.7g} - score))"
                for grade, cut in zip(grades[1:], self.cuts, strict=True)
            ),
            "The predicted grade is the highest whose risk is 0.5 or more, or else the lowest.",
            *_notes(self.terms),
        ]

    def table(self) -> pd.DataFrame:
        """At full precision."""
        cuts = {f"(cut at {n})": cut for n, cut in zip(self.grades[1:], self.cuts, strict=True)}
        return _table_of_one_score(self.terms, {"(intercept)": self.intercept} | cuts)

    def sums_at(self, risks: np.ndarray) -> list[np.ndarray]:
        """What the terms must add up to for these risks, at each cut."""
        return [np.log(risks / (1 - risks)) + cut - self.intercept for cut in self.cuts]

    def risks_at(self, sums: np.ndarray) -> list[np.ndarray]:
        """The inverse of :meth:`sums_at`."""
        return [np.exp(-np.logaddexp(0, cut - sums - self.intercept)) for cut in self.cuts]

    def risk_titles(self, names: Names) -> list[str]:
        """A title for each array of :meth:`sums_at`."""
        return self.output_titles(names.titles)

    def output_titles(self, class_titles: list[str]) -> list[str]:
        """A title for each risk that it gives."""
        return [f"Risk of {title} or higher" for title in class_titles[1:]]


class LinearFormula(BaseModel):
    """A prediction, and the half-width of its 90% interval, which may grow with it.

    Neither reaches below ``lowest``, if there is one.
    """

    intercept: float
    terms: list[Term]
    half_width: float
    widening: float
    least_half_width: float
    lowest: float | None

    def lines(self, names: Names | None = None) -> list[str]:
        half_width = f"{self.half_width:.7g}"
        if self.widening:
            growing = f"{half_width} {_signed(self.widening)} * prediction"
            half_width = f"max({self.least_half_width:.7g}, {growing})"
        interval = f"90% prediction interval = prediction +/- {half_width}"
        lines = [f"prediction = {self.intercept:.7g}", *(term.line(0) for term in self.terms)]
        if self.lowest is not None:
            lines.append(f"A prediction below {self.lowest:g} is raised to {self.lowest:g}.")
            interval += f", but not below {self.lowest:g}"
        return [*lines, interval, *_notes(self.terms)]

    def table(self) -> pd.DataFrame:
        """At full precision."""
        constants = self.model_dump(exclude={"terms"}, exclude_none=True)
        return _table_of_one_score(self.terms, {f"({n})": each for n, each in constants.items()})

    def output_titles(self, class_titles: list[str]) -> list[str]:
        return ["Prediction"]


def _table_of_one_score(terms: list[Term], constants: dict[str, float]) -> pd.DataFrame:
    rows = [
        term.model_dump(exclude=_NOT_IN_THE_TABLE) | {"coefficient": term.coefficients[0]}
        for term in terms
    ]
    return pd.DataFrame(
        rows + [{"column": n, "coefficient": each} for n, each in constants.items()]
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


RiskFormula = Formula | CoxFormula | GradeFormula
AnyFormula = RiskFormula | LinearFormula
