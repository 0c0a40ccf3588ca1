"""A diagnosis as an outcome: two or more classes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import logit

from automed.errors import InputError
from automed.facts.estimates import COMPARATOR, OWN, VIEW, WINNER, Estimate, Label, split_key
from automed.facts.formulas import Formula, Term
from automed.facts.performance import Curve, OutcomeFacts
from automed.options import TableOptions
from automed.outcomes.base import HeldOut, LinearForm, Outcome, Regression
from automed.outcomes.class_metrics import METRICS, scored_classes
from automed.outcomes.class_models import (
    LOG_ODDS,
    Calibration,
    Classifier,
    Logistic,
    OddsUpdate,
    from_shares,
)
from automed.outcomes.class_wording import ClassWording
from automed.outcomes.estimation import estimate
from automed.outcomes.labels import check_count, clearly_positive, label_keys
from automed.outcomes.metric import Metric, Pooling, Predictions, calibration_metrics
from automed.outcomes.threshold import ThresholdRule
from automed.statistics.calibration import Events
from automed.statistics.columns import category_means, centred_ranks
from automed.statistics.discrimination import mean_precision_recall, mean_roc
from automed.statistics.regression import FLAT, LogRatios, logistic_ratios, sample_size_for_classes
from automed.statistics.splits import equal_shares, patients_per_class, second_largest
from automed.tables.cells import as_text, spelling_key, tally, usual_spellings
from automed.tables.names import listing

_COLUMNS_AT_ONCE = 1000


def _events_of(predictions: Predictions, label: int = 1) -> Events:
    labels = predictions.labels
    return Events(labels == label, predictions.predicted[:, label], np.ones(len(labels)))


_OF_TWO_CLASSES = METRICS | calibration_metrics(_events_of)


@dataclass(frozen=True)
class Classes(ClassWording, Outcome):
    """The classes in order. With two, the positive one is last.

    A label is a position in ``names``, and a prediction has a probability for each class.
    ``guessed`` says that nothing showed which of two classes is the positive one.
    """

    keys: list[str] | None = field(default=None, compare=False)
    guessed: bool = field(default=False, compare=False)

    kind = "classes"
    headline = "roc_auc"
    baseline = {"scaler": "standard", "classifier": "logistic", "logistic.max_iter": 1000}
    scale = LOG_ODDS
    estimator_class = "automed.model.estimators:FittedClassifier"
    predicts_categories = True

    @classmethod
    def learn(cls, table: pd.DataFrame, target: str, options: TableOptions, source: str) -> Self:
        column = table[target]
        counts = tally(label_keys(column))
        spelling = usual_spellings(as_text(column))
        check_count([spelling[key] for key in counts], target, source)
        are_numbers = all(re.fullmatch(r"[-+]?\d+([.,]0+)?", spelling[key]) for key in counts)
        names: dict[str, Label]
        if are_numbers:
            names = {key: int(re.split("[.,]", key)[0]) for key in counts}
            keys = sorted(counts, key=names.__getitem__)
        else:
            names = {key: spelling[key] for key in counts}
            keys = sorted(counts)

        positive = clearly_positive(keys)
        if options.positive is not None:
            positive = spelling_key(options.positive.strip())
            if positive not in keys or len(keys) > 2:
                raise InputError(
                    f"--positive {options.positive} must be one of two classes, but column "
                    f"'{target}' of {source} holds {listing((names[key] for key in keys), 10)}."
                )
        guessed = positive is None and len(keys) == 2
        if guessed and are_numbers:
            positive = keys[-1]  # Codes usually rise with disease.
        elif guessed:
            positive = min(reversed(keys), key=counts.__getitem__)  # Disease is usually the rarer.
        keys.sort(key=lambda key: key == positive)
        return cls([names[key] for key in keys], keys, guessed)

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls(list(range(count)))

    def parse(self, table: pd.DataFrame, target: str, source: str) -> np.ndarray:
        column = table[target]
        keys = self.keys or [spelling_key(str(name)) for name in self.names]
        known = pa.array(keys, pa.large_string())
        labels = pc.index_in(label_keys(column), known).fill_null(-1).to_numpy().astype(np.int64)
        if (labels < 0).any():
            row = int(np.argmax(labels < 0))
            raise InputError(
                f"{source}, row {column.index[row]}: the label '{column.iloc[row]}' is not among "
                f"the training classes ({listing(self.names, 10)}). Use the same labels in both."
            )
        return labels

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    @property
    def positive(self) -> Label | None:
        if self.is_binary:
            return self.names[1]
        return None

    @property
    def is_guessed(self) -> bool:
        return self.guessed

    def count_scarce(self, labels: np.ndarray, groups: np.ndarray) -> int:
        return int(patients_per_class(labels, groups).min())

    def count_comparable(self, labels: np.ndarray, groups: np.ndarray) -> int:
        return second_largest(patients_per_class(labels, groups))

    def sample_size(
        self, labels: np.ndarray, groups: np.ndarray, parameters: int, nagelkerke: float
    ) -> int:
        patients = patients_per_class(labels, groups)
        return sample_size_for_classes(parameters, patients / patients.sum(), nagelkerke)

    @classmethod
    def selection_target(cls, labels: np.ndarray) -> np.ndarray:
        from sklearn.utils.multiclass import check_classification_targets  # Slow to import.

        check_classification_targets(labels)
        classes, positions = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y holds only one class; selecting features needs two or more.")
        return positions

    def strengths_alone(self, X: np.ndarray, is_text: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Every column's AUC, from its ranks. Of several classes, the best against the rest."""
        classes = np.unique(labels)
        if len(classes) == 2:
            classes = classes[1:]
        areas = np.zeros(X.shape[1])
        for start in range(0, X.shape[1], _COLUMNS_AT_ONCE):
            block = slice(start, start + _COLUMNS_AT_ONCE)
            ranks = centred_ranks(X[:, block])
            for is_case in labels == classes[:, None]:
                for at in np.flatnonzero(is_text[block]):  # Categories go in order of their risk.
                    ranks[:, [at]] = centred_ranks(
                        category_means(X[:, start + at], is_case)[:, None]
                    )
                own = 0.5 + np.abs(ranks[is_case].mean(axis=0)) / max(np.sum(~is_case), 1)
                areas[block] = np.maximum(areas[block], own)
        return areas

    def fit_learner(
        self, model: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> Classifier:
        return Classifier.fit(model, X, labels, len(self.names), weights)

    def calibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> Calibration:
        return Calibration.fit(predicted, labels)

    def recalibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray, with_slope: bool
    ) -> OddsUpdate:
        return OddsUpdate.fit(predicted, labels, with_slope)

    def prior(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(self.names)) / len(labels)

    def check_threshold(self, rule: ThresholdRule) -> None:
        if not self.is_binary:
            super().check_threshold(rule)

    def threshold(self, rule: ThresholdRule, predictions: Predictions) -> float | None:
        return rule.choose(predictions.predicted, predictions.labels)

    def thresholded(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, 1]

    def classify(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        """The positive class at the threshold or above. Without one, the most likely class."""
        if threshold is None:
            return predicted.argmax(axis=1)
        return super().classify(predicted, threshold)

    @property
    def metrics(self) -> dict[str, Metric]:
        if self.is_binary:
            return _OF_TWO_CLASSES
        return METRICS  # Errors of calibration would cancel in the mean over classes.

    @property
    def key_metrics(self) -> tuple[str, ...]:
        return "roc_auc", "sensitivity", "specificity", "ppv", "npv"

    @property
    def board_metrics(self) -> tuple[str, ...]:
        return "roc_auc", "accuracy"

    @property
    def trial_metrics(self) -> tuple[str, ...]:
        return "roc_auc", "accuracy", "brier"

    @property
    def compared_metrics(self) -> tuple[str, ...]:
        return "roc_auc", "accuracy", "sensitivity", "specificity", "brier"

    @property
    def balance_metrics(self) -> tuple[str, ...]:
        if self.is_binary:
            return "sensitivity", "specificity", "calibration_ratio", "brier"
        return "balanced_accuracy", "accuracy", "brier"

    def events(self, predictions: Predictions) -> dict[str, Events]:
        scored = scored_classes(predictions)
        return {str(self.names[label]): _events_of(predictions, label) for label in scored}

    def facts(self, models: Mapping[str, HeldOut]) -> OutcomeFacts:
        winner = models[WINNER]
        facts = OutcomeFacts(confusion=confusion(winner))
        if self.is_binary:
            drawn = [
                WINNER,
                *(key for key in models if split_key(key)[0] in (VIEW, COMPARATOR, OWN)),
            ]
            facts.roc = [_roc(key, models[key]) for key in drawn]
            facts.precision_recall = [_precision_recall(winner)]
            facts.prevalence = float(np.mean(winner.labels == 1))
        else:
            classes = range(len(self.names))
            facts.by_category = [estimate(against_the_rest(winner, label)) for label in classes]
            facts.roc = [_roc(WINNER, winner, label) for label in classes]
            facts.precision_recall = [_precision_recall(winner, label) for label in classes]
        return facts

    def per_patient(self, held_out: HeldOut) -> Estimate:
        return estimate(by_patient(held_out))

    @property
    def reading_names(self) -> list[str]:
        return [str(name) for name in self.names]

    @property
    def takes_ranked_readings(self) -> bool:
        return self.is_binary

    @property
    def takes_cut_off(self) -> bool:
        return self.is_binary

    def from_readings(self, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        return from_shares(ranks)

    def decision_rows(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        if self.is_binary:
            return {"sensitivity": labels == 1, "specificity": labels == 0}
        return {"accuracy": np.ones(len(labels), dtype=bool)}

    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": np.array(self.names)[labels]}

    def prediction_columns(
        self, predicted: np.ndarray, predicted_classes: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The positive class's probability, or every class's if there are more than two."""
        if self.is_binary:
            columns = {"probability": predicted[:, 1]}
        else:
            columns = {f"probability_{n}": predicted[:, at] for at, n in enumerate(self.names)}
        return columns | {"class": np.array(self.names)[predicted_classes]}

    def answers(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        return np.array(self.names)[self.classify(predicted, threshold)]

    def scores(self, predicted: np.ndarray) -> np.ndarray:
        """The log-odds of the positive class or, with more classes, of each against the rest."""
        return logit(self.page_scores(predicted).clip(1e-15, 1 - 1e-15))

    def page_scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, self.first_scored :]

    def linear_form(self, learner: Classifier, calibration: Calibration) -> LinearForm:
        if not learner.seen.all():
            raise InputError("A class is missing from a fold, so there is no formula. Merge it.")
        offsets = calibration.offsets
        if self.is_binary:
            offsets = np.diff(offsets)
        return LinearForm(
            calibration.slope * learner.model.coef_.T,
            calibration.slope * learner.model.intercept_ + offsets,
            Logistic(len(self.names)),
        )

    def formula(self, terms: list[Term], form: LinearForm, threshold: float | None) -> Formula:
        return Formula(
            classes=self.reading_names[self.first_scored :],
            intercepts=form.intercepts.tolist(),
            terms=terms,
            threshold=threshold,
        )

    def regressions(
        self, terms: np.ndarray, coefficients: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[Regression]:
        """Each later class against the first."""
        if not self.is_binary:
            coefficients = coefficients[1:] - coefficients[0]
        regressions = []
        for label, own in enumerate(coefficients, 1):
            rows = np.isin(labels, (0, label))
            refitted = logistic_ratios(terms[rows], labels[rows] == label, groups[rows])
            title = f"{self.names[label]} against {self.names[0]}"
            regressions.append(Regression(title, own, refitted))
        return regressions

    def plain_ratios(
        self, terms: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[LogRatios]:
        """Each later class against the first."""
        pairs = ((label, np.isin(labels, (0, label))) for label in range(1, len(self.names)))
        return [
            logistic_ratios(terms[rows], labels[rows] == label, groups[rows], prior_sd=FLAT)
            for label, rows in pairs
        ]


def class_predictions(
    labels: np.ndarray, probabilities: np.ndarray, threshold: float | None = None
) -> Predictions:
    """For callers that have the classes' positions but not their names."""
    return Classes.numbered(probabilities.shape[1]).predictions(labels, probabilities, threshold)


def confusion(held_out: HeldOut) -> np.ndarray:
    """Rows by true and predicted class. A row held out several times still counts once in all."""
    n_classes = len(held_out.outcome.names)
    counts = np.zeros((n_classes, n_classes))
    cells = held_out.labels, held_out.predictions.predicted_classes
    np.add.at(counts, cells, equal_shares(held_out.rows))
    return counts


def _roc(model: str, held_out: HeldOut, category: int | None = None) -> Curve:
    """The mean curve over the folds and any sites, so that its area is the reported AUC."""
    events = _events_of(held_out.predictions, 1 if category is None else category)
    x, y = mean_roc(
        events.is_case,
        events.risks,
        events.censoring_weights,
        held_out.ranked_sets,
        held_out.is_within_sites,
    )
    return Curve(model=model, metric="roc_auc", x=x, y=y, category=category)


def _precision_recall(held_out: HeldOut, category: int | None = None) -> Curve:
    events = _events_of(held_out.predictions, 1 if category is None else category)
    x, y = mean_precision_recall(events.is_case, events.risks, held_out.folds)
    return Curve(model=WINNER, metric="average_precision", x=x, y=y, category=category)


def against_the_rest(held_out: HeldOut, label: int) -> HeldOut:
    rows = held_out.predictions
    predictions = Predictions(
        (rows.labels == label).astype(int),
        from_shares(rows.predicted[:, [label]]),
        (rows.predicted_classes == label).astype(int),
        rows.sites,
    )
    return replace(
        held_out, outcome=Classes.numbered(2), predictions=predictions, final_classes=None
    )


def by_patient(held_out: HeldOut) -> HeldOut:
    """A row for each patient, with their mean risk.

    With two classes, one positive row makes a patient's label or prediction positive. With more,
    the label is their most common class, and the prediction is the most likely class.
    """
    pairs = np.column_stack([held_out.folds, held_out.groups])
    kept, first, patient = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    rows = held_out.predictions
    n_classes = rows.predicted.shape[1]

    def mean(values: np.ndarray) -> np.ndarray:
        sums = np.column_stack([np.bincount(patient, column) for column in values.T])
        return sums / np.bincount(patient)[:, None]

    def any_positive(classes: np.ndarray) -> np.ndarray:
        return (np.bincount(patient, classes) > 0).astype(int)

    risks = mean(rows.predicted)
    if n_classes == 2:
        labels = any_positive(rows.labels)
        predicted_classes = any_positive(rows.predicted_classes)
    else:
        labels = mean(np.eye(n_classes)[rows.labels]).argmax(axis=1)
        predicted_classes = risks.argmax(axis=1)
    final_classes = held_out.final_classes
    if final_classes is not None:
        final_classes = any_positive(final_classes)
    folds, patients = kept.T
    predictions = Predictions(labels, risks, predicted_classes, rows.take(first).sites)
    return HeldOut(
        held_out.outcome, patients, folds, patients, predictions, held_out.inflation, final_classes
    )


def patient_level(held_out: HeldOut) -> Estimate:
    """Metrics in which every patient counts once, as in pathology studies.

    Accuracy is the mean of each patient's share of correct images. Ranking metrics, such as the
    AUC, use each patient's mean risk.

    References
    ----------
    Spanhol et al., "A dataset for breast cancer histopathological image classification", IEEE Trans
    Biomed Eng 63:1455-1462, 2016.
    """
    estimates = estimate(by_patient(held_out))
    counted = estimate(held_out, shares=equal_shares(held_out.groups))
    for name, metric in held_out.outcome.metrics.items():
        if metric.pooling is Pooling.ROWS:
            estimates[name] = counted[name]
    return estimates
