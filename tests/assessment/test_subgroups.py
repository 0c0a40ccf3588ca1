import numpy as np
from scipy.special import expit

from automed.assessment.subgroups import unequal
from automed.outcomes.base import HeldOut
from automed.outcomes.classes import Classes


def scored(labels, scores, patients):
    risks = expit(scores)
    predictions = Classes.numbered(2).predictions(labels, np.c_[1 - risks, risks], 0.5)
    return HeldOut(
        Classes([0, 1]), np.arange(len(labels)), np.ones(len(labels), int), patients, predictions
    )


def test_equal_subgroups_seldom_differ_although_patients_have_several_rows():
    random, labels, patients = np.random.default_rng(0), np.arange(90) // 45, np.arange(90) // 3
    found = [
        unequal(
            {
                name: scored(labels, labels + random.normal(size=30)[patients], patients + 30 * at)
                for at, name in enumerate("ab")
            }
        )[0]
        for _ in range(100)
    ]
    assert 0.01 <= np.mean(np.array(found) < 0.05) <= 0.09


def test_a_subgroup_with_few_cases_is_not_tested():
    labels, rows = np.arange(40) % 2, np.arange(40)
    few = scored(1 * (rows < 4), rows / 40, 40 + rows)
    assert unequal({"a": scored(labels, rows / 40, rows), "b": few}) == (None, {})
