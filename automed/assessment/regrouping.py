"""The same held-out predictions, seen by class, by patient or by repeat."""

from dataclasses import replace

import numpy as np

from automed.assessment.held_out import HeldOut
from automed.assessment.intervals import Estimate, estimate
from automed.metrics import Predictions
from automed.steps.links import from_shares


def against_the_rest(held_out: HeldOut, label: int) -> HeldOut:
    labels, probabilities, calls = vars(held_out.predictions).values()
    risks = from_shares(probabilities[:, [label]])
    return replace(
        held_out, predictions=Predictions(1 * (labels == label), risks, 1 * (calls == label))
    )


def by_patient(held_out: HeldOut) -> HeldOut:
    """A row for each patient, with their mean risk.

    Of two classes, one positive row makes a patient positive, in truth and in the call. Of more,
    they have their commonest class and are called the likeliest.
    """
    pairs = np.column_stack([held_out.folds, held_out.groups])
    kept, patient = np.unique(pairs, axis=0, return_inverse=True)
    labels, probabilities, calls = vars(held_out.predictions).values()
    classes = np.eye(probabilities.shape[1])

    def mean(values: np.ndarray) -> np.ndarray:
        sums = np.column_stack([np.bincount(patient, column) for column in values.T])
        return sums / np.bincount(patient)[:, None]

    risks, true, called = mean(probabilities), mean(classes[labels]), mean(classes[calls])
    if len(classes) == 2:
        predictions = Predictions(1 * (true[:, 1] > 0), risks, 1 * (called[:, 1] > 0))
    else:
        predictions = Predictions.of(true.argmax(axis=1), risks)
    return HeldOut(kept[:, 1], kept[:, 0], kept[:, 1], predictions)


def patient_shares(held_out: HeldOut) -> np.ndarray:
    return 1 / np.bincount(held_out.groups)[held_out.groups]


def patient_level(held_out: HeldOut) -> Estimate:
    """Every patient counts once, as in pathology studies: accuracy is the mean of their shares of
    right images. The metrics that rank use each patient's mean risk."""
    ranked = estimate(by_patient(held_out))
    counted = estimate(held_out, shares=patient_shares(held_out))
    return counted | {metric: ranked[metric] for metric in ("roc_auc", "average_precision")}


def by_repeat(held_out: HeldOut, folds: np.ndarray) -> list[HeldOut]:
    """``folds`` gives each row's fold for each repeat; fold numbers count on through them."""
    repeats = np.searchsorted(np.cumsum(folds.max(axis=1) + 1), held_out.folds)
    return [held_out.take(repeats == repeat) for repeat in range(len(folds))]
