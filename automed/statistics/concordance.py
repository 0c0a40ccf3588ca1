"""Harrell's and Uno's C, for many weightings of the rows, without a matrix of pairs."""

import numpy as np
from numba import njit

from automed.statistics.intervals import ratio
from automed.statistics.survival import follow_up, still_followed


def harrell_c(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, sites: np.ndarray | None = None
) -> np.ndarray:
    """Of the pairs whose order of events is known, the share that the scores put in that order.

    A pair is comparable if one row had the event before the other's time. A row that is censored
    at the time of an event outlived it, and two events at one time are not comparable. A pair with
    equal scores counts half. With ``sites``, only pairs from one site count, and each site's pairs
    are divided by its size, so that a patient counts the same at any site.

    Parameters
    ----------
    labels : structured ndarray of shape (n_rows,)
    scores : ndarray of shape (n_rows,)
        Higher means an earlier event.
    weights : ndarray of shape (n_weightings, n_rows)
    sites : ndarray of int, shape (n_rows,), default=None

    Returns
    -------
    ndarray of shape (n_weightings,)
        NaN if no pair is comparable.

    References
    ----------
    Harrell, Lee and Mark, "Multivariable prognostic models", Stat Med 15:361-387, 1996.
    """
    return _concordance(labels, scores, weights, sites, None)


def uno_c(
    labels: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    horizon: float,
    sites: np.ndarray | None = None,
) -> np.ndarray:
    """:func:`harrell_c` for events before the horizon, weighted so that censoring does not matter.

    A pair's weight is one over the squared chance of still being followed at its event's time,
    which is estimated from the same rows. Shapes and ties are those of :func:`harrell_c`.

    References
    ----------
    Uno et al., "On the C-statistics for evaluating overall adequacy of risk prediction procedures
    with censored survival data", Stat Med 30:1105-1117, 2011.
    """
    return _concordance(labels, scores, weights, sites, horizon)


def _concordance(
    labels: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    sites: np.ndarray | None,
    horizon: float | None,
) -> np.ndarray:
    sites = np.zeros(len(labels), dtype=int) if sites is None else sites
    totals = np.zeros((2, len(weights)))
    for site in np.unique(sites):
        rows = np.flatnonzero(sites == site)
        # Latest first. A row that is censored at the time of an event outlived it.
        rows = rows[np.lexsort((labels["event"][rows], -labels["time"][rows]))]
        event, time = labels["event"][rows], labels["time"][rows]
        counts = event.astype(float)
        if horizon is not None:
            followed = still_followed(follow_up(event, time)).at(time)
            counts = np.nan_to_num(ratio(counts * (time < horizon), followed**2))
        ranks = np.unique(scores[rows], return_inverse=True)[1]
        by_row = np.ascontiguousarray(weights.T[rows], dtype=float)
        totals += _pairs(time, event, counts, ranks, by_row) / len(rows)
    return ratio(*totals)


@njit(cache=True, fastmath=True)
def _pairs(
    time: np.ndarray, event: np.ndarray, counts: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weight of the concordant pairs, a tie counting half, and of all comparable pairs.

    A Fenwick tree holds, by the rank of their score, the weight of the rows that lasted longer.
    """
    n_ranks, draws = ranks.max() + 1, weights.shape[1]
    tree, tied = np.zeros((n_ranks + 1, draws)), np.zeros((n_ranks, draws))
    later, totals, entered = np.zeros(draws), np.zeros((2, draws)), 0
    for row in range(len(time)):
        if counts[row] == 0:
            continue
        while time[entered] > time[row] or not event[entered]:
            for draw in range(draws):
                later[draw] += weights[entered, draw]
                tied[ranks[entered], draw] += weights[entered, draw]
            node = ranks[entered] + 1
            while node <= n_ranks:
                for draw in range(draws):
                    tree[node, draw] += weights[entered, draw]
                node += node & -node
            entered += 1
        for draw in range(draws):
            totals[0, draw] += counts[row] * weights[row, draw] * tied[ranks[row], draw] / 2
            totals[1, draw] += counts[row] * weights[row, draw] * later[draw]
        node = ranks[row]
        while node > 0:
            for draw in range(draws):
                totals[0, draw] += counts[row] * weights[row, draw] * tree[node, draw]
            node -= node & -node
    return totals
