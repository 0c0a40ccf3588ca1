"""SHAP figures and tables. Those that show single patients are kept out of ``report.html``."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from automed.facts.search import ShapValues
from automed.reporting.blocks import Figure, Table
from automed.reporting.charts import (
    COLOURS,
    FULL,
    GREY,
    LINE,
    Chart,
    lines_in,
    name_rows,
    wrapped,
)
from automed.results.record import Record
from automed.tables.names import counted

_SHOWN = 15
_DECIMALS = 5
_LOWERS, _RAISES = COLOURS[:2]


def explained_rows(count: int, is_external: bool) -> str:
    """Which model was explained, and on which rows."""
    if is_external:
        return f"the exported model, on {counted(count, 'row')} of the external test cohort"
    return f"the outer folds' models, on {counted(count, 'row')} that they held out"


def patient_blocks(record: Record, shap: ShapValues) -> Iterator[Figure | Table]:
    """A summary plot of all rows but the last, a waterfall of the last, and all their values."""
    titles = record.outcome.score_titles(record.names.titles)
    count = len(shap.ids) - 1
    source = f"SHAP values of {explained_rows(count, not shap.folds.any())}"
    for at, title in enumerate(titles):
        name = "shap-summary"
        if len(titles) > 1:
            name += f"-{at + 1}"
        chart = _summary(shap.features[:count], shap.values[:count, :, at], title, source)
        yield Figure(name, source, chart)
    yield _waterfall(record, shap, titles)

    totals = {"base": shap.base, "other features": shap.others, "score": shap.scores}
    if not shap.n_others:
        del totals["other features"]
    about = pd.DataFrame({"id": shap.ids, "fold": shap.folds}).replace({"fold": {0: "test"}})
    tables = []
    for at, title in enumerate(titles):
        left = about.assign(scale=title, **{name: each[:, at] for name, each in totals.items()})
        values = pd.DataFrame(shap.values[:, :, at], columns=shap.features.columns)
        table = pd.concat([left, values], axis=1)
        tables.append(table[~table.round(_DECIMALS).duplicated()])  # The last row may recur.
    yield Table("shap-values", source, pd.concat(tables), heading="SHAP values")


def _summary(features: pd.DataFrame, values: np.ndarray, scale: str, title: str) -> Chart:
    sizes = abs(values).mean(axis=0)
    shown = np.argsort(-sizes, kind="stable")[: np.clip(np.count_nonzero(sizes), 1, _SHOWN)]
    names, shades = zip(*(_shaded(features.iloc[:, at]) for at in shown), strict=True)
    heights = [row + _spread(values[:, at], np.ptp(values)) for row, at in enumerate(shown)]

    def draw(ax: Any) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        colours = LinearSegmentedColormap.from_list("", [_LOWERS, "#c9b3cf", _RAISES])
        ax.axvline(0, color=GREY, lw=0.7)
        dots = ax.scatter(
            values[:, shown].T,
            heights,
            9,
            np.ravel(shades),
            cmap=colours.with_extremes(bad=GREY),
            plotnonfinite=True,
            linewidths=0,
            vmin=0,
            vmax=1,
        )
        name_rows(ax, names, f"SHAP value ({wrapped(scale, 70)})")
        bar = ax.figure.colorbar(dots, aspect=8 + 2 * len(shown), pad=0.02)
        bar.set_ticks([0, 1], labels=["Low", "High"])
        if np.isnan(shades).any():
            bar.set_label("Feature value\n(grey: missing, or a category)", size="small")
        else:
            bar.set_label("Feature value", labelpad=-12)
        bar.outline.set_visible(False)
        ax.figure.suptitle(title, size="medium")

    return Chart(draw, FULL, 1.1 + max(0.27, LINE * lines_in(names)) * max(len(shown), 4))


def _shaded(column: pd.Series) -> tuple[str, np.ndarray]:
    """A row's name, and each value's rank from 0 to 1. Only two categories can be ranked."""
    name = str(column.name)
    levels = sorted(column.dropna().unique())
    if column.dtype.kind != "f":
        if len(levels) != 2:
            return name, np.full(len(column), np.nan)
        name = f"{name} (high: {levels[1]})"
    ranks = column.rank().to_numpy(dtype=float)
    return name, np.interp(ranks, [np.fmin.reduce(ranks), np.fmax.reduce(ranks)], [0, 1])


def _spread(values: np.ndarray, extent: float) -> np.ndarray:
    """Offsets that stack the dots where many have about the same value."""
    bins = np.round(100 * values / (extent or 1))
    places = pd.Series(bins).groupby(bins).cumcount().to_numpy()
    return 0.38 * np.ceil(places / 2) * (-1.0) ** places / max(np.ceil(places.max() / 2), 4)


def _waterfall(record: Record, shap: ShapValues, titles: list[str]) -> Figure:
    fold = shap.folds[-1]
    at = int(shap.scores[-1].argmax())
    values = shap.values[-1, :, at]
    base = shap.base[-1, at]
    score = shap.scores[-1, at]
    shown = np.argsort(-abs(values), kind="stable")[: min(_SHOWN - 3, np.count_nonzero(values))]
    own = shap.features.iloc[-1, shown]
    names = [f"{name} = {_value_text(value, name in shap.dates)}" for name, value in own.items()]
    steps = list(values[shown])
    if rest := len(values) - len(shown) + shap.n_others:
        names.append(counted(rest, "other feature"))
        steps.append(score - base - sum(steps))
    ends = score - np.r_[0, np.cumsum(steps)]  # From the top down, to the base.
    model = "the exported model"
    if fold:
        model = f"outer fold {fold}'s model, which held them out"
    title = f"SHAP values of one {'' if fold else 'external test '}patient, from {model}"

    def draw(ax: Any) -> None:
        rows = np.arange(len(steps))
        colours = [_RAISES if step > 0 else _LOWERS for step in steps]
        ax.barh(rows, steps, 0.65, ends[1:], color=colours)
        ax.vlines(ends[1:-1], rows[:-1], rows[1:], GREY, lw=0.6, zorder=0)
        for row, step, right in zip(rows, steps, np.maximum(ends[:-1], ends[1:]), strict=True):
            ax.annotate(
                f"{step:+z.2f}", (right, row), (3, 0), textcoords="offset points", va="center"
            )
        name_rows(ax, names, wrapped(titles[at][:1].upper() + titles[at][1:], 80))
        for label, place, height in (("This patient", score, -1), ("Base", base, len(steps))):
            ax.vlines(
                place, height, np.clip(height, 0, len(steps) - 1), "black", ":", lw=0.8, zorder=0
            )
            text = f"{label}: {record.outcome.score_text(place)}"
            side = "left"
            if place > (ends.min() + ends.max()) / 2:
                side = "right"
            ax.text(
                place, height, text, ha=side, va="bottom" if height < 0 else "top", weight="bold"
            )
        margin = 0.1 * np.ptp(ends) or 1
        ax.set(xlim=(ends.min() - margin, ends.max() + margin), ylim=(len(steps) + 1, -2))
        ax.figure.suptitle(title, size="medium")

    return Figure(
        "shap-waterfall",
        title,
        Chart(draw, FULL, 1.5 + max(0.25, LINE * lines_in(names)) * len(steps)),
    )


def _value_text(value: Any, is_date: bool) -> str:
    if pd.isna(value):
        value = "unknown"
    elif is_date:
        value = np.datetime64(int(value), "D")
    elif not isinstance(value, str):
        if abs(value) >= 1000:
            value = f"{value:.0f}"  # No separator, as it may be a year.
        else:
            value = f"{value:.3g}"
    return str(value)
