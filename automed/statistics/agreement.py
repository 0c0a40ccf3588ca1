"""Whether measurements, groups or decisions agree: the ICC, effect sizes and tests."""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import chdtrc

_FEWEST_RETESTED = 3


def icc(X: np.ndarray, retests: np.ndarray) -> np.ndarray:
    """Each column's intraclass correlation for one measurement.

    It is the two-way one for absolute agreement, ICC(2,1). Where rows have unequal numbers of
    measurements, it is the one-way ICC(1,1). Rows with one measurement are left out.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_columns)
        The first measurements.
    retests : ndarray of shape (n_rows, n_repeats, n_columns)
        The later ones, with NaN where there is none.

    Returns
    -------
    ndarray of shape (n_columns,)
        NaN for a column with fewer than three retested rows.

    References
    ----------
    Shrout and Fleiss, "Intraclass correlations: uses in assessing rater reliability", Psychol Bull
    86:420-428, 1979.
    """
    retested = ~np.isnan(retests).all(axis=(1, 2))
    values = np.concatenate([X[retested, None], retests[retested]], axis=1)
    is_used = ~np.isnan(values)
    is_used &= is_used.sum(axis=1, keepdims=True) > 1
    counts = is_used.sum(axis=1)  # By row and column.
    n = np.count_nonzero(counts, axis=0)
    total = counts.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.where(is_used, values - np.sum(values, axis=(0, 1), where=is_used) / total, 0)
        # Sums of squares, and the effective number of measurements a row.
        between_rows = np.sum(values.sum(axis=1) ** 2 / np.maximum(counts, 1), axis=0)
        within_rows = np.sum(values**2, axis=(0, 1)) - between_rows
        between_repeats = np.sum(values.sum(axis=0) ** 2, axis=0) / n
        k = (total - np.sum(counts**2, axis=0) / total) / (n - 1)
        # Variance components.
        is_two_way = total == n * values.shape[1]
        two_way_error = (within_rows - between_repeats) / (n - 1) / (k - 1)
        error = np.where(is_two_way, two_way_error, within_rows / (total - n))
        of_repeats = np.where(is_two_way, (between_repeats / (k - 1) - error) / n, 0)
        of_rows = (between_rows / (n - 1) - error) / k
        correlations = of_rows / (of_rows + of_repeats + error)
    return np.where(n >= _FEWEST_RETESTED, correlations, np.nan)


def explained_by_site(X: np.ndarray, sites: pd.Series) -> np.ndarray:
    """The share of each column's variance that the site explains, corrected for chance.

    It is 1 minus the variance within sites over the total variance, both unbiased, and at least 0.
    Missing values, and rows without a site, are left out.

    Returns
    -------
    ndarray of shape (n_columns,)

    References
    ----------
    Kelley, "An unbiased correlation ratio measure", PNAS 21:554-559, 1935.
    """
    table = pd.DataFrame(X[sites.notna()])
    by_site = table.groupby(sites.dropna().to_numpy())
    freedom = table.count() - (by_site.count() > 0).sum()
    within = ((table - by_site.transform("mean")) ** 2).sum() / freedom
    return (1 - within / table.var()).fillna(0).clip(0).to_numpy()


def rank_correlation(first: np.ndarray, second: np.ndarray, sites: np.ndarray) -> float:
    """Spearman's correlation of two arrays of shape (n_rows, n_columns), ranked within sites.

    The columns are pooled, and ties share their mean rank. It is 0 if either array is constant.

    References
    ----------
    Spearman, "The proof and measurement of association between two things", Am J Psychol 15:72-101,
    1904.
    """

    def centred_percentiles(values: np.ndarray) -> np.ndarray:
        by_site = pd.DataFrame(values).groupby(sites)
        return ((by_site.rank() - 0.5) / by_site.transform("count")).to_numpy() - 0.5

    one = centred_percentiles(first)
    other = centred_percentiles(second)
    spread = np.sqrt(np.sum(one**2) * np.sum(other**2))
    if not spread:
        return 0.0
    return float(np.sum(one * other) / spread)


def sign_flip_p(leads: np.ndarray) -> float:
    """The exact two-sided p-value that each patient's lead is as likely to have either sign.

    With one row a patient, that is McNemar's exact test of the discordant pairs.

    Parameters
    ----------
    leads : ndarray of int, shape (n_patients,)
        The rows that only the first got right, less those that only the second did. Zeros, which
        are ties, do not count.

    References
    ----------
    McNemar, Psychometrika 12:153-157, 1947.

    Examples
    --------
    >>> round(sign_flip_p(np.array([1] * 9 + [-1, 0, 0])), 4)
    0.0215
    """
    from scipy.stats import binom  # Slow to import, and not needed to predict.

    chances = np.ones(1)  # Of each total of the leads that go the first's way.
    for size, count in Counter(np.abs(leads[leads != 0]).tolist()).items():
        of_this_size = np.zeros(size * count + 1)
        of_this_size[::size] = binom.pmf(range(count + 1), count, 0.5)
        chances = np.convolve(chances, of_this_size)
    lesser = min(leads[leads > 0].sum(), -leads[leads < 0].sum())
    return float(np.clip(2 * chances[: lesser + 1].sum(), 0, 1))


def wald_test_of_equality(
    values: np.ndarray, covariance: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Wald's chi-squared test that k estimates are equal.

    Parameters
    ----------
    values : ndarray of shape (k,)
    covariance : ndarray of shape (k, k)

    Returns
    -------
    p : float
    gaps, variances : ndarray of shape (k - 1,)
        Each later value minus the first, and the variance of that difference.

    References
    ----------
    Wald, Trans Am Math Soc 54:426-482, 1943.
    """
    contrasts = np.eye(len(values))[1:] - np.eye(len(values))[0]
    gaps = contrasts @ values
    spread = contrasts @ covariance @ contrasts.T
    p = float(chdtrc(len(gaps), gaps @ np.linalg.solve(spread, gaps)))
    return p, gaps, np.diag(spread)


def permutation_p(leads: np.ndarray) -> float:
    """The share of all runs, the real one included, that did at least as well as the real one.

    ``leads`` has the real value's lead over each shuffled run. A tie, or NaN, counts as reached.

    References
    ----------
    Phipson and Smyth, "Permutation p-values should never be zero", Stat Appl Genet Mol Biol 9:39,
    2010.
    """
    beaten = np.sum(leads > 1e-12)
    return (len(leads) + 1 - beaten) / (len(leads) + 1)


def standardised_difference(first: pd.Series, second: pd.Series) -> float | None:
    """The absolute difference in units of the pooled SD; ``None`` where that is undefined.

    Numbers are compared by their means. Categories are compared by all their shares at once, which
    for two categories is the usual formula for a proportion. Missing values are left out.

    References
    ----------
    Yang and Dalton, "A unified approach to measuring the effect size between two groups using SAS",
    SAS Global Forum, paper 335, 2012.

    Examples
    --------
    >>> standardised_difference(pd.Series([1.0, 2, 3]), pd.Series([3.0, 4, 5]))
    2.0
    """
    groups = [first.dropna(), second.dropna()]
    if min(map(len, groups)) < 2:
        return None
    if first.dtype.kind == "f":
        gap = np.array([groups[0].mean() - groups[1].mean()])
        spread = np.array([[(groups[0].var() + groups[1].var()) / 2]])
    else:
        counted = pd.concat([each.value_counts(normalize=True) for each in groups], axis=1)
        shares = counted.fillna(0).to_numpy().T
        gap = shares[0] - shares[1]
        spread = np.mean([np.diag(each) - np.outer(each, each) for each in shares], axis=0)
    scaled = np.linalg.pinv(spread, rcond=1e-10) @ gap
    # Groups that do not overlap at all have no finite difference.
    if not np.allclose(spread @ scaled, gap):
        return None
    return float(np.sqrt(max(gap @ scaled, 0)))
