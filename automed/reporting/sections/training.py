"""How a network was trained: its learning curves, and the policy that augmented its images."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from automed.reporting.blocks import Block, Figure, Table
from automed.reporting.charts import FULL, Chart, Line, lines
from automed.results.record import Record
from automed.training.policy import SUB_POLICIES, Policy, PolicyStep, RandomSource, applied

_TILE = 96


def learning_curves(record: Record) -> Iterator[Block]:
    epochs = record.tables.get("epochs")
    if epochs is None:
        return
    metric = record.metric.title
    kept = epochs.loc[epochs["validation_loss"].idxmin()]
    yield (
        f"The network of epoch {kept['epoch']:.0f} of {len(epochs)} was kept. The figures in this "
        "section made that choice, so they are optimistic: do not report them as performance."
    )
    losses = {"Training": "training_loss", "Validation, calibrated": "validation_loss"}
    yield Figure("loss", "Learning curves.", _curves(epochs, losses, kept, "Cross-entropy"))
    values = epochs.assign(validation_score=record.metric.sign * epochs["validation_score"])
    scores = _curves(values, {"Validation": "validation_score"}, kept, metric)
    yield Figure("validation-score", f"{metric} on the validation patients.", scores)
    yield Table("epochs", "", epochs, 0, heading="Each epoch")


def policy(record: Record) -> Iterator[Block]:
    table = record.tables.get("policy")
    if table is None or record.details.training is None:
        return
    chosen = Policy.from_table(table).sub_policies
    caption = (
        f"The {len(chosen)} sub-policies, each with both of its steps applied to the test card at "
        "the top. The numbers are a step's probability and its magnitude (0 to 9)."
    )
    yield Figure("policy", caption, _sheet(chosen))
    yield Table("policy", caption, table, 0, heading="The augmentation policy")
    scores = record.details.training.policy_scores
    tried = np.arange(1, len(scores) + 1)
    drawn = [Line("Best so far", tried, record.metric.sign * np.maximum.accumulate(scores))]
    drawn.append(Line("Each policy", tried, record.metric.sign * scores, "-"))
    y = f"Selection score ({record.metric.title})"
    caption = (
        "The search. Scores are a linear layer's on the frozen network, on validation patients."
    )
    yield Figure(
        "policy-search",
        caption,
        lines(drawn, "Policies tried", y, width=FULL, xticks=tried[:: 1 + len(tried) // 12]),
    )


def _curves(epochs: pd.DataFrame, columns: dict[str, str], kept: pd.Series, y: str) -> Chart:
    drawn = [Line(name, epochs["epoch"], epochs[column]) for name, column in columns.items()]
    values = epochs[list(columns.values())].to_numpy()
    drawn.append(Line("Kept", [kept["epoch"]] * 2, [values.min(), values.max()], ":"))
    return lines(drawn, "Epoch", y, xticks=epochs["epoch"][:: 1 + len(epochs) // 10])


def _sheet(sub_policies: Sequence[Sequence[PolicyStep]]) -> Chart:
    rows = 1 + len(sub_policies) // SUB_POLICIES
    card = _test_card()

    tiles = dict(enumerate(sub_policies, SUB_POLICIES))
    tiles[SUB_POLICIES // 2] = []

    def draw(ax: Any) -> None:
        ax.set_axis_off()
        chance = RandomSource(np.random.default_rng(0), lambda: np.rot90(card))
        for place, steps in tiles.items():
            row, column = divmod(place, SUB_POLICIES)
            left = column * 1.6 + 0.3
            top = row * 1.45
            extent = left, left + 1, top + 1, top
            ax.imshow(applied(steps, card, chance), extent=extent, interpolation="none")
            text = "\n".join(map(_step_text, steps)) or "test card"
            ax.text(left + 0.5, top + 1.04, text, ha="center", va="top", size=7)
        ax.set(xlim=(0, SUB_POLICIES * 1.6), ylim=(rows * 1.45, 0))

    return Chart(draw, FULL, 1.3 * rows)


def _step_text(step: PolicyStep) -> str:
    return f"{step.operation} {step.probability / 10:g}, {step.magnitude}"


def _test_card() -> np.ndarray:
    """Drawn, since the report shows no patient's image."""
    y, x = np.mgrid[:_TILE, :_TILE] / _TILE
    card = np.dstack([90 + 130 * x, 70 + 110 * y, 190 - 60 * x])
    card[(x * 6 % 1 < 0.1) | (y * 6 % 1 < 0.1)] = 225
    card[np.hypot(x - 0.42, (y - 0.45) * 1.4) < 0.24] = 95, 45, 120
    return card.astype(np.uint8)
