"""Estimates, and comparisons between models, as ``summary.json`` holds them."""

import math
from datetime import datetime

from pydantic import BaseModel

Label = str | int
FORMAT = 3  # Of results folders.

# The three models that every search yields.
WINNER = "automed"
BEST_SINGLE = "best_single"
BASELINE = "baseline"
SIZE = "size"  # The second baseline of a search of images.
# The kinds of model that the user asks to compare with. Their keys are "kind:name".
VIEW = "view"
COMPARATOR = "comparator"
OWN = "own"  # A Python caller's estimator.

STABLE_PATIENTS = 20  # Held out, of the kind that the outcome has fewest of.
FEWEST_TO_COMPARE = 5  # With fewer of that kind, a bootstrap is far too narrow.
FEWEST_TO_SHOW = 5  # A smaller subgroup or category could identify a person.
# Each fold's patients also train the other folds' models, so the folds are correlated. With little
# signal, the true variance is twice that of a bootstrap of the predictions in theory, and a little
# more in simulated searches.
MOST_INFLATION = 2.25
_LEAST_FOR_THREE_DECIMALS = 0.01
LEAST_FAULT = 1.25  # Miscalibration is reported only if it is at least this factor.
# Bonferroni: the intercept and the slope share a 5% error rate, which widens a 95% interval so.
_WIDENING_FOR_TWO_TESTS = 2.241403 / 1.959964


def model_key(kind: str, name: str) -> str:
    return f"{kind}:{name}"


def split_key(key: str) -> tuple[str, str]:
    """The kind and the name of a model.

    >>> split_key("view:clinical"), split_key(BASELINE)
    (('view', 'clinical'), ('baseline', ''))
    """
    kind, _, name = key.partition(":")
    return kind, name


def p_text(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    if 0.0495 <= p < 0.05:  # It would print as 0.050.
        return f"p = {math.floor(p * 1e4) / 1e4:.4f}"
    return f"p = {p:.3f}"


def limit_text(limit: float, sign: str = "") -> str:
    """Three decimals, or as many as show on which side of zero an interval ends.

    >>> limit_text(-0.0004, "+"), limit_text(0.01234, "+"), limit_text(0.0)
    ('-0.0004', '+0.012', '0.000')
    """
    decimals = next((each for each in range(3, 7) if round(limit, each)), 3)
    return f"{limit:{sign}z.{decimals}f}"


class Interval(BaseModel):
    """A value with the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if 0 < max(-self.low, self.high) < _LEAST_FOR_THREE_DECIMALS:  # Errors in small units.
            return f"{self.value:z.3g} ({self.low:z.3g} to {self.high:z.3g})"
        if self.low < 0:
            return f"{self.value:z.3f} ({limit_text(self.low)} to {limit_text(self.high)})"
        return f"{self.value:z.3f} ({self.low:z.3f}-{self.high:z.3f})"


# By metric. None marks one that is undefined, such as PPV when nobody was predicted positive.
Estimate = dict[str, Interval | None]


class Difference(BaseModel):
    """The first minus the second, with its 95% interval and two-sided p-value."""

    value: float
    low: float
    high: float
    p: float

    @property
    def sign(self) -> int:
        """1 or -1 if the interval leaves out zero, else 0."""
        if self.low > 0:
            return 1
        if self.high < 0:
            return -1
        return 0

    @property
    def with_interval(self) -> str:
        value, low, high = (limit_text(each, "+") for each in (self.value, self.low, self.high))
        return f"{value} ({low} to {high})"

    def __str__(self) -> str:
        return f"{self.with_interval}, {p_text(self.p)}"


class CalibrationCheck(BaseModel):
    """For the risk of one class, or at one horizon. ``estimate`` has the calibration metrics."""

    mean_risk: float
    observed: float
    estimate: Estimate

    @property
    def is_shifted(self) -> bool:
        """Whether the risks are too high, or too low, overall."""
        shift = self.estimate["calibration_intercept"]
        return _is_fault(shift, 0, -math.log(LEAST_FAULT), math.log(LEAST_FAULT))

    @property
    def is_tilted(self) -> bool:
        """Whether the risks are too extreme, or too moderate."""
        slope = self.estimate["calibration_slope"]
        return _is_fault(slope, 1, 1 / LEAST_FAULT, LEAST_FAULT)


def _is_fault(figure: Interval | None, ideal: float, least: float, most: float) -> bool:
    if figure is None or least < figure.value < most:
        return False
    return abs(figure.value - ideal) > _WIDENING_FOR_TWO_TESTS * (figure.high - figure.value)


class PairedDecisions(BaseModel):
    """McNemar's test: the share of rows that each got right, and the rows that only one did.

    With repeated folds the counts are means over the repeats.
    """

    model: float
    comparator: float
    only_model: float
    only_comparator: float
    p: float


class PermutationTest(BaseModel):
    """The headline metric of each shuffled search, and the share that reached the real one's."""

    p: float
    values: list[float | None]


class Subgroup(BaseModel):
    """One subgroup. ``difference`` is its headline metric minus that of the first one tested."""

    patients: int
    cases: int | None
    estimate: Estimate
    difference: Difference | None = None


class Subgroups(BaseModel):
    """``p`` tests whether the headline metric is equal in all subgroups with enough patients."""

    levels: dict[str, Subgroup]
    p: float | None


class SiteEffect(BaseModel):
    """The headline metric over all sites' patients together, for the model and for the site alone.

    ``within_sites`` says that the reported estimate compares only patients of one site. It is
    false where the sites hold one class each, so that site and outcome cannot be told apart.
    """

    within_sites: bool
    pooled: Interval | None
    site_alone: Interval | None


class Contrast(BaseModel):
    """Two searches on the patients that both scored: by metric, their values and the difference.

    The headline metric comes first.
    """

    external: bool
    by_delong: bool
    titles: dict[str, str]
    patients: int
    values: dict[str, tuple[float, float]]
    differences: dict[str, Difference | None]


class Leader(BaseModel):
    """One of the final study's best pipelines; ``tied`` if within noise of the very best."""

    trial: int
    description: str
    selection_score: float
    tied: bool


class Comparison(BaseModel):
    """Another model on the same folds, and the winner's ``lead`` over it in the headline metric.

    ``key`` is ``baseline``, ``view:NAME`` or ``comparator:COLUMN``. A comparator has a
    ``cut_off``, in words, and McNemar's tests of the decisions that it leads to.
    """

    key: str
    rows: int
    estimate: Estimate
    lead: Difference | None
    cut_off: str | None = None
    mcnemar: dict[str, PairedDecisions] = {}

    @property
    def kind(self) -> str:
        return split_key(self.key)[0]


class Uses(BaseModel):
    """How many different searches have used these rows and this test set, including this one."""

    rows: int = 1
    test: int = 0


class Subset(BaseModel):
    """Results on the external test set, or on one hospital's held-out rows."""

    rows: int
    groups: int
    estimate: Estimate
    calibration: dict[str, CalibrationCheck] = {}
    baseline: Estimate | None = None
    comparisons: list[Comparison] = []
    site_effect: SiteEffect | None = None
    subgroups: dict[str, Subgroups] = {}


class Evaluation(BaseModel):
    """A cohort from ``automed evaluate``. ``searches`` counts the searches scored on its rows."""

    format: int = FORMAT
    name: str
    source: str
    time: datetime
    digest: str
    searches: int
    excluded: dict[str, int]
    notes: list[str]
    overlapping: list[str] = []  # The other external cohorts that have some of its patients.


class ExternalCohort(Subset):
    """One test cohort or, with an ``evaluation``, one that was scored after the search."""

    cases: int | None
    evaluation: Evaluation | None = None
