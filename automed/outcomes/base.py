"""What the engine needs to know about the thing that a search predicts.

No code outside this package asks which kind of outcome it has. It asks the outcome.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.facts.estimates import MOST_INFLATION, Estimate, Label
from automed.facts.formulas import AnyFormula, Term
from automed.facts.performance import OutcomeFacts
from automed.facts.signature import ODDS_RATIOS, Effects
from automed.options import TableOptions
from automed.outcomes.metric import Metric, Pooling, Predictions
from automed.outcomes.threshold import ThresholdRule
from automed.outcomes.wording import Wording
from automed.statistics.calibration import Events
from automed.statistics.columns import best_first, category_means, centred_ranks
from automed.statistics.intervals import ratio
from automed.statistics.regression import LogRatios
from automed.statistics.splits import count_patients

_COLUMNS_AT_ONCE = 1000
_MEASURED_ALONE = 30  # Of the columns that follow the target best, for the list of the strongest.


class FittedLearner(Protocol):
    def predict(self, X: np.ndarray, /) -> np.ndarray:
        """Predictions by row and column. The outcome says what the columns are."""


class Calibrator(Protocol):
    @property
    def n_columns(self) -> int: ...

    def apply(self, predicted: np.ndarray, /) -> np.ndarray: ...


class Update(Protocol):
    """Takes a finished model's predictions to those for another cohort. As text, it says how."""

    @property
    def slope(self) -> float: ...

    def apply(self, predicted: np.ndarray, /) -> np.ndarray: ...

    def moved(self, threshold: float, /) -> float:
        """The threshold that gives the same decisions afterwards."""


class StackingScale(Protocol):
    """The scale on which a stack averages its members. Arrays are by member, row and column."""

    def spreads(self, predicted: np.ndarray, /) -> np.ndarray: ...

    def scores(self, predicted: np.ndarray, /) -> np.ndarray: ...

    def distinct(self, scores: np.ndarray, /) -> np.ndarray:
        """Without the columns that follow from the others."""

    def predicted(self, scores: np.ndarray, /) -> np.ndarray: ...


class LinearForm(NamedTuple):
    """A calibrated linear model: ``link.apply(terms @ coefficients + intercepts)``."""

    coefficients: np.ndarray
    intercepts: np.ndarray
    link: Calibrator


class Regression(NamedTuple):
    """One comparison that a signature makes: the model's own coefficients, and refitted ones."""

    title: str
    coefficients: np.ndarray
    refitted: LogRatios


@dataclass(frozen=True)
class Outcome(Wording, ABC):
    """A kind of outcome, with what one table says about it.

    *Labels* are an array with one entry a row, of any dtype, that only the outcome interprets.
    *Strata* number the rows from 0, and serve only to balance folds. *Categories*, which ``names``
    names, serve to count and describe the rows.
    """

    names: list[Label]

    kind: ClassVar[str]  # Its key in OUTCOMES, and the folder of its built-in spaces.
    headline: ClassVar[str]  # The metric that the verdict states and models are compared by.
    baseline: ClassVar[Mapping[str, Any]]  # The plain pipeline that the search must beat.
    scale: ClassVar[StackingScale]
    estimator_class: ClassVar[str] = "automed.model.estimators:FittedModel"
    effects: ClassVar[Effects] = ODDS_RATIOS
    gives_probabilities: ClassVar[bool] = True
    predicts_categories: ClassVar[bool] = False  # Whether they are what the model tells apart.

    # Options, and reading a table.

    @classmethod
    def is_asked_for(cls, options: TableOptions) -> bool:
        """Whether the options select this kind. It may refuse its own options that lack a part."""
        return options.stated_outcome == cls.kind

    @classmethod
    def is_held_by(cls, target: pd.Series) -> bool:
        """Whether a target's values alone show that it is of this kind."""
        return False

    @classmethod
    def named_columns(cls, options: TableOptions) -> list[str]:
        """The columns besides the target that the options give it."""
        return []

    @classmethod
    @abstractmethod
    def learn(cls, table: pd.DataFrame, target: str, options: TableOptions, source: str) -> Self:
        """The outcome of a training table. ``source`` names the table in an error."""

    @abstractmethod
    def parse(self, table: pd.DataFrame, target: str, source: str) -> np.ndarray:
        """The labels of any table's rows."""

    def unusable_rows(
        self, table: pd.DataFrame, target: str, source: str, keep: Sequence[str]
    ) -> dict[str, np.ndarray]:
        """By reason, the rows whose outcome is not known although the target has a value."""
        return {}

    @property
    def own_columns(self) -> dict[str, str]:
        """The columns that it reads besides the target, each with the reason to leave it out."""
        return {}

    @property
    def own_roles(self) -> dict[str, str]:
        """The same columns, each with its role in a config file."""
        return {}

    def follow_up_times(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        """By column, the times that no feature may reveal."""
        return {}

    def amounts(self, labels: np.ndarray) -> np.ndarray | None:
        """The labels as numbers, if they are ordered. No feature may nearly copy them."""
        return None

    def time_scale(self, labels: np.ndarray) -> dict[str, float]:
        """What :meth:`check_time_scale` needs to know of the training rows."""
        return {}

    def check_time_scale(
        self, labels: np.ndarray, trained: Mapping[str, float], source: str, keep: Sequence[str]
    ) -> None:
        """Refuse a cohort whose times are in another unit, unless ``keep`` names their column."""
        return

    def in_unit(self, time_unit: str | None) -> Self:
        """The same outcome, with this word after each time that it shows."""
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """The values from which, with ``names``, ``stored_outcome`` rebuilds this outcome."""
        return {"kind": self.kind}

    # Counting and describing rows.

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray: ...

    def categories(self, labels: np.ndarray) -> np.ndarray:
        """Each row's position in ``names``."""
        return self.strata(labels)

    @property
    def positive(self) -> Label | None:
        """The category that counts as a case, if one does."""
        return None

    @property
    def is_guessed(self) -> bool:
        """Whether nothing in the data showed which category is the positive one."""
        return False

    def count_cases(self, labels: np.ndarray, groups: np.ndarray) -> int | None:
        """The patients of the ``positive`` category."""
        if self.positive is None:
            return None
        return count_patients(groups[self.categories(labels) == self.names.index(self.positive)])

    def count_scarce(self, labels: np.ndarray, groups: np.ndarray) -> int:
        """How many there are of what ``scarce`` names. Few make an estimate unstable."""
        return count_patients(groups)

    def count_comparable(self, labels: np.ndarray, groups: np.ndarray) -> int:
        """The patients that limit a comparison of two models on these rows."""
        return count_patients(groups)

    def sample_size(
        self, labels: np.ndarray, groups: np.ndarray, parameters: int, nagelkerke: float
    ) -> int | None:
        """The patients that a plain regression needs, if there is a rule for it."""
        return None

    def described_columns(self, labels: np.ndarray) -> list[pd.Series]:
        """What Table 1 shows of the labels, besides their categories."""
        return []

    def label_texts(self, labels: np.ndarray) -> np.ndarray:
        """Each label as text that is equal across searches, whatever their coding."""
        return np.array(self.names, dtype=str)[self.categories(labels)]

    # Learning.

    @classmethod
    def has_form_of(cls, y: np.ndarray) -> bool:
        """Whether a scikit-learn ``y`` is of this kind."""
        return False

    @classmethod
    def selection_target(cls, labels: np.ndarray) -> np.ndarray:
        """What a selector regresses on: categories from 0, or amounts as floats."""
        return labels

    def selector_labels(self, labels: np.ndarray) -> np.ndarray:
        """The ``y`` that a selector of the search gets."""
        return labels

    def strengths_alone(self, X: np.ndarray, is_text: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each column's own headline metric on all rows, in whichever direction is better.

        Only the columns whose ranks follow the selection target best are measured; the others get
        NaN. The categories of a text column go in the order of their mean target.
        """
        metric = self.metrics[self.headline]
        target = self.selection_target(labels)
        X = X.copy()
        for column in np.flatnonzero(is_text):
            X[:, column] = category_means(X[:, column], target)
        blocks = np.array_split(X, range(_COLUMNS_AT_ONCE, X.shape[1], _COLUMNS_AT_ONCE), axis=1)
        fits = np.concatenate([np.abs(target @ centred_ranks(block)) for block in blocks])
        values = np.full(X.shape[1], np.nan)
        for column in best_first(fits)[:_MEASURED_ALONE]:
            ranks = centred_ranks(X[:, [column]])
            scores = [metric.score(self.predictions(labels, each))[0] for each in (ranks, -ranks)]
            values[column] = metric.sign * max(scores)
        return values

    @abstractmethod
    def fit_learner(
        self, model: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> FittedLearner:
        """Fit a pipeline's last step, or a meta-learner. ``weights`` has one for each stratum."""

    @abstractmethod
    def calibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> Calibrator:
        """Learn, from held-out patients, how a learner's predictions become final ones."""

    def recalibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray, with_slope: bool
    ) -> Update:
        """Learn, from a new cohort, how a finished model's predictions must change."""
        raise InputError(f"A model of the outcome '{self.kind}' cannot be recalibrated.")

    @abstractmethod
    def prior(self, labels: np.ndarray) -> np.ndarray:
        """The calibrated prediction for a new row, knowing only these labels."""

    def check_threshold(self, rule: ThresholdRule) -> None:
        if rule != ThresholdRule():
            raise InputError("--threshold needs two classes. Leave it out.")

    def threshold(self, rule: ThresholdRule, predictions: Predictions) -> float | None:
        """``None`` for an outcome that has no threshold."""
        return None

    def thresholded(self, predicted: np.ndarray) -> np.ndarray:
        """Each row's value that is compared with the threshold."""
        return predicted[:, 0]

    def classify(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        """Each row's predicted class or risk group; zeros where no decision is made."""
        if threshold is None:
            return np.zeros(len(predicted), dtype=int)
        return (self.thresholded(predicted) >= threshold).astype(int)

    def predictions(
        self,
        labels: np.ndarray,
        predicted: np.ndarray,
        threshold: float | None = None,
        sites: np.ndarray | None = None,
    ) -> Predictions:
        return Predictions(labels, predicted, self.classify(predicted, threshold), sites)

    # Measuring.

    @property
    @abstractmethod
    def metrics(self) -> Mapping[str, Metric]:
        """Every metric that gets an estimate, in the order of the tables."""

    @property
    def headline_metric(self) -> Metric:
        return self.metrics[self.headline]

    @property
    def key_metrics(self) -> tuple[str, ...]:
        """Those for tables that have one row a model or a site."""
        return (self.headline,)

    @property
    def board_metrics(self) -> tuple[str, ...]:
        """Those that rankings show, and are sorted by."""
        return (self.headline,)

    @property
    def trial_metrics(self) -> tuple[str, ...]:
        """Those that are logged for each trial, before calibration."""
        return (self.headline,)

    @property
    def compared_metrics(self) -> tuple[str, ...]:
        """Those by which two searches are compared, with the headline metric first."""
        return (self.headline,)

    @property
    def balance_metrics(self) -> tuple[str, ...]:
        """Those that show what a resampler does, which a metric that ranks hides."""
        return ()

    def search_metric(self, name: str) -> Metric:
        """The metric of this name, if trials can be ranked by it."""
        allowed = [key for key, metric in self.metrics.items() if metric.ranks_trials]
        if name not in allowed:
            cause = "Trials cannot be ranked by" if name in self.metrics else "Unknown metric"
            raise InputError(f"{cause} '{name}'. Use {', '.join(allowed)}.")
        return self.metrics[name]

    def events(self, predictions: Predictions) -> dict[str, Events]:
        """The events whose risks are predicted, by name. Their calibration is checked."""
        return {}

    def facts(self, models: Mapping[str, "HeldOut"]) -> OutcomeFacts:
        """The curves and tables that are particular to this outcome, from each model's rows."""
        return OutcomeFacts()

    def per_patient(self, held_out: "HeldOut") -> Estimate | None:
        """The estimates with one prediction a patient, if a patient's rows can be merged."""
        return None

    # Readers' scores.

    @property
    def reading_names(self) -> list[str]:
        """The values of a comparator that name a category directly."""
        return []

    @property
    def takes_ranked_readings(self) -> bool:
        """Whether a comparator may be one scale, from least to most suspicious."""
        return True

    @property
    def takes_cut_off(self) -> bool:
        """Whether a cut-off on that scale predicts a category."""
        return False

    @property
    def reading_order(self) -> list[str]:
        """The order of a comparator's readings, if they are the outcome's own grades."""
        return []

    def from_readings(self, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """A comparator's one column of values, and their ranks between 0 and 1, as predictions."""
        return ranks

    def decision_rows(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        """By metric, the rows on which a reader's predicted classes meet a model's in a test."""
        return {}

    # The exported model.

    @abstractmethod
    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        """The labels as ``predictions.csv`` shows them."""

    @abstractmethod
    def prediction_columns(
        self, predicted: np.ndarray, predicted_classes: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Calibrated predictions as ``predictions.csv`` and ``automed predict`` show them."""

    def answers(self, predicted: np.ndarray, threshold: float | None) -> np.ndarray:
        """The result of an exported model's ``predict``."""
        return predicted[:, 0]

    def risks(self, predicted: np.ndarray) -> np.ndarray:
        """The probabilities of ``predict_proba`` or, where there are none, the predictions."""
        return predicted

    def scores(self, predicted: np.ndarray) -> np.ndarray:
        """Predictions on the scale that the report's SHAP values explain, by row and score."""
        return predicted[:, :1]

    def page_scores(self, predicted: np.ndarray) -> np.ndarray:
        """The same for the reading page, which explains the figure that it shows."""
        return predicted[:, :1]

    def plain_ratios(
        self, terms: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[LogRatios]:
        """The plain regression on standardised ``terms``, of each later category or of all."""
        return []

    # Signatures. An outcome needs them only if it has a space with ``signature: true``.

    def linear_form(self, learner: Any, calibration: Any) -> LinearForm:
        """A fitted linear learner, with its calibration folded into the coefficients."""
        raise NotImplementedError

    def formula(self, terms: list[Term], form: LinearForm, threshold: float | None) -> AnyFormula:
        raise NotImplementedError

    def regressions(
        self, terms: np.ndarray, coefficients: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[Regression]:
        """The refits of standardised ``terms``. ``coefficients`` is by score and term."""
        raise NotImplementedError


@dataclass(frozen=True)
class HeldOut:
    """A model's predictions for rows that it did not learn from.

    ``rows`` are positions in the data set, and recur with repeated folds. A search adds two facts
    from its final model. ``inflation`` is the factor by which cross-validation raises a variance.
    ``final_classes`` are the predicted classes at a threshold as strict as the final model's.
    """

    outcome: Outcome
    rows: np.ndarray
    folds: np.ndarray
    groups: np.ndarray
    predictions: Predictions
    inflation: float | None = None
    final_classes: np.ndarray | None = None

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            parts[0].outcome,
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.folds for part in parts]),
            np.concatenate([part.groups for part in parts]),
            Predictions.join([part.predictions for part in parts]),
        )

    @property
    def labels(self) -> np.ndarray:
        return self.predictions.labels

    @property
    def n_folds(self) -> int:
        return len(np.unique(self.folds))

    @property
    def variance_factor(self) -> float:
        """The ``inflation`` or, if that is unknown, the most that these folds can cause."""
        if self.inflation:
            return self.inflation
        if self.n_folds > 1:
            return MOST_INFLATION
        return 1.0

    @property
    def is_within_sites(self) -> bool:
        return self.predictions.sites is not None

    @property
    def ranked_sets(self) -> np.ndarray:
        """A number that is equal for the rows of one fold and site, which are ranked together."""
        sites = self.predictions.sites
        if sites is None:
            return self.folds
        return self.folds * (sites.max(initial=0) + 1) + sites

    def across_sites(self) -> Self:
        """The same predictions, ranked without regard to the site."""
        return replace(self, predictions=replace(self.predictions, sites=None))

    def as_one_fold(self, inflation: float) -> Self:
        return replace(self, folds=np.ones_like(self.folds), inflation=inflation)

    def take(self, at: np.ndarray) -> Self:
        final_classes = self.final_classes
        if final_classes is not None:
            final_classes = final_classes[at]
        return replace(
            self,
            rows=self.rows[at],
            folds=self.folds[at],
            groups=self.groups[at],
            predictions=self.predictions.take(at),
            final_classes=final_classes,
        )

    def measure(self, name: str, weights: np.ndarray | None = None) -> np.ndarray:
        """The metric under each weighting of the rows; without ``weights``, its one plain value."""
        if weights is None:
            weights = np.ones((1, len(self.rows)))
        metric = self.outcome.metrics[name]
        if metric.pooling is Pooling.ROWS:
            return metric(self.predictions, weights)
        if metric.pooling is Pooling.SITES and self.is_within_sites:
            return metric(replace(self.predictions, sites=self.ranked_sets), weights)
        folds = self.folds == np.unique(self.folds)[:, None]
        values = np.array([metric(self.predictions.take(at), weights[:, at]) for at in folds])
        sizes = np.array([self._pair_weight(at, weights) for at in folds]) * ~np.isnan(values)
        return ratio(np.nansum(values * sizes, axis=0), sizes.sum(axis=0))

    def _pair_weight(self, fold: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """About the mean weight of a pair of rows from two strata. Without weights it is 1.

        It lets a bootstrap vary a fold's only case. Otherwise the interval would be far too narrow.
        """
        strata = self.outcome.strata(self.labels[fold])
        own = weights[:, fold]
        return np.mean([own[:, strata == each].mean(axis=1) for each in np.unique(strata)], 0) ** 2
