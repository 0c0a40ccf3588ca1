"""The notes under a reproduction's table: what each column is, and what else was found."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from automed.papers.cohort import PaperCohort, rarer_class
from automed.papers.paper import MAIN, Paper
from automed.papers.run import PaperResults, PaperSamples, RunResult
from automed.papers.table import Reproduction, TableLine
from automed.results.record import Summary

_ROUNDING = 5e-5  # 110 of 113 is printed as 0.9735, and is a little less.


def place_in_spread(paper: Paper, lines: list[TableLine]) -> Iterator[str]:
    for model in paper.shown:
        own = [line for line in lines if (line.model, line.label) == (model.name, MAIN)]
        places = [
            f"{line.title} {line.reported:g} in {_reached(line)} of {len(line.own)}"
            for line in own
            if line.reported and len(line.own) > 1
        ]
        if places:
            yield f"Splits in which {model.name} reached its reported figure: {'; '.join(places)}."


def _reached(line: TableLine) -> int:
    return sum(value >= (line.reported or 0) - _ROUNDING for value in line.own)


def choices(paper: Paper, results: PaperResults, columns: list[str]) -> Iterator[str]:
    """Which features, models and members were chosen, and how often."""
    for where, each in (
        ("the paper's protocol", results.own[0]),
        ("leak-free", results.leak_free),
    ):
        if len(each) > 1:
            runs = f"{where}, {len(each)} runs"
        else:
            runs = where
        if subsets := _subsets(each, columns):
            size = np.median([len(subset) for subset in subsets])
            commonest = _tally(subsets, 5)
            name = paper.models[0].name
            yield f"{name} kept a median of {size:g} features ({runs}): {commonest}."
        if paper.winner:
            yield f"{paper.winner.name} ({runs}): {_tally([str(one.winner)] for one in each)}."
        if each[0].members:
            yield f"Stacked ({runs}): {_tally(one.members for one in each)}."
    if paper.chose and set(paper.chose) <= set(columns):
        yield _papers_features(paper.chose, _subsets(results.own[0], columns))


def _subsets(results: list[RunResult], columns: list[str]) -> list[list[str]]:
    return [[columns[at] for at in one.selected] for one in results if one.selected is not None]


def _tally(lists: Iterable[list[str]], most: int | None = None) -> str:
    runs = list(lists)
    counts = Counter(name for names in runs for name in names)
    shown = ", ".join(
        f"{name} ({count})" if len(runs) > 1 else name for name, count in counts.most_common(most)
    )
    return shown + (f" and {len(counts) - most} others" if most and len(counts) > most else "")


def _papers_features(chose: list[str], subsets: list[list[str]]) -> str:
    exactly = sum(set(subset) == set(chose) for subset in subsets)
    among = sum(set(subset) >= set(chose) for subset in subsets)
    singly = ", ".join(f"{name} in {sum(name in subset for subset in subsets)}" for name in chose)
    return (
        f"The paper's {len(chose)} features were the exact choice in {exactly} of {len(subsets)} "
        f"splits, and all were chosen in {among}: {singly}."
    )


def notes_on(
    reproduction: Reproduction,
    cohort: PaperCohort,
    results: PaperResults,
    search: Summary,
    remarks: Iterable[str],
) -> Iterator[str]:
    paper, data = cohort.paper, cohort.data
    if not reproduction.comparable:
        yield (
            f"Stand-in: these figures are from {data.name}, and the paper's from {paper.studied}. "
            "They show how the protocol behaves here, and neither confirm nor refute the paper."
        )
    else:
        yield from place_in_spread(paper, reproduction.lines)
    yield from choices(paper, results, list(data.features.columns))
    yield from _columns(reproduction, cohort, results, search)
    yield from remarks
    if data.features.shape[1] < search.features:
        yield f"The paper's method had its nine indices, and the search {search.features} features."
    commoner = 1 - rarer_class(data.labels)
    yield (
        f"Positive is {data.positive}. Predicting {data.classes[commoner]} for all has accuracy "
        f"{np.mean(data.labels == commoner):.3f}. The paper's models predict the likelier class, "
        "and automed uses Youden's threshold, so AUC compares them best."
    )
    if paper.grid > 1:
        yield f"Each model tried up to {paper.grid} settings, drawn at random (--grid)."
    if paper.ours:
        yield f"Our choices, where the paper gives none or its own is too slow: {paper.ours}."
    yield from paper.notes
    yield "model.pkl comes from automed's search. No model of the paper's protocol is exported."


def _columns(
    reproduction: Reproduction, cohort: PaperCohort, results: PaperResults, search: Summary
) -> Iterator[str]:
    paper = cohort.paper
    splits = len(results.own[0])
    main, *others = paper.protocols
    spread = ""
    if splits > 1:
        spread = f" Shown as the mean [lowest-highest] of {splits} splits."
    warning = ""
    if reproduction.leaky:
        warning = " It leaks, so it is not an estimate for new patients."
    yield f"The paper's protocol: {main.description}.{spread}{warning}"
    for protocol in others:
        yield f"'{', '.join(protocol.scored_on)}': {protocol.description}."
    folds = "official test set"
    if not cohort.test:
        folds = f"folds as the search's {search.validation}"
    yield f"Leak-free: {paper.leak_free}. On the same {folds}, with (95% intervals)."


def on_copies(cohort: PaperCohort, samples: PaperSamples, results: PaperResults) -> Iterator[str]:
    if not cohort.paper.copies:
        return
    data = cohort.data
    total = len(samples.origins)
    rarer = data.classes[rarer_class(data.labels)]
    how = "exact duplicates, as there are no scans to thin, flip and rotate"
    if cohort.scans:
        how = f"flipped and rotated, and those of the rarer class ({rarer}) thinned too"
    yield (
        f"Copying made {total:,} rows of {len(data):,}, in the paper's proportions. Copies are "
        f"{how}. Tukey's rule then removed {total - results.own[0][0].rows_kept:,} rows."
    )
