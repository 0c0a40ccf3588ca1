"""The univariable and multivariable ratios of the clinical columns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from automed.assessment.description import described_columns, levels_of, variable
from automed.data.dataset import Dataset
from automed.data.kinds import clinical_columns, is_demographic, machine_features
from automed.facts.cohort import ClinicalRatios, PredictorRatio, TestedRatio
from automed.facts.estimates import FEWEST_TO_SHOW
from automed.facts.signature import round_step
from automed.options import Presentation
from automed.statistics.regression import LogRatios
from automed.steps.preparation import MOST_MISSING

_MOST_COLUMNS = 25
_LARGEST = 1e87  # Stands for an infinite ratio, which a file cannot hold.
_EVENTS_A_TERM = 2  # With fewer, a multivariable regression is mostly noise.


class _Term(NamedTuple):
    """A number, or the indicator of one level. ``values`` are in steps, with NaN for missing."""

    column: str
    level: str | None
    against: str | None
    step: float | None
    values: np.ndarray


def clinical_ratios(
    data: Dataset, given: Presentation, forced: Sequence[str]
) -> ClinicalRatios | None:
    """Ordinary regressions of the outcome: on each column, and on all of them in complete rows.

    The columns are those of ``--describe`` or else the clinical ones, and any that are forced.
    Their outcomes have no part in that choice.
    """
    carried = pd.DataFrame(data.carried).columns
    names = described_columns(given, data) or [
        *filter(is_demographic, carried),
        *clinical_columns(data),
    ]
    measured = set(machine_features(data)) | set(data.outcome.own_columns)
    names = [name for name in dict.fromkeys([*forced, *names]) if name not in measured]
    by_column = [list(_terms(variable(data, name))) for name in names[:_MOST_COLUMNS]]
    by_column = [terms for terms in by_column if terms]
    every = [term for terms in by_column for term in terms]
    if not every:
        return None
    is_complete = np.asarray(~np.isnan([term.values for term in every]).any(axis=0))
    is_adjusted = len(by_column) > 1 and _events(data, is_complete) >= _EVENTS_A_TERM * len(every)
    alone = {place: ratio for terms in by_column for place, ratio in _fitted(data, terms).items()}
    adjusted = {}
    if is_adjusted:
        adjusted = _fitted(data, every)
    ratios = [
        PredictorRatio(
            category=category,
            column=term.column,
            level=term.level,
            against=term.against,
            step=term.step,
            rows=np.sum(~np.isnan(term.values)),
            alone=alone.get((category, term.column, term.level)),
            adjusted=adjusted.get((category, term.column, term.level)),
        )
        for category in sorted({category for category, _, _ in alone})
        for term in every
    ]
    if not any(ratio.alone for ratio in ratios):
        return None
    return ClinicalRatios(
        ratios=ratios,
        complete_rows=is_complete.sum(),
        is_adjusted=is_adjusted,
        left_out=len(names[_MOST_COLUMNS:]),
    )


def _terms(column: pd.Series) -> Iterator[_Term]:
    """A category is compared with its first level."""
    name = str(column.name)
    if column.isna().mean() > MOST_MISSING or column.nunique() < 2:
        return
    if column.dtype.kind == "f":
        step = round_step(column.std(), not (column % 1).any())
        yield _Term(name, None, None, step, column.to_numpy() / step)
        return
    first, *others = levels_of(column)
    for level in others:
        yield _Term(name, level, first, None, np.where(column.isna(), np.nan, column == level))


def _events(data: Dataset, rows: np.ndarray) -> int:
    if len(np.unique(data.strata[rows])) < len(np.unique(data.strata)):
        return 0
    return data.outcome.count_scarce(data.labels[rows], data.groups[rows])


def _fitted(data: Dataset, terms: list[_Term]) -> dict[tuple, TestedRatio]:
    """The ratios that can be estimated, by the outcome's category, the column and the level."""
    values = np.column_stack([term.values for term in terms])
    rows = ~np.isnan(values).any(axis=1)
    if not _events(data, rows):
        return {}
    values = values[rows]
    deviations = np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    standardised = (values - values.mean(axis=0)) / deviations
    regressions = data.outcome.plain_ratios(standardised, data.labels[rows], data.groups[rows])
    ratios = {}
    for category, regression in enumerate(regressions, 1):
        for at, (term, unit) in enumerate(zip(terms, np.eye(len(terms)), strict=True)):
            is_rare = term.level is not None and values[:, at].sum() < FEWEST_TO_SHOW
            if regression.is_estimable(unit) and not is_rare:
                ratios[category, term.column, term.level] = _tested(regression, unit / deviations)
    return ratios


def _tested(regression: LogRatios, contrast: np.ndarray) -> TestedRatio:
    logarithms = regression.interval(contrast)
    error = np.sqrt(contrast @ regression.covariance @ contrast)
    value, low, high = regression.effect(np.array(logarithms)).clip(-_LARGEST, _LARGEST)
    return TestedRatio(value=value, low=low, high=high, p=2 * ndtr(-abs(logarithms[0]) / error))
