"""Whether the rows that share a value are as alike as one patient's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtrc

from automed.data.audit.rows import Ranks

FEWEST_PATIENTS = 10
_MOST_ROWS_A_PATIENT = 6  # Larger groups may be hospitals or diagnoses, and need more evidence.
_TOO_MANY_CATEGORIES = 50
_ENOUGH_PAIRS = 40  # With fewer, one patient's rows may show no likeness by chance.
_PROBES = 400
_CHANCE = 1e-5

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
