import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from automed.data.dataset import Dataset
from automed.data.schema import Schema
from automed.outcomes.base import HeldOut
from automed.outcomes.class_models import from_shares
from automed.outcomes.classes import Classes, class_predictions
from automed.serving.generations import decide
from automed.serving.served_model import Novelty
from benchmarks.safeguards import false_alarms, promotions


def test_an_equal_model_mostly_takes_over_and_a_clearly_worse_one_does_not():
    equal, worse = (promotions(100, noise, runs=60) for noise in (0.33, 1.3))
    assert abs(equal["true_difference"]) < 0.005
    assert equal["accepted"] > 0.6
    assert worse["true_difference"] < -0.09
    assert worse["accepted"] < 0.05


@pytest.mark.parametrize(
    ("ill", "rows_each", "accepted"), [(10, 1, True), (9, 1, False), (9, 4, False)]
)
def test_it_takes_ten_patients_of_each_class_whatever_their_rows(ill, rows_each, accepted):
    groups = np.repeat(np.arange(40), rows_each)
    labels, rows = (groups < ill).astype(int), np.arange(len(groups))
    risks = from_shares(0.1 + 0.8 * labels[:, None])
    verdict = decide(
        HeldOut(Classes([0, 1]), rows, groups % 2, groups, class_predictions(labels, risks)),
        risks,
        [0, 1],
        0.2,
    )
    assert (verdict.accepted, verdict.patients["1"]) == (accepted, ill)


def test_folds_on_scales_of_their_own_do_not_count_against_a_candidate():
    rows = np.arange(100)
    labels, folds = rows % 2, rows % 5
    scores = labels + np.random.default_rng(0).normal(size=100)
    shifted = class_predictions(labels, from_shares(expit(scores + 3 * folds)[:, None]))
    verdict = decide(
        HeldOut(Classes([0, 1]), rows, folds, rows, shifted),
        from_shares(expit(scores)[:, None]),
        [0, 1],
        0.2,
    )
    assert verdict.auc == verdict.rival_auc
    assert verdict.accepted


@pytest.fixture(scope="module")
def data():
    """``width`` and ``height`` go together."""
    random, rows = np.random.default_rng(0), np.arange(400)
    size, labels = random.normal(size=400) + rows % 2, rows % 2
    features = pd.DataFrame(
        {name: size + random.normal(scale=0.1, size=400) for name in ("width", "height")}
        | {name: random.normal(size=400) for name in ("age", "unused")}
        | {"side": random.choice(["left", "right"], 400, p=[0.7, 0.3])}
    )
    return Dataset("made up", features, labels, Classes(["well", "ill"]), rows, rows)


def test_unlike_rows_are_flagged_and_few_others(data):
    usual = {"width": 0.5, "height": 0.5, "age": 0.0, "unused": 0.0, "side": "left"}
    changes = [{}, {"age": np.nan}, {"width": -2.0, "height": 3.0}, {"side": "both"}]
    rows = pd.DataFrame([usual | change for change in changes] + [{"age": 0.0, "side": "left"}])
    assert Novelty(Schema.learn(data.features), data).warnings(rows) == [
        "",
        "",
        "as a whole unlike the training cases",
        "a category not seen in training: side",
        "3 of its 5 values are missing",
    ]
    assert false_alarms(data) < 0.03
