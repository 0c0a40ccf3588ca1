"""The skull paper's augmentation: each head is copied until the classes have its proportions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from automed.imaging.cranial.copies import paper_copy_features
from automed.imaging.cranial.head import load_head
from automed.imaging.rows import ManifestRow, row_faults
from automed.papers.paper import CopyCounts
from automed.tuning.problem import Problem


def rarer_class(labels: np.ndarray) -> int:
    """The class whose copies the paper thins. If both are equal in size, the positive one."""
    negatives, positives = np.bincount(labels)
    return int(positives <= negatives)


def copies_of_each(labels: np.ndarray, paper: CopyCounts, seed: int) -> np.ndarray:
    """How many copies each row gets, so that the classes end in the paper's proportions."""
    rare, counts = rarer_class(labels), np.zeros(len(labels), dtype=int)
    scale = np.sum(labels != rare) / paper.common
    for label, total in ((rare, paper.rare_rows), (1 - rare, paper.common_rows)):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(labels == label))
        np.add.at(counts, np.resize(rows, round(total * scale) - len(rows)), 1)
    return counts


def measure_copies(
    scan: ManifestRow, count: int, thinned: bool, seed: int
) -> list[dict[str, float]]:
    """The nine indices of each of a scan's copies."""
    random = np.random.default_rng([seed, scan.number])
    with row_faults():
        head = load_head(scan.image_input())
        return [paper_copy_features(head, random, thinned) for _ in range(count)]


def with_copies(
    problem: Problem, counts: np.ndarray, measured: Sequence[Sequence[float]] | None
) -> tuple[Problem, np.ndarray]:
    """The problem with the copies appended, and the index of each row's original.

    Without ``measured`` features, a copy is an exact duplicate.
    """
    originals = np.arange(len(counts))
    origins = np.concatenate([originals, np.repeat(originals, counts)])
    problem, X = replace(problem, samples=problem.samples.take(origins)), problem.samples.X
    if measured is not None:
        problem = problem.with_samples(X=np.vstack([X, measured]))
    return problem, origins
