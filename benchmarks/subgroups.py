"""How often the test of subgroups gives p < 0.05, on synthetic scores of a fixed model.

python -m benchmarks.subgroups [COHORTS]
"""

import sys

import numpy as np
from scipy.special import expit, ndtri

from automed.assessment.subgroups import unequal
from automed.outcomes.base import HeldOut
from automed.outcomes.classes import Classes

# Each subgroup's patients, share of cases and true AUC.
DESIGNS = {
    "equal, 2 x 30": [(30, 0.4, 0.75)] * 2,
    "equal, 30 and 200": [(30, 0.3, 0.85), (200, 0.5, 0.85)],
    "equal, 4 x 50": [(50, 0.3, 0.8)] * 4,
    "equal and high, 40 and 150": [(40, 0.4, 0.96), (150, 0.4, 0.96)],
    "equal, 2 x 200": [(200, 0.3, 0.75)] * 2,
    "0.70 and 0.85, 2 x 200": [(200, 0.4, 0.7), (200, 0.4, 0.85)],
}


def subgroup(random: np.random.Generator, at: int, size: int, share: float, auc: float) -> HeldOut:
    labels, rows = 1 * (random.random(size) < share), 1000 * at + np.arange(size)
    risks = expit(random.normal(size=size) + np.sqrt(2) * ndtri(auc) * labels)
    predictions = Classes.numbered(2).predictions(labels, np.c_[1 - risks, risks], 0.5)
    return HeldOut(Classes([0, 1]), rows, np.ones(size, dtype=int), rows, predictions)


def rejections(design: list[tuple[int, float, float]], cohorts: int) -> float:
    random = np.random.default_rng(0)
    found = [
        unequal({str(at): subgroup(random, at, *each) for at, each in enumerate(design)})[0]
        for _ in range(cohorts)
    ]
    return float(np.mean([p < 0.05 for p in found if p is not None]))


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        print(f"{name:30}{rejections(design, int([*sys.argv, 500][1])):.1%}")
