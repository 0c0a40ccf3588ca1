"""Searches ranked beside the figures published on the same data."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from automed.errors import InputError
from automed.facts.estimates import Estimate, Interval, Uses
from automed.outcomes.base import Outcome
from automed.outcomes.classes import Classes
from automed.papers.published import Published, published_on
from automed.results.folder import ResultsFolder
from automed.results.working_folder import known_folders, uses_now
from automed.tables.names import listing
from automed.tables.reading import stem

_DIAGNOSIS = Classes.numbered(2)


@dataclass(frozen=True)
class Entry:
    """One line of a ranking. A published figure whose counts are unknown is a plain number."""

    kind: str
    name: str
    protocol: str
    figures: dict[str, Interval | float]
    uses: Uses | None = None
    outcome: Outcome = _DIAGNOSIS

    @classmethod
    def of(cls, kind: str, name: str, protocol: str, estimate: Estimate) -> "Entry":
        return cls(kind, name, protocol, {metric: i for metric, i in estimate.items() if i})

    @classmethod
    def of_published(cls, paper: Published) -> "Entry":
        return cls("published", paper.name, paper.protocol, paper.figures)

    def value(self, metric: str) -> float | None:
        figure = self.figures.get(metric)
        if isinstance(figure, Interval):
            return figure.value
        return figure


def beside_papers(folder: ResultsFolder) -> list[Entry]:
    """The search and its named methods, among the figures published on its data, if any are."""
    papers = published_on(folder.header)
    if not papers:
        return []
    summary = folder.summary
    rows = [Entry.of("search", "automed", summary.validation, summary.estimate)]
    if summary.methods:
        protocol = "the same folds, at fixed settings"
        if summary.methods.rows < summary.rows:
            protocol += f", on a sample of {summary.methods.rows:,} rows"
        outcome = summary.outcome
        if summary.threshold and any(
            outcome.metrics[n].needs_threshold for n in outcome.board_metrics
        ):
            protocol += "; positive from a risk of 0.5, unlike automed"
        for cell in summary.methods.named:
            rows.append(Entry.of("comparison", str(cell.name), protocol, cell.estimate))
    if summary.test:  # Where a cohort has an official test set, papers report on that.
        rows.append(Entry.of("search", "automed", "test set", summary.test.estimate))
    rows = [replace(row, outcome=summary.outcome) for row in rows]
    return _ranked([*rows, *map(Entry.of_published, papers)])


def searches_of(dataset: str | None) -> list[ResultsFolder]:
    """The working folder's finished searches, oldest first; those of one data set if named."""
    folders = sorted(
        known_folders(logging.getLogger(__name__).warning), key=lambda folder: folder.header.started
    )
    if not folders:
        raise InputError(
            "No search has finished in this folder. Try: automed search --dataset wdbc"
        )
    if dataset is None:
        return folders
    wanted = {dataset, stem(Path(dataset))}
    chosen = [each for each in folders if wanted & {each.header.dataset, each.header.data_key}]
    if not chosen:
        names = listing(sorted({folder.header.dataset for folder in folders}))
        raise InputError(f"No search of '{dataset}' has finished here. There are some of {names}.")
    return chosen


def boards(folders: Iterable[ResultsFolder]) -> dict[str, list[Entry]]:
    """A ranking for each data set. Figures from different rows are never ranked together."""
    found: dict[str, list[Entry]] = {}
    titles: dict[str, str] = {}  # A manifest and its extracted table are the same rows.
    for folder in folders:
        header, summary = folder.header, folder.summary
        title = titles.setdefault(
            header.public or header.rows_key or header.data_key, header.data_key
        )
        rows = found.setdefault(title, [])
        rows += [row for row in map(Entry.of_published, published_on(header)) if row not in rows]
        row = Entry.of("search", str(folder.path), summary.validation, summary.estimate)
        rows.append(replace(row, uses=uses_now(header, summary), outcome=summary.outcome))
    return {key: _ranked(rows) for key, rows in sorted(found.items())}


def board_table(rankings: dict[str, list[Entry]]) -> pd.DataFrame:
    records = []
    for dataset, rows in rankings.items():
        for rank, row in enumerate(rows, 1):
            record: dict[str, object] = {"dataset": dataset, "rank": rank, "kind": row.kind}
            record |= {"name": row.name, "protocol": row.protocol}
            record["searches_of_rows"] = row.uses and row.uses.rows
            record["searches_of_test"] = row.uses and row.uses.test
            for metric in row.outcome.metrics:
                record[metric] = row.value(metric)
                for end in ("low", "high"):
                    record[f"{metric}_{end}"] = getattr(row.figures.get(metric), end, None)
            records.append(record)
    return pd.DataFrame(records).astype({"searches_of_rows": "Int64", "searches_of_test": "Int64"})


def _ranked(rows: list[Entry]) -> list[Entry]:
    """The best first. A row without a figure comes after those that have it."""

    def shortfalls(row: Entry) -> list[float]:
        found = []
        for name in row.outcome.board_metrics:
            value = row.value(name)
            found.append(math.inf if value is None else -row.outcome.metrics[name].sign * value)
        return found

    return sorted(rows, key=shortfalls)
