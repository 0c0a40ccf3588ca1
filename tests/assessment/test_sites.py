import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from automed.assessment.scoring import site_effect
from automed.data.dataset import Dataset
from automed.facts.estimates import WINNER
from automed.outcomes.base import HeldOut
from automed.outcomes.class_models import from_shares
from automed.outcomes.classes import Classes
from automed.outcomes.estimation import estimate
from automed.statistics.splits import assign_folds


def cross_validated(labels, sites, risks):
    rows = np.arange(len(labels))
    data = Dataset("t", pd.DataFrame(index=rows), labels, Classes([0, 1]), rows, rows, sites)
    folds = assign_folds(labels, rows, 5, 0, data.compared_sites)
    risks, held = from_shares(risks[:, None]), [rows[folds == fold] for fold in range(5)]
    parts = [data.held_out(at, risks[at], 0.5, fold) for fold, at in enumerate(held, 1)]
    return data, HeldOut.join(parts)


def test_the_auc_is_the_weighted_mean_of_scikit_learns_in_each_site_and_fold():
    random = np.random.default_rng(0)
    sites = random.choice(list("abcd"), 300, p=[0.6, 0.3, 0.07, 0.03])
    labels = random.integers(2, size=300)
    risks = (random.integers(6, size=300) + labels) / 7  # Full of ties.
    _, held = cross_validated(labels, sites, risks)
    table = pd.DataFrame({"y": labels, "risk": risks, "site": sites}).iloc[held.rows]
    sets = [each for _, each in table.groupby(["site", held.folds]) if each["y"].nunique() == 2]
    expected = np.average(
        [roc_auc_score(each["y"], each["risk"]) for each in sets],
        weights=[each["y"].sum() * (1 - each["y"].mean()) for each in sets],
    )
    assert held.measure("roc_auc")[0] == pytest.approx(expected)
    (roc,) = held.outcome.facts({WINNER: held}).roc
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(expected, abs=0.005)


def test_sites_of_four_patients_all_count():
    sites, labels = np.arange(200) // 4, np.tile([0, 0, 1, 1], 50)
    _, held = cross_validated(labels, sites, np.where(sites < 40, labels, 1 - labels) / 2)
    assert held.measure("roc_auc")[0] == pytest.approx(0.8)
    assert np.bincount(held.folds)[1:].tolist() == [40] * 5


def test_a_model_that_only_knows_the_site_is_at_chance_within_sites():
    random, sites = np.random.default_rng(0), np.arange(400) % 2
    labels = 1 * (random.random(400) < 0.15 + 0.7 * sites)
    data, held = cross_validated(labels, sites, (sites + random.random(400)) / 2)
    within, effect = estimate(held)["roc_auc"], site_effect(data, held)
    assert within.low < 0.5 < within.high < effect.pooled.low
    assert effect.site_alone.value == pytest.approx(roc_auc_score(labels, sites), abs=0.01)
    counts = pd.crosstab(held.folds, 2 * sites[held.rows] + labels[held.rows])
    assert (counts.max() - counts.min()).max() <= 1


def test_a_class_that_one_small_site_holds_still_reaches_every_fold():
    sites = np.r_[np.zeros(11, int), np.ones(50, int)]
    labels = 1 * (np.arange(61) < 5)
    folds = assign_folds(labels, np.arange(61), 5, 0, sites)
    assert sorted(folds[labels == 1]) == [0, 1, 2, 3, 4]
