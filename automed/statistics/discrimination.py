"""How well risks put cases above controls: the AUC, average precision, and their curves."""

import numpy as np

from automed.statistics.intervals import ratio
from automed.statistics.splits import count_patients

GRID = np.linspace(0, 1, 501)  # Where curves are averaged.


def auc(
    is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray, sites: np.ndarray | None = None
) -> np.ndarray:
    """The area under the ROC curve: the chance that a case has a higher risk than a control.

    A pair with equal risks counts half. A pair's weight is the product of its rows' weights.

    With ``sites``, only pairs from one site count. It is then the mean of the sites' AUCs, each
    weighted by its cases times its share of controls. So a patient counts about the same at any
    site, where weighting by pairs would favour large sites.

    Parameters
    ----------
    is_case : ndarray of bool, shape (n_rows,)
    risks : ndarray of shape (n_rows,)
    weights : ndarray of shape (n_weightings, n_rows)
    sites : ndarray of int, shape (n_rows,), default=None

    Returns
    -------
    ndarray of shape (n_weightings,)
        NaN if there is no pair.

    References
    ----------
    Hanley and McNeil, "The meaning and use of the area under a receiver operating characteristic
    (ROC) curve", Radiology 143:29-36, 1982.

    Examples
    --------
    >>> auc(np.array([False, True, True]), np.array([0.2, 0.2, 0.9]), np.ones((1, 3))).tolist()
    [0.75]
    """
    cases, controls, site_starts = _by_falling_risk(is_case, risks, weights, sites)
    cases_so_far = cases.cumsum(axis=1)
    n_cases = np.add.reduceat(cases, site_starts, axis=1)
    n_controls = np.add.reduceat(controls, site_starts, axis=1)
    ordered_pairs = np.add.reduceat(controls * (cases_so_far - cases / 2), site_starts, axis=1)
    cases_of_earlier_sites = (cases_so_far - cases)[:, site_starts]
    ordered_pairs -= n_controls * cases_of_earlier_sites
    all_pairs = n_cases * n_controls
    if len(site_starts) > 1:
        ordered_pairs /= n_cases + n_controls
        all_pairs /= n_cases + n_controls
    return ratio(ordered_pairs.sum(axis=1), all_pairs.sum(axis=1))


def average_precision(is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean, over the cases, of the PPV at a threshold equal to that case's risk.

    Rows with equal risks are on the same side of every threshold, and nothing is interpolated.
    Shapes are those of :func:`auc`.

    References
    ----------
    Boyd, Eng and Page, "Area under the precision-recall curve: point estimates and confidence
    intervals", ECML PKDD, 2013.
    """
    cases, controls, _ = _by_falling_risk(is_case, risks, weights)
    precision = cases.cumsum(axis=1) / (cases + controls).cumsum(axis=1)
    return ratio((cases * precision).sum(axis=1), cases.sum(axis=1))


def auc_count(area: float, cases: float, controls: float) -> float:
    """The sample size at which a proportion has the variance of this AUC.

    The variance is Hanley and McNeil's, with both group sizes replaced by their mean in the terms
    for pairs that share a patient.

    References
    ----------
    Newcombe, "Confidence intervals for an effect size measure based on the Mann-Whitney statistic.
    Part 2", Stat Med 25:559-573, 2006.
    """
    shared_pairs = ((cases + controls) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
    return cases * controls / (1 + shared_pairs)


def patients_behind_auc(
    is_case: np.ndarray, groups: np.ndarray, area: float, sites: np.ndarray | None
) -> float:
    """:func:`auc_count` of the patients who have someone to be compared with at their site."""
    cases = is_case
    controls = ~is_case
    if sites is not None:
        cases = is_case & np.isin(sites, sites[~is_case])
        controls = ~is_case & np.isin(sites, sites[is_case])
    return auc_count(area, count_patients(groups[cases]), count_patients(groups[controls]))


def auc_influence(is_case: np.ndarray, risks: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each patient's share of the AUC's error. The sum of squares is DeLong's variance.

    A row's share is its centred placement: the part of the other group that it outranks, with
    ties counting half. A patient's rows are summed. For two models, the sum of the squared
    differences is the variance of the difference of their AUCs.

    Parameters
    ----------
    is_case, risks, groups : ndarray of shape (n_rows,)
        There must be cases and controls.

    Returns
    -------
    ndarray of shape (n_patients,)

    References
    ----------
    DeLong, DeLong and Clarke-Pearson, Biometrics 44:837-845, 1988.
    Obuchowski, "Nonparametric analysis of clustered ROC curve data", Biometrics 53:567-578, 1997.
    """
    from scipy.stats import rankdata  # Slow to import, and not needed to predict.

    _, patients = np.unique(groups, return_inverse=True)
    ranks = rankdata(risks)
    by_row = np.empty(len(risks))
    for side, direction in ((is_case, 1), (~is_case, -1)):
        placements = (ranks[side] - rankdata(risks[side])) / np.sum(~side)
        count = count_patients(patients[side])
        unbiased = np.sqrt(count / max(count - 1, 1))
        by_row[side] = direction * unbiased * (placements - placements.mean()) / side.sum()
    return np.bincount(patients, by_row)


def mean_roc(
    is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray, sets: np.ndarray, by_size: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The vertical mean of several sets' ROC curves. Tied risks give a diagonal stretch.

    Parameters
    ----------
    is_case, risks, weights : ndarray of shape (n_rows,)
    sets : ndarray of shape (n_rows,)
        Equal for the rows that are ranked together. A set without a pair is left out.
    by_size : bool
        Whether to weight the sets as :func:`auc` weights sites, or else equally.

    Returns
    -------
    false_positive_rates, sensitivities : ndarray of shape (len(GRID) + 1,)

    References
    ----------
    Fawcett, "An introduction to ROC analysis", Pattern Recognit Lett 27:861-874, 2006.
    """
    from sklearn.metrics import roc_curve  # Slow to import, and not needed to predict.

    curves = []
    sizes = []
    for rows in sets == np.unique(sets)[:, None]:
        if pairs := weights[rows & is_case].sum() * weights[rows & ~is_case].sum():
            rates, found, _ = roc_curve(is_case[rows], risks[rows], sample_weight=weights[rows])
            curves.append(np.interp(GRID, rates, found))
            sizes.append(pairs / rows.sum() if by_size else 1)
    if not curves:
        return np.r_[0, GRID], np.r_[0, GRID * np.nan]
    return np.r_[0, GRID], np.r_[0, np.average(curves, axis=0, weights=sizes)]


def mean_precision_recall(
    is_case: np.ndarray, risks: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The folds' mean PPV at each sensitivity, in steps, so the area is their average precision.

    The arguments have shape (n_rows,). A fold without both cases and controls is left out.
    """
    from sklearn.metrics import precision_recall_curve

    curves = []
    for rows in folds == np.unique(folds)[:, None]:
        if 0 < is_case[rows].mean() < 1:
            precision, recall, _ = precision_recall_curve(is_case[rows], risks[rows])
            curves.append(precision[::-1][np.searchsorted(recall[::-1], GRID[1:])])
    if not curves:
        return GRID[1:], GRID[1:] * np.nan
    return GRID[1:], np.mean(curves, axis=0)


def _by_falling_risk(
    is_case: np.ndarray, risks: np.ndarray, weights: np.ndarray, sites: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights of cases and of controls at each distinct risk, and where each site starts.

    Risks are sorted by site, and then from the highest down.
    """
    if sites is None:
        sites = np.zeros(len(risks), dtype=int)
    order = np.lexsort((-risks, sites))
    starts = _run_starts(risks[order], sites[order])
    ordered = weights[:, order]
    cases = ordered * is_case[order]
    controls = ordered - cases
    if len(starts) < len(risks):
        cases = np.add.reduceat(cases, starts, axis=1)
        controls = np.add.reduceat(controls, starts, axis=1)
    return cases, controls, _run_starts(sites[order][starts])


def _run_starts(*keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys begins."""
    changes = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.flatnonzero(np.r_[True, changes])
