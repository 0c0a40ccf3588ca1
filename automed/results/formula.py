"""A signature in its columns' own names."""

from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.data.dataset import Dataset
from automed.steps.preparation import Encoder

if TYPE_CHECKING:  # Reading a summary should not have to load scikit-learn.
    from automed.assessment.signature import Signature


class Term(BaseModel):
    """With a ``level``, it is 1 if the column holds that text and else 0."""

    column: str
    level: str | None
    if_missing: float
    mean: float
    deviation: float
    coefficients: list[float]

    @property
    def name(self) -> str:
        return f"[{self.column}]" if self.level is None else f"[{self.column} is {self.level}]"


class Formula(BaseModel):
    """A score for each of ``classes``, which for two classes names only the positive one."""

    classes: list[str]
    intercepts: list[float]
    terms: list[Term]
    threshold: float | None

    @classmethod
    def of(cls, model: "Signature", data: Dataset, threshold: float | None) -> Self:
        levels = Encoder.of(data.features).levels
        terms = [
            Term(
                column=data.features.columns[column],
                level=None if np.isnan(level) else levels[column][int(level)],
                if_missing=model.fills[at],
                mean=model.means[at],
                deviation=model.deviations[at],
                coefficients=model.coefficients[at].tolist(),
            )
            for at, (column, level) in enumerate(zip(model.columns, model.levels, strict=True))
        ]
        classes = [str(name) for name in data.classes[-len(model.intercepts) :]]
        intercepts = model.intercepts.tolist()
        return cls(classes=classes, intercepts=intercepts, terms=terms, threshold=threshold)

    def lines(self) -> list[str]:
        lines = []
        for at, name in enumerate(self.classes):
            lines.append(f"score({name}) = {self.intercepts[at]:.7g}")
            lines += [
                f"  {_signed(term.coefficients[at])} * ({term.name} {_signed(-term.mean)})"
                f" / {term.deviation:.7g}"
                for term in self.terms
            ]
        if self.threshold is None:
            lines.append("risk(class) = exp(score(class)) / the sum of exp(score) over all classes")
            lines.append("Call the class with the highest risk.")
        else:
            lines.append(f"risk = 1 / (1 + exp(-score({self.classes[0]})))")
            lines.append(f"Call {self.classes[0]} if risk >= {self.threshold:.7g}.")
        if any(term.level is not None for term in self.terms):
            lines.append("[column is value] is 1 if so and 0 if not.")
        fills = ", ".join(f"{term.name} = {term.if_missing:.7g}" for term in self.terms)
        return [*lines, f"If missing: {fills}."]

    def table(self) -> pd.DataFrame:
        """At full precision."""
        names = [f"coefficient_{name}" for name in self.classes]
        rows = [{"column": "(intercept)"} | dict(zip(names, self.intercepts, strict=True))]
        rows += [
            term.model_dump(exclude={"coefficients"})
            | dict(zip(names, term.coefficients, strict=True))
            for term in self.terms
        ]
        return pd.DataFrame(rows)


def _signed(number: float) -> str:
    return f"{'-' if number < 0 else '+'} {abs(number):.7g}"
