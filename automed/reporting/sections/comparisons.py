"""The model beside other models on the same folds."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from automed.assessment.comparison import difference
from automed.assessment.held_out import BASELINE, WINNER, HeldOut
from automed.reporting.blocks import Block, Table
from automed.reporting.evidence import Evidence
from automed.reporting.sections import section
from automed.reporting.sections.performance import estimates_table
from automed.reporting.wording import test_name
from automed.results.summary import Subset, Summary


@section("Comparisons", 50, command="search")
def comparisons(evidence: Evidence) -> Iterator[Block]:
    summary = evidence.summary
    if summary.comparisons:
        yield from _tables(evidence, summary, evidence.held_out, external=False)
    if summary.test and summary.test.comparisons:
        yield from _tables(evidence, summary.test, evidence.tested, external=True)


def _tables(
    evidence: Evidence, results: Summary | Subset, models: dict[str, HeldOut], external: bool
) -> Iterator[Table]:
    prefix, where = ("test-", "on the external test") if external else ("", "on the same folds")
    outcome = models[WINNER].outcome
    headline = outcome.metrics[outcome.headline].title
    rows = {evidence.model_name: results.estimate}
    rows |= {evidence.title_of(each.key): each.estimate for each in results.comparisons}
    caption = "With 95% intervals. Any threshold comes from training rows."
    cells = estimates_table("Model", rows, outcome)
    yield Table(prefix + "comparisons", caption, cells, heading=f"The models {where}")

    leads = {(WINNER, each.key): each.lead for each in results.comparisons}
    others = [each.key for each in results.comparisons if each.kind != BASELINE]
    for first, second in combinations(others, 2):
        leads[first, second] = difference(models[first], models[second], external=external)
    cells = pd.DataFrame(
        [(evidence.title_of(a), evidence.title_of(b), lead) for (a, b), lead in leads.items()],
        columns=["First", "Second", "Difference"],
    )
    test = test_name(models[WINNER], external)
    caption = (
        f"The first minus the second, with its 95% interval, by {test}, on the rows that both "
        "scored. Not adjusted for multiplicity."
    )
    yield Table(
        prefix + "differences", caption, cells, heading=f"Differences in {headline} {where}"
    )
