"""What mattered among the features, and how the search went."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from automed.facts.search import FINAL, FeatureFacts, LassoPath, StudyProgress
from automed.outcomes.metric import Metric
from automed.reporting.blocks import Block, Callout, Figure, Hint, Table
from automed.reporting.charts import (
    COLOURS,
    FULL,
    GREY,
    Chart,
    Line,
    lines,
    ranges,
    spreads,
    wrapped,
    wrapped_names,
)
from automed.reporting.explanation import explained_rows
from automed.reporting.findings import beats_chance
from automed.results.record import Record
from automed.tables.names import counted, listing

_SHOWN = 15
_LASSO_NAMED = 8


def features(record: Record) -> Iterator[Block]:
    facts = record.details.features
    if facts is None:
        return
    if not beats_chance(record.summary.estimate, record.outcome):
        yield Callout("The model is not shown to beat chance, so what follows may be noise.", True)
    yield from _selection(record.tables["selected"].dropna(axis=1).loc[facts.leading])
    yield from _importance(record)
    if facts.shown:
        yield _by_class(facts, record.names.titles)
    forced = record.details.preparation.forced if record.details.preparation else []
    if facts.lasso_path and len(forced) < record.summary.features:
        yield _lasso_path(record, facts.lasso_path)


def _selection(shares: pd.DataFrame) -> Iterator[Block]:
    if shares.empty:
        yield "No fold's model selected features: each used all of them."
        return
    caption = (
        "How often each feature was selected, among the pipelines of a fold's model that select. "
        f"A dot is an outer fold, of the {shares.shape[1]} that had such pipelines, and the bar "
        "their mean. Correlated features can replace each other."
    )
    rows = {str(feature): row.to_numpy() for feature, row in shares.head(_SHOWN).iterrows()}
    yield Figure("selection", caption, spreads(rows, "Share that kept it", xlim=(-0.01, 1.01)))
    cells = shares.rename(columns=lambda fold: f"fold {int(fold) + 1}").assign(
        mean=shares.mean(axis=1)
    )
    yield Table("selection", caption, cells.reset_index(names="Feature"), 0, heading="Selection")


def _importance(record: Record) -> Iterator[Block]:
    if (table := record.tables.get("shap")) is None:
        yield Hint("Run automed report on this folder to add each feature's SHAP importance.")
        return
    by_fold = table.filter(like="fold ")
    titles = record.outcome.score_titles(record.names.titles)
    scale = "mean over the classes' log-odds"
    if len(titles) == 1:
        scale = titles[0]
    caption = (
        f"Mean absolute SHAP values of {explained_rows(table['rows'].iloc[0], by_fold.empty)}. "
        f"{'' if by_fold.empty else 'A dot is an outer fold. '}Correlated features share their "
        "importance, which does not show causation."
    )
    drawn = table[["mean"]] if by_fold.empty else by_fold
    drawn = drawn.loc[drawn.mean(axis=1).nlargest(_SHOWN).index]
    drawn = drawn[: max(1, np.count_nonzero(table["mean"]))]
    rows = {str(feature): row.to_numpy() for feature, row in drawn.iterrows()}
    axis = f"Mean absolute SHAP value ({wrapped(scale, 60)})"
    yield Figure("importance", caption, spreads(rows, axis))
    yield Hint("The folder explanation has the plots that show single patients.")
    yield Table(
        "importance", caption, table.reset_index(names="Feature"), 0, heading="SHAP importance"
    )


def _by_class(facts: FeatureFacts, titles: list[str]) -> Figure:
    caption = (
        "The leading numeric features by class: median, middle half, and 10th to 90th percentile. "
        "They were picked on these same rows, so the differences will be smaller in new patients."
    )
    quantiles = dict(zip(titles, facts.by_category, strict=True))
    chart = ranges(facts.shown, quantiles, "Standard deviations from the mean")
    return Figure("features-by-class", caption, chart)


def _lasso_path(record: Record, path: LassoPath) -> Figure:
    x = np.log10(path.penalties)
    titles = wrapped_names(path.terms[:_LASSO_NAMED], 40)
    drawn = []
    for rank, coefficients in enumerate(path.coefficients):
        if rank < _LASSO_NAMED:
            drawn.append(Line(titles[rank], x, coefficients))
        else:
            drawn.append(Line("", x, coefficients, guide="-"))
    label = record.outcome.target_titles(record.names.titles)[path.target]
    caption = (
        f"The start of the Lasso path for {label}, on {path.rows:,} rows. Features "
        "enter from the right, in the legend's order. It describes the data and is not the model."
    )
    chart = lines(drawn, "log10 of the penalty", "Standardised coefficient", width=FULL)
    return Figure("lasso-path", caption, chart)


def reproducibility(record: Record) -> Iterator[Block]:
    preparation = record.details.preparation
    if preparation is None or (facts := preparation.reliability) is None:
        return

    def draw(ax: Any) -> None:
        ax.hist(facts.icc.clip(0), np.linspace(0, 1, 21), color=COLOURS[0])
        ax.axvline(facts.min_icc, color=GREY, ls="--")
        ax.set(xlabel="ICC", ylabel="Features", xlim=(0, 1))
        ax.yaxis.get_major_locator().set_params(integer=True)

    yield (
        f"Of {counted(len(facts.features), 'feature')} that were measured again, the final model "
        f"left out {facts.dropped:,} with an intraclass correlation (ICC) below {facts.min_icc:g}."
    )
    caption = "Each feature's ICC, with negative ones at 0. Those left of the line were dropped."
    yield Figure("icc", caption, Chart(draw, height=2.6))
    cells = pd.DataFrame(
        {
            "Feature": facts.features,
            "ICC": facts.icc,
            "Folds that dropped it": facts.dropped_in_folds,
        }
    )
    caption = f"On all training rows. Each of {facts.folds} folds decided again on its own."
    yield Table("retest", caption, cells, 10, heading="The least reproducible features")


def harmonisation(record: Record) -> Iterator[Block]:
    preparation = record.details.preparation
    if preparation is None or (facts := preparation.harmonisation) is None:
        return
    if not len(facts.before):
        yield Callout("No column is a measurement, so ComBat changed nothing.", warning=True)
        return

    def draw(ax: Any) -> None:
        bins = np.linspace(0, max(facts.before.max(), facts.after.max()), 25)
        ax.hist(facts.before, bins, color=GREY, alpha=0.7, label="Before")
        ax.hist(facts.after, bins, color=COLOURS[0], alpha=0.7, label="After")
        ax.set(xlabel="Share of a feature's variance that the site explains", ylabel="Features")
        ax.yaxis.get_major_locator().set_params(integer=True)
        ax.legend()

    yield (
        f"ComBat adjusted {counted(len(facts.before), 'feature')}. In held-out rows, the site "
        f"explained a median of {facts.median_before:.1%} of a feature's variance before it and "
        f"{facts.median_after:.1%} after it. harmonisation.csv has the final model's adjustments."
    )
    if facts.preserved:
        yield f"Site differences that come from {listing(facts.preserved)} are kept."
    if record.header.settings.outer == "site":
        yield "A held-out site is new to its fold, so it is left as measured."
    if facts.unadjusted_sites:
        yield f"Left as measured, for lack of training rows: {listing(facts.unadjusted_sites, 10)}."
    caption = "Before and after ComBat, in held-out rows."
    yield Figure("harmonisation", caption, Chart(draw, height=2.6))


def search(record: Record) -> Iterator[Block]:
    facts = record.details.trials
    if facts is None:
        return
    summary = record.summary
    yield (
        f"The final model is {summary.winner}. The scores in this section chose among pipelines, "
        "on training rows. They are optimistic: do not report them as performance."
    )
    if any(number for study in facts.progress for number in study.numbers):
        yield _progress(facts.progress, record.metric)
    cells = pd.DataFrame(
        [
            (each.trial, each.description, each.selection_score, "yes" if each.tied else "no")
            for each in summary.leaders
        ],
        columns=["Trial", "Pipeline", "Selection score", "Ties with the first"],
    )
    yield Table("pipelines", "", cells, heading="The best single pipelines, on all rows")


def _progress(studies: list[StudyProgress], metric: Metric) -> Figure:
    drawn = []
    for each in studies:
        tried = np.repeat(each.numbers, 2)[1:] + 1
        best = np.repeat(each.best, 2)[:-1]
        if each.study == FINAL:
            drawn.append(Line("Search on all rows", tried, best))
        elif each.study == "fold-1":  # One entry in the legend stands for all folds.
            drawn.append(Line("Outer folds' searches", tried, best, guide="-"))
        else:
            drawn.append(Line("", tried, best, guide="-"))
    chart = lines(drawn, "Pipelines tried", f"Best selection score ({metric.title})", width=FULL)
    caption = "Progress. A line that ends flat gains little from more trials."
    return Figure("progress", caption, chart)
