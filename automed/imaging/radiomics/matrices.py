"""The texture matrices of the IBSI standard, for any number of dimensions.

The region is padded with level 0 and flattened. A neighbour is then a fixed step away, so one loop
serves images and volumes and needs no bounds checks.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numba import njit

from automed.imaging.radiomics.arithmetic import discretised


@dataclass(frozen=True, eq=False)
class Levels:
    """A region's grey levels, 1 to ``count``, with 0 outside it."""

    flat: np.ndarray
    steps: np.ndarray  # One for each direction. In 2D: 0, 45, 90 and 135 degrees, anticlockwise.
    count: int
    longest_side: int

    @classmethod
    def of(cls, levels: np.ndarray, count: int) -> Self:
        padded = np.zeros(np.add(levels.shape, 2), dtype=np.int16)
        padded[(slice(1, -1),) * levels.ndim] = levels
        neighbours = np.array(list(product((-1, 0, 1), repeat=levels.ndim)))
        steps = neighbours @ padded.strides // padded.itemsize
        return cls(padded.ravel(), steps[steps > 0], count, max(levels.shape))

    @classmethod
    def binned(cls, image: np.ndarray, count: int, mask: np.ndarray | None = None) -> Self:
        if mask is None:
            return cls.of(discretised(image, count), count)
        levels = np.zeros(image.shape, dtype=np.int16)
        levels[mask] = discretised(image[mask], count)
        return cls.of(levels, count)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.flat))

    def histogram(self) -> np.ndarray:
        """The share of each level."""
        return np.bincount(self.flat, minlength=self.count + 1)[1:] / self.size

    def cooccurrences(self) -> np.ndarray:
        """Symmetric counts of neighbouring pairs: direction, level, level."""
        pairs = np.zeros((len(self.steps), self.count + 1, self.count + 1), dtype=np.int64)
        _count_pairs(self.flat, self.steps, pairs)
        return pairs[:, 1:, 1:] + pairs[:, 1:, 1:].transpose(0, 2, 1)

    def runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts of runs by direction, level and length, and the lengths."""
        counts = np.zeros((len(self.steps), self.count + 1, self.longest_side + 1), dtype=np.int64)
        _count_runs(self.flat, self.steps, counts)
        lengths = np.flatnonzero(counts.any(axis=(0, 1)))
        return counts[:, 1:, lengths], lengths

    def zones(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts of connected zones by level and size, and the sizes."""
        levels, sizes, stack = np.empty((3, self.size), dtype=np.int32)
        found = _find_zones(self.flat.copy(), self._around, levels, sizes, stack)
        distinct, column = np.unique(sizes[:found], return_inverse=True)
        cells = (levels[:found] - 1) * len(distinct) + column
        counts = np.bincount(cells, minlength=self.count * len(distinct))
        return counts.reshape(self.count, -1), distinct

    def neighbourhoods(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Counts by level and number of equal neighbours (NGLDM), then by level the pixels that
        have a neighbour and their summed distance from their neighbours' mean (NGTDM)."""
        dependence = np.zeros((self.count + 1, len(self._around) + 1), dtype=np.int64)
        pixels, distances = np.zeros((2, self.count + 1))
        _compare_neighbours(self.flat, self._around, dependence, pixels, distances)
        return dependence[1:], pixels[1:], distances[1:]

    @property
    def _around(self) -> np.ndarray:
        return np.concatenate([self.steps, -self.steps])


@njit(cache=True)
def _count_pairs(flat: np.ndarray, steps: np.ndarray, pairs: np.ndarray) -> None:
    for at in range(len(flat)):
        level = flat[at]
        if level:
            for direction in range(len(steps)):
                pairs[direction, level, flat[at + steps[direction]]] += 1


@njit(cache=True)
def _count_runs(flat: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> None:
    for direction in range(len(steps)):
        step = steps[direction]
        for at in range(len(flat)):
            level = flat[at]
            if level and flat[at - step] != level:
                length = 1
                while flat[at + length * step] == level:
                    length += 1
                counts[direction, level, length] += 1


@njit(cache=True)
def _find_zones(
    unseen: np.ndarray, around: np.ndarray, levels: np.ndarray, sizes: np.ndarray, stack: np.ndarray
) -> int:
    found = 0
    for start in range(len(unseen)):
        level = unseen[start]
        if level:
            unseen[start], stack[0] = 0, start
            visited, size = 0, 1
            while visited < size:
                for step in around:
                    at = stack[visited] + step
                    if unseen[at] == level:
                        unseen[at], stack[size] = 0, at
                        size += 1
                visited += 1
            levels[found], sizes[found] = level, size
            found += 1
    return found


@njit(cache=True)
def _compare_neighbours(
    flat: np.ndarray,
    around: np.ndarray,
    dependence: np.ndarray,
    pixels: np.ndarray,
    distances: np.ndarray,
) -> None:
    for at in range(len(flat)):
        level = flat[at]
        if level:
            equal = inside = total = 0
            for step in around:
                other = flat[at + step]
                equal += other == level
                inside += other > 0
                total += other
            dependence[level, equal] += 1
            if inside:
                pixels[level] += 1
                distances[level] += abs(level - total / inside)
