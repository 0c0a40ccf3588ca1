"""The table of a reproduction: reported, the paper's protocol, leak-free, and automed's search."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.facts.estimates import Interval
from automed.outcomes.base import HeldOut
from automed.outcomes.class_metrics import TITLES
from automed.outcomes.estimation import estimate
from automed.papers.paper import MAIN, Paper, PaperModel
from automed.papers.run import PaperResults
from automed.statistics.splits import equal_shares

FORMAT = 1
PATIENT_ACCURACY = "patient_accuracy"
_TITLES = TITLES | {PATIENT_ACCURACY: "Patient-level accuracy"}


class TableLine(BaseModel):
    """One model's metric. ``own`` has its value in each run of the paper's protocol."""

    model: str
    metric: str
    label: str
    reported: float | None
    own: list[float]
    leak_free: Interval | None = None
    search: Interval | None = None

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [_TITLES[self.metric], self.label]))

    def cells(self) -> list[str]:
        own = None
        if self.own:
            own = f"{np.mean(self.own):.3f}"
        if len(self.own) > 1:
            own = f"{own} [{min(self.own):.3f}-{max(self.own):.3f}]"
        reported = self.reported and f"{self.reported:.4f}".removesuffix("0")
        figures = (reported, own, self.leak_free, self.search)
        return [self.model, self.title, *(str(figure or "-") for figure in figures)]


class Reproduction(BaseModel):
    """A paper's table. ``comparable`` is false if the data are not the paper's own."""

    format: int = FORMAT
    fingerprint: str
    paper: str
    title: str
    comparable: bool
    leaky: bool
    method: str
    lines: list[TableLine]
    notes: list[str]

    def table(self) -> pd.DataFrame:
        headings = [
            "Model",
            "Metric",
            "Reported" if self.comparable else "Reported (not comparable)",
            f"{self.method}, the paper's protocol{' (leaky)' if self.leaky else ''}",
            f"{self.method}, leak-free",
            "automed's search, same folds",
        ]
        return pd.DataFrame([line.cells() for line in self.lines], columns=headings)


def table_lines(
    paper: Paper, results: PaperResults, search: HeldOut, positive: str | None
) -> list[TableLine]:
    """The table's lines. Reported figures are converted to ``positive`` as the positive class."""
    lines = []
    for model in paper.shown:
        if not results.repeats(model.name, MAIN):
            continue
        is_first = model is paper.shown[0]
        reported = model.figures(positive)
        leak_free = _intervals(results.joined(model.name))
        searched = {}
        if is_first:
            searched = _intervals(search)
        for metric in paper.metrics if is_first else paper.compared_on:
            line = _line(model, metric, MAIN, reported, results)
            line.leak_free = leak_free[metric]
            line.search = searched.get(metric)
            lines += [line, *_other_lines(paper, model, metric, results)]
    return lines


def _other_lines(
    paper: Paper, model: PaperModel, metric: str, results: PaperResults
) -> Iterator[TableLine]:
    """The lines for a protocol's other ways of scoring, such as a validation split."""
    for label in (label for each in paper.protocols for label in each.scored_on if label != MAIN):
        reported = model.also_reported.get(label, {})
        if metric in reported or (model is paper.models[0] and metric == paper.metrics[0]):
            yield _line(model, metric, label, reported, results)


def _line(
    model: PaperModel, metric: str, label: str, reported: dict[str, float], results: PaperResults
) -> TableLine:
    values = [_value(held_out, metric) for held_out in results.repeats(model.name, label)]
    own = [value for value in values if not np.isnan(value)]
    return TableLine(
        model=model.name, metric=metric, label=label, reported=reported.get(metric), own=own
    )


def _value(held_out: HeldOut, metric: str) -> float:
    if metric != PATIENT_ACCURACY:
        return float(held_out.measure(metric)[0])
    return float(held_out.measure("accuracy", equal_shares(held_out.groups)[None])[0].clip(0, 1))


def _intervals(held_out: HeldOut) -> dict[str, Interval | None]:
    by_patient = estimate(held_out, shares=equal_shares(held_out.groups))
    return estimate(held_out) | {PATIENT_ACCURACY: by_patient["accuracy"]}
