"""A measurement, as an outcome of the engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.facts.cohort import significant
from automed.facts.estimates import FEWEST_TO_SHOW, LEAST_FAULT, WINNER
from automed.facts.formulas import LinearFormula, Term
from automed.facts.performance import OutcomeFacts
from automed.facts.signature import COEFFICIENTS
from automed.options import TableOptions
from automed.outcomes.base import HeldOut, LinearForm, Outcome, Regression
from automed.outcomes.continuous_metrics import METRICS, agreement
from automed.outcomes.continuous_models import (
    COVERAGE,
    OwnUnits,
    PredictionIntervals,
    Regressor,
    TargetScale,
)
from automed.outcomes.continuous_wording import ContinuousWording
from automed.outcomes.estimation import estimate
from automed.outcomes.metric import Metric
from automed.questions import OpenQuestions, Question, ask
from automed.statistics.columns import category_means
from automed.statistics.regression import FLAT, LogRatios, linear_coefficients
from automed.tables import numbers
from automed.tables.cells import tally
from automed.tables.codes import code_questions
from automed.tables.names import joined, listing, match_names

_FEW_VALUES = 10  # With no more, numbers are classes or grades.
_MANY_VALUES = 20  # With more, they are measurements even if each has enough rows for a class.
_MOST_WORDS = 5  # Different ones, among measurements.
_FAR, _MOST_SLIPS = 12, 3  # In median deviations, on a scale that is logarithmic far from 0.
_LOW_COVERAGE = 0.85
_LARGE_BIAS = 0.25  # As a share of the RMSE.


@dataclass(frozen=True)
class Continuous(ContinuousWording, Outcome):
    """Labels are the measurements. ``names`` has the rows below ``middle``, and then the others.

    A prediction has one column. Once calibrated, it also has the ends of its 90% interval.
    """

    middle: float = 0.0
    decimal: str | None = None

    kind = "continuous"
    effects = COEFFICIENTS
    headline = "r2"
    baseline = {"scaler": "standard", "classifier": "ridge_regression"}
    scale = OwnUnits()
    estimator_class = "automed.model.estimators:FittedRegressor"
    gives_probabilities = False

    @classmethod
    def is_held_by(cls, target: pd.Series) -> bool:
        parsed = numbers.parse(target, "loose")
        counts = np.unique(parsed.values[~np.isnan(parsed.values)], return_counts=True)[1]
        if counts.sum() <= numbers.parse(target).odd.sum() or len(counts) <= _FEW_VALUES:
            return False
        return bool(len(counts) > _MANY_VALUES or counts.min() < FEWEST_TO_SHOW)

    @classmethod
    def learn(cls, table: pd.DataFrame, target: str, options: TableOptions, source: str) -> Self:
        if options.positive is not None:
            raise InputError(
                f"Column '{target}' of {source} is a measurement, so it has no --positive class. "
                "Leave that out, or use --outcome classes."
            )
        self = cls([], decimal=options.decimal)
        is_known = ~next(iter(self.unusable_rows(table, target, source, options.keep).values()))
        values = self.parse(table[is_known], target, source)
        if len(np.unique(values)) < 2:
            raise InputError(f"Column '{target}' of {source} holds no two different numbers.")
        middle = float(significant(np.median(values)))
        if not values.min() < middle <= values.max():
            middle = float(values[_upper_half(values)].min())
        return replace(self, names=[f"< {middle:.10g}", f">= {middle:.10g}"], middle=middle)

    def unusable_rows(
        self, table: pd.DataFrame, target: str, source: str, keep: Sequence[str]
    ) -> dict[str, np.ndarray]:
        values = self.parse(table, target, source)
        if not match_names([target], keep):
            ask(code_questions(pd.DataFrame({target: values}), source))
            ask(_far_values(pd.Series(values, table.index, name=target).dropna(), source))
        return {"No outcome": np.isnan(values)}

    def parse(self, table: pd.DataFrame, target: str, source: str) -> np.ndarray:
        parsed = numbers.parse(table[target])
        where = f"Column '{target}' of {source}"
        if parsed.undecided.any() and self.decimal:
            parsed = numbers.parse(table[target], numbers.DECIMAL_STYLES[self.decimal])
        elif example := numbers.undecided_cells({target: parsed}, table.index).get(target):
            doubt = numbers.separator_doubt(target, example, source)
            otherwise = "If the file's decimal mark is a comma, use --decimal comma."
            raise OpenQuestions(Question(doubt, {"decimal": "point"}, otherwise))
        if not parsed.odd.any():
            return parsed.values
        finding = f"{where} holds {parsed.example(parsed.odd, table.index)}, which is no number."
        texts = list(tally(parsed.cells.filter(parsed.odd)))
        if len(texts) > _MOST_WORDS or any("," in text for text in texts):
            raise InputError(f"{finding} A measurement needs plain numbers, all in one unit.")
        otherwise = (
            f"Those {parsed.odd.sum():,} rows are then left out. For a limit such as <0.1, it is "
            "better to write a number in the file."
        )
        raise OpenQuestions(
            Question(finding, {"missing": [f"{target}={'|'.join(texts)}"]}, otherwise)
        )

    @property
    def settings(self) -> dict[str, Any]:
        return {"kind": self.kind, "middle": self.middle, "decimal": self.decimal}

    def amounts(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return _upper_half(labels).astype(int)

    def categories(self, labels: np.ndarray) -> np.ndarray:
        return (labels >= self.middle).astype(int)

    def described_columns(self, labels: np.ndarray) -> list[pd.Series]:
        return [pd.Series(labels, name="Observed outcome")]

    def label_texts(self, labels: np.ndarray) -> np.ndarray:
        return np.array([f"{value:.10g}" for value in labels])

    @classmethod
    def has_form_of(cls, y: np.ndarray) -> bool:
        return y.dtype.kind == "f" and bool((y % 1).any() or len(np.unique(y)) > _MANY_VALUES)

    @classmethod
    def selection_target(cls, labels: np.ndarray) -> np.ndarray:
        return TargetScale.fit(labels, may_transform=True).apply(labels)

    def selector_labels(self, labels: np.ndarray) -> np.ndarray:
        """Shifted off the whole numbers, which a selector would take for classes."""
        return labels - labels.mean() + np.pi

    def strengths_alone(self, X: np.ndarray, is_text: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each column's squared correlation. A category stands for the mean of its rows."""
        X = X.copy()
        for column in np.flatnonzero(is_text):
            X[:, column] = category_means(X[:, column], labels)
        centred = np.nan_to_num(X - np.nanmean(X, axis=0))
        variances = np.einsum("ij,ij->j", centred, centred) * len(labels) * labels.var()
        return ((labels - labels.mean()) @ centred) ** 2 / np.where(
            variances > 0, variances, np.inf
        )

    def fit_learner(
        self, model: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> Regressor:
        return Regressor.fit(model, X, labels)

    def calibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> PredictionIntervals:
        return PredictionIntervals.fit(predicted, labels, groups)

    def recalibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray, with_slope: bool
    ) -> PredictionIntervals:
        return PredictionIntervals.fit(predicted, labels, groups, prior_sd=FLAT * with_slope)

    def prior(self, labels: np.ndarray) -> np.ndarray:
        return np.array([labels.mean()])

    @property
    def metrics(self) -> dict[str, Metric]:
        return METRICS

    @property
    def key_metrics(self) -> tuple[str, ...]:
        return "r2", "rmse", "mae", "calibration_slope", "bias", "coverage"

    @property
    def board_metrics(self) -> tuple[str, ...]:
        return "r2", "rmse"

    @property
    def trial_metrics(self) -> tuple[str, ...]:
        return "r2", "rmse", "mae"

    @property
    def compared_metrics(self) -> tuple[str, ...]:
        return "r2", "rmse", "mae"

    def facts(self, models: Mapping[str, HeldOut]) -> OutcomeFacts:
        winner = models[WINNER]
        low, middle, high = map(significant, np.quantile(winner.labels, [0.25, 0.5, 0.75]))
        spread = f"The outcome's median was {middle}, with quartiles {low} and {high}."
        facts = OutcomeFacts(introduction=spread, agreement=agreement(winner))
        names = ["bias", "rmse", "calibration_slope", "coverage"]
        bias, rmse, slope, covered = estimate(winner, names=names).values()
        faults = []
        if (
            bias
            and rmse
            and bias.low * bias.high > 0
            and abs(bias.value) > _LARGE_BIAS * rmse.value
        ):
            faults.append(f"a bias of {significant(bias.value)}")
        if (
            slope
            and not slope.low < 1 < slope.high
            and not 1 / LEAST_FAULT < slope.value < LEAST_FAULT
        ):
            faults.append(f"a slope of {slope.value:z.2f}, where 1 is ideal")
        if covered and covered.high < COVERAGE and covered.value < _LOW_COVERAGE:
            faults.append(f"90% prediction intervals that hold only {covered.value:.0%}")
        if faults:
            facts.warnings.append(f"Calibration fails in these patients, with {joined(faults)}.")
        return facts

    def from_readings(self, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """A comparator is another estimate of the outcome, in its units."""
        return values

    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"observed": labels}

    def prediction_columns(
        self, predicted: np.ndarray, predicted_classes: np.ndarray
    ) -> dict[str, np.ndarray]:
        return dict(zip(("prediction", "low", "high"), predicted.T, strict=True))

    def risks(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, :1]

    def plain_ratios(
        self, terms: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[LogRatios]:
        return [linear_coefficients(terms, labels, groups)]

    def linear_form(self, learner: Regressor, calibration: PredictionIntervals) -> LinearForm:
        if learner.scale.power != 1:
            raise InputError("A signature is linear, so leave transform_target out of its space.")
        ridge, scale = learner.model, learner.scale
        return LinearForm(
            calibration.slope * scale.spread * ridge.coef_[:, None],
            calibration.intercept + calibration.slope * scale.undo(np.r_[ridge.intercept_]),
            replace(calibration, intercept=0.0, slope=1.0),
        )

    def formula(
        self, terms: list[Term], form: LinearForm, threshold: float | None
    ) -> LinearFormula:
        link = form.link
        assert isinstance(link, PredictionIntervals)
        return LinearFormula(
            intercept=form.intercepts[0],
            terms=terms,
            half_width=link.half_width,
            widening=link.widening,
            least_half_width=link.least_half_width,
            lowest=link.lowest,
        )

    def regressions(
        self, terms: np.ndarray, coefficients: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[Regression]:
        return [Regression("outcome", coefficients[0], linear_coefficients(terms, labels, groups))]


def _far_values(values: pd.Series, source: str) -> Iterator[Question]:
    """One slip, such as 1300 for 130, would decide every figure. A long tail is no slip."""
    scaled = np.arcsinh(values / (values.abs().median() or 1))
    gaps = (scaled - scaled.median()).abs()
    far = values[gaps > _FAR * gaps.median()]
    if not (0 < len(far) <= _MOST_SLIPS and gaps.median()):
        return
    rest = values.drop(far.index)
    if rest.var() < values.var() / 2:
        cells = listing(f"{value:g} in row {row}" for row, value in far.items())
        yield Question(
            f"Column '{values.name}' of {source} holds {cells}, far from the others, which run "
            f"from {significant(rest.min())} to {significant(rest.max())}.",
            {"missing": [f"{values.name}={'|'.join(f'{each:.10g}' for each in far.unique())}"]},
            f'If you can, correct the file instead. If that is real, use --keep "{values.name}".',
        )


def _upper_half(values: np.ndarray) -> np.ndarray:
    """The values at the median go to the side that is left more even."""
    middle = np.median(values)
    return min(values > middle, values >= middle, key=lambda is_upper: abs(is_upper.mean() - 0.5))
