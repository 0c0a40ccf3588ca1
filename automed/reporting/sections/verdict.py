"""The verdict, and the estimate beside all that it should be compared with."""

import re
from collections.abc import Iterator

import pandas as pd

from automed.facts.estimates import Interval
from automed.outcomes.metric import Metric
from automed.papers.published import published_on
from automed.reporting.blocks import Block, Callout, Figure, Shown, Table
from automed.reporting.charts import COLOURS, GREY, Mark, forest
from automed.reporting.findings import (
    figure_text,
    title_of,
)
from automed.reporting.leaderboard import Entry
from automed.reporting.verdict import verdict_of
from automed.results.record import Record

_NEAR_CHANCE = 0.15  # Of the metric's range.
_FIGURE = re.compile(r"(\d\.\d+)(?: \((\d\.\d+)-(\d\.\d+)\))?")


def verdict(record: Record) -> Iterator[Block]:
    found = verdict_of(record.summary, record.names, record.uses)
    yield Callout(found.headline, found.is_warning)
    if found.sentences:
        yield " ".join(found.sentences)
    if found.warnings:
        yield Callout(" ".join(found.warnings), warning=True)
    yield found.table


def reproduction(record: Record) -> Iterator[Block]:
    table, notes = (record.path / f"reproduction.{end}" for end in ("csv", "txt"))
    if table.is_file():
        cells = pd.read_csv(table, dtype=str, keep_default_na=False, encoding="utf-8-sig")
        cells = cells.replace(r"^'(?=[=+\-@])", "", regex=True)  # The guard for spreadsheets.
        cells = cells.rename(columns=lambda name: "" if name.startswith("Unnamed: ") else name)
        heading = "The paper's figures and their reproduction"
        yield Table("reproduction", "", cells.map(_with_numbers), heading=heading)
    if notes.is_file():
        yield from notes.read_text(encoding="utf-8-sig").splitlines()


def _with_numbers(text: str) -> object:
    """A cell of ``reproduction.csv``, which holds its figures as text."""
    if not (found := _FIGURE.fullmatch(text)):
        if text == "-":
            return None
        return text
    value, *ends = (float(each) for each in found.groups() if each)
    return Shown(Interval(value=value, low=ends[0], high=ends[1]) if ends else value, text)


def overview(record: Record) -> Iterator[Block]:
    summary, outcome = record.summary, record.outcome
    papers = [Entry.of_published(paper) for paper in published_on(record.header)]
    rows = [Entry.of("search", record.names.model, "", summary.estimate)]
    rows += [
        Entry.of("comparison", title_of(c.key, outcome), "", c.estimate)
        for c in summary.comparisons
    ]
    if effect := summary.site_effect:
        beside = {}
        if effect.within_sites:
            beside[f"{record.names.model}, sites pooled"] = effect.pooled
        for name, figure in (beside | {"The site alone": effect.site_alone}).items():
            rows.append(Entry.of("site", name, "", {outcome.headline: figure}))
    if test := summary.test:
        rows.append(Entry.of("test", f"External test: {record.names.model}", "", test.estimate))
        for each in test.comparisons:
            name = f"External test: {title_of(each.key, outcome)}"
            rows.append(Entry.of("test", name, "", each.estimate))
    for name in outcome.board_metrics:
        # Another metric gets a plot only for the sake of a paper that lacks the headline.
        if name != outcome.headline and all(outcome.headline in p.figures for p in papers):
            continue
        metric = outcome.metrics[name]
        marks = [_mark(row, name) for row in rows + papers if name in row.figures]
        caption = f"{metric.title} with 95% intervals."
        if name == outcome.headline and outcome.headline_meaning:
            caption += f" {outcome.headline_meaning}"
        caption += "".join(f" {p.name}: {p.protocol}." for p in papers if name in p.figures)
        if marks:
            yield Figure(
                f"forest-{name}", caption, forest(marks, metric.title, _guide(metric, marks))
            )


def _guide(metric: Metric, marks: list[Mark]) -> float | None:
    """The chance level, unless it is so far away that it would squeeze the intervals."""
    if metric.chance is None:
        return None
    leads = [metric.sign * (end - metric.chance) for mark in marks for end in (mark.low, mark.high)]
    if min(leads) < _NEAR_CHANCE * metric.span:
        return metric.chance
    return None


def _mark(row: Entry, metric: str) -> Mark:
    figure = row.figures[metric]
    if isinstance(figure, Interval):
        span = (figure.value, figure.low, figure.high)
    else:
        span = (figure, figure, figure)
    colours = {
        "search": COLOURS[0],
        "comparison": COLOURS[1],
        "test": COLOURS[2],
        "site": GREY,
        "published": GREY,
    }
    if row.kind == "published":
        name = f"Published: {row.name}"
    else:
        name = row.name
    return Mark(name, span[0], span[1], span[2], figure_text(figure), colours[row.kind])
