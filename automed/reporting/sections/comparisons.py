"""What the model is tested against: other models, shuffled outcomes, and itself in subgroups."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from automed.facts.estimates import (
    WINNER,
    Comparison,
    Subgroups,
    Subset,
    p_text,
    split_key,
)
from automed.facts.performance import Performance
from automed.reporting.blocks import Block, Figure, Shown, Table, shown_p
from automed.reporting.charts import COLOURS, GREY, HALF, Chart, Mark, colour, forest
from automed.reporting.findings import (
    permutation_text,
    subgroup_name,
    subgroup_scope,
    subgroup_sets,
    test_name,
    title_of,
)
from automed.reporting.sections.curves import estimates_table, timed_roc
from automed.results.record import Record, Summary


def other_models(record: Record) -> Iterator[Block]:
    details = record.details
    if details.training:
        return  # Its one baseline is in the verdict.
    sets: list[tuple[Summary | Subset, Performance, str, str]]
    sets = [(record.summary, details.held_out, "", "on the same folds")]
    if record.summary.test and details.test:
        sets.append((record.summary.test, details.test, "test-", "on the external test"))
    for scores, performance, prefix, where in sets:
        if scores.comparisons:
            yield from _models(record, scores, performance, prefix, where)
    for scores, performance, prefix, _ in sets:
        yield from timed_roc(record, scores, performance.of_outcome, prefix)
    for scores, _, prefix, where in sets:
        yield from _decisions(record, scores.comparisons, prefix, where)


def _models(
    record: Record, scores: Summary | Subset, performance: Performance, prefix: str, where: str
) -> Iterator[Table]:
    outcome = record.outcome
    title = partial(title_of, outcome=outcome, model_name=record.names.model)
    rows = {title(WINNER): scores.estimate}
    rows |= {title(each.key): each.estimate for each in scores.comparisons}
    caption = "With 95% intervals."
    if record.summary.threshold is not None:
        caption += " Any threshold comes from training rows."
    cells = estimates_table("Model", rows, outcome)
    yield Table(prefix + "comparisons", caption, cells, heading=f"The models {where}")

    pairs = [(title(WINNER), title(each.key), each.lead) for each in scores.comparisons]
    for pair in performance.differences:
        pairs.append((title(pair.first), title(pair.second), pair.difference))
    cells = pd.DataFrame(pairs, columns=["First", "Second", "Difference"])
    caption = (
        f"The first minus the second, with its 95% interval, by {test_name(performance)}, on the "
        "rows that both scored. Not adjusted for multiplicity."
    )
    heading = f"Differences in {outcome.headline_metric.title} {where}"
    yield Table(prefix + "differences", caption, cells, heading=heading, minor=True)


def _decisions(
    record: Record, comparisons: list[Comparison], prefix: str, where: str
) -> Iterator[Table]:
    cells = pd.DataFrame(
        {
            "Comparator": split_key(each.key)[1],
            "Metric": record.outcome.metrics[metric].title,
            "Of the model": pair.model,
            "Of the comparator": pair.comparator,
            "Only the model right": Shown(pair.only_model, f"{pair.only_model:.4g}"),
            "Only the comparator right": Shown(pair.only_comparator, f"{pair.only_comparator:.4g}"),
            "p": shown_p(pair.p),
        }
        for each in comparisons
        for metric, pair in each.mcnemar.items()
    )
    if len(cells):
        caption = f"{cut_offs(comparisons)}McNemar's exact test, on the rows with a reading."
        yield Table(prefix + "mcnemar", caption, cells, heading=f"Decisions compared, {where}")


def cut_offs(comparisons: list[Comparison]) -> str:
    return "".join(
        f"A positive reading was {each.cut_off}. " for each in comparisons if each.cut_off
    )


def permutations(record: Record) -> Iterator[Block]:
    test = record.summary.permutations
    outcome = record.outcome
    real = record.summary.estimate[outcome.headline]
    if test is None or real is None:
        return
    title = outcome.headline_metric.title
    values = [value for value in test.values if value is not None]

    def draw(ax: Any) -> None:
        ax.hist(values, bins="auto", color=GREY, label="Shuffled outcomes")
        ax.axvline(real.value, color=COLOURS[0], label=f"Real outcomes ({real.value:.3f})")
        ax.set(xlabel=title, ylabel="Searches")
        ax.yaxis.get_major_locator().set_params(integer=True)
        ax.margins(y=0.3)
        ax.legend(loc="upper left", framealpha=1)

    yield permutation_text(test, outcome)
    caption = (
        f"The held-out {title} of each search on shuffled outcomes. With {len(test.values):,} "
        f"permutations, p cannot be below {1 / (len(test.values) + 1):.2g}."
    )
    yield Figure("permutations", caption, Chart(draw, HALF, 2.6))


def subgroups(record: Record) -> Iterator[Block]:
    for number, (where, analyses) in enumerate(subgroup_sets(record.summary).items()):
        name = "subgroups"
        if number:
            name = f"subgroups-{number + 1}"
        yield from _subgroup_forest(record, name, where, analyses)
        yield _subgroup_table(record, name, where, analyses)


def _subgroup_forest(
    record: Record, name: str, where: str, analyses: dict[str, Subgroups]
) -> Iterator[Figure]:
    headline = record.outcome.headline
    metric = record.outcome.metrics[headline]
    marks = []
    for number, (given, analysis) in enumerate(analyses.items()):
        for level, each in analysis.levels.items():
            if figure := each.estimate[headline]:
                span = figure.value, figure.low, figure.high
                title = subgroup_name(given, level)
                note = f"{figure}, n = {each.patients:,}"
                marks.append(Mark(title, *span, note, colour(number)))
    tests = (f"{k}, {'no test' if v.p is None else p_text(v.p)}" for k, v in analyses.items())
    caption = (
        f"{metric.title} by subgroup {where}, with 95% intervals and the number of patients. For "
        f"a difference: {'; '.join(tests)}. A large p does not show that small subgroups are alike."
        + subgroup_scope(record.summary)
    )
    if marks:
        yield Figure(name, caption, forest(marks, metric.title, metric.chance))


def _subgroup_table(record: Record, name: str, where: str, analyses: dict[str, Subgroups]) -> Table:
    metrics = record.outcome.metrics
    title = metrics[record.outcome.headline].title
    rows = []
    for given, analysis in analyses.items():
        for level, each in analysis.levels.items():
            gap = each.difference
            row: dict[str, object] = {
                "Subgroup": subgroup_name(given, level),
                "Patients": each.patients,
            }
            if each.cases is not None:
                row["Cases"] = each.cases
            row |= {metrics[key].title: each.estimate[key] for key in list(each.estimate)[:3]}
            row[f"{title} difference"] = gap and Shown(gap, gap.with_interval)
            if analysis.p is None:
                row["p"] = None
            else:
                row["p"] = Shown(analysis.p, p_text(analysis.p))
            rows.append(row)
    note = (
        "With 95% intervals. The difference is from the first subgroup that had enough patients, "
        "and p tests all subgroups of the column together." + subgroup_scope(record.summary)
    )
    return Table(name, note, pd.DataFrame(rows), heading=f"Subgroups {where}")
