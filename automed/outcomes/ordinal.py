"""A grade on an ordered scale, as an outcome of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.facts.estimates import FEWEST_TO_COMPARE, WINNER, Label
from automed.facts.formulas import GradeFormula, Term
from automed.facts.performance import Curve, OutcomeFacts
from automed.facts.signature import COMMON_ODDS_RATIOS
from automed.options import TableOptions
from automed.outcomes.base import HeldOut, LinearForm, Outcome, Regression
from automed.outcomes.classes import Classes, confusion
from automed.outcomes.metric import Metric, Predictions
from automed.outcomes.ordinal_metrics import at_least, ordinal_metrics
from automed.outcomes.ordinal_models import GradeRisks, GradeScorer
from automed.outcomes.ordinal_wording import OrdinalWording
from automed.outcomes.survival_models import LOG_HAZARDS
from automed.statistics.calibration import Events
from automed.statistics.columns import standardised
from automed.statistics.discrimination import mean_roc
from automed.statistics.grades import ridits
from automed.statistics.regression import FLAT, LogRatios, grade_ratios
from automed.statistics.splits import patients_per_class, second_largest
from automed.tables.cells import spelling_key
from automed.tables.levels import in_natural_order, looks_graded
from automed.tables.names import listing, rejoined

_ROWS_A_STRATUM = 20  # Rarer grades are joined with their neighbours, to balance the folds.


@dataclass(frozen=True)
class Ordinal(OrdinalWording, Outcome):
    """``names`` has the grades from the lowest, and labels are positions in it.

    A prediction has a score. Once calibrated, it also has each grade's probability. The predicted
    grade is the median of those.
    """

    kind = "ordinal"
    effects = COMMON_ODDS_RATIOS
    headline = "c_index"
    baseline = {"scaler": "standard", "classifier": "proportional_odds"}
    scale = LOG_HAZARDS
    estimator_class = "automed.model.estimators:FittedClassifier"

    @classmethod
    def is_asked_for(cls, options: TableOptions) -> bool:
        return bool(options.order) or super().is_asked_for(options)

    @classmethod
    def learn(cls, table: pd.DataFrame, target: str, options: TableOptions, source: str) -> Self:
        """Without ``--order``, the grades must show their order, by numbers or by words."""
        if options.positive is not None:
            raise InputError("Grades have no --positive class. Leave it out.")
        found = {
            spelling_key(str(n)): n for n in Classes.learn(table, target, options, source).names
        }
        holds = f"Column '{target}' of {source} holds {listing(found.values(), 12)}"
        texts = [str(name) for name in found.values()]
        if not (options.order or looks_graded(texts, with_gaps=True)):
            raise InputError(f"{holds}. List them from the lowest: --order {','.join(texts)}.")
        order = rejoined(options.order, texts) or in_natural_order(texts)
        keys = [spelling_key(grade) for grade in order]
        if lacking := [name for key, name in found.items() if key not in keys]:
            raise InputError(
                f"{holds}, but --order lacks {listing(lacking)}. Add each in its place, or leave "
                f'its rows out with --missing "{target}={lacking[0]}".'
            )
        if len(set(keys)) < max(len(keys), 3):
            raise InputError("--order needs three or more grades, each once. Two are classes.")
        names: list[Label] = [found.get(key, grade) for key, grade in zip(keys, order, strict=True)]
        if all(key.isdigit() for key in keys):
            names = [int(key) for key in keys]
        return cls(names)

    def parse(self, table: pd.DataFrame, target: str, source: str) -> np.ndarray:
        try:
            return Classes(self.names).parse(table, target, source)
        except InputError as error:
            raise InputError(f"{error} If it is a further grade, add it to --order.") from None

    def amounts(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """The grades, with each rare one joined to its smaller neighbour while over two remain."""
        starts, sizes = (each.tolist() for each in np.unique(labels, return_counts=True))
        while len(sizes) > 2 and min(sizes) < _ROWS_A_STRATUM:
            at = sizes.index(min(sizes))
            if at == len(sizes) - 1 or (at and sizes[at - 1] < sizes[at + 1]):
                at -= 1
            sizes[at] += sizes.pop(at + 1)
            del starts[at + 1]
        return np.searchsorted(starts, labels, "right") - 1

    def categories(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def count_scarce(self, labels: np.ndarray, groups: np.ndarray) -> int:
        """On the smaller side of the most even cut."""
        sides = (patients_per_class(1 * (labels >= cut), groups) for cut in self._cuts)
        return max(map(second_largest, sides))

    def count_comparable(self, labels: np.ndarray, groups: np.ndarray) -> int:
        return self.count_scarce(labels, groups)

    @property
    def _cuts(self) -> range:
        """Each as the lowest grade above it."""
        return range(1, len(self.names))

    @classmethod
    def selection_target(cls, labels: np.ndarray) -> np.ndarray:
        return standardised(ridits(labels)[:, None])[:, 0]

    def selector_labels(self, labels: np.ndarray) -> np.ndarray:
        return ridits(labels)

    def fit_learner(
        self, model: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> GradeScorer:
        return GradeScorer.fit(model, X, labels)

    def calibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> GradeRisks:
        return GradeRisks.fit(predicted, labels, len(self.names))

    def recalibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray, with_slope: bool
    ) -> GradeRisks:
        return GradeRisks.fit(predicted, labels, len(self.names), with_slope)

    def prior(self, labels: np.ndarray) -> np.ndarray:
        return np.array([labels.mean()])

    def classify(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        return np.sum(at_least(predicted) >= 0.5, axis=1)

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return ordinal_metrics(self.names)

    @property
    def key_metrics(self) -> tuple[str, ...]:
        return "c_index", "weighted_kappa", "accuracy", "within_one"

    @property
    def board_metrics(self) -> tuple[str, ...]:
        return "c_index", "weighted_kappa"

    @property
    def compared_metrics(self) -> tuple[str, ...]:
        return "c_index", "weighted_kappa", "rps"

    def events(self, predictions: Predictions) -> dict[str, Events]:
        if predictions.predicted.shape[1] == 1:
            return {}
        risks = at_least(predictions.predicted)
        every = np.ones(len(risks))
        return {
            str(self.names[cut]): Events(predictions.labels >= cut, risks[:, cut - 1], every)
            for cut in self._cuts
            if np.bincount(predictions.labels >= cut, minlength=2).min() >= FEWEST_TO_COMPARE
        }

    def facts(self, models: Mapping[str, HeldOut]) -> OutcomeFacts:
        winner = models[WINNER]
        facts = OutcomeFacts(confusion=confusion(winner))
        scores = winner.predictions.predicted[:, 0]
        for cut in (cut for cut in self._cuts if 0 < np.mean(winner.labels >= cut) < 1):
            sets = winner.ranked_sets, winner.is_within_sites
            x, y = mean_roc(winner.labels >= cut, scores, np.ones(len(scores)), *sets)
            facts.roc.append(Curve(model=WINNER, metric=f"auc_cut_{cut}", x=x, y=y, cut=cut))
        return facts

    @property
    def reading_order(self) -> list[str]:
        return [str(name) for name in self.names]

    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": np.array(self.names)[labels]}

    def prediction_columns(
        self, predicted: np.ndarray, predicted_classes: np.ndarray
    ) -> dict[str, np.ndarray]:
        shares = {f"probability_{name}": predicted[:, at] for at, name in enumerate(self.names, 1)}
        return {
            "score": predicted[:, 0],
            **shares,
            "grade": np.array(self.names)[predicted_classes],
        }

    def answers(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        return np.array(self.names)[self.classify(predicted, threshold)]

    def risks(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, 1:]

    def page_scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, 1:]

    def plain_ratios(
        self, terms: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[LogRatios]:
        return [grade_ratios(terms, labels, groups, prior_sd=FLAT)]

    def linear_form(self, learner: GradeScorer, calibration: GradeRisks) -> LinearForm:
        model = learner.model
        return LinearForm(
            calibration.slope * model.coef_[:, None],
            calibration.slope * np.r_[model.intercept_ - calibration.centre],
            replace(calibration, centre=0.0, slope=1.0),
        )

    def formula(self, terms: list[Term], form: LinearForm, threshold: float | None) -> GradeFormula:
        assert isinstance(form.link, GradeRisks)
        cuts = form.link.cuts.tolist()
        return GradeFormula(
            grades=self.reading_order, cuts=cuts, intercept=form.intercepts[0], terms=terms
        )

    def regressions(
        self, terms: np.ndarray, coefficients: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[Regression]:
        return [Regression("a higher grade", coefficients[0], grade_ratios(terms, labels, groups))]
