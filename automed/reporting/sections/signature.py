"""Each signature: its formula, its odds or hazard ratios, and its nomogram."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from automed.facts.estimates import VIEW, WINNER, model_key
from automed.facts.formulas import RiskFormula
from automed.facts.signature import LEAST_RISK, RAD_SCORE, Nomogram, SignatureFacts, rad_score_lines
from automed.reporting.blocks import Block, Figure, Hint, Listing, Shown, Table
from automed.reporting.charts import FULL, GREY, Chart, wrapped_names
from automed.reporting.sections.ratios import effect_text, shown_ratio, step_text
from automed.results.record import Record
from automed.tables.names import counted

_POINTS_A_LETTER = 1.25  # The width of a tick's letter, on the scale from 0 to 100.
_LIST_STEP = 0.3  # Of the distance between two scales.


def signature(record: Record) -> Iterator[Block]:
    formula = record.summary.signature
    if formula is None:
        return
    facts = record.details.signatures[WINNER]
    yield (
        "This formula is the final model. The reported performance is that of choosing and "
        "fitting such a formula anew in each fold."
    )
    yield Listing(formula.lines(record.names))
    yield Hint("signature.csv has its numbers at full precision.")
    if lines := rad_score_lines(formula.terms):
        yield f"The {RAD_SCORE} is the part of the score that comes from the image features."
        yield Listing(lines)
        yield Hint("automed predict gives it for each patient, in the column rad_score.")
    yield _ratios(record, facts, "", "")
    if facts.nomogram and isinstance(formula, RiskFormula):
        yield from _nomogram(facts.nomogram, formula.risk_titles(record.names))


def view_models(record: Record) -> Iterator[Block]:
    for view in record.header.settings.views:
        model = record.summary.views.get(view.name)
        if model is None:  # Format 1 kept no model of a view.
            continue
        yield f"The {view.name} model is {model.description}."
        yield Hint(
            f'Its predictions are in {view.folder}, and automed export --view "{view.name}" '
            "writes it."
        )
        if formula := model.signature:
            facts = record.details.signatures[model_key(VIEW, view.name)]
            yield Listing(formula.lines(record.names))
            yield _ratios(record, facts, f"view-{view.number}-", f" of the {view.name} model")


def _ratios(record: Record, facts: SignatureFacts, prefix: str, of: str) -> Table:
    effects = record.outcome.effects
    compared = list(dict.fromkeys(ratio.outcome for ratio in facts.ratios))
    first, *later = record.names.labels
    rows = []
    for ratio in facts.ratios:
        row = {
            "Outcome": f"{later[compared.index(ratio.outcome)]} against {first}",
            "Term": ratio.column,
            "For": step_text(ratio.step, ratio.against),
            "Chosen by": "selection",
            "In the model": Shown(
                ratio.in_model_per_step, effect_text(ratio.in_model_per_step, effects)
            ),
            "Refitted (95% interval)": shown_ratio(ratio.per_step, effects),
            "Refitted, per SD": shown_ratio(ratio.per_sd, effects),
        }
        if ratio.level is not None:
            row["Term"] = f"{ratio.column} is {ratio.level}"
        if not ratio.selected:
            row["Chosen by"] = "the author"
        rows.append(row)
    cells = pd.DataFrame(rows)
    if len(compared) == 1:
        del cells["Outcome"]
    if all(ratio.selected for ratio in facts.ratios):
        del cells["Chosen by"]
    noun, null = "coefficient", 0
    if effects.are_ratios:
        noun, null = "ratio", 1
    caption = f"The model's own {noun}s are shrunk by its penalty, and the refit's are not."
    if any(ratio.selected for ratio in facts.ratios):
        caption += (
            " Selection favours terms that look strong by chance, so a selected term's refitted "
            f"{noun} is too far from {null}. Its interval is widened to allow for a choice among "
            f"{counted(facts.candidates, 'candidate')} (Bonferroni)."
        )
    return Table(
        prefix + effects.name,
        caption + record.outcome.effects_note,
        cells,
        heading=effects.title + of,
    )


class Axis(NamedTuple):
    """Each tick's value and its place: points for a predictor, and total points for a risk."""

    name: str
    ticks: dict[float | str, float]
    is_risk: bool = False

    def label(self, value: float | str) -> str:
        if isinstance(value, str):
            return value
        if not self.is_risk:
            return f"{value:zg}"
        if value < LEAST_RISK:
            return f"<{LEAST_RISK}"
        if value > 1 - LEAST_RISK:
            return f">{1 - LEAST_RISK}"
        return f"{value:.4g}"


def _nomogram(nomogram: Nomogram, risk_titles: list[str]) -> Iterator[Block]:
    predictors = [Axis(scale.name, dict(scale.ticks)) for scale in nomogram.predictors]
    pairs = zip(risk_titles, nomogram.risks, strict=True)
    risks = [Axis(title, dict(ticks)) for title, ticks in pairs]
    caption = (
        "Nomogram. Read each predictor's points on the top scale, add them up, and read the risk "
        "below that total. It gives the model's own risk."
    )
    if nomogram.summed:
        caption += f" The {RAD_SCORE} is the sum of the formula's lines for the image features."
    yield Figure("nomogram", caption, _nomogram_chart(predictors, nomogram.totals, risks))
    rows = [
        (name, value, points)
        for name, ticks, _ in predictors + risks
        for value, points in sorted(ticks.items(), key=lambda tick: tick[1])
    ]
    cells = pd.DataFrame(rows, columns=["Scale", "Value", "Points"])
    caption = "Between two numbers, a predictor's points are linear. A risk's are total points."
    yield Table("nomogram", caption, cells, 0, heading="The nomogram's points")


def _nomogram_chart(predictors: list[Axis], totals: list[float], risks: list[Axis]) -> Chart:
    last = totals[-1]
    scales = [
        Axis("Points", {value: value for value in range(0, 101, 10)}),
        *predictors,
        Axis("Total points", {total: 100 * total / last for total in totals}),
    ]
    for name, ticks, _ in risks:
        scales.append(Axis(name, {risk: 100 * total / last for risk, total in ticks.items()}, True))
    places = [place for scale in scales for place in scale.ticks.values()]
    sides = [_label_sides(scale) for scale in scales]
    heights = [1.0] * len(scales)
    for at, scale in enumerate(scales):
        if sides[at] is None:
            heights[at] = 0.6 + _LIST_STEP * len(scale.ticks)
    rows = np.cumsum([0, *heights])

    def draw(ax: Any) -> None:
        for row, scale, own_sides in zip(rows, scales, sides, strict=False):
            if own_sides is None:
                _draw_list(ax, row, scale)
            else:
                _draw_scale(ax, row, scale, own_sides)
        end = rows[1 + len(predictors)] - 0.6
        ax.vlines(range(0, 101, 10), 0, end, GREY, ":", lw=0.3, zorder=0)
        ax.set_yticks(rows[:-1], wrapped_names([scale.name for scale in scales], 34))
        ax.tick_params(length=0)
        ax.set(xticks=[], xlim=(min(places) - 6, max(places) + 6), ylim=(rows[-1] - 0.4, -0.7))
        ax.spines[:].set_visible(False)

    return Chart(draw, FULL, 0.3 + 0.42 * rows[-1])


def _label_sides(scale: Axis) -> dict[float | str, int] | None:
    """Each label goes above the line (-1), or below it where it would touch another.

    A number that fits on neither side is left out. If a category does not fit, this gives None.
    """
    ticks = list(scale.ticks.items())
    sides = {}
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for value, place in ticks[:1] + ticks[:0:-1][:1] + ticks[1:-1]:  # The two ends first.
        half_width = _POINTS_A_LETTER * (len(scale.label(value)) + 0.6) / 2
        free = [
            s for s in taken if all(abs(place - at) > half_width + other for at, other in taken[s])
        ]
        if isinstance(value, str) and not (free and abs(place - 50) + half_width < 58):
            return None
        if free:
            sides[value] = free[0]
            taken[free[0]].append((place, half_width))
    return sides


def _draw_scale(ax: Any, row: float, scale: Axis, sides: dict[float | str, int]) -> None:
    if scale.ticks:
        ax.hlines(row, min(scale.ticks.values()), max(scale.ticks.values()), "black", lw=0.8)
    for value, side in sides.items():
        place = scale.ticks[value]
        align = "top"
        if side < 0:
            align = "bottom"
        ax.vlines(place, row, row + 0.1 * side, "black", lw=0.8)
        ax.text(place, row + 0.13 * side, scale.label(value), ha="center", va=align, size=7)


def _draw_list(ax: Any, row: float, scale: Axis) -> None:
    """A line for each category, with a dot at its points."""
    names = list(map(str, scale.ticks))
    for at, (place, name) in enumerate(sorted(zip(scale.ticks.values(), names, strict=True))):
        y = row + _LIST_STEP * at
        if place < 50:
            side = 1
        else:
            side = -1
        ax.plot(place, y, "o", ms=3, color="black")
        align = "right"
        if side > 0:
            align = "left"
        ax.annotate(
            name,
            (place, y),
            (4 * side, 0),
            textcoords="offset points",
            ha=align,
            va="center",
            size=7,
        )
