"""ComBat: removing each site's shift and scale from the features."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from automed.data.samples import Samples
from automed.statistics.columns import count_distinct
from automed.steps.imputation import Imputation
from automed.steps.pipeline import SAME_COLUMNS
from automed.steps.preparation import BuiltInStep
from automed.tables.names import counted, listing

FEWEST_ROWS = 3  # Of a site, to estimate its effect.
_MOST_CATEGORIES = 10  # A column with no more distinct values is a grade, not a measurement.
_FEWEST_COLUMNS_FOR_PRIORS = 3


class ComBat(BuiltInStep):
    """Parametric empirical Bayes harmonisation, as R's neuroCombat fits it.

    It never sees a label. A value becomes ``expected + (value - expected - shift) / scale``, where
    ``expected`` is the mean over all sites plus the preserved columns' effect. Missing values are
    passed over, and stay missing.

    A row from a site without enough training rows is left as measured, which takes its site to be
    an average one. So a prediction never depends on which other rows are predicted with it.

    Attributes
    ----------
    columns_ : ndarray of int, shape (n_adjusted,)
        The measurements among ``samples.adjusted``.
    sites_ : ndarray of shape (n_sites,)
        The codes, in the site's column, of the sites that are adjusted.
    covariates_ : Imputation or None
        Makes the terms of the preserved columns.
    means_ : ndarray of shape (n_adjusted,)
    slopes_ : ndarray of shape (n_terms, n_adjusted)
    shifts_, scales_ : ndarray of shape (n_sites, n_adjusted)

    References
    ----------
    Johnson, Li and Rabinovic, "Adjusting batch effects in microarray expression data using
    empirical Bayes methods", Biostatistics 8:118-127, 2007.
    Fortin et al., "Harmonization of cortical thickness measurements across scanners and sites",
    NeuroImage 167:104-120, 2018.
    """

    def fit(self, samples: Samples) -> Self:
        assert samples.site_column is not None
        self.site_column_ = samples.site_column
        distinct = count_distinct(samples.X)
        measurements = np.flatnonzero(distinct > _MOST_CATEGORIES)
        self.columns_ = np.intersect1d(samples.adjusted, measurements).astype(int)
        self.preserved_ = samples.preserved
        self.covariates_ = None
        if np.any(distinct[list(samples.preserved)] > 1):
            preserved = replace(samples, candidates=np.array(samples.preserved))
            self.covariates_ = Imputation().fit(preserved)
        codes = samples.X[:, self.site_column_]
        sites, counts = np.unique(codes[codes >= 0], return_counts=True)
        self.sites_ = sites[counts >= FEWEST_ROWS]
        self._fit_effects(samples.X[np.isin(codes, self.sites_)])
        return self

    def _fit_effects(self, X: np.ndarray) -> None:
        member = (X[:, [self.site_column_]] == self.sites_).astype(float)  # By row and site.
        values = X[:, self.columns_]
        design = self._design(X)
        rows = member.T @ ~np.isnan(values)  # By site and column.

        def within_sites(each: np.ndarray, counts: np.ndarray) -> np.ndarray:
            means = member.T @ np.nan_to_num(each) / np.maximum(counts, 1)
            return np.nan_to_num(each - member @ means)

        centred_design = within_sites(design, member.sum(axis=0)[:, None])
        self.slopes_ = np.linalg.lstsq(centred_design, within_sites(values, rows), rcond=1e-10)[0]
        residuals = values - design @ self.slopes_
        total = np.maximum(rows.sum(axis=0), 1)
        self.means_ = np.nansum(residuals, axis=0) / total
        squares = member.T @ within_sites(residuals, rows) ** 2
        pooled_variances = squares.sum(axis=0) / total
        deviations = np.sqrt(np.where(pooled_variances > 0, pooled_variances, 1))
        # Each site's effects in pooled deviations, before and after shrinking.
        shifts = (
            member.T @ np.nan_to_num(residuals - self.means_) / np.maximum(rows, 1) / deviations
        )
        squares /= deviations**2
        shrunk = [_shrunk(*site) for site in zip(shifts, squares, rows, strict=True)]
        shape = len(self.sites_), 2, len(self.columns_)
        shifts, variances = np.reshape(shrunk, shape).transpose(1, 0, 2)
        self.shifts_ = shifts * deviations
        self.scales_ = np.sqrt(np.where(variances > 0, variances, 1))

    def _design(self, X: np.ndarray) -> np.ndarray:
        if self.covariates_ is None:
            return X[:, :0]
        return self.covariates_.transform(Samples(X))

    @property
    def needed_columns(self) -> list[int]:
        """The columns that adjusting any other column needs."""
        if self.covariates_ is None:
            return [self.site_column_]
        return [self.site_column_, *self.covariates_.sources_]

    def transform(self, samples: Samples) -> np.ndarray:
        """A copy of the table, with the same columns."""
        X = samples.X.copy()
        rows = np.flatnonzero(np.isin(X[:, self.site_column_], self.sites_))
        site = self.sites_.searchsorted(X[rows, self.site_column_])
        cells = np.ix_(rows, self.columns_)
        expected = self.means_ + self._design(X[rows]) @ self.slopes_
        X[cells] = expected + (X[cells] - expected - self.shifts_[site]) / self.scales_[site]
        return X

    def input_positions(self) -> slice:
        return SAME_COLUMNS

    def methods(self, names: Sequence[str]) -> str:
        if not len(self.columns_):
            return ""
        method = "parametric empirical Bayes"
        if self.preserved_:
            method += f", preserving {listing((names[column] for column in self.preserved_), 10)}"
        return (
            f"We harmonised {counted(len(self.columns_), 'feature')} across sites by ComBat "
            f"({method}; Johnson et al., 2007), fitted on each fold's training rows without the "
            f"outcome. Rows of a site with fewer than {FEWEST_ROWS} training rows were left as "
            "measured."
        )


def _shrunk(means: np.ndarray, squares: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """One site's mean and variance in each column, shrunk towards those of all its columns."""
    seen = rows > 1
    variances = np.where(seen, squares / np.maximum(rows - 1, 1), 1)
    if seen.sum() < _FEWEST_COLUMNS_FOR_PRIORS or not np.ptp(variances[seen]):
        return np.array([means, variances])
    prior_mean = means[seen].mean()
    prior_variance = means[seen].var(ddof=1)
    typical = variances[seen].mean()
    spread = variances[seen].var(ddof=1)
    shape = 2 + typical**2 / spread
    scale = typical + typical**3 / spread
    for _ in range(100):
        weights = prior_variance * rows
        shifts = (weights * means + variances * prior_mean) / (weights + variances + 1e-300)
        misfit = squares + rows * (means - shifts) ** 2
        before = variances
        variances = (misfit / 2 + scale) / (rows / 2 + shape - 1)
        if np.all(np.abs(variances - before) <= 1e-7 * variances):
            break
    return np.array([shifts, variances])


def combat_among(steps: Iterable[Any]) -> ComBat | None:
    return next((step for step in steps if isinstance(step, ComBat)), None)
