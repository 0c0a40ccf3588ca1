"""The ratios or coefficients of the clinical columns, and how any of them is written."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from automed.facts.cohort import TestedRatio, significant
from automed.facts.estimates import Interval
from automed.facts.signature import Effects
from automed.reporting.blocks import Block, Hint, Shown, Table, shown_p
from automed.results.record import Record
from automed.tables.names import counted


def clinical_ratios(record: Record) -> Iterator[Block]:
    facts = record.patients.clinical
    if facts is None:
        return
    labels = record.names.labels
    effects = record.outcome.effects
    rows = []
    for ratio in facts.ratios:
        row: dict[str, object] = {}
        if record.outcome.predicts_categories and len(labels) > 2:
            row["Outcome"] = f"{labels[ratio.category]} against {labels[0]}"
        row["Predictor"] = ratio.column
        if ratio.level is not None:
            row["Predictor"] = f"{ratio.column}: {ratio.level}"
        row |= {"For": step_text(ratio.step, ratio.against), "Rows": ratio.rows}
        row |= _with_p("Univariable", ratio.alone, effects)
        if facts.is_adjusted:
            row |= _with_p("Multivariable", ratio.adjusted, effects)
        rows.append(row)
    caption = "In the training cohort, with 95% intervals. These regressions are not the model. "
    if facts.is_adjusted:
        caption += (
            f"The multivariable regression has all these predictors, in the "
            f"{facts.complete_rows:,} rows without a missing value. "
        )
    elif len({ratio.column for ratio in facts.ratios}) > 1:
        caption += "There are too few complete rows or events for a multivariable regression. "
    caption += "A dash marks one that cannot be estimated." + record.outcome.effects_note
    heading = f"{effects.title} of the clinical predictors"
    yield Table("clinical-ratios", caption, pd.DataFrame(rows), heading=heading)
    if facts.left_out:
        more = counted(facts.left_out, "more clinical column")
        yield Hint(f"The table leaves out {more}. --describe chooses its columns.")


def _with_p(title: str, ratio: TestedRatio | None, effects: Effects) -> dict[str, Shown | None]:
    if ratio is None:
        return {title: None, f"{title} p": None}
    interval = Interval(value=ratio.value, low=ratio.low, high=ratio.high)
    return {title: shown_ratio(interval, effects), f"{title} p": shown_p(ratio.p)}


def step_text(step: float | None, against: str | None) -> str:
    """
    >>> step_text(10000.0, None), step_text(1e-5, None), step_text(None, "female")
    ('10,000 more', '0.00001 more', 'against female')
    """
    if step is None:
        return f"against {against}"
    if step < 1:
        return f"{np.format_float_positional(step, 1, fractional=False)} more"
    return f"{step:,.0f} more"


def ratio_text(ratio: float) -> str:
    """
    >>> [ratio_text(ratio) for ratio in (1.0, 2.5, 0.001, 31400.0)]
    ['1.00', '2.50', '<0.01', '>1000']
    """
    if ratio < 0.005:
        return "<0.01"
    if ratio > 1000:
        return ">1000"
    return f"{ratio:.2f}"


def effect_text(value: float, effects: Effects) -> str:
    if effects.are_ratios:
        return ratio_text(value)
    return significant(value)


def shown_ratio(ratio: Interval | None, effects: Effects) -> Shown | None:
    if ratio is None or np.isnan(ratio.value):
        return None
    value, low, high = (effect_text(each, effects) for each in (ratio.value, ratio.low, ratio.high))
    return Shown(ratio, f"{value} ({low} to {high})")
