"""The two plots of a predicted measurement. They count rows in cells, and show no exact value."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from automed.facts.cohort import significant
from automed.facts.performance import Agreement, Density
from automed.reporting.blocks import Figure
from automed.reporting.charts import COLOURS, GREY, Chart, wrapped

_NAME_WIDTH = 36
_LIGHTEST = -0.25  # As a share of the fullest cell, below 0 so that a cell of one row shows.


def agreement_figures(facts: Agreement, outcome: str, prefix: str) -> Iterator[Figure]:
    yield _observed_against_predicted(facts, wrapped(outcome, _NAME_WIDTH), prefix)
    yield _bland_altman(facts, prefix)


def _observed_against_predicted(facts: Agreement, outcome: str, prefix: str) -> Figure:
    def draw(ax: Any) -> None:
        _shade(ax, facts.observed)
        ends = facts.observed.x_edges[[0, -1]]
        ax.plot(ends, ends, ":", color=GREY, lw=0.9)
        predicted, observed, low, high = facts.means.T
        ax.vlines(predicted, low, high, COLOURS[1], lw=1)
        ax.plot(predicted, observed, "o", ms=3, color=COLOURS[1])
        ax.set(xlabel=f"Predicted {outcome}", ylabel=f"Observed {outcome}")

    caption = (
        "Observed against predicted values. Shading counts the rows, and the diagonal is perfect "
        "agreement. Each dot is the mean of a group of rows by prediction, with its 95% interval."
    )
    return Figure(f"{prefix}observed-predicted", caption, Chart(draw))


def _bland_altman(facts: Agreement, prefix: str) -> Figure:
    def draw(ax: Any) -> None:
        _shade(ax, facts.errors)
        ax.axhline(facts.bias, color=COLOURS[1], lw=1)
        for limit in facts.limits:
            ax.axhline(limit, color=COLOURS[1], ls="--", lw=1)
        ax.set(xlabel="Mean of predicted and observed", ylabel="Predicted minus observed")

    low, high = map(significant, facts.limits)
    caption = (
        f"Bland-Altman plot. The bias is {significant(facts.bias)}, and the 95% limits of "
        f"agreement are {low} and {high}. Predictions vary less than observations, so some "
        "downward trend is expected even of a calibrated model."
    )
    return Figure(f"{prefix}bland-altman", caption, Chart(draw))


def _shade(ax: Any, density: Density) -> None:
    from matplotlib.ticker import MaxNLocator

    counts = np.ma.masked_equal(density.counts.T, 0)
    limits = {"vmin": _LIGHTEST * counts.max(), "vmax": counts.max()}
    cells = ax.pcolormesh(density.x_edges, density.y_edges, counts, cmap="Blues", **limits)
    bar = ax.figure.colorbar(cells, label="Rows", shrink=0.6, ticks=MaxNLocator(4, integer=True))
    bar.ax.set_ylim(0, counts.max())
    bar.solids.set_rasterized(False)
