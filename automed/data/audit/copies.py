"""Finding rows and images that are copies of each other, and not just alike by chance."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from automed.data.audit.rows import (
    Ranks,
    connected,
    first_of_each,
    linked,
    neighbours,
    numeric_codes,
)
from automed.data.extracted import DIGEST, SIGNATURE

_CHANCE = 0.05  # A tie this likely, anywhere in the table, is no evidence of a copy.
_NEAR_CHANCE = 0.001  # Stricter, since near matches arise by chance more easily than exact ones.
_LARGEST_CLUSTER = 30
_MOST_DIMENSIONS = 20  # A cap on the estimated dimension, which is too high for real data.
_MOST_COLUMNS_TO_RETYPE = 60  # A wider row with one changed cell is found as a near neighbour.
_MOST_DECIMALS = 3  # A row with finer rounding is found as a near neighbour.

SIGNATURE_BITS = 512
# As shares of a signature's bits. Copies differ in up to about 0.15, and other images in over 0.35.
_FURTHEST_COPY, _ALWAYS_A_COPY = 0.2, 0.04
_FEWEST_TO_ADAPT = 10  # Fewer images cannot show how alike a cohort's different images are.
_MOST_COMPARED_IN_FULL = 1500
_SORTS, _NEIGHBOURS = 200, 3
_SORTED_BITS = 32

Pairs = tuple[np.ndarray, np.ndarray]

FEWEST_DISTINCT = 10  # Fewer different rows cannot show how far apart strangers lie.
_ROWS_A_CLUSTER = 10  # One patient's rows are at most a tenth of the table.
_LEAST_GAP = 1e-9  # Avoids a division by zero where all neighbours are equally far.
_HASH_WEIGHTS = 2**62  # As large as fits, so that different rows' sums seldom agree.
_UNRELATED_PAIRS = 2000  # Drawn at random, to see how far apart different images are.
_UNRELATED_QUANTILE = 0.25  # A low one, which a cohort's few copies still do not reach.


class Copies:
    """Finds copies among the rows of a feature table. Each result is a key (see ``rows``)."""

    def __init__(self, features: pd.DataFrame) -> None:
        self.matrix, self.is_text = numeric_codes(features)
        self.ranks = Ranks.of(self.matrix)
        self.ties = _equal_rows(self.matrix)
        self.distinct = np.unique(self.ties, return_index=True)[1]
        self.largest = min(_LARGEST_CLUSTER, max(len(self.ties) // _ROWS_A_CLUSTER, 2))

    @cached_property
    def exact(self) -> np.ndarray:
        """Equal rows whose values are too rare for that to be chance."""
        tied = np.flatnonzero(np.bincount(self.ties)[self.ties] > 1)
        rare = tied[self.ranks.log_chance(tied, tied) < np.log(_CHANCE)]
        key = np.full(len(self.ties), -1)
        key[rare] = self.ties[rare]
        return key

    @cached_property
    def proven(self) -> np.ndarray:
        """Exact copies, and those that were rounded or retyped."""
        if len(self.distinct) < FEWEST_DISTINCT:
            return connected(self.exact)
        tight = self.before_gap(_NEAR_CHANCE / len(self.distinct), _MOST_DIMENSIONS)
        pairs = np.hstack([self.pairs(tight), self.retyped])
        near = self.with_ties(*pairs[:, self._is_rare(pairs)])
        return connected(self.exact, near, *self._rounded())

    def _is_rare(self, pairs: np.ndarray) -> np.ndarray:
        """Which pairs are too close for chance.

        With correlated columns, unrelated rows are also closer than chance predicts. So a pair is
        compared with the next nearest row too.
        """
        clusters = self.with_ties(*pairs)
        others = self.distinct[self.neighbours[0][self.ties[pairs[0]]]]
        is_outside = clusters[others] != clusters[pairs[0], None]
        next_rows = others[np.arange(len(others)), is_outside.argmax(axis=1)]
        usual = self.ranks.log_chance(pairs[0], next_rows).clip(max=0) * is_outside.any(axis=1)
        return self.ranks.log_chance(*pairs) < np.log(_NEAR_CHANCE) + usual

    def _rounded(self) -> Iterator[np.ndarray]:
        """Rows that equal a rounded version of another row."""
        for decimals in range(_MOST_DECIMALS + 1):
            with np.errstate(over="ignore"):
                coarse = self.matrix[:, self.ranks.columns].round(decimals)
            is_rounded = ~(np.abs(coarse - self.matrix[:, self.ranks.columns]) > 0).any(axis=1)
            if is_rounded.any() and not is_rounded.all():
                ties = _equal_rows(coarse)
                both = np.intersect1d(ties[is_rounded], ties[~is_rounded])
                if len(rows := np.flatnonzero(np.isin(ties, both))):
                    rare = rows[Ranks.of(coarse).log_chance(rows, rows) < np.log(_NEAR_CHANCE)]
                    yield np.where(np.isin(ties, ties[rare]), ties, -1)

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        count = min(self.largest + 1, len(self.distinct) - 1)
        return neighbours(self.ranks.points[self.distinct], count)

    @cached_property
    def _gaps(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Each row's widest gap between neighbours and its place, and the rows' dimension."""
        gaps = np.diff(np.log(self.neighbours[1]), axis=1)
        typical = np.median(gaps * np.arange(1, gaps.shape[1] + 1))
        dimensions = min(np.log(2) / max(typical, _LEAST_GAP), len(self.ranks.columns))
        return gaps.max(axis=1), gaps.argmax(axis=1), dimensions

    def before_gap(self, chance: float, most_dimensions: float = np.inf) -> np.ndarray:
        """Which neighbours come before a gap that is less likely than ``chance``.

        Among independent points in m dimensions, the ratio r of one neighbour's distance to the
        next one's has a chance of at most r to the power m (Facco et al., Sci Rep 7:12140, 2017).
        """
        widest, place, dimensions = self._gaps
        is_unlikely = min(dimensions, most_dimensions) * widest > -np.log(chance)
        return np.arange(self.neighbours[0].shape[1]) <= np.where(is_unlikely, place, -1)[:, None]

    def pairs(self, close: np.ndarray) -> np.ndarray:
        """The pairs of rows that are ``close`` neighbours of each other, with shape (2, pairs)."""
        rows = np.nonzero(close)[0]
        others = self.neighbours[0][close]
        mutual = np.isin(rows * len(close) + others, others * len(close) + rows) & (rows < others)
        return self.distinct[np.array([rows[mutual], others[mutual]])]

    @cached_property
    def retyped(self) -> np.ndarray:
        """The rows that differ in one cell."""
        pairs = [np.empty((2, 0), dtype=int)]
        if self.matrix.shape[1] <= _MOST_COLUMNS_TO_RETYPE:
            cells = self.ranks.below + len(self.ties) * self.ranks.up_to.astype(np.int64)
            weights = np.random.default_rng(0).integers(_HASH_WEIGHTS, size=cells.shape[1])
            hashes = cells[self.distinct] * weights  # They wrap around, as a hash should.
            for others in (hashes.sum(axis=1, keepdims=True) - hashes).T:
                firsts = first_of_each(others)
                later = np.flatnonzero(firsts != np.arange(len(firsts)))
                pairs.append(self.distinct[np.array([firsts[later], later])])
        return np.hstack(pairs)

    def with_ties(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Groups that join each pair, and all rows that equal either of its rows."""
        paired = np.isin(self.ties, self.ties[np.r_[first, second]])
        return connected(linked(len(paired), first, second), np.where(paired, self.ties, -1))


def _equal_rows(matrix: np.ndarray) -> np.ndarray:
    plain = np.where(np.isnan(matrix), np.inf, matrix + 0.0)  # One NaN, one zero.
    return pd.factorize(np.array([hash(row.tobytes()) for row in plain]))[0]


def image_groups(table: pd.DataFrame) -> np.ndarray:
    """Group the rows whose images are copies of one another.

    Parameters
    ----------
    table : DataFrame
        Rows from ``automed extract``. Only the digest and signature columns are read, and either
        may be absent or have gaps. To compare two cohorts, give their rows together.

    Returns
    -------
    ndarray of int
        Each row's group, counted from 0, or -1 if no other row shows its image.
    """
    columns = table.reindex(columns=[DIGEST, SIGNATURE]).astype("str")
    is_signature = columns[SIGNATURE].str.fullmatch(f"s[0-9a-f]{{{SIGNATURE_BITS // 4}}}")
    digests, _ = pd.factorize(columns[DIGEST])
    codes, signatures = pd.factorize(columns[SIGNATURE].where(is_signature))
    # One graph holds the rows, then the distinct signatures, then the distinct digests.
    rows = np.arange(len(table))
    first_digest = len(table) + len(signatures)
    links = [
        (rows[codes >= 0], len(table) + codes[codes >= 0]),
        (rows[digests >= 0], first_digest + digests[digests >= 0]),
        *((len(table) + a, len(table) + b) for a, b in _close_pairs(signatures)),
    ]
    ends = np.hstack(links)
    nodes = first_digest + len(table)
    graph = coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), (nodes, nodes))
    groups = connected_components(graph, directed=False)[1][: len(table)]
    return pd.factorize(np.where(np.bincount(groups)[groups] > 1, groups, np.nan))[0]


def _close_pairs(signatures: pd.Index) -> Iterator[Pairs]:
    packed = np.frombuffer(bytes.fromhex("".join(text[1:] for text in signatures)), np.uint8)
    packed = packed.reshape(len(signatures), SIGNATURE_BITS // 8)
    words = packed.view(np.uint64)
    random = np.random.default_rng(0)

    def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.bitwise_count(words.take(a, 0) ^ words.take(b, 0)).sum(axis=1) / SIGNATURE_BITS

    limit = _FURTHEST_COPY
    if len(words) >= _FEWEST_TO_ADAPT:
        # Where all images look alike, such as slices aligned to an atlas, a copy must be closer.
        a, b = random.integers(len(words), size=(2, _UNRELATED_PAIRS))
        unrelated = np.quantile(distances(a[a != b], b[a != b]), _UNRELATED_QUANTILE)
        limit = np.clip(unrelated / 2, _ALWAYS_A_COPY, _FURTHEST_COPY)
    for a, b in _candidates(packed, random):
        close = distances(a, b) <= limit
        yield a[close], b[close]


def _candidates(packed: np.ndarray, random: np.random.Generator) -> Iterator[Pairs]:
    """All pairs of a small cohort. Of a large one, the neighbours in many orders of some bits."""
    if len(packed) <= _MOST_COMPARED_IN_FULL:
        first, second = np.triu_indices(len(packed), 1)
        yield first, second
        return
    by_byte = np.ascontiguousarray(packed.T)
    for _ in range(_SORTS):
        chosen = by_byte[random.choice(len(by_byte), _SORTED_BITS // 8, replace=False)]
        order = np.argsort(np.ascontiguousarray(chosen.T).view(">u4").ravel().astype(np.uint32))
        for step in range(1, _NEIGHBOURS + 1):
            yield order[:-step], order[step:]
