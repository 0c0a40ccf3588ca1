"""Follow-up times: Kaplan-Meier estimates, censoring weights and the log-rank test.

``labels`` is a structured array of shape (n_rows,) with the fields ``event``, ``time`` and
``competing``. A row with neither kind of event is censored. What a model learns and is ranked by
follows the cumulative incidence. The log-rank test treats a competing event as censoring.

Ties: a row is at risk at its own time, so one that is censored at the time of an event outlived it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from automed.errors import InputError
from automed.statistics.intervals import Z

_GOLDEN_RATIO = (1 + 5**0.5) / 2  # Its multiples fill the range from 0 to 1 most evenly.
LABELS = np.dtype([("event", "?"), ("time", "f8"), ("competing", "?")])


def follow_up(event: ArrayLike, time: ArrayLike, competing: ArrayLike = False) -> np.ndarray:
    """Labels from each row's event flag, time and flag of a competing event."""
    labels = np.empty(np.shape(time), LABELS)
    labels["event"] = event
    labels["time"] = time
    labels["competing"] = competing
    return labels


def from_structured(y: ArrayLike) -> np.ndarray:
    """Labels from scikit-survival's form: the event first and the time second, by any names."""
    y = np.asarray(y)
    if y.dtype == LABELS:
        return y
    names = y.dtype.names or ()
    if len(names) != 2 or y.ndim != 1 or not np.isin(y[names[0]], (0, 1)).all():
        raise InputError(
            "y must be a structured array with the event (true or false) first and the time "
            "second, such as numpy.rec.fromarrays([event, time])."
        )
    labels = follow_up(y[names[0]], y[names[1]])
    if (wrong := ~np.isfinite(labels["time"]) | (labels["time"] < 0)).any():
        row = int(wrong.argmax())
        raise InputError(f"y has the time {labels['time'][row]:g} in row {row}. Give 0 or more.")
    return labels


def time_text(time: float) -> str:
    """
    >>> time_text(1825.0), time_text(2.5)
    ('1825', '2.5')
    """
    return np.format_float_positional(time, trim="-")


def is_censored(labels: np.ndarray) -> np.ndarray:
    return ~labels["event"] & ~labels["competing"]


def rows_by_site(n_rows: int, sites: np.ndarray | None) -> list[np.ndarray]:
    if sites is None:
        sites = np.zeros(n_rows, dtype=int)
    return [np.flatnonzero(sites == site) for site in np.unique(sites)]


@dataclass(frozen=True)
class StepFunction:
    """A step function of time, which is ``start`` before the first of its ``times``."""

    times: np.ndarray
    values: np.ndarray
    start: float

    def at(self, times: ArrayLike) -> np.ndarray:
        return np.r_[self.start, self.values][np.searchsorted(self.times, times, "right")]

    def before(self, times: ArrayLike) -> np.ndarray:
        return np.r_[self.start, self.values][np.searchsorted(self.times, times, "left")]


@dataclass(frozen=True)
class RiskSets:
    """The distinct times in rising order, and each row's position among them."""

    times: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        return cls(*np.unique(labels["time"], return_inverse=True))

    def ending(self, values: np.ndarray) -> np.ndarray:
        """For each time, the sum of the values of the rows that end there."""
        return np.bincount(self.position, values, len(self.times))

    def at_risk(self, values: np.ndarray | None = None) -> np.ndarray:
        """For each time, the sum of the values of the rows that end there or later."""
        return np.bincount(self.position, values, len(self.times))[::-1].cumsum()[::-1]


class IncidenceSets:
    """Risk sets that keep a row after its competing event, as long as it would have been followed.

    Without competing events they are Cox's.

    References
    ----------
    Fine and Gray, "A proportional hazards model for the subdistribution of a competing risk", JASA
    94:496-509, 1999.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self._plain = sets = RiskSets.of(labels)
        self.times, self.position, self.ending = sets.times, sets.position, sets.ending
        self._kept = None
        if has_competing(labels):
            self._followed = still_followed(labels).before(sets.times)
            self._kept = labels["competing"] / self._followed[sets.position]

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each time, the weighted sum of the values of the rows in its risk set."""
        sums = self._plain.at_risk(values)
        if self._kept is not None:
            sums += np.r_[0, self.ending(values * self._kept).cumsum()[:-1]] * self._followed
        return sums

    def columns_at_risk(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The same for each column of ``values``, at the times with these positions."""
        order, later = self._latest_first
        sums = values[order].cumsum(axis=0)[later[times] - 1]
        if self._kept is not None:
            kept = (values * self._kept[:, None])[order].cumsum(axis=0)
            sums += (kept[-1] - kept[later[times] - 1]) * self._followed[times, None]
        return sums

    def accumulated(self, rises: np.ndarray) -> np.ndarray:
        """For each row, the weighted sum of a hazard's rises while the row is at risk."""
        sums = rises.cumsum()[self.position]
        if self._kept is not None:
            weighted = (rises * self._followed).cumsum()
            sums += self._kept * (weighted[-1] - weighted[self.position])
        return sums

    @cached_property
    def _latest_first(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in that order, and for each time how many of them last until then."""
        return np.argsort(-self.position, kind="stable"), self._plain.at_risk()


def has_competing(labels: np.ndarray) -> bool:
    return "competing" in (labels.dtype.names or ()) and bool(labels["competing"].any())


def without_competing(labels: np.ndarray) -> np.ndarray:
    """With each competing event as censoring, which gives the cause-specific hazard."""
    return follow_up(labels["event"], labels["time"])


def as_if_followed(labels: np.ndarray) -> np.ndarray:
    """For a learner that knows no competing events: such a row is censored when others would be.

    A Cox model of the result estimates Fine and Gray's. The times are evenly spread draws from the
    censoring that remains after each competing event.

    References
    ----------
    Ruan and Gray, "Analyses of cumulative incidence functions via non-parametric multiple
    imputation", Stat Med 27:5709-5724, 2008.
    """
    rows = np.flatnonzero(labels["competing"])
    time = labels["time"].copy()
    curve = still_followed(labels)
    left = curve.before(time[rows]) * (np.arange(1, len(rows) + 1) * _GOLDEN_RATIO % 1)
    time[rows] = curve.times[np.searchsorted(-curve.values, -left).clip(max=len(curve.times) - 1)]
    return follow_up(labels["event"], time)


def martingale_residuals(labels: np.ndarray) -> np.ndarray:
    """Observed minus expected events of a model without features, with shape (n_rows,).

    References
    ----------
    Therneau, Grambsch and Fleming, "Martingale-based residuals for survival models", Biometrika
    77:147-160, 1990.
    """
    observed, expected = observed_and_expected(labels)
    return observed - expected


def observed_and_expected(labels: np.ndarray, early: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each row's event, and the Nelson-Aalen cumulative hazard at its time.

    Parameters
    ----------
    early : float, default=0
        An event counts in proportion to the rows still at risk, to this power. So 0 gives the
        weights of the log-rank test, and 1 those of Gehan's test and of Harrell's C. The weights
        are scaled to add up to the number of events.

    Returns
    -------
    observed, expected : ndarray of shape (n_rows,)

    References
    ----------
    Aalen, "Nonparametric inference for a family of counting processes", Ann Stat 6:701-726, 1978.
    """
    sets = IncidenceSets(labels)
    at_risk = sets.at_risk(np.ones(len(labels)))
    observed = labels["event"] * at_risk[sets.position] ** float(early)
    observed *= labels["event"].sum() / (observed.sum() or 1)
    return observed, sets.accumulated(sets.ending(observed) / at_risk)


def incidence(labels: np.ndarray) -> StepFunction:
    """The cumulative incidence of the event. Without competing events, 1 minus Kaplan-Meier.

    At each time it rises by the share that is still free of any event, times the event's hazard.

    References
    ----------
    Aalen and Johansen, Scand J Stat 5:141-150, 1978. Kaplan and Meier, JASA 53:457-481, 1958.
    """
    sets = RiskSets.of(labels)
    at_risk = sets.at_risk()
    event_free = np.cumprod(1 - sets.ending(~is_censored(labels)) / at_risk)
    rises = np.r_[1, event_free[:-1]] * sets.ending(labels["event"]) / at_risk
    return StepFunction(sets.times, rises.cumsum(), 0.0)


def incidence_band(labels: np.ndarray, inflation: float = 1) -> tuple[StepFunction, StepFunction]:
    """The pointwise 95% limits of :func:`incidence`, on the log-log scale.

    The variance is by the delta method, times ``inflation``. Without competing events it is
    Greenwood's.

    References
    ----------
    Marubini and Valsecchi, "Analysing Survival Data from Clinical Trials and Observational
    Studies", Wiley, 1995, section 10.2.
    """
    sets = RiskSets.of(labels)
    at_risk = sets.at_risk()
    events = sets.ending(labels["event"])
    ended = sets.ending(~is_censored(labels))
    free_before = np.r_[1, np.cumprod(1 - ended / at_risk)[:-1]]
    risk = incidence(labels).values
    greenwood = ended / (at_risk * np.maximum(at_risk - ended, 1))
    cross = free_before * events / at_risk**2
    own = cross * free_before * (1 - events / at_risk)
    # The sum over earlier times of greenwood * rise**2 - 2 * cross * rise + own, multiplied out.
    variance = (
        risk**2 * greenwood.cumsum()
        - 2 * risk * (greenwood * risk + cross).cumsum()
        + (greenwood * risk**2 + 2 * cross * risk + own).cumsum()
    )
    free = (1 - risk).clip(1e-12, 1 - 1e-12)
    half_width = Z * np.sqrt(inflation * variance.clip(0)) / (free * -np.log(free))
    low, high = (1 - free ** np.exp(sign * half_width.clip(0, 20)) for sign in (-1, 1))
    return StepFunction(sets.times, low, 0.0), StepFunction(sets.times, high, 0.0)


def still_followed(labels: np.ndarray) -> StepFunction:
    """The reverse Kaplan-Meier curve: the chance of not having been censored by each time.

    At a tied time, events come first, so their rows are not at risk of censoring.

    References
    ----------
    Schemper and Smith, "A note on quantifying follow-up in studies of failure time", Control Clin
    Trials 17:343-346, 1996.
    """
    sets = RiskSets.of(labels)
    censored = sets.ending(is_censored(labels))
    at_risk = sets.at_risk() - sets.ending(~is_censored(labels))
    return StepFunction(sets.times, np.cumprod(1 - censored / np.maximum(at_risk, 1)), 1.0)


def median_follow_up(labels: np.ndarray) -> float | None:
    """The first time at which :func:`still_followed` is a half or less; ``None`` if it never is.

    References
    ----------
    Schemper and Smith, "A note on quantifying follow-up in studies of failure time", Control Clin
    Trials 17:343-346, 1996.
    """
    curve = still_followed(labels)
    reached = curve.times[curve.values <= 0.5 + 1e-12]
    if not len(reached):
        return None
    return float(reached[0])


def is_case(labels: np.ndarray, horizon: float) -> np.ndarray:
    """Whether each row had the event by the horizon, or exactly at it."""
    return labels["event"] & (labels["time"] <= horizon)


def censoring_weights(labels: np.ndarray, horizon: float) -> np.ndarray:
    """One over each row's chance that its state at the horizon is known; 0 where it is not.

    Censoring at the very time of an event does not count against that event, as in R's
    riskRegression. So the weighted share of cases equals :func:`incidence`. Where follow-up ends
    exactly at the horizon, the rows that are censored then are known to have had no event.

    Returns
    -------
    ndarray of shape (n_rows,)
        All 0 if follow-up stops short of the horizon.

    References
    ----------
    Graf et al., "Assessment and comparison of prognostic classification schemes for survival data",
    Stat Med 18:2529-2545, 1999.
    """
    curve = still_followed(labels)
    time = labels["time"]
    if not len(labels) or (curve.at(horizon) == 0 and time.max() < horizon):
        return np.zeros(len(labels))
    chance = np.where(time > horizon, curve.at(horizon), curve.before(time))
    is_known = (time > horizon) | ~is_censored(labels)
    if curve.at(horizon) == 0:
        is_known |= time == horizon
    return np.divide(1, chance, out=np.zeros(len(labels)), where=is_known)


def first_events(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A row for each patient: their earliest event or, with none, their longest follow-up."""
    event, time = labels["event"], labels["time"]
    order = np.lexsort((np.where(event, time, -time), ~event, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def log_rank(
    labels: np.ndarray, in_group: np.ndarray, sites: np.ndarray | None = None
) -> float | None:
    """The log-rank statistic of one group against the other rows, with one degree of freedom.

    It is the group's excess of events, squared, over its hypergeometric variance, which allows for
    tied events. It is ``None`` if that variance is 0. With ``sites`` it is stratified by them.

    References
    ----------
    Mantel, "Evaluation of survival data and two new rank order statistics arising in its
    consideration", Cancer Chemother Rep 50:163-170, 1966.
    """
    excess = variance = 0.0
    for rows in rows_by_site(len(labels), sites):
        sets = RiskSets.of(labels[rows])
        at_risk = sets.at_risk()
        events = sets.ending(labels["event"][rows])
        share = sets.at_risk(in_group[rows]) / at_risk
        tie_correction = (at_risk - events) / np.maximum(at_risk - 1, 1)
        variance += events @ (share * (1 - share) * tie_correction)
        excess += np.sum(labels["event"][rows] & in_group[rows]) - events @ share
    if variance <= 0:
        return None
    return float(excess**2 / variance)
