"""Calibration and decision curves, for any outcome whose risks are those of events."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from automed.facts.performance import CalibrationCurve, CalibrationPlot
from automed.outcomes.base import Outcome
from automed.outcomes.metric import CALIBRATION_MEASURES
from automed.outcomes.wording import CALIBRATION_IDEALS
from automed.reporting.blocks import Block, Figure, Table
from automed.reporting.charts import GREY, LINE, Chart, colour, wrapped_names
from automed.reporting.findings import title_of
from automed.results.record import Subject

_MOST_BANDS = 3  # More would hide each other.
_HARM = "#fbeeee"


def calibration_blocks(
    subject: Subject, plots: list[CalibrationPlot], prefix: str
) -> Iterator[Block]:
    for plot in plots:
        ending = re.sub(r"[^\w-]", "_", plot.when.removeprefix(" at").replace(" ", "-"))
        if plot.by_event:
            by_label = subject.outcome.event_titles(subject.names.titles)
            names = [by_label[curve.event] for curve in plot.curves]
            yield _by_event(plot, names, subject.outcome, prefix)
        else:
            names = [title_of(c.model, subject.outcome, subject.names.model) for c in plot.curves]
        names = wrapped_names(names, 24)
        yield _calibration(plot, names, f"{prefix}calibration{ending}")
        yield _decision_curve(plot, names, f"{prefix}decision-curve{ending}")


def _by_event(plot: CalibrationPlot, names: list[str], outcome: Outcome, prefix: str) -> Table:
    rows = []
    for name, curve in zip(names, plot.curves, strict=True):
        check = curve.check
        figures = {CALIBRATION_MEASURES[key].title: each for key, each in check.estimate.items()}
        rows.append(
            {
                outcome.event_kind.capitalize(): name,
                "Mean risk": check.mean_risk,
                "Observed": check.observed,
            }
            | figures
        )
    caption = f"{outcome.events_note}, with 95% intervals. {CALIBRATION_IDEALS}"
    return Table(
        prefix + "calibration",
        caption,
        pd.DataFrame(rows),
        heading=f"Calibration by {outcome.event_kind}",
    )


def _calibration(plot: CalibrationPlot, names: list[str], file_name: str) -> Figure:
    has_bands = len(plot.curves) <= _MOST_BANDS
    limits = (-0.02 * plot.highest_risk, 1.02 * plot.highest_risk)
    counted_curves = plot.curves[:1]
    if plot.by_event:
        counted_curves = plot.curves

    def draw(ax: Any) -> None:
        grid = ax.figure.add_gridspec(2, height_ratios=(4, 1))
        ax.set_subplotspec(grid[0])
        ax.plot([0, 1], [0, 1], ":", color=GREY, lw=0.9)
        handles = []
        for number, curve in enumerate(plot.curves):
            handles += ax.plot(curve.risks, curve.shares, color=colour(number), zorder=9 - number)
            if has_bands:
                ax.fill_between(
                    curve.risks, curve.low, curve.high, color=colour(number), alpha=0.15, lw=0
                )
        ax.set(xlim=limits, ylim=limits, ylabel=f"Observed risk{plot.when}")
        ax.tick_params(labelbottom=False)
        legend = list(map(_with_slope, names, plot.curves))
        ax.figure.legend(handles, legend, loc="outside lower center")

        below = ax.figure.add_subplot(grid[1], sharex=ax)
        for number, curve in enumerate(counted_curves):
            edges = np.linspace(0, plot.highest_risk, len(curve.histogram) + 1)
            is_alone = len(counted_curves) == 1
            below.stairs(curve.histogram, edges, color=colour(number), fill=is_alone, lw=0.9)
        below.set(ylabel="Rows", xlabel=f"Predicted risk{plot.when}")

    caption = (
        f"Calibration{plot.when}. The diagonal is perfect calibration; a slope below 1 means that "
        f"risks are too extreme. The curve is a loess smoother (span {plot.span:g})"
    )
    if has_bands:
        caption += ", and the shaded band its 95% interval at each risk"
    caption += ". The histogram counts the rows by the model's risk"
    if plot.by_event:
        caption += ", for each curve"
    return Figure(file_name, f"{caption}.", Chart(draw, height=_height(names)))


def _with_slope(name: str, curve: CalibrationCurve) -> str:
    slope = curve.check.estimate["calibration_slope"]
    if slope is None:
        return name
    return f"{name}: slope {slope.value:z.2f} ({slope.low:z.2f} to {slope.high:z.2f})"


def _decision_curve(plot: CalibrationPlot, names: list[str], file_name: str) -> Figure:
    share = plot.prevalence
    lowest = min(1.1 * min(curve.net_benefit.min() for curve in plot.curves), -share / 4)
    is_compressed = lowest < -share

    def draw(ax: Any) -> None:
        handles = []
        for number, curve in enumerate(plot.curves):
            style = {"color": colour(number), "zorder": 9 - number}
            handles += ax.plot(plot.thresholds, curve.net_benefit, **style)
            if plot.by_event:
                ax.plot(plot.thresholds, plot.treat_all(curve), "--", lw=0.9, **style)
        treat_all = plot.treat_all(plot.curves[0])  # With several events, it only makes the key.
        handles += ax.plot(plot.thresholds, treat_all, "--", color=GREY, lw=0.9)
        handles.append(ax.axhline(0, ls=":", color=GREY, lw=0.9))
        ax.axhspan(lowest, 0, color=_HARM, lw=0, zorder=0)
        behind = {"color": _HARM, "pad": 1}
        ax.text(0.02, 0.02, "Net harm", c="#a33333", bbox=behind, transform=ax.transAxes, zorder=10)
        if is_compressed:
            ax.set_yscale("symlog", linthresh=1.1 * share, linscale=2)
            places = lowest / 1.1, -share / 2, 0, share / 2, share
            ticks = [float(f"{place:.2g}") for place in places]
            ax.minorticks_off()
            ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.set(xlim=(0, plot.thresholds[-1]), ylim=(lowest, 1.1 * share), ylabel="Net benefit")
        ax.set_xlabel(f"Threshold risk{plot.when}")
        legend = [*names, "Treat all", "Treat none"]
        ax.figure.legend(handles, legend, loc="outside lower center", ncols=2)

    rivals = "the grey lines"
    if plot.by_event:
        rivals = "zero and the dashed line of its colour"
    caption = (
        f"Decision curve{plot.when}, at this cohort's prevalence. A model helps where it lies "
        f"above {rivals}. Below zero, acting on it does more harm than good."
    )
    if is_compressed:
        caption += f" The scale is compressed below {-1.1 * share:.2f}."
    return Figure(file_name, caption, Chart(draw, height=_height(names)))


def _height(names: list[str]) -> float:
    return 3.5 + LINE * sum(len(name.splitlines()) for name in names)
