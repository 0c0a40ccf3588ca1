import numpy as np
import pytest
from sklearn import metrics as reference

from automed.outcomes.class_metrics import METRICS
from automed.outcomes.classes import class_predictions
from automed.statistics.intervals import patient_weights


def by_class(score, labels, columns, weights):
    classes = [1] if columns.shape[1] == 2 else range(columns.shape[1])
    return np.mean([score(labels == c, columns[:, c], sample_weight=weights) for c in classes])


def of_negatives(score):
    return lambda truth, called, **options: score(~truth, ~called, **options)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_equal_scikit_learns(n_classes, weighted):
    random = np.random.default_rng(0)
    labels = random.integers(n_classes, size=200)
    counts = random.integers(1, 5, size=(200, n_classes)) + 2 * np.eye(n_classes)[labels]
    probabilities = counts / counts.sum(axis=1, keepdims=True)  # Full of ties.
    predictions = class_predictions(labels, probabilities)
    called = np.eye(n_classes, dtype=bool)[predictions.predicted_classes]
    w = random.exponential(size=200) if weighted else np.ones(200)
    expected = {
        "roc_auc": by_class(reference.roc_auc_score, labels, probabilities, w),
        "average_precision": by_class(reference.average_precision_score, labels, probabilities, w),
        "brier": by_class(reference.brier_score_loss, labels, probabilities, w),
        "sensitivity": by_class(reference.recall_score, labels, called, w),
        "specificity": by_class(of_negatives(reference.recall_score), labels, called, w),
        "ppv": by_class(reference.precision_score, labels, called, w),
        "npv": by_class(of_negatives(reference.precision_score), labels, called, w),
        "f1": by_class(reference.f1_score, labels, called, w),
        "accuracy": reference.accuracy_score(
            labels, predictions.predicted_classes, sample_weight=w
        ),
        "balanced_accuracy": reference.balanced_accuracy_score(
            labels, predictions.predicted_classes, sample_weight=w
        ),
    }
    measured = {name: metric(predictions, w[None])[0] for name, metric in METRICS.items()}
    assert measured == pytest.approx(expected)


def test_a_patients_rows_share_one_bootstrap_weight():
    weights = patient_weights(np.array([7, 3, 7]), draws=5)
    assert (weights[:, 0] == weights[:, 2]).all()
    assert (weights[:, 0] != weights[:, 1]).all()
