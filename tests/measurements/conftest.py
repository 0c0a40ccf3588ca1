import numpy as np
import pandas as pd
import pytest

import automed

GRADES = ["none", "mild", "moderate", "severe"]


def simulate(rows=120, seed=0):
    """The best possible R² of egfr is 2/3. The grades follow the same score; the last is rare."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["marker", "size", "noise"])
    score = table["marker"] + table["size"] + random.normal(size=rows)
    grades = np.digitize(score, [-0.7, 0.7, np.sort(score)[-2]])
    return table.assign(egfr=(70 + 10 * score).round(1), severity=np.array(GRADES)[grades])


@pytest.fixture(scope="session")
def measured():
    return lambda *size: simulate(*size).drop(columns="severity")


@pytest.fixture(scope="session")
def graded():
    return lambda *size: simulate(*size).drop(columns="egfr")


@pytest.fixture(scope="module")
def search(tmp_path_factory, in_process):
    def run(table, **options):
        small = {"target": table.columns[3], "space": "quick", "trials": 3, "folds": 3}
        return automed.search(table, **small | options)

    with in_process(tmp_path_factory.mktemp("work")):
        yield run
