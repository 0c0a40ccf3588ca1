"""What mattered in the search."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from automed.facts.search import FINAL, ComponentScores, StudyProgress
from automed.outcomes.metric import Metric
from automed.reporting.blocks import Block, Figure, Table
from automed.reporting.charts import FULL, Line, lines, ranges
from automed.results.record import Record


def search(record: Record) -> Iterator[Block]:
    facts = record.details.trials
    if facts is None:
        return
    summary = record.summary
    yield (
        f"The final model is {summary.winner}. The scores in this section chose among pipelines, "
        "on training rows. They are optimistic: do not report them as performance."
    )
    yield _components(facts.scores, record.metric)
    if any(number for study in facts.progress for number in study.numbers):
        yield _progress(facts.progress, record.metric)
    cells = pd.DataFrame(
        [
            (each.trial, each.description, each.selection_score, "yes" if each.tied else "no")
            for each in summary.leaders
        ],
        columns=["Trial", "Pipeline", "Selection score", "Ties with the first"],
    )
    yield Table("pipelines", "", cells, heading="The final study's best single pipelines")


def _components(scores: list[ComponentScores], metric: Metric) -> Figure:
    quantiles = np.array([each.quantiles for each in scores]).T
    kinds = np.array([each.kind for each in scores])
    chart = ranges(
        [f"{each.choice} ({each.trials})" for each in scores],
        {kind: np.where(kinds == kind, quantiles, np.nan) for kind in kinds.tolist()},
        f"Selection score ({metric.title})",
        shared_rows=False,
    )
    caption = (
        "Scores by component (number of trials), over all studies: the median, the middle half, "
        "and a line from the worst tenth to the best trial."
    )
    return Figure("components", caption, chart)


def _progress(studies: list[StudyProgress], metric: Metric) -> Figure:
    drawn = []
    for each in studies:
        tried = np.repeat(each.numbers, 2)[1:] + 1
        best = np.repeat(each.best, 2)[:-1]
        if each.study == FINAL:
            drawn.append(Line("Final study", tried, best))
        elif each.study == "fold-1":  # One entry in the legend stands for all folds.
            drawn.append(Line("Outer folds' studies", tried, best, guide="-"))
        else:
            drawn.append(Line("", tried, best, guide="-"))
    chart = lines(drawn, "Pipelines tried", f"Best selection score ({metric.title})", width=FULL)
    caption = "Progress. A line that ends flat gains little from more trials."
    return Figure("progress", caption, chart)
