"""A model's performance in subgroups of patients, and whether it differs between them."""

import re
from collections.abc import Mapping
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from automed.data.dataset import Dataset
from automed.errors import InputError
from automed.facts.estimates import (
    FEWEST_TO_COMPARE,
    FEWEST_TO_SHOW,
    Difference,
    Subgroup,
    Subgroups,
)
from automed.outcomes.base import HeldOut
from automed.outcomes.estimation import (
    bootstrap_weights,
    count_comparable,
    estimate,
    wald_difference,
)
from automed.statistics.agreement import wald_test_of_equality
from automed.statistics.splits import count_patients
from automed.tables.cells import TEXT, as_text, mapped, spelling_key, usual_spellings
from automed.tables.names import find_column
from automed.tables.numbers import parse

_CUT = re.compile(r"(.+?)\s*(>=|<=|>|<)\s*([-+]?[\d.]*\d)")
_MOST_CODES = 6  # A column of numbers with more values is cut in two.
_MOST_LEVELS = 12


class Grouping(BaseModel):
    """How one ``--subgroup`` divides any cohort: by ``column``'s values, or at a ``cut``."""

    column: str
    cut: float | None = None
    cut_is_low: bool = False  # Whether a value at the cut belongs to the lower group.

    @classmethod
    def parse(cls, given: str, training: Dataset) -> Self:
        """Without a cut, a measurement is cut at the median of the training rows."""
        names = training.column_names
        text = given.replace("≥", ">=").replace("≤", "<=")
        found = None
        if given not in names:
            found = _CUT.fullmatch(text)
        column = find_column(found[1] if found else given, names, "--subgroup", "The table")
        numbers = parse(_column(training, column))
        values = numbers.values[~np.isnan(numbers.values)]
        grouping = cls(column=column)
        if found and numbers.odd.any():
            raise InputError(f"--subgroup {given}: '{column}' holds text. Give its name alone.")
        if found:
            grouping = cls(column=column, cut=float(found[3]), cut_is_low=found[2] in (">", "<="))
        elif len(np.unique(values)) > _MOST_CODES and numbers.odd.sum() < len(values) / 4:
            median = float(f"{np.median(values):.4g}")
            grouping = cls(column=column, cut=median, cut_is_low=median <= values.min())
        if not 2 <= len(grouping.members(training)) <= _MOST_LEVELS:
            raise InputError(
                f"--subgroup {given} must give 2 to {_MOST_LEVELS} subgroups of {FEWEST_TO_SHOW} "
                'patients or more. Choose another column, or a cut such as "age>=65".'
            )
        return grouping

    def members(self, data: Dataset) -> dict[str, np.ndarray]:
        """Which rows each subgroup has. Rows with no value, or a rare one, are in none."""
        column = _column(data, self.column)
        if self.cut is None:
            cells = as_text(column)
            usual = usual_spellings(cells)
            texts = mapped(cells, lambda text: usual[spelling_key(text)]).to_pandas()
            found = {level: (texts == level).to_numpy() for level in sorted(usual.values())}
        else:
            values = parse(column).values
            cut = f"{self.cut:g}"
            found = {f"< {cut}": values < self.cut, f">= {cut}": values >= self.cut}
            if self.cut_is_low:
                found = {f"<= {cut}": values <= self.cut, f"> {cut}": values > self.cut}
        return {n: at for n, at in found.items() if len(set(data.groups[at])) >= FEWEST_TO_SHOW}


def _column(data: Dataset, name: str) -> pd.Series:
    if name in data.features:
        return data.features[name]
    return pd.DataFrame(data.carried).get(name, pd.Series(index=range(len(data)), dtype=TEXT))


def by_subgroup(winner: HeldOut, members: Mapping[str, np.ndarray]) -> Subgroups:
    """``members`` says which rows of the data set each subgroup has."""
    # Folds are pooled: a small subgroup has too few patients in each for a metric that ranks.
    pooled = winner.as_one_fold(winner.variance_factor)
    parts = {name: pooled.take(rows[winner.rows]) for name, rows in members.items()}
    parts = {name: part for name, part in parts.items() if len(part.rows)}
    p, differences = unequal(parts)
    levels = {
        name: Subgroup(
            patients=count_patients(part.groups),
            cases=part.outcome.count_cases(part.labels, part.groups),
            estimate=estimate(part, names=list(part.outcome.key_metrics)),
            difference=differences.get(name),
        )
        for name, part in parts.items()
    }
    return Subgroups(levels=levels, p=p)


def unequal(parts: Mapping[str, HeldOut]) -> tuple[float | None, dict[str, Difference]]:
    """Wald's test that the headline metric is equal, and each part's difference from the first.

    One bootstrap weighs all parts, since a patient may have rows in several. A part with too few
    patients to compare is left out.
    """
    names = [
        name
        for name, part in parts.items()
        if count_comparable(part) >= FEWEST_TO_COMPARE
        and np.isfinite(part.measure(part.outcome.headline)[0])
    ]
    if len(names) < 2:
        return None, {}
    tested = [parts[name] for name in names]
    outcome = tested[0].outcome
    ends = np.cumsum([len(part.rows) for part in tested])[:-1]
    weights = np.split(bootstrap_weights(*tested), ends, axis=1)
    values = np.array([part.measure(outcome.headline)[0] for part in tested])
    draws = [part.measure(outcome.headline, own) for part, own in zip(tested, weights, strict=True)]
    # A bootstrap of few patients is too narrow, above all near a perfect value.
    counts = np.array([count_comparable(part) for part in tested])
    half_a_patient = outcome.headline_metric.one_patients_effect(2 * counts)
    covariance = np.cov(draws) * tested[0].variance_factor + np.diag(np.square(half_a_patient))
    p, gaps, variances = wald_test_of_equality(values, covariance)
    return p, {
        name: wald_difference(gap, variance, outcome.headline_metric)
        for name, gap, variance in zip(names[1:], gaps, variances, strict=True)
    }
