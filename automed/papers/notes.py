"""The notes under a reproduction's table: what each column is, and how to read it."""

from collections.abc import Iterable, Iterator

import numpy as np

from automed.papers.cohort import PaperCohort
from automed.papers.copies import rarer_class
from automed.papers.findings import choices, place_in_spread
from automed.papers.plan import PaperResults, PaperSamples
from automed.papers.table import Reproduction
from automed.results.record import Summary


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
    paper, splits = cohort.paper, len(results.own[0])
    main, *others = paper.protocols
    spread = f" Shown as the mean [lowest-highest] of {splits} splits." if splits > 1 else ""
    warning = " It leaks, so it is not an estimate for new patients." if reproduction.leaky else ""
    yield f"The paper's protocol: {main.description}.{spread}{warning}"
    for protocol in others:
        yield f"'{', '.join(protocol.scored_on)}': {protocol.description}."
    folds = "official test set" if cohort.test else f"folds as the search's {search.validation}"
    yield f"Leak-free: {paper.leak_free}. On the same {folds}, with (95% intervals)."


def on_copies(cohort: PaperCohort, samples: PaperSamples, results: PaperResults) -> Iterator[str]:
    if not cohort.paper.copies:
        return
    data, total = cohort.data, len(samples.origins)
    rarer = data.classes[rarer_class(data.labels)]
    how = (
        f"flipped and rotated, and those of the rarer class ({rarer}) thinned too"
        if cohort.scans
        else "exact duplicates, as there are no scans to thin, flip and rotate"
    )
    yield (
        f"Copying made {total:,} rows of {len(data):,}, in the paper's proportions. Copies are "
        f"{how}. Tukey's rule then removed {total - results.own[0][0].rows_kept:,} rows."
    )
