"""How a model did on one set of held-out rows, beyond its estimates: curves, counts and tests."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from automed.facts.estimates import CalibrationCheck, Difference, Estimate, Interval

# An array of floats, which is a list in a file.
Array = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.asarray(values, dtype=float)),
    PlainSerializer(lambda values: values.tolist()),
]


class Fact(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants", defer_build=True)


class Curve(Fact):
    """One model's curve, whose area is its ``metric``.

    With a ``category``, it is for that one against the rest. With a ``cut``, it is for that grade
    or a higher one.
    """

    model: str
    metric: str
    x: Array
    y: Array
    category: int | None = None
    cut: int | None = None


class CalibrationCurve(Fact):
    """The risks of one ``event`` by one ``model``, against what happened.

    ``shares`` has the smoothed share of cases at each of the ``risks``, between ``low`` and
    ``high``. ``histogram`` counts the rows in equal bins up to the plot's ``highest_risk``.
    """

    model: str
    event: str
    check: CalibrationCheck
    risks: Array
    shares: Array
    low: Array
    high: Array
    histogram: Array
    net_benefit: Array


class CalibrationPlot(Fact):
    """The curves that share their axes: several models', or else one model's several events'.

    ``when`` is the end of a title, such as " at 365". Net benefit is given at the ``thresholds``.
    """

    when: str
    by_event: bool
    span: float
    highest_risk: float
    prevalence: float
    thresholds: Array
    curves: list[CalibrationCurve]

    def treat_all(self, curve: CalibrationCurve) -> np.ndarray:
        """The net benefit of treating every patient for this curve's event."""
        return (curve.check.observed - self.thresholds) / (1 - self.thresholds)


class RiskGroup(Fact):
    """``risks`` is the group's cumulative incidence at the ``times``, from ``low`` to ``high``.

    ``censored`` has the positions among those times at which somebody's follow-up ended.
    ``observed`` has it at each horizon that follow-up reaches, and ``ends`` every patient's time.
    """

    name: str
    events: int
    ends: Array
    times: Array
    risks: Array
    low: Array
    high: Array
    censored: list[int]
    observed: dict[str, float | None]


class RiskGroups(Fact):
    """The high-risk group against the low. ``inflation`` multiplied both variances."""

    groups: list[RiskGroup]
    time_column: str
    has_competing_events: bool
    hazard_ratio: Interval | None
    log_rank: float | None
    p: float | None
    inflation: float
    is_stratified: bool


class Density(Fact):
    """Rows counted in a grid, which hides each patient's own values. ``counts`` is by x and y."""

    x_edges: Array
    y_edges: Array
    counts: Array


class Agreement(Fact):
    """How predicted and observed measurements agree.

    ``observed`` has the observed by the predicted values, and ``errors`` their difference by their
    mean. ``means`` has a line for each group of rows by prediction: its mean prediction, and its
    mean observation with the 95% limits. 95% of errors are expected between the ``limits``.
    """

    observed: Density
    means: Array
    errors: Density
    bias: float
    limits: tuple[float, float]


class OutcomeFacts(Fact):
    """What an outcome finds in held-out predictions. It fills the fields that have a meaning.

    ``prevalence`` is the chance level of a single precision-recall curve. ``timed_roc`` has the
    curves of the model and its views by horizon.
    """

    introduction: str = ""
    confusion: Array | None = None
    by_category: list[Estimate] = []
    roc: list[Curve] = []
    precision_recall: list[Curve] = []
    prevalence: float | None = None
    timed_roc: dict[str, list[Curve]] = {}
    risk_groups: RiskGroups | None = None
    agreement: Agreement | None = None
    warnings: list[str] = []


class PairDifference(Fact):
    """Between two of the models that the winner is compared with."""

    first: str
    second: str
    difference: Difference | None


class Performance(Fact):
    """How one set of held-out rows was scored, and what was found.

    Attributes
    ----------
    folds
        How many models predicted these rows.
    is_repeated
        Whether a row was held out more than once.
    variance_factor
        By which the intervals' variances were multiplied, to allow for cross-validation.
    covers_final_threshold
        Whether the intervals also cover the final model's threshold.
    by_delong
        Whether models were compared by DeLong's test, and not by the bootstrap.
    per_patient
        The estimates with one prediction a patient, if patients have several rows.
    """

    patients: int
    folds: int
    is_repeated: bool
    is_within_sites: bool
    variance_factor: float
    covers_final_threshold: bool
    by_delong: bool
    per_patient: Estimate | None
    calibration: list[CalibrationPlot]
    differences: list[PairDifference]
    of_outcome: OutcomeFacts
