"""The texture matrices of the IBSI standard, for any number of dimensions.

In the compiled loops, ``flat`` holds the grey levels of a padded box, with 0 outside the region,
and ``places`` the region's positions in it; ``spans`` has the start and stop of each unbroken part
of a row. A neighbour is a fixed step away, so one loop serves images and volumes.

Indices are unsigned, or Numba would test each for a negative value, and the loops avoid branches,
which a noisy texture would make the processor guess wrongly.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from automed.compiled import compiled
from automed.imaging.radiomics.intensity import discretised

index: Any = np.uint64
uint16: Any = np.uint16
uint32: Any = np.uint32
_CHUNK = 2048  # Positions whose working arrays stay in the fastest cache.

Tally = tuple[np.ndarray, np.ndarray]  # Counts by level and size, and the sizes that occur.


@compiled()
def count_predecessors(
    flat: np.ndarray,
    spans: np.ndarray,
    steps: np.ndarray,
    codes: np.ndarray,
    cells: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count pairs and runs at once, by direction, level and what comes before a voxel.

    With n levels, a code up to n is the level of a different predecessor, and n + k says that k
    equal voxels come before. A span's ``cells`` are found first, many at a time, and then counted.
    """
    top = uint16(counts.shape[1] - 1)
    width = uint32(counts.shape[2])
    for direction in range(len(steps)):
        step = index(steps[direction])
        table = counts[direction].ravel()
        for span in range(len(spans)):
            start = index(spans[span, 0])
            length = index(spans[span, 1]) - start
            if step == 1:  # Along the span, each code needs the last one.
                code = uint16(0)
                for at in range(start, start + length):
                    level, before = flat[at], flat[at - step]
                    same = uint16(-(level == before))
                    code = uint16(before ^ ((before ^ uint16(max(code, top) + 1)) & same))
                    table[uint32(uint32(level) * width + code)] += 1
                continue
            for at in range(length):
                level, before = flat[start + at], flat[start + at - step]
                longer = uint16(max(codes[start + at - step], top) + 1)
                code = longer if level == before else before
                codes[start + at] = code
                cells[at] = uint32(uint32(level) * width + code)
            for at in range(length):
                table[cells[at]] += 1


@compiled()
def compare_neighbours(
    flat: np.ndarray,
    places: np.ndarray,
    steps: np.ndarray,
    scratch: np.ndarray,
    links: np.ndarray,
    dependence: np.ndarray,
    differences: np.ndarray,
) -> None:
    """Compare each voxel with all its neighbours.

    ``links`` gets a bit for each earlier neighbour of the same level. ``dependence`` counts voxels
    by level and number of equal neighbours. ``differences`` sums, by level and number of
    neighbours in the region, that number times the distance from their mean.
    """
    number = 0
    while number < len(places):
        start = index(places[number])
        length = index(min(_CHUNK, places[-1] + 1 - places[number]))
        for at in range(index(4 * _CHUNK)):
            scratch[at] = 0
        for direction in range(len(steps)):
            step = index(steps[direction])
            bit = uint16(1 << direction)
            for at in range(length):
                level = flat[start + at]
                before = flat[start + at - step]
                after = flat[start + at + step]
                scratch[at] |= bit if before == level else uint16(0)
                scratch[at + index(_CHUNK)] += uint16(before == level) + uint16(after == level)
                scratch[at + index(2 * _CHUNK)] += uint16(before > 0) + uint16(after > 0)
                scratch[at + index(3 * _CHUNK)] += before + after
        while number < len(places) and index(places[index(number)]) < start + length:
            at = index(places[index(number)]) - start
            level = flat[start + at]
            inside = scratch[at + index(2 * _CHUNK)]
            links[index(number)] = scratch[at]
            dependence[level, scratch[at + index(_CHUNK)]] += 1
            total = np.int64(scratch[at + index(3 * _CHUNK)])
            differences[level, inside, 0] += 1
            differences[level, inside, 1] += abs(np.int64(level) * np.int64(inside) - total)
            number += 1


def neighbour_scratch() -> np.ndarray:
    return np.empty(4 * _CHUNK, dtype=np.uint16)


@compiled()
def join_zones(
    places: np.ndarray, links: np.ndarray, ways: np.ndarray, parents: np.ndarray, forks: np.ndarray
) -> None:
    """Union-find: point each voxel at an earlier voxel of its zone, or the first at itself.

    ``ways[links]`` holds the steps back to one voxel of each separate group of equal neighbours,
    and then zeros. Most voxels have one group or none, and the others are joined afterwards.
    """
    waiting = index(0)
    for number in range(len(places)):
        at = index(places[number])
        way = links[number]
        parents[at] = at
        parents[at] = parents[at - index(ways[way, 0])]
        forks[waiting] = number
        waiting += index(ways[way, 1] > 0)
    for fork in range(waiting):
        at = index(places[forks[fork]])
        way = links[forks[fork]]
        first = _root(parents, at)
        group = 1
        while ways[way, group]:
            other = _root(parents, at - index(ways[way, group]))
            parents[max(first, other)] = min(first, other)
            first = min(first, other)
            group += 1


@compiled(inline="always")
def _root(parents: np.ndarray, at: int) -> int:
    root = parents[parents[parents[at]]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    parents[at] = root
    return root


@compiled()
def measure_zones(
    flat: np.ndarray, places: np.ndarray, depths: np.ndarray, parents: np.ndarray, zones: np.ndarray
) -> int:
    """Fill a row of level, size and least depth for each zone, and return their number."""
    found = uint32(0)
    for number in range(len(places)):
        at = index(places[number])
        parent = index(parents[at])
        zones[found, 0] = flat[at]
        zones[found, 1] = 0
        zones[found, 2] = depths[at]
        parents[at] = found
        zone = parents[parent]  # An earlier voxel already holds the number of its zone.
        parents[at] = zone
        found = uint32(found + (parent == at))
        zones[zone, 1] += 1
        zones[zone, 2] = min(zones[zone, 2], depths[at])
    return found


@compiled()
def edge_depths(spans: np.ndarray, step: int, depths: np.ndarray) -> None:
    """Lower each depth to one more than that of the voxel a step before it."""
    for span in range(len(spans)):
        start = index(spans[span, 0])
        before = index(spans[span, 0] - step)
        for at in range(index(spans[span, 1]) - start):
            depths[start + at] = min(depths[start + at], uint16(depths[before + at] + 1))


@compiled()
def row_depths(spans: np.ndarray, depths: np.ndarray) -> None:
    """The steps to the nearer end of each span."""
    for span in range(len(spans)):
        start, stop = index(spans[span, 0]), index(spans[span, 1])
        for at in range(start, stop):
            depths[at] = min(uint16(at - start + index(1)), uint16(stop - at))


class Lattice:
    """Where a region's voxels lie in its box, which is padded by one and flattened.

    All filtered images of a region share it. ``outline`` is the region before resegmentation, to
    whose edge depths are measured.
    """

    def __init__(self, mask: np.ndarray, outline: "Lattice | None" = None) -> None:
        self.padded = np.zeros([side + 2 for side in mask.shape], dtype=bool)
        self.padded[(slice(1, -1),) * mask.ndim] = mask
        flat = self.padded.ravel()
        self._outline = outline
        self.spans = np.flatnonzero(flat[1:] != flat[:-1]).reshape(-1, 2) + 1
        self.lengths = self.spans[:, 1] - self.spans[:, 0]
        self.size = int(self.lengths.sum())
        # One for each direction. In 2D: 0, 45, 90 and 135 degrees, anticlockwise.
        self.steps = _directions(mask.ndim) @ self.padded.strides

    @cached_property
    def places(self) -> np.ndarray:
        return np.flatnonzero(self.padded).astype(np.uint32)

    @cached_property
    def middles(self) -> np.ndarray:
        """The middle of each span, by axis, as an index into the box."""
        middles = np.array(np.unravel_index(self.spans[:, 0], self.padded.shape)) - 1.0
        middles[-1] += (self.lengths - 1) / 2
        return middles

    @cached_property
    def depths(self) -> np.ndarray:
        """At each position, the steps along the axes that lead out of the region."""
        forwards = (self._outline or self).spans
        backwards = forwards[::-1].copy()
        depths = np.zeros(self.padded.size, dtype=np.uint16)
        row_depths(forwards, depths)
        for step in self.padded.strides[:-1]:
            edge_depths(forwards, step, depths)
            edge_depths(backwards, -step, depths)
        return depths

    @cached_property
    def ways(self) -> np.ndarray:
        return np.append(self.steps, 0).astype(np.uint32).take(_groups(self.padded.ndim))


@dataclass(frozen=True, eq=False)
class Levels:
    """A region's grey levels, 1 to ``count``, with 0 outside it."""

    lattice: Lattice
    flat: np.ndarray
    count: int

    @classmethod
    def on(cls, lattice: Lattice, levels: np.ndarray, count: int) -> Self:
        """From the level of each of the lattice's voxels."""
        flat = np.zeros(lattice.padded.size, dtype=np.uint16)
        flat[lattice.padded.ravel()] = levels.astype(np.uint16, copy=False)
        return cls(lattice, flat, count)

    @classmethod
    def of(cls, levels: np.ndarray, count: int) -> Self:
        return cls.on(Lattice(levels > 0), levels[levels > 0], count)

    @classmethod
    def binned(cls, image: np.ndarray, count: int, mask: np.ndarray | None = None) -> Self:
        if mask is None:
            return cls.on(
                Lattice(np.ones(image.shape, bool)), discretised(image, count).ravel(), count
            )
        return cls.on(Lattice(mask), discretised(image[mask], count), count)

    @property
    def size(self) -> int:
        return self.lattice.size

    def counts(self) -> np.ndarray:
        """The voxels of each level."""
        return self._predecessors[0].sum(axis=1, dtype=np.int64)

    def histogram(self) -> np.ndarray:
        """The share of each level."""
        return self.counts() / self.size

    def cooccurrences(self) -> np.ndarray:
        """Symmetric counts of neighbouring pairs: direction, level, level."""
        pairs = self._predecessors[:, :, 1 : self.count + 1].astype(np.int64)
        diagonal = np.arange(self.count)
        pairs[:, diagonal, diagonal] = self._continued.sum(axis=2)
        return pairs + pairs.transpose(0, 2, 1)

    def runs(self) -> Tally:
        """Counts of runs by direction, level and length, and the lengths."""
        started = self.counts() - self._continued.sum(axis=2)
        at_least = np.concatenate([started[:, :, None], self._continued], axis=2)
        at_least[:, :, :-1] -= self._continued
        present = np.flatnonzero(at_least.any(axis=(0, 1)))
        return at_least[:, :, present], present + 1

    def zones(self) -> Tally:
        """Counts of connected zones by level and size."""
        return self._tallied(self._zones[:, 1])

    def zone_depths(self) -> Tally:
        """Counts of connected zones by level and distance from the region's edge."""
        return self._tallied(self._zones[:, 2])

    def neighbourhoods(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Counts by level and number of equal neighbours (NGLDM), then by level the voxels that
        have a neighbour and their summed distance from their neighbours' mean (NGTDM)."""
        _, dependence, differences = self._neighbours
        voxels = differences[1:, 1:, 0]
        scaled = differences[1:, 1:, 1]
        return dependence[1:], voxels.sum(axis=1), scaled @ (1 / np.arange(1, dependence.shape[1]))

    @cached_property
    def _predecessors(self) -> np.ndarray:
        lattice = self.lattice
        codes = self.count + max(lattice.padded.shape)
        counts = np.zeros((len(lattice.steps), self.count + 1, codes), dtype=np.uint32)
        scratch = np.empty_like(self.flat), np.empty(lattice.padded.shape[-1], dtype=np.uint32)
        count_predecessors(self.flat, lattice.spans, lattice.steps, *scratch, counts)
        return counts[:, 1:]

    @cached_property
    def _continued(self) -> np.ndarray:
        """Counts by direction and level of the runs that are at least 2, 3, ... voxels long."""
        counts = self._predecessors[:, :, self.count + 1 :]
        return counts[:, :, : np.count_nonzero(counts.max(axis=(0, 1)))].astype(np.int64)

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lattice = self.lattice
        shape = self.count + 1, 2 * len(lattice.steps) + 1
        filled = (
            np.empty(self.size, dtype=np.uint16),
            np.zeros(shape, dtype=np.int64),
            np.zeros((*shape, 2), dtype=np.int64),
        )
        scratch = neighbour_scratch()
        compare_neighbours(self.flat, lattice.places, lattice.steps, scratch, *filled)
        return filled

    @cached_property
    def _zones(self) -> np.ndarray:
        lattice = self.lattice
        parents = np.empty(len(self.flat), dtype=np.uint32)
        zones = np.empty((self.size + 1, 3), dtype=np.uint32)
        links = self._neighbours[0]
        join_zones(lattice.places, links, lattice.ways, parents, zones.ravel())
        found = measure_zones(self.flat, lattice.places, lattice.depths, parents, zones)
        return zones[:found]

    def _tallied(self, sizes: np.ndarray) -> Tally:
        sizes = sizes.astype(np.intp)
        occurs = np.zeros(sizes.max() + 1, dtype=bool)
        occurs[sizes] = True
        distinct = np.flatnonzero(occurs)
        column = np.empty(len(occurs), dtype=np.intp)
        column[distinct] = np.arange(len(distinct))
        cells = self._zones[:, 0] * np.intp(len(distinct)) + column.take(sizes)
        counts = np.bincount(cells, minlength=(self.count + 1) * len(distinct))
        return counts.reshape(self.count + 1, -1)[1:], distinct


@cache
def _directions(dimensions: int) -> np.ndarray:
    """One of each opposite pair of neighbours."""
    return np.array(list(product((-1, 0, 1), repeat=dimensions)))[3**dimensions // 2 + 1 :]


@cache
def _groups(dimensions: int) -> np.ndarray:
    """For each set of earlier neighbours, as bits: one of each group that touch, and then -1."""
    directions = _directions(dimensions)
    count = len(directions)
    touching = np.abs(directions[:, None] - directions).max(axis=2) <= 1
    chosen = (np.arange(2**count) >> np.arange(count)[:, None] & 1).astype(bool)
    group = np.where(chosen, np.arange(count)[:, None], count).astype(np.int8)
    for one in [*range(count)] * 4:
        group[one] = np.where(chosen[one], group[touching[one]].min(axis=0), count)
    leaders = np.where(group == np.arange(count)[:, None], group, count)
    first = np.sort(np.pad(leaders, ((0, 1), (0, 0)), constant_values=count).T, axis=1)[:, :6]
    return np.where(first < count, first, -1).astype(np.intp)
