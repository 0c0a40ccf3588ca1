"""Keeping together the rows that may be one patient's although no column says so."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from automed.data.audit.copies import FEWEST_DISTINCT, Copies
from automed.data.audit.rows import Ranks, connected, first_of_each
from automed.quiet import ignoring

_CLUSTER_CHANCE = 0.001
_LABELS_ALIKE = 3  # Labels must differ this many times less often inside clusters than outside.

_EVEN_CHANCE = 0.5  # Without repeated patients, labels differ as often inside as outside.
_MOST_CLUSTERS_TESTED = 1000  # These two limit the time and memory of the distances.
_MOST_DISTANCES = 10**7
_PERSONAL_LEVELS = 10  # With fewer values, strangers share a cell too often.
_PERSONAL_FACTOR = 2  # Near rows share a personal cell this many times as often as strangers,
_PERSONAL_MARGIN = 0.1  # and more often again by this share, so that rare ties do not count.

# Clusters are tried from strict to loose, and the labels decide which is best.
_GAP_CHANCES = (0.02, 0.1, 0.3, 0.6)
_RADIUS_QUANTILES = [0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1]
_WIDEST_RADIUS = 1.1  # Times the largest distance to a nearest row, to reach a second visit.

# Where clusters overlap, a row's nearest neighbour still has its label oftener than the next few.
_NEXT_FEW = slice(3, 8)
_LEAST_ADVANTAGE = 0.08  # A moderate real signal is about as strong among the next few.
_SETTLED_ADVANTAGE = 0.03
_ADVANTAGE_ERRORS = 3
_BLOCK_SIZES = (4, 8, 16, 32)  # In rows, tried from the smallest.
_FEWEST_BLOCKS = 15
_FOLDS = 5
_LINKS = 4  # The neighbours that a row may be joined to.


def look_alikes(copies: Copies, labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The ``known`` groups, joined with clusters of close rows.

    Clusters count if, over the whole table, labels are far more alike inside them than just
    outside. That is what would leak across a split.
    """
    for clusterings in ([copies.ties], _by_equal_cells(copies), _by_distance(copies, labels)):
        best = known
        most = 0.0
        for clusters in clusterings:
            is_small = np.bincount(clusters)[clusters] <= copies.largest
            firsts = np.where(is_small, first_of_each(clusters), np.arange(len(known)))
            rows = np.flatnonzero(known[firsts] != known)
            joined = connected(known, firsts)
            if (gain := label_evidence(copies.ranks, rows, firsts[rows], joined, labels)) > most:
                best, most = joined, gain
        known = best
    return known


def label_evidence(
    ranks: Ranks, rows: np.ndarray, partners: np.ndarray, clusters: np.ndarray, labels: np.ndarray
) -> float:
    """Above 0 if rows share their partner's label far more often than the nearest other row's."""
    differs = labels[rows] != labels[partners]
    one_each = np.unique(clusters[rows], return_index=True)[1]
    if not len(rows) or differs.mean() > 1 / _LABELS_ALIKE:
        return 0
    chosen = np.random.default_rng(0).permutation(one_each)[
        : min(_MOST_CLUSTERS_TESTED, _MOST_DISTANCES // len(labels))
    ]
    outsiders = ranks.nearest_outside(rows[chosen], clusters)
    inside = differs[chosen].sum()
    outside = np.sum(labels[rows[chosen]] != labels[outsiders])
    if not outside or bdtr(inside, inside + outside, _EVEN_CHANCE) > _CLUSTER_CHANCE:
        return 0
    return float(len(rows) * outside / len(chosen) - _LABELS_ALIKE * differs.sum())


def _by_equal_cells(copies: Copies) -> Iterator[np.ndarray]:
    """Rows that differ in one cell, and rows that agree in the columns that describe a person.

    Those are the columns of many values that near rows share, as visits share age and height.
    """
    if len(copies.distinct) < FEWEST_DISTINCT:
        return
    yield copies.with_ties(*copies.retyped)
    cells = copies.matrix[:, copies.ranks.columns[copies.ranks.levels >= _PERSONAL_LEVELS]]
    own = cells[copies.distinct]
    nearest = cells[copies.distinct[copies.neighbours[0][:, 0]]]
    strangers = np.random.default_rng(0).permutation(own)
    shared = (own == nearest).mean(axis=0)
    by_chance = (own == strangers).mean(axis=0)
    personal = pd.DataFrame(cells[:, shared > _PERSONAL_FACTOR * by_chance + _PERSONAL_MARGIN])
    if personal.shape[1] > 1:
        yield connected(personal.groupby(list(personal)).ngroup().fillna(-1).to_numpy(dtype=int))


def _by_distance(copies: Copies, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Clusters set apart by a gap, and clusters within a radius, more and less strict."""
    if len(copies.distinct) < FEWEST_DISTINCT:
        return
    found, distances = copies.neighbours
    differs = labels[copies.distinct][found] != labels[copies.distinct, None]
    choices = [copies.before_gap(chance) for chance in _GAP_CHANCES]
    radii = np.quantile(distances[:, 0], _RADIUS_QUANTILES)
    choices += [distances <= radius for radius in (*radii, _WIDEST_RADIUS * radii[-1])]
    for close in choices:
        if close.any() and 2 * differs[close].mean() < differs[:, -1].mean():
            yield copies.with_ties(*copies.pairs(close))


def in_blocks(copies: Copies, labels: np.ndarray, known: np.ndarray, are_known: bool) -> np.ndarray:
    """If nearest rows still share labels, the smallest blocks of near rows that end it.

    A block may hold a few patients. That only makes the estimate a little more cautious. Where
    look-alikes ``are_known`` to be common, half the evidence is enough.
    """
    if len(copies.distinct) < _FEWEST_BLOCKS * _BLOCK_SIZES[0]:
        return known
    advantage, error = _advantage(copies, labels, known)
    needed = max(_LEAST_ADVANTAGE, _ADVANTAGE_ERRORS * error)
    if are_known:
        needed /= 2
    if advantage < needed or _is_plain_signal(copies, labels, known):
        return known
    for size in (size for size in _BLOCK_SIZES if size * _FEWEST_BLOCKS <= 2 * len(known)):
        if advantage < max(_SETTLED_ADVANTAGE, error):
            break
        known = _joined_up_to(size, copies, known)
        advantage, error = _advantage(copies, labels, known)
    return known


def _advantage(copies: Copies, labels: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """How much more often the nearest row of another group has a row's label than the next few.

    With its standard error. Nearest rows come in pairs, so two rows count as one.
    """
    rows = copies.distinct
    others = rows[copies.neighbours[0]]
    is_outside = groups[others] != groups[rows, None]
    place = np.where(is_outside, is_outside.cumsum(axis=1) - 1, -1)
    agrees = labels[others] == labels[rows, None]
    is_next = (place >= _NEXT_FEW.start) & (place < _NEXT_FEW.stop)
    has_both = is_next.any(axis=1)
    if not has_both.any():
        return 0, 0
    nearest = (agrees & (place == 0)).sum(axis=1)[has_both]
    leads = nearest - (agrees & is_next).sum(axis=1)[has_both] / is_next.sum(axis=1)[has_both]
    return float(leads.mean()), float(leads.std() / np.sqrt(len(leads) / 2))


def _is_plain_signal(copies: Copies, labels: np.ndarray, known: np.ndarray) -> bool:
    """Whether a linear model, tested on whole blocks, does as well as each row's nearest.

    A strong signal also favours the nearest row. But then remembering that row gains nothing.
    """
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis  # Seldom needed.

    rows = copies.distinct
    points, own = copies.ranks.points[rows], labels[rows]
    folds = _joined_up_to(_BLOCK_SIZES[1], copies, known)[rows] % _FOLDS
    predicted = np.empty_like(own)
    for fold in np.unique(folds):
        is_held_out = folds == fold
        classes = np.unique(own[~is_held_out])
        if len(classes) < 2:
            return False
        evenly = np.full(len(classes), 1 / len(classes))
        model = LinearDiscriminantAnalysis("lsqr", shrinkage="auto", priors=evenly)
        with ignoring(UserWarning):  # Of a class with one row.
            model.fit(points[~is_held_out], own[~is_held_out])
        predicted[is_held_out] = model.predict(points[is_held_out])
    others = rows[copies.neighbours[0]]
    first_outside = (known[others] != known[rows, None]).argmax(axis=1)
    nearest = labels[others[np.arange(len(rows)), first_outside]]
    lead = (predicted == own).astype(int) - (nearest == own)
    return bool(pd.Series(lead).groupby(own).mean().mean() >= 0)  # Each class counts alike.


def _joined_up_to(size: int, copies: Copies, groups: np.ndarray) -> np.ndarray:
    """Single linkage, from the closest pair on, that makes no group of more than ``size`` rows."""
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import, and seldom needed.

    found, distances = (each[:, :_LINKS] for each in copies.neighbours)
    own = groups[copies.distinct]
    pairs = np.column_stack([own.repeat(found.shape[1]), own[found.ravel()]])
    rows = np.bincount(groups)
    blocks = DisjointSet(range(len(rows)))
    for first, second in pairs[np.argsort(distances.ravel(), kind="stable")].tolist():
        together = rows[blocks[first]] + rows[blocks[second]]
        if together <= size and blocks.merge(first, second):
            rows[blocks[first]] = together
    return connected(np.array([blocks[group] for group in groups.tolist()]))
