"""From columns with gaps and categories to complete numbers.

A learner is fitted on one filling of each gap. A finished model predicts a row with gaps several
times, each with another *completion*, and averages the risks. One filling would not do: a tree
reads a category's share as the commonest category, and the risk at the median is not the mean risk.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from automed.data.samples import Samples
from automed.statistics.columns import best_first, quantiles, standardised
from automed.steps.preparation import BuiltInStep

N_COMPLETIONS = 24
_QUANTILES = np.repeat(np.arange(1, N_COMPLETIONS, 2) / N_COMPLETIONS, 2)  # Twelve, each twice.
_MOST_LEVELS = 30  # Of a text column. Rarer ones are 0 in all of its columns.
_MOST_PREDICTORS = 10
_RIDGE = 5.0  # In rows.
_TERMS_AT_ONCE = 100


class Imputation(BuiltInStep):
    """Fills gaps with medians, gives each category a 0/1 column, and drops constant columns.

    Missingness is not a feature: which tests were ordered depends on the diagnosis and differs
    between hospitals.

    Attributes
    ----------
    sources_ : ndarray of int
        The input column of each output column, or *term*. Numbers come first.
    levels_ : ndarray
        The category of each of the later terms.
    fills_ : ndarray
        Each term's value where its column is missing: a median, or the category's share.
    completions_ : ndarray of shape (N_COMPLETIONS, n_terms)
        Each column's quantiles, or its categories by their shares, in an order of its own. Models
        of formats 1 and 2 have none.
    """

    def fit(self, samples: Samples) -> Self:
        X = samples.X
        candidates = samples.candidate_columns
        varies = np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0)
        varies[list(samples.categorical)] = False
        numeric = candidates[varies[candidates]]
        sources = [numeric]
        levels = [np.empty(0)]
        medians, *others = quantiles(X[:, numeric], np.r_[0.5, _QUANTILES])
        fills = [medians]
        random = np.random.default_rng(0)
        completions = [random.permuted(others, axis=0)]
        evenly = (np.arange(N_COMPLETIONS) + 0.5) / N_COMPLETIONS
        for column in np.intersect1d(candidates, samples.categorical).astype(int):
            seen, counts = np.unique(X[~np.isnan(X[:, column]), column], return_counts=True)
            if not len(seen):
                continue
            kept = best_first(counts)[:_MOST_LEVELS]
            if len(kept) <= 2:
                kept = kept[1:]  # The commoner of two is the reference.
            sources.append(np.full(len(kept), column))
            levels.append(seen[kept])
            fills.append(counts[kept] / counts.sum())
            drawn = counts.cumsum().searchsorted(evenly * counts.sum())
            completions.append(random.permutation(drawn)[:, None] == kept)
        self.sources_ = np.concatenate(sources)
        self.levels_ = np.concatenate(levels)
        self.fills_ = np.concatenate(fills)
        self.completions_ = np.hstack(completions)
        if not len(self.sources_):
            raise ValueError("Every feature is constant or missing in the training rows.")
        self.had_gaps_ = bool(np.isnan(X).any(axis=0)[self.sources_].any())
        return self

    @property
    def term_levels(self) -> np.ndarray:
        """The category of every term, with NaN for a number."""
        return np.r_[np.full(len(self.sources_) - len(self.levels_), np.nan), self.levels_]

    def transform(self, samples: Samples) -> np.ndarray:
        terms = samples.X[:, self.sources_]
        missing = np.isnan(terms)
        first_level = len(self.sources_) - len(self.levels_)
        terms[:, first_level:] = terms[:, first_level:] == self.levels_
        if not missing.any():
            return terms
        if samples.completions is None:
            return np.where(missing, self.fills_, terms)
        return np.where(missing, self.completions_[samples.completions], terms)

    def input_positions(self) -> np.ndarray:
        return self.sources_

    def methods(self, names: Sequence[str]) -> str:
        if not self.had_gaps_:
            return ""
        return (
            "For fitting, missing values were filled with the training rows' median, or category "
            "shares."
        )


class RegressionImputation(Imputation):
    """Fills a gap by ridge regression on the ten terms of other columns that correlate most.

    It never sees a label. Only terms that have gaps in training get a regression, in which the
    predictors' own gaps are filled plainly. Completions keep the spread that it leaves unexplained.

    Attributes
    ----------
    regressed_ : ndarray of int, shape (n_regressed,)
    predictors_, slopes_ : ndarray of shape (n_regressed, n_predictors)
    intercepts_, unexplained_ : ndarray of shape (n_regressed,)
        The latter is the residuals' deviation, as a share of the term's own.

    References
    ----------
    Buck, "A method of estimation of missing values in multivariate data suitable for use with an
    electronic computer", JRSS B 22:302-306, 1960.
    """

    def fit(self, samples: Samples) -> Self:
        super().fit(samples)
        filled = super().transform(Samples(samples.X))
        is_known = ~np.isnan(samples.X[:, self.sources_])
        self.regressed_ = np.flatnonzero(~is_known.all(axis=0))
        Z = standardised(filled)
        batches = np.array_split(self.regressed_, 1 + len(self.regressed_) // _TERMS_AT_ONCE)
        parts = [self._regress(terms, filled, Z, is_known[:, terms].T) for terms in batches]
        joined = map(np.concatenate, zip(*parts, strict=True))
        self.predictors_, self.slopes_, self.intercepts_, self.unexplained_ = joined
        return self

    def _regress(
        self, terms: np.ndarray, filled: np.ndarray, Z: np.ndarray, is_known: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Arrays are by term, row and predictor. Each term's rows are those that know it."""
        counts = is_known.sum(axis=1, keepdims=True)
        means = np.sum(filled[:, terms].T * is_known, axis=1, keepdims=True) / counts
        targets = (filled[:, terms].T - means) * is_known
        is_other = self.sources_[terms, None] != self.sources_
        strengths = np.where(is_other, np.abs(targets @ Z), -1)
        predictors = np.argsort(-strengths, axis=1, kind="stable")[:, :_MOST_PREDICTORS]
        used = np.take_along_axis(is_other, predictors, axis=1)[:, None] & is_known[..., None]

        values = filled[:, predictors].transpose(1, 0, 2) * used
        centres = values.sum(axis=1) / counts
        values = (values - centres[:, None]) * used
        products = values.transpose(0, 2, 1) @ values
        variances = products.diagonal(axis1=1, axis2=2) / counts
        products += (_RIDGE * variances + (variances == 0))[:, None] * np.eye(values.shape[2])
        slopes = np.linalg.solve(products, values.transpose(0, 2, 1) @ targets[..., None])
        residuals = targets - (values @ slopes)[..., 0]
        unexplained = np.sqrt(
            np.sum(residuals**2, axis=1) / np.sum(targets**2, axis=1).clip(1e-300)
        )
        intercepts = means[:, 0] - np.sum(centres * slopes[..., 0], axis=1)
        return predictors, slopes[..., 0], intercepts, unexplained

    def transform(self, samples: Samples) -> np.ndarray:
        terms = super().transform(samples)
        rows, at = np.nonzero(np.isnan(samples.X[:, self.sources_[self.regressed_]]))
        gaps = rows, self.regressed_[at]
        values = terms[rows[:, None], self.predictors_[at]]
        expected = self.intercepts_[at] + np.sum(values * self.slopes_[at], axis=1)
        if samples.completions is not None:
            deviations = terms[gaps] - self.completions_.mean(axis=0)[gaps[1]]
            expected += self.unexplained_[at] * deviations
        terms[gaps] = expected
        return terms
