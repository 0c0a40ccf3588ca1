"""The metrics of a time to event. Those at a horizon weight each row for censoring.

A prediction's first column is its score. Once calibrated, it also has each horizon's risk.
Censoring is estimated from the rows that are being scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc

from automed.facts.estimates import FEWEST_TO_SHOW, Interval
from automed.facts.performance import Curve, RiskGroup, RiskGroups
from automed.outcomes.base import HeldOut
from automed.outcomes.metric import Metric, Pooling, Predictions, calibration_metrics
from automed.outcomes.survival_models import as_modelled
from automed.statistics.calibration import Events
from automed.statistics.concordance import harrell_c, uno_c
from automed.statistics.discrimination import auc, auc_count, mean_roc, patients_behind_auc
from automed.statistics.intervals import count_of_mean, error_interval
from automed.statistics.regression import group_hazard_ratio
from automed.statistics.splits import count_patients
from automed.statistics.survival import (
    censoring_weights,
    first_events,
    incidence,
    incidence_band,
    is_case,
    is_censored,
    log_rank,
    time_text,
)

_CURVE_POINTS = 500


@dataclass(frozen=True)
class Horizon:
    """A time, and the column of the predictions that has the risk of an event by then."""

    time: float
    column: int
    unit: str = ""

    @property
    def title(self) -> str:
        return f"{time_text(self.time)} {self.unit}".strip()

    def key(self, name: str) -> str:
        return f"{name}_{time_text(self.time)}"

    def risks(self, predictions: Predictions) -> np.ndarray:
        """NaN for a score that is not calibrated, such as a tumour's stage."""
        predicted = predictions.predicted
        if predicted.shape[1] > 1:
            return predicted[:, self.column]
        return predicted[:, 0] * np.nan

    def auc(self, predictions: Predictions, weights: np.ndarray) -> np.ndarray:
        """The AUC of cumulative cases against dynamic controls, weighted for censoring.

        Cases had the event by then. Controls were followed for longer, or had a competing event.
        Equal scores count half.

        References
        ----------
        Blanche, Dartigues and Jacqmin-Gadda, Stat Med 32:5381-5397, 2013.
        """
        for_censoring = censoring_weights(predictions.labels, self.time)
        is_known = for_censoring > 0
        if not is_known.any():
            return np.full(len(weights), np.nan)
        known = predictions.take(is_known)
        cases = is_case(known.labels, self.time)
        scores = known.predicted[:, 0].astype(float)
        return auc(cases, scores, weights[:, is_known] * for_censoring[is_known], known.sites)

    def count_of_auc(self, predictions: Predictions, groups: np.ndarray, area: float) -> float:
        is_known = censoring_weights(predictions.labels, self.time) > 0
        known = predictions.take(is_known)
        cases = is_case(known.labels, self.time)
        return count_of_mean([patients_behind_auc(cases, groups[is_known], area, known.sites)])

    def brier(self, predictions: Predictions, weights: np.ndarray) -> np.ndarray:
        """The mean squared error of the risk at this time, weighted for censoring.

        References
        ----------
        Graf et al., Stat Med 18:2529-2545, 1999.
        """
        for_censoring = censoring_weights(predictions.labels, self.time)
        if not for_censoring.any():
            return np.full(len(weights), np.nan)
        errors = (is_case(predictions.labels, self.time) - self.risks(predictions)) ** 2
        return weights @ (for_censoring * errors) / weights.sum(axis=1)

    def events(self, predictions: Predictions) -> Events:
        """Weighted so that the share of cases is the cumulative incidence."""
        labels = predictions.labels
        when = f" at {self.title}"
        for_censoring = censoring_weights(labels, self.time)
        return Events(is_case(labels, self.time), self.risks(predictions), for_censoring, when)

    def roc(self, model: str, held_out: HeldOut) -> Curve:
        """The mean ROC curve. Censoring is estimated within each fold and site, as for the AUC."""
        sets = held_out.ranked_sets
        weights = np.empty(len(sets))
        for rows in sets == np.unique(sets)[:, None]:
            weights[rows] = censoring_weights(held_out.labels[rows], self.time)
        cases = is_case(held_out.labels, self.time)
        scores = held_out.predictions.predicted[:, 0]
        x, y = mean_roc(cases, scores, weights, sets, held_out.is_within_sites)
        return Curve(model=model, metric=self.key("auc"), x=x, y=y)


def horizons_of(times: Sequence[float], unit: str = "") -> list[Horizon]:
    return [Horizon(time, column, unit) for column, time in enumerate(times, 1)]


def _harrell(predictions: Predictions, weights: np.ndarray, by_incidence: bool) -> np.ndarray:
    labels = as_modelled(predictions.labels, by_incidence)
    return harrell_c(labels, predictions.predicted[:, 0], weights, predictions.sites)


def _uno(
    predictions: Predictions, weights: np.ndarray, horizon: float, by_incidence: bool
) -> np.ndarray:
    labels = as_modelled(predictions.labels, by_incidence)
    return uno_c(labels, predictions.predicted[:, 0], weights, horizon, predictions.sites)


def _count_of_c(predictions: Predictions, groups: np.ndarray, value: float) -> float:
    """The effective sample size: that of an AUC of the patients with an event against all."""
    events = count_patients(groups[predictions.labels["event"]])
    return auc_count(value, events, count_patients(groups))


def survival_metrics(times: Sequence[float], unit: str, by_incidence: bool) -> dict[str, Metric]:
    """The metrics of a model that gives risks at these times, by name."""
    ranking = partial(Metric, chance=0.5, pooling=Pooling.SITES, ranks_trials=True)
    of_risks = partial(Metric, needs_risks=True)
    metrics = {
        "c_index": ranking(
            "C-index", partial(_harrell, by_incidence=by_incidence), patients=_count_of_c
        )
    }
    if times:
        until = partial(_uno, horizon=max(times), by_incidence=by_incidence)
        metrics["uno_c"] = ranking("Uno's C", until, patients=_count_of_c)
    for horizon in horizons_of(times, unit):
        at = f"at {horizon.title}"
        each = {
            "auc": ranking(f"AUC {at}", horizon.auc, patients=horizon.count_of_auc),
            "brier": of_risks(
                f"Brier {at}", horizon.brier, higher_is_better=False, interval=error_interval
            ),
        } | calibration_metrics(horizon.events, f" {at}")
        metrics |= {horizon.key(name): metric for name, metric in each.items()}
    return metrics


def risk_groups(
    held_out: HeldOut, horizons: Sequence[float], time_column: str, has_competing_events: bool
) -> RiskGroups:
    """The low- and high-risk patients, and how far their outcomes differ.

    A patient with several rows gets their most common risk group and their first event. They
    are compared within sites, where the C-index is.
    """
    _, patient = np.unique(held_out.groups, return_inverse=True)
    high_rows = np.bincount(patient, held_out.predictions.predicted_classes)
    is_high = high_rows / np.bincount(patient) >= 0.5
    patients = held_out.predictions.take(first_events(held_out.labels, patient))
    labels = patients.labels
    inflation = held_out.variance_factor
    members = {"Low risk": labels[~is_high], "High risk": labels[is_high]}
    groups = RiskGroups(
        groups=[
            _risk_group(name, own, horizons, inflation) for name, own in members.items() if len(own)
        ],
        time_column=time_column,
        has_competing_events=has_competing_events,
        hazard_ratio=None,
        log_rank=log_rank(labels, is_high, patients.sites),
        p=None,
        inflation=inflation,
        is_stratified=held_out.is_within_sites,
    )
    if groups.log_rank is not None:
        groups.p = float(chdtrc(1, groups.log_rank / inflation))
    if ratio := group_hazard_ratio(labels, is_high, inflation, patients.sites):
        groups.hazard_ratio = Interval(value=ratio[0], low=ratio[1], high=ratio[2])
    return groups


def _risk_group(
    name: str, labels: np.ndarray, horizons: Sequence[float], inflation: float
) -> RiskGroup:
    curve = incidence(labels)
    ends = np.sort(labels["time"])
    # With fewer at risk, a curve would show single patients.
    times = np.linspace(0, ends[-min(FEWEST_TO_SHOW, len(ends))], _CURVE_POINTS)
    is_complete = not is_censored(labels)[labels["time"].argmax()]
    observed: dict[str, float | None] = dict.fromkeys(map(time_text, horizons))
    for horizon in horizons:
        if horizon <= ends[-1] or is_complete:
            observed[time_text(horizon)] = float(curve.at(horizon))
    low, high = incidence_band(labels, inflation)
    censored = np.unique(np.searchsorted(times, labels["time"][is_censored(labels)]))
    return RiskGroup(
        name=name,
        events=labels["event"].sum(),
        ends=ends,
        times=times,
        risks=curve.at(times),
        low=low.at(times),
        high=high.at(times),
        censored=censored[censored < len(times)].tolist(),
        observed=observed,
    )
