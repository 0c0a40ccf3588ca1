"""The comparison of methods: each cell's held-out figure, and what follows for each step."""

import pandas as pd
from pydantic import BaseModel

from automed.facts.estimates import Estimate, Interval

SELECTOR, RESAMPLER, CLASSIFIER, META = "selector", "resampler", "classifier", "meta"
STEP_TITLES = {
    SELECTOR: "Selector",
    RESAMPLER: "Resampler",
    CLASSIFIER: "Classifier",
    META: "Meta-learner",
}


class Cell(BaseModel):
    """One pipeline or stack at fixed settings, on all outer folds.

    ``steps`` has the name of its choice for each compared step; a stack's classifier is its
    members', joined by "+". ``crossing`` is the step that it crosses with the classifiers, if any.
    A method from a paper has a ``name``.
    """

    steps: dict[str, str]
    crossing: str | None
    name: str | None
    description: str
    estimate: Estimate


class Standing(BaseModel):
    """One choice for a step. ``estimate`` is its mean over the ranking's partners.

    ``behind`` is how much better the first one is. Its interval allows for all the comparisons
    that this choice is part of, and ``tied`` says that the interval includes zero.
    """

    choice: str
    title: str
    estimate: Estimate
    behind: Interval | None
    tied: bool


class Ranking(BaseModel):
    """A step's choices, best first. Every one was tried with each of the same ``partners``.

    ``unranked`` has the choices that lack some of those cells.
    """

    partners: list[str]
    unranked: list[str]
    standings: list[Standing]

    @property
    def first(self) -> Standing:
        return self.standings[0]

    @property
    def winner(self) -> Standing | None:
        """The first, if no other is tied with it."""
        if any(each.tied for each in self.standings[1:]):
            return None
        return self.first


class SelectedFeatures(BaseModel):
    """How many features a selector kept in each fold, and by feature in how many folds.

    ``stability`` is 1 if all folds chose alike, and 0 if they agree only by chance.
    """

    title: str
    sizes: list[int]
    folds_by_feature: dict[str, int]
    stability: float | None


class MethodComparison(BaseModel):
    """The components of the space, crossed on the search's outer folds.

    Attributes
    ----------
    metric
        What the choices are ranked by.
    rows
        How many took part: all, or in a large table a sample.
    rankings
        By step, for each that had two or more choices.
    features
        By the name of each selector that keeps columns.
    settings
        By the title of each component, the settings that it had.
    scaler
        The title of the scaling in every cell of a crossing.
    left_out
        By cause, the descriptions of the cells that are missing.
    """

    metric: str
    rows: int
    folds: int
    rankings: dict[str, Ranking]
    features: dict[str, SelectedFeatures]
    settings: dict[str, dict[str, bool | int | float | str | None]]
    scaler: str
    left_out: dict[str, list[str]]
    cells: list[Cell]

    @property
    def named(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.name]

    @property
    def n_left_out(self) -> int:
        return sum(map(len, self.left_out.values()))

    def table(self) -> pd.DataFrame:
        """``comparison.csv``: a row for each cell, with its other metrics in the last columns."""
        rows = []
        for cell in self.cells:
            figure = cell.estimate[self.metric]
            row = cell.steps | dict(figure or {}) | {"metric": self.metric, "name": cell.name}
            for name, other in cell.estimate.items():
                if other and name != self.metric:
                    row |= {name: other.value, f"{name}_low": other.low, f"{name}_high": other.high}
            rows.append(row)
        return pd.DataFrame(rows)
