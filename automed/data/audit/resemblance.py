"""Whether rows are as alike as one patient's: those that share a value, or those of a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from automed.data.audit.copies import Copies
from automed.data.audit.rows import Ranks, connected, first_of_each

FEWEST_PATIENTS = 10
_MOST_ROWS_A_PATIENT = 6  # Larger groups may be hospitals or diagnoses, and need more evidence.
_TOO_MANY_CATEGORIES = 50
_ENOUGH_PAIRS = 40  # With fewer, one patient's rows may show no likeness by chance.
_PROBES = 400
_CHANCE = 1e-5

_CLUSTER_CHANCE = 0.001
_LABELS_ALIKE = 3  # Labels must differ this many times less often inside clusters than outside.


@dataclass(frozen=True)
class Frequency:
    """How often something was ``seen``, and how often it would be by ``chance``."""

    seen: float = 0.0
    chance: float = 0.0
    trials: int = 0

    def exceeds_chance(self, by: float = 0.0) -> bool:
        """Whether it is significantly above chance, by at least ``by`` of the way to 1."""
        hits, chance = round(self.seen * self.trials), min(max(self.chance, 1e-4), 1)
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
        return self.effective > FEWEST_PATIENTS - 0.5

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
        return self.nearest.exceeds_chance() and self.nearest.seen > 3 * self.nearest.chance

    @property
    def shows_strangers(self) -> bool:
        is_alike = self.nearest.exceeds_chance() or self.labels.exceeds_chance()
        return self.labels.trials >= _ENOUGH_PAIRS and not is_alike

    def shows_patients(self, is_code: bool, at_least: float = 0.25) -> bool:
        """Whether the column names patients. A code is never a feature, so needs less evidence."""
        sizes, one_label = self.sizes, self.labels.exceeds_chance(by=0.85)
        if not (sizes.are_small or one_label or sizes.effective >= _TOO_MANY_CATEGORIES):
            return False
        if is_code:
            is_alike = self.is_slight and self.nearest.exceeds_chance(by=0.1)
            return is_alike or self.labels.exceeds_chance(by=0.5)
        # Diagnoses have a few common values and many rare ones. Patients are more even.
        if sizes.effective < 0.4 * sizes.distinct or (not sizes.are_small and sizes.effective < 18):
            return False
        if one_label and sizes.are_small and (self.is_slight or sizes.typical < 4):
            return True
        return self.is_slight and self.nearest.exceeds_chance(by=at_least)

    def __str__(self) -> str:
        shown, what = (
            (self.nearest, "a row's nearest neighbour has the same value")
            if self.is_slight
            else (self.labels, "two rows with the same value have the same label")
        )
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
    rows = rows[
        np.lexsort((random.random(len(rows)), key[rows]))
    ]  # The file's order is no evidence.
    same, agree = np.diff(key[rows]) == 0, labels[rows][1:] == labels[rows][:-1]
    if len(np.unique(key[rows][1:][same])) < FEWEST_PATIENTS / 2:
        return Resemblance(Frequency(), Frequency(), sizes)
    chance = np.sum((np.bincount(labels[rows]) / len(rows)) ** 2)
    beside = ~same & (np.r_[same[1:], False] | np.r_[False, same[:-1]])
    chance = max(chance, agree[beside].mean()) if ordered else chance
    label_share = Frequency(agree[same].mean(), chance, int(same.sum()))

    partnered = rows[np.r_[same, False] | np.r_[False, same]]
    probes = random.permutation(partnered)[:_PROBES]
    steps = key[ranks.nearest_outside(probes, known, column)] - key[probes]
    chance = np.mean(np.bincount(key[key >= 0])[key[probes]] - 1) / len(key)
    chance = max(chance, np.mean(np.abs(steps) == 1) / 2) if ordered else chance
    # Nearest neighbours come in pairs, so two probes are one piece of evidence.
    nearest = Frequency(np.mean(steps == 0), chance, len(probes) // 2)
    return Resemblance(nearest, label_share, sizes)


def look_alikes(copies: Copies, labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The ``known`` groups, joined with clusters of close rows.

    Clusters count if, over the whole table, labels are far more alike inside them than just
    outside. That is what would leak across a split.
    """
    for clusterings in ([copies.ties], _by_equal_cells(copies), _by_distance(copies, labels)):
        best, most = known, 0.0
        for clusters in clusterings:
            is_small = np.bincount(clusters)[clusters] <= copies.largest
            firsts = np.where(is_small, first_of_each(clusters), np.arange(len(known)))
            rows, joined = np.flatnonzero(known[firsts] != known), connected(known, firsts)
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
    chosen = np.random.default_rng(0).permutation(one_each)[: min(1000, 10**7 // len(labels))]
    outsiders = ranks.nearest_outside(rows[chosen], clusters)
    inside, outside = differs[chosen].sum(), np.sum(labels[rows[chosen]] != labels[outsiders])
    if not outside or bdtr(inside, inside + outside, 0.5) > _CLUSTER_CHANCE:
        return 0
    return float(len(rows) * outside / len(chosen) - _LABELS_ALIKE * differs.sum())


def _by_equal_cells(copies: Copies) -> Iterator[np.ndarray]:
    """Rows that differ in one cell, and rows that agree in the columns that describe a person.

    Those are the columns of many values that near rows share, as visits share age and height.
    """
    if len(copies.distinct) < 10:
        return
    yield copies.with_ties(*copies.retyped)
    cells = copies.matrix[:, copies.ranks.columns[copies.ranks.levels >= 10]]
    own, nearest = cells[copies.distinct], cells[copies.distinct[copies.neighbours[0][:, 0]]]
    strangers = np.random.default_rng(0).permutation(own)
    shared, by_chance = (own == nearest).mean(axis=0), (own == strangers).mean(axis=0)
    personal = pd.DataFrame(cells[:, shared > 2 * by_chance + 0.1])
    if personal.shape[1] > 1:
        yield connected(personal.groupby(list(personal)).ngroup().fillna(-1).to_numpy(dtype=int))


def _by_distance(copies: Copies, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Clusters set apart by a gap, and clusters within a radius, more and less strict."""
    if len(copies.distinct) < 10:
        return
    found, distances = copies.neighbours
    differs = labels[copies.distinct][found] != labels[copies.distinct, None]
    choices = [copies.before_gap(chance) for chance in (0.02, 0.1, 0.3, 0.6)]
    radii = np.quantile(distances[:, 0], [0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1])
    choices += [distances <= radius for radius in (*radii, 1.1 * radii[-1])]
    for close in choices:
        if close.any() and 2 * differs[close].mean() < differs[:, -1].mean():
            yield copies.with_ties(*copies.pairs(close))
