"""Whether rows are as alike as one patient's: those that share a value, or those of a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from automed.data.audit.copies import FEWEST_DISTINCT, Copies
from automed.data.audit.rows import Ranks, connected, first_of_each

FEWEST_PATIENTS = 10
_MOST_ROWS_A_PATIENT = 6  # Larger groups may be hospitals or diagnoses, and need more evidence.
_TOO_MANY_CATEGORIES = 50
_ENOUGH_PAIRS = 40  # With fewer, one patient's rows may show no likeness by chance.
_PROBES = 400
_CHANCE = 1e-5

_CLUSTER_CHANCE = 0.001
_LABELS_ALIKE = 3  # Labels must differ this many times less often inside clusters than outside.

_EVEN_CHANCE = 0.5  # Without repeated patients, labels differ as often inside as outside.
_LEAST_CHANCE = 1e-4  # A chance that is estimated as 0 would make one hit significant.
_SLIGHT_LIKENESS = 3  # Times as often as by chance, the nearest row has the same value.

# How far a share must be on the way from chance to 1. A code is never a feature, so taking it for
# the patient costs little. Grouping by a measurement would cost most.
CODE_LIKENESS = 0.1
FEATURE_LIKENESS = 0.25
MEASUREMENT_LIKENESS = 0.5
_CODE_LABELS = 0.5
_ONE_LABEL = 0.85  # Nearly every value has one label, as a patient has one diagnosis.

# Diagnoses have a few common values and many rare ones. Patients are more even.
_EVEN_SIZES = 0.4  # The effective number of groups, as a share of all groups.
_FEWEST_LARGE_GROUPS = 18  # Fewer large groups may be hospitals or kinds of tumour.
_FEW_ROWS = 4  # Groups so small that one label each cannot come from a real predictor.

_MOST_CLUSTERS_TESTED = 1000  # These two limit the time and memory of the distances.
_MOST_DISTANCES = 10**7
_PERSONAL_LEVELS = 10  # With fewer values, strangers share a cell too often.
_PERSONAL_FACTOR = 2  # Near rows share a personal cell this many times as often as strangers,
_PERSONAL_MARGIN = 0.1  # and more often again by this share, so that rare ties do not count.

# Clusters are tried from strict to loose, and the labels decide which is best.
_GAP_CHANCES = (0.02, 0.1, 0.3, 0.6)
_RADIUS_QUANTILES = [0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1]
_WIDEST_RADIUS = 1.1  # Times the largest distance to a nearest row, to reach a second visit.


@dataclass(frozen=True)
class Frequency:
    """How often something was ``seen``, and how often it would be by ``chance``."""

    seen: float = 0.0
    chance: float = 0.0
    trials: int = 0

    def exceeds_chance(self, by: float = 0.0) -> bool:
        """Whether it is significantly above chance, by at least ``by`` of the way to 1."""
        hits = round(self.seen * self.trials)
        chance = min(max(self.chance, _LEAST_CHANCE), 1)
        is_far = self.seen >= chance + by * (1 - chance)
        return bool(hits and is_far and bdtrc(hits - 1, self.trials, chance) < _CHANCE)


@dataclass(frozen=True)
class Sizes:
    """The sizes of a key's groups. ``effective`` is the effective number of groups."""

    distinct: int
    effective: float
    typical: float

    @classmethod
    def of(cls, key: np.ndarray) -> Self:
        sizes = np.unique(key[key >= 0], return_counts=True)[1].astype(float)
        typical = max(sizes @ sizes, 1) / max(sizes.sum(), 1)
        return cls(len(sizes), sizes.sum() / typical, typical)

    @property
    def are_many(self) -> bool:
        return self.effective > FEWEST_PATIENTS - 1 / 2  # It is not a whole number.

    @property
    def are_small(self) -> bool:
        return self.typical <= _MOST_ROWS_A_PATIENT


@dataclass(frozen=True)
class Resemblance:
    """Among rows that share their value with a row that is not yet known to be theirs.

    ``nearest`` is how often the nearest such row shares it, and ``labels`` how often two rows with
    one value have one label.
    """

    nearest: Frequency
    labels: Frequency
    sizes: Sizes

    @property
    def is_slight(self) -> bool:
        return (
            self.nearest.exceeds_chance()
            and self.nearest.seen > _SLIGHT_LIKENESS * self.nearest.chance
        )

    @property
    def shows_strangers(self) -> bool:
        is_alike = self.nearest.exceeds_chance() or self.labels.exceeds_chance()
        return self.labels.trials >= _ENOUGH_PAIRS and not is_alike

    def shows_patients(self, is_code: bool, at_least: float = FEATURE_LIKENESS) -> bool:
        """Whether the column names patients. A code is never a feature, so needs less evidence."""
        sizes = self.sizes
        one_label = self.labels.exceeds_chance(by=_ONE_LABEL)
        if not (sizes.are_small or one_label or sizes.effective >= _TOO_MANY_CATEGORIES):
            return False
        if is_code:
            is_alike = self.is_slight and self.nearest.exceeds_chance(by=CODE_LIKENESS)
            return is_alike or self.labels.exceeds_chance(by=_CODE_LABELS)
        if sizes.effective < _EVEN_SIZES * sizes.distinct or (
            not sizes.are_small and sizes.effective < _FEWEST_LARGE_GROUPS
        ):
            return False
        if one_label and sizes.are_small and (self.is_slight or sizes.typical < _FEW_ROWS):
            return True
        return self.is_slight and self.nearest.exceeds_chance(by=at_least)

    def __str__(self) -> str:
        if self.is_slight:
            shown = self.nearest
            what = "a row's nearest neighbour has the same value"
        else:
            shown = self.labels
            what = "two rows with the same value have the same label"
        return f"{what} in {shown.seen:.0%} of cases, and by chance in {shown.chance:.0%}"


def resemblance(
    key: np.ndarray,
    known: np.ndarray,
    ranks: Ranks,
    labels: np.ndarray,
    ordered: bool = False,
    column: int | None = None,
) -> Resemblance:
    """Measure a key beyond the ``known`` groups. ``column`` is its place among the features.

    Rows with nearly the same age are alike too. So for an ``ordered`` key, chance is what the next
    higher and lower values reach.
    """
    sizes = Sizes.of(key)
    if not sizes.are_many:
        return Resemblance(Frequency(), Frequency(), sizes)
    # One row stands for each known group and value, so that copies do not count as evidence.
    random = np.random.default_rng(0)
    rows = np.flatnonzero(key >= 0)
    rows = rows[np.unique(key[rows] * len(key) + known[rows], return_index=True)[1]]
    # The file's order is no evidence.
    rows = rows[np.lexsort((random.random(len(rows)), key[rows]))]
    same = np.diff(key[rows]) == 0
    agree = labels[rows][1:] == labels[rows][:-1]
    if len(np.unique(key[rows][1:][same])) < FEWEST_PATIENTS / 2:
        return Resemblance(Frequency(), Frequency(), sizes)
    chance = np.sum((np.bincount(labels[rows]) / len(rows)) ** 2)
    beside = ~same & (np.r_[same[1:], False] | np.r_[False, same[:-1]])
    if ordered:
        chance = max(chance, agree[beside].mean())
    label_share = Frequency(agree[same].mean(), chance, int(same.sum()))

    partnered = rows[np.r_[same, False] | np.r_[False, same]]
    probes = random.permutation(partnered)[:_PROBES]
    steps = key[ranks.nearest_outside(probes, known, column)] - key[probes]
    chance = np.mean(np.bincount(key[key >= 0])[key[probes]] - 1) / len(key)
    if ordered:
        chance = max(chance, np.mean(np.abs(steps) == 1) / 2)
    # Nearest neighbours come in pairs, so two probes are one piece of evidence.
    nearest = Frequency(np.mean(steps == 0), chance, len(probes) // 2)
    return Resemblance(nearest, label_share, sizes)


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
