from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

from automed.assessment.scoring import by_repeat
from automed.facts.estimates import WINNER
from automed.outcomes.base import HeldOut
from automed.outcomes.classes import Classes, by_patient, class_predictions, confusion


def simulated(size):
    random, rows = np.random.default_rng(0), np.arange(size)
    scores = random.normal(0, 1.5, size)
    labels, risks = 1 * (random.random(size) < expit(scores)), expit(scores)
    return HeldOut(
        Classes([0, 1]),
        rows,
        1 + rows % 3,
        rows,
        class_predictions(labels, np.c_[1 - risks, risks], 0.4),
    )


@pytest.mark.parametrize(
    ("curve", "score"),
    [("roc", roc_auc_score), ("precision_recall", average_precision_score)],
)
def test_the_area_under_a_curve_is_the_folds_mean_score(curve, score):
    held = simulated(300)
    folds = [held.predictions.take(held.folds == fold) for fold in (1, 2, 3)]
    expected = np.mean([score(fold.labels, fold.predicted[:, 1]) for fold in folds])
    (drawn,) = getattr(held.outcome.facts({WINNER: held}), curve)
    assert np.trapezoid(drawn.y, drawn.x) == pytest.approx(expected, abs=0.003)


def test_repeats_count_a_row_once_and_come_apart_again():
    held = simulated(90)
    twice = HeldOut.join([held, replace(held, folds=held.folds + 3)])
    expected = confusion_matrix(held.predictions.labels, held.predictions.predicted_classes)
    np.testing.assert_allclose(confusion(twice), expected)
    flipped = replace(held.predictions, predicted=held.predictions.predicted[:, ::-1])
    opposite = HeldOut.join([held, replace(held, folds=held.folds + 3, predictions=flipped)])
    repeats = by_repeat(opposite, np.stack([held.folds - 1] * 2))
    auc = held.measure("roc_auc")[0]
    assert [each["roc_auc"] for each in repeats] == pytest.approx([auc, 1 - auc])


def test_one_positive_row_makes_a_patient_positive():
    risks = np.array([0.9, 0.1, 0.2, 0.3, 0.1])
    predictions = class_predictions(np.array([1, 0, 0, 0, 0]), np.c_[1 - risks, risks], 0.5)
    held = HeldOut(
        Classes([0, 1]), np.arange(5), np.ones(5, int), np.array([7, 7, 7, 9, 9]), predictions
    )
    patients = by_patient(held).predictions
    assert patients.labels.tolist() == patients.predicted_classes.tolist() == [1, 0]
    assert patients.predicted[:, 1] == pytest.approx([0.4, 0.2])
