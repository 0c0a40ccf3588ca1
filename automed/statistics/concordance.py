"""Concordance: how often scores put two patients in the order of their events."""

import numpy as np

from automed.compiled import compiled
from automed.statistics.intervals import ratio
from automed.statistics.survival import follow_up, rows_by_site, still_followed


def harrell_c(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, sites: np.ndarray | None = None
) -> np.ndarray:
    """Of the pairs whose order of events is known, the share that the scores put in that order.

    A pair is comparable if one row had the event before the other's time. A row that is censored
    at the time of an event outlived it, and two events at one time are not comparable. A pair with
    equal scores counts half. With ``sites``, only pairs from one site count, and each site's pairs
    are divided by its size, so that a patient counts the same at any site.

    A row with an earlier competing event is comparable too, since it can never have the event. It
    counts by the chance that it would still have been followed (Wolbers et al., Biostatistics
    15:526-539, 2014).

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
    totals = np.zeros((2, len(weights)))
    for rows in rows_by_site(len(labels), sites):
        # Latest first. A row that is censored at the time of an event outlived it.
        rows = rows[np.lexsort((labels["event"][rows], -labels["time"][rows]))]
        own = labels[rows]
        event, time, competing = (own[name].copy() for name in ("event", "time", "competing"))
        counts = event.astype(float)
        if horizon is not None:
            followed = still_followed(own).at(time)
            counts = np.nan_to_num(ratio(counts * (time < horizon), followed**2))
        ranks = np.unique(scores[rows], return_inverse=True)[1]
        by_row = np.ascontiguousarray(weights.T[rows], dtype=float)
        totals += _pairs(time, event, counts, ranks, by_row, np.ones(len(rows))) / len(rows)
        if competing.any():  # The same backwards in time, against the earlier competing events.
            followed = still_followed(own).before(time)
            parts = (
                -time,
                np.ones_like(event),
                counts * followed,
                ranks,
                by_row,
                competing / followed,
            )
            totals += _pairs(*(np.ascontiguousarray(each[::-1]) for each in parts)) / len(rows)
    return ratio(*totals)


def grade_concordance(
    grades: np.ndarray, scores: np.ndarray, weights: np.ndarray, sites: np.ndarray | None = None
) -> np.ndarray:
    """Of the pairs with different grades, the share whose higher grade has the higher score.

    Shapes and ties are those of :func:`harrell_c`. With two grades it is the AUC.

    References
    ----------
    Harrell, Regression Modeling Strategies, 2nd edition, Springer, 2015, section 13.3.
    """
    return harrell_c(follow_up(True, -grades), scores, weights, sites)


@compiled(fastmath=True)
def _pairs(
    time: np.ndarray,
    event: np.ndarray,
    counts: np.ndarray,
    ranks: np.ndarray,
    weights: np.ndarray,
    as_later: np.ndarray,
) -> np.ndarray:
    """The weight of the concordant pairs, a tie counting half, and of all comparable pairs.

    A Fenwick tree holds, by the rank of their score, the weight of the rows that lasted longer.
    A row's weight counts ``counts`` times as the event, and ``as_later`` times as that other row.
    """
    n_ranks = ranks.max() + 1
    draws = weights.shape[1]
    tree = np.zeros((n_ranks + 1, draws))
    tied = np.zeros((n_ranks, draws))
    later = np.zeros(draws)
    totals = np.zeros((2, draws))
    entered = 0
    for row in range(len(time)):
        if counts[row] == 0:
            continue
        while time[entered] > time[row] or not event[entered]:
            for draw in range(draws):
                later[draw] += as_later[entered] * weights[entered, draw]
                tied[ranks[entered], draw] += as_later[entered] * weights[entered, draw]
            node = ranks[entered] + 1
            while node <= n_ranks:
                for draw in range(draws):
                    tree[node, draw] += as_later[entered] * weights[entered, draw]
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
