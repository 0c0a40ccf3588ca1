"""The figures and tables of what an outcome found: classes, ROC curves and risk groups."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from automed.facts.cohort import Names
from automed.facts.estimates import FEWEST_TO_SHOW, WINNER, Estimate, Subset, p_text
from automed.facts.performance import Curve, OutcomeFacts, Performance, RiskGroups
from automed.outcomes.base import Outcome
from automed.reporting.blocks import Block, Callout, Figure, Shown, Table
from automed.reporting.charts import (
    FULL,
    Chart,
    Line,
    colour,
    lines,
    matrix,
    wrapped,
    wrapped_names,
)
from automed.reporting.findings import title_of
from automed.reporting.sections.agreement import agreement_figures
from automed.results.record import Subject, Summary
from automed.tables.names import joined

_UNIT: dict[str, Any] = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
_DIAGONAL = Line("", [0, 1], [0, 1], ":")


def outcome_blocks(
    subject: Subject, scores: Summary | Subset, performance: Performance, prefix: str
) -> Iterator[Block]:
    facts = performance.of_outcome
    if facts.confusion is not None:
        yield _confusion(subject, facts.confusion, performance, prefix)
        is_missed = facts.confusion.any(axis=1) & (facts.confusion.diagonal() == 0)
        if missed := list(compress(subject.names.titles, is_missed)):
            yield Callout(f"No row of {joined(missed, 'or')} was predicted as such.", warning=True)
    if facts.by_category:
        every = zip(subject.names.titles, facts.by_category, strict=True)
        rows = {title: each for title, each in every if each[subject.outcome.headline]}
        cells = estimates_table("Class", rows, subject.outcome)
        note = "Each class against the rest, with 95% intervals."
        yield Table(prefix + "classes", note, cells, heading="Performance by class")
    if drawn := _with_areas(subject, scores, facts, facts.roc, 28):
        yield _roc(drawn, performance, prefix)
    if drawn := _with_areas(subject, scores, facts, facts.precision_recall, 28):
        yield _precision_recall(drawn, facts.prevalence, prefix)
    if facts.agreement:
        yield from agreement_figures(facts.agreement, subject.names.outcome, prefix)
    if facts.risk_groups:
        yield _risk_group_curves(facts.risk_groups, prefix)
        yield _risk_group_table(facts.risk_groups, subject.names, prefix)
    for warning in facts.warnings:
        yield Callout(warning, warning=True)


def timed_roc(
    subject: Subject, scores: Summary | Subset, facts: OutcomeFacts, prefix: str
) -> Iterator[Figure]:
    """The model and its views, on one plot for each horizon."""
    where = "the folds"
    if isinstance(scores, Subset):
        where = "the external test"
    for time, curves in facts.timed_roc.items():
        if drawn := _with_areas(subject, scores, facts, curves, 22):
            caption = (
                f"ROC curves for an event by {subject.names.time(time)}, in {where}, weighted for "
                "censoring. The legend gives each AUC with its 95% interval."
            )
            chart = lines([*drawn, _DIAGONAL], "1 - specificity", "Sensitivity")
            yield Figure(f"{prefix}roc-{time.replace('.', '_')}", caption, chart)


def estimates_table(heading: str, rows: dict[str, Estimate], outcome: Outcome) -> pd.DataFrame:
    return pd.DataFrame(
        {heading: name} | {outcome.metrics[key].title: each[key] for key in outcome.key_metrics}
        for name, each in rows.items()
    )


def _with_areas(
    subject: Subject,
    scores: Summary | Subset,
    facts: OutcomeFacts,
    curves: list[Curve],
    longest: int,
) -> list[Line]:
    """The curves whose area is defined, each named by its model or class and by that area."""
    by_model = {WINNER: scores.estimate} | {each.key: each.estimate for each in scores.comparisons}
    titles = []
    areas = []
    for curve in curves:
        if curve.cut is not None:
            titles.append(f"{subject.names.titles[curve.cut]} or higher")
            areas.append(scores.estimate[curve.metric])
        elif curve.category is None:
            titles.append(title_of(curve.model, subject.outcome, subject.names.model))
            areas.append(by_model[curve.model].get(curve.metric))
        else:
            titles.append(subject.names.titles[curve.category])
            areas.append(facts.by_category[curve.category][curve.metric])
    return [
        Line(f"{title}: {area}", curve.x, curve.y)
        for title, area, curve in zip(wrapped_names(titles, longest), areas, curves, strict=True)
        if area
    ]


def _roc(drawn: list[Line], performance: Performance, prefix: str) -> Figure:
    caption = "ROC curve"
    if performance.folds > 1:
        caption += ", averaged over the folds"
    if performance.is_within_sites:
        caption += ", within sites"
    caption += ", with the AUC and its 95% interval. The diagonal is chance."
    chart = lines([*drawn, _DIAGONAL], "1 - specificity", "Sensitivity", **_UNIT)
    return Figure(prefix + "roc", caption, chart)


def _precision_recall(drawn: list[Line], prevalence: float | None, prefix: str) -> Figure:
    if prevalence is not None:
        drawn = [*drawn, Line("Chance", [0, 1], [prevalence, prevalence], ":")]
    chart = lines(drawn, "Sensitivity (recall)", "PPV (precision)", **_UNIT)
    caption = "Precision-recall curve, with the average precision and its 95% interval."
    return Figure(prefix + "precision-recall", caption, chart, minor=True)


def _confusion(
    subject: Subject, counts: np.ndarray, performance: Performance, prefix: str
) -> Figure:
    caption = "Confusion matrix, in rows."
    if performance.is_repeated:
        caption = "Confusion matrix, in rows, averaged over the repeats."
    if subject.threshold_text:
        if performance.folds > 1:
            caption += " Each fold set its own threshold on its training rows."
        caption += f" {subject.threshold_text}"
    return Figure(prefix + "confusion", caption, matrix(counts, subject.names.titles), minor=True)


def _risk_group_curves(groups: RiskGroups, prefix: str) -> Figure:
    ratio = "not estimable"
    if hazard := groups.hazard_ratio:
        ratio = f"{hazard.value:.2f} ({hazard.low:.2f}-{hazard.high:.2f})"
    test = "no log-rank test"
    if groups.p is not None:
        test = f"log-rank {p_text(groups.p)}"
    kind = "Kaplan-Meier curves"
    if groups.has_competing_events:
        kind = "Cumulative incidence"
    caption = (
        f"{kind} of the risk groups, cut at the median score of the model's own training rows. "
        f"High against low risk: hazard ratio {ratio}, {test}. Curves end at {FEWEST_TO_SHOW} "
        "patients at risk. Bands are pointwise 95% intervals, and marks show censoring."
    )
    if groups.is_stratified:
        caption += " The ratio and the test are stratified by site, and the curves are not."
    if groups.has_competing_events:
        caption += " The ratio and the test are cause-specific."
    if groups.inflation > 1 and groups.log_rank is not None:
        caption += (
            f" To allow for cross-validation, all have {groups.inflation:.2f} times the usual "
            f"variance; the plain log-rank statistic is {groups.log_rank:.1f}."
        )
    chart = _time_curves(groups, f"Hazard ratio {ratio}\n{test.capitalize()}")
    return Figure(prefix + "risk-groups", caption, chart)


def _risk_group_table(groups: RiskGroups, names: Names, prefix: str) -> Table:
    rows = []
    for group in groups.groups:
        row: dict[str, object] = {
            "Group": group.name,
            "Patients": len(group.ends),
            "Events": group.events,
        }
        for time, risk in group.observed.items():
            if risk is None:
                row[f"Risk at {names.time(time)}"] = None
            else:
                row[f"Risk at {names.time(time)}"] = Shown(risk, f"{risk:.1%}")
        rows.append(row)
    caption = "The risks are those observed."
    return Table(
        prefix + "risk-groups", caption, pd.DataFrame(rows), heading="The risk groups", minor=True
    )


def _time_curves(groups: RiskGroups, note: str) -> Chart:
    """Each group's curve, with the numbers at risk below the axes."""

    def draw(ax: Any) -> None:
        from matplotlib.ticker import MaxNLocator

        last = max(group.times[-1] for group in groups.groups) or 1
        ticks = [t for t in MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, last) if t <= last]
        for number, group in enumerate(groups.groups):
            curves = np.array([group.risks, group.low, group.high])
            if not groups.has_competing_events:
                curves = 1 - curves
            shares, *band = curves
            style = {"color": colour(number), "ls": ("-", "--")[number % 2], "label": group.name}
            ax.step(group.times, shares, where="post", **style)
            ax.fill_between(group.times, *band, step="post", color=colour(number), alpha=0.15, lw=0)
            marks = group.times[group.censored], shares[group.censored]
            ax.plot(*marks, "|", ms=5, mew=0.6, color=colour(number))
            for tick in ticks:
                _below(ax, f"{np.sum(group.ends >= tick):,}", tick, number + 1, colour(number))
            _below(ax, group.name, None, number + 1, colour(number))
        _below(ax, "At risk", None, 0, "black")
        ax.set(xlabel=f"Time ({wrapped(groups.time_column)})", xlim=(0, last * 1.02), xticks=ticks)
        if groups.has_competing_events:
            highest = max(group.high[-1] for group in groups.groups)
            ax.set(ylabel="Cumulative incidence", ylim=(0, min(1.02, 1.1 * highest + 0.02)))
        else:
            ax.set(ylabel="Share without the event", ylim=(0, 1.02))
        ax.legend(title=note, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")

    return Chart(draw, FULL, 4.0)


def _below(ax: Any, text: str, time: float | None, line: int, ink: str) -> None:
    """A cell of the table under the axes. Without a ``time`` it is the heading of its line."""
    place = {"xy": (time, 0), "xytext": (0, -36 - 12 * line), "ha": "center"}
    if time is None:
        place = {"xy": (0, 0), "xytext": (-22, -36 - 12 * line), "ha": "right"}
    ax.annotate(
        text,
        **place,
        xycoords=("data", "axes fraction"),
        textcoords="offset points",
        va="center",
        color=ink,
        annotation_clip=False,
    )
