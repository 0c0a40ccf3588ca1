"""The steps that every pipeline begins with: from a table's columns to complete numbers.

The filters only narrow ``Samples.candidates``, since ComBat learns its priors from all columns.
Imputation then drops the others.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from automed.data.samples import UNKNOWN_SITE, Samples
from automed.outcomes.base import Outcome
from automed.selection.ranking import AnovaSelector
from automed.statistics.agreement import icc
from automed.steps.pipeline import SAME_COLUMNS, SamplesStep, transformed
from automed.tables.names import listing

MOST_MISSING = 0.5  # The share of a fold's training rows that a column may lack.
_MOST_ROWS_TO_SELECT_ON = 3000


class BuiltInStep(SamplesStep):
    """One of automed's own, which reads the site from its column if it needs it."""

    needs_sites = False


class ColumnFilter(BuiltInStep):
    """Withdraws columns from the candidates, but never a forced one."""

    def fit(self, samples: Samples) -> Self:
        candidates = samples.candidate_columns
        is_kept = self._passes(samples, candidates) | np.isin(candidates, samples.forced or ())
        self.kept_ = candidates[is_kept]
        self.dropped_ = candidates[~is_kept]
        return self

    @abstractmethod
    def _passes(self, samples: Samples, candidates: np.ndarray) -> np.ndarray: ...

    def transform(self, samples: Samples) -> np.ndarray:
        return samples.X

    def input_positions(self) -> slice:
        return SAME_COLUMNS

    def pass_on(self, samples: Samples) -> Samples:
        return replace(samples, candidates=self.kept_)


class SiteColumn(ColumnFilter):
    """Names each row's site from its column, which no model may learn from."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    def _passes(self, samples: Samples, candidates: np.ndarray) -> np.ndarray:
        self.position_ = samples.site_column
        return candidates != self.position_

    def pass_on(self, samples: Samples) -> Samples:
        codes = np.nan_to_num(samples.X[:, self.position_], nan=-1).astype(int)
        sites = np.array([*self.names, UNKNOWN_SITE], dtype=object)[codes]
        return replace(super().pass_on(samples), sites=sites)


class MissingFilter(ColumnFilter):
    """Drops the columns that too many training rows lack. If all do, the fullest stay."""

    def _passes(self, samples: Samples, candidates: np.ndarray) -> np.ndarray:
        missing = np.isnan(samples.X).mean(axis=0)[candidates]
        return missing <= max(MOST_MISSING, missing.min())

    def methods(self, names: Sequence[str]) -> str:
        if not len(self.dropped_):
            return ""
        dropped = listing((names[column] for column in self.dropped_), 10)
        return (
            "Within each fold, features that were missing in more than half of the training rows "
            f"were dropped; on all rows these were {dropped}."
        )


class ICCFilter(ColumnFilter):
    """Drops the columns that retests do not reproduce. If none passes, the best stay.

    A column that was not measured again passes. Later steps get the retests only with
    ``passes_on_retests``, since transforming them costs time.
    """

    def __init__(self, min_icc: float, passes_on_retests: bool = False) -> None:
        self.min_icc = min_icc
        self.passes_on_retests = passes_on_retests

    def _passes(self, samples: Samples, candidates: np.ndarray) -> np.ndarray:
        assert samples.retests is not None
        repeats = np.sum(~np.isnan(samples.retests).all(axis=2), axis=1)
        self.rows_by_repeats_ = np.bincount(repeats, minlength=2)[1:]
        self.icc_ = icc(samples.X, samples.retests)
        agreement = np.nan_to_num(self.icc_[candidates], nan=1)
        return agreement >= min(self.min_icc, agreement.max())

    def pass_on(self, samples: Samples) -> Samples:
        samples = super().pass_on(samples)
        if self.passes_on_retests:
            return samples
        return replace(samples, retests=None)

    def methods(self, names: Sequence[str]) -> str:
        rows = self.rows_by_repeats_
        repeats = rows @ np.arange(1, len(rows) + 1)
        kind = "one-way, ICC(1,1)"
        if np.count_nonzero(rows) == 1:
            kind = "two-way, absolute agreement, ICC(2,1)"
        return (
            f"{rows.sum():,} rows were measured again ({repeats:,} repeats). Within each fold, "
            f"features with an intraclass correlation ({kind}; Shrout and Fleiss, 1979) below "
            f"{self.min_icc:g} in the training rows were dropped."
        )


class Columns(BuiltInStep):
    """Keeps the columns at these positions: all that remains of a selector after its fit."""

    def __init__(self, positions: np.ndarray | slice = SAME_COLUMNS) -> None:
        self.positions = positions

    def fit(self, samples: Samples) -> Self:
        return self

    def transform(self, samples: Samples) -> np.ndarray:
        return samples.X[:, self.positions]

    def input_positions(self) -> np.ndarray | slice:
        return self.positions


class AnovaScreen(Columns):
    """Keeps the ``most`` terms with the highest F, in their order, if there are more."""

    def __init__(self, outcome: Outcome, most: int = 3000, random_state: int = 0) -> None:
        super().__init__()
        self.outcome = outcome
        self.most = most
        self.random_state = random_state

    def fit(self, samples: Samples) -> Self:
        self.n_terms_ = samples.X.shape[1]
        if self.n_terms_ > self.most:
            self.positions = beside_forced(samples, self._best).positions
        del self.outcome  # An exported model holds only what it predicts with.
        return self

    def _best(self, samples: Samples) -> Columns:
        rows = rows_to_select_on(samples, self.outcome, self.random_state)
        return Columns(np.sort(AnovaSelector(self.most).fit(rows.X, rows.labels).selected_))

    def methods(self, names: Sequence[str]) -> str:
        if self.n_terms_ <= self.most:
            return ""
        return (
            f"Within each fold, the {self.most:,} features with the highest ANOVA F statistic in "
            "the training rows were kept before any other selection."
        )


class Beside(BuiltInStep):
    """Keeps the columns at ``kept``, and adds what a fitted step makes of those at ``given``."""

    def __init__(self, kept: np.ndarray, given: np.ndarray, step: Any) -> None:
        self.kept = kept
        self.given = given
        self.step = step

    def fit(self, samples: Samples) -> Self:
        return self

    def transform(self, samples: Samples) -> np.ndarray:
        made = transformed(self.step, transformed(Columns(self.given), samples))
        return np.hstack([samples.X[:, self.kept], made.X])


def beside_forced(samples: Samples, select: Callable[[Samples], Any]) -> Any:
    """The fitted step that keeps the forced terms, and what ``select`` fits to the others."""
    if samples.forced is None:
        raise ValueError("--force needs the selector before any step that makes new columns.")
    if not samples.forced:
        return select(samples)
    kept = np.array(samples.forced)
    others = np.setdiff1d(np.arange(samples.X.shape[1]), kept)
    if not len(others):
        return Columns()
    step = select(transformed(Columns(others), samples))
    if isinstance(step, Columns):
        return Columns(np.r_[kept, others[step.positions]])
    return Beside(kept, others, step)


def rows_to_select_on(samples: Samples, outcome: Outcome, seed: int) -> Samples:
    """All rows or, in a large table, an equal number from each stratum, to keep a rare class.

    Their labels are those that a selector takes.
    """
    if len(samples) > _MOST_ROWS_TO_SELECT_ON:
        strata = outcome.strata(samples.labels)
        shuffled = np.random.default_rng(seed).permutation(len(strata))
        members = [shuffled[strata[shuffled] == stratum] for stratum in np.unique(strata)]
        share = _MOST_ROWS_TO_SELECT_ON // len(members)
        samples = samples.take(np.concatenate([rows[:share] for rows in members]))
    return replace(samples, labels=outcome.selector_labels(samples.labels))
