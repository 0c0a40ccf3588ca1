"""How often a signature's intervals hold the true odds ratio, on synthetic cohorts.

python -m benchmarks.ratios [COHORTS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from automed.selection import ForwardSelector, LassoSelector
from automed.statistics.regression import logistic_ratios

SETTINGS = {  # Rows, columns, and the log odds ratios of the first columns.
    "150 x 500, no signal": (150, 500, []),
    "150 x 500, three signals": (150, 500, [1.0, 0.7, 0.5]),
    "400 x 30, three signals": (400, 30, [1.0, 0.7, 0.5]),
}


def coverage(rows, columns, effects, selector, random):
    """Of the selected columns, and of one forced column that has an effect of 0.5."""
    X, truth = random.normal(size=(rows, columns + 1)), np.zeros(columns + 1)
    truth[: 1 + len(effects)] = [0.5, *effects]
    labels = (random.random(rows) < expit(X @ truth)).astype(int)
    chosen = np.r_[0, 1 + selector.fit(X[:, 1:], labels).selected_]
    ratios = logistic_ratios(X[:, chosen], labels, np.arange(rows))

    def covered(candidates):
        limits = np.array([ratios.interval(unit, candidates) for unit in np.eye(len(chosen))])
        return (limits[:, 1] <= truth[chosen]) & (truth[chosen] <= limits[:, 2])

    plain, ours = covered(1), covered(columns)
    return {"ordinary": plain[1:].mean(), "automed": ours[1:].mean(), "forced": plain[0]}


def main(cohorts=200):
    results = {}
    for name, setting in SETTINGS.items():
        for selector in (LassoSelector(k=3), LassoSelector(k=10), ForwardSelector(k=10)):
            random = np.random.default_rng(0)
            runs = pd.DataFrame(coverage(*setting, selector, random) for _ in range(cohorts))
            results[name, f"{type(selector).__name__}, {selector.k}"] = runs.mean()
    print(pd.DataFrame(results).T.round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
