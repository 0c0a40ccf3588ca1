"""From each model's held-out predictions to the facts of its performance.

``models`` is always by key: the winner's, and those of what it is compared with.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from automed.assessment.readings import Readings, mcnemar
from automed.assessment.subgroups import unequal
from automed.data.dataset import Dataset
from automed.data.extracted import REGION_SIZE
from automed.facts.estimates import (
    BASELINE,
    COMPARATOR,
    FEWEST_TO_COMPARE,
    OWN,
    SIZE,
    VIEW,
    WINNER,
    CalibrationCheck,
    Comparison,
    Estimate,
    SiteEffect,
    Subset,
    model_key,
    split_key,
)
from automed.facts.performance import CalibrationCurve, CalibrationPlot, PairDifference, Performance
from automed.outcomes.base import HeldOut
from automed.outcomes.estimation import by_delong, calibration_checks, difference, estimate
from automed.outcomes.threshold import ThresholdRule
from automed.statistics.calibration import LOESS_SPAN, Events, calibration_curve, net_benefit
from automed.statistics.splits import assign_folds, count_patients, equal_shares, splits_of
from automed.steps.preparation import MOST_MISSING
from automed.steps.recipe import choice_of
from automed.tables import numbers

_FEW_GAPS = 0.05  # The share of rows with gaps, up to which complete cases are not reported.
_SITE_FOLDS = 5
_HISTOGRAM_BINS = 20
_THRESHOLDS = 96
_HIGHEST_THRESHOLD = 0.95  # Near 1, the odds make net benefit swing wildly.


def comparisons(models: Mapping[str, HeldOut], external: bool) -> list[Comparison]:
    """Each other model's estimates, and the winner's lead over it."""
    winner = models[WINNER]
    found = []
    for key, held_out in models.items():
        kind, _ = split_key(key)
        if kind not in (BASELINE, SIZE, VIEW, COMPARATOR, OWN):
            continue
        comparison = Comparison(
            key=key,
            rows=len(np.unique(held_out.rows)),
            estimate=estimate(held_out),
            lead=difference(winner, held_out, external=external),
        )
        if kind == COMPARATOR:
            metrics = winner.outcome.metrics
            comparison.estimate |= {name: None for name in metrics if metrics[name].needs_risks}
            comparison.mcnemar = mcnemar(winner, held_out)
        found.append(comparison)
    return found


def baseline_among(compared: list[Comparison]) -> Estimate | None:
    return next((each.estimate for each in compared if each.kind == BASELINE), None)


def external_scores(data: Dataset, models: Mapping[str, HeldOut]) -> Subset:
    scores = _subset(models[WINNER])
    scores.comparisons = comparisons(models, external=True)
    scores.baseline = baseline_among(scores.comparisons)
    scores.site_effect = site_effect(data, models[WINNER])
    return scores


def by_site(data: Dataset, models: Mapping[str, HeldOut]) -> dict[str, Subset]:
    if data.sites is None:
        return {}
    sites = data.sites[models[WINNER].rows]

    def at(site: str, held_out: HeldOut) -> HeldOut:
        # Folds are pooled: a small site has too few patients in each for a metric that ranks.
        return held_out.across_sites().as_one_fold(held_out.variance_factor).take(sites == site)

    scores = {}
    for site in sorted(set(sites)):
        scores[site] = _subset(at(site, models[WINNER]))
        scores[site].baseline = estimate(at(site, models[BASELINE]))
    return scores


def complete_cases(data: Dataset, winner: HeldOut) -> Subset | None:
    """The same predictions, in the rows without a gap. None if nearly all rows are such.

    A column that is mostly missing is no feature, so its gaps do not count.
    """
    missing = data.features[data.predictors].isna()
    has_gaps = missing.loc[:, missing.mean() <= MOST_MISSING].any(axis=1).to_numpy()
    if has_gaps.mean() <= _FEW_GAPS:
        return None
    complete = winner.take(~has_gaps[winner.rows])
    patients = count_patients(complete.groups)
    if (
        not patients
        or data.outcome.count_comparable(complete.labels, complete.groups) < FEWEST_TO_COMPARE
    ):
        rows = len(np.unique(complete.rows))
        return Subset(rows=rows, groups=patients, estimate=dict.fromkeys(data.outcome.metrics))
    return _subset(complete)


def _subset(winner: HeldOut) -> Subset:
    return Subset(
        rows=len(np.unique(winner.rows)),
        groups=count_patients(winner.groups),
        estimate=estimate(winner),
        calibration=calibration_checks(winner),
    )


def by_repeat(held_out: HeldOut, folds: np.ndarray) -> list[dict[str, float]]:
    """Each repeat's metrics, if there are several. ``folds`` has each row's fold, by repeat."""
    if len(folds) == 1:
        return []
    repeat_of_row = np.searchsorted(np.cumsum(folds.max(axis=1) + 1), held_out.folds)
    repeats = []
    for repeat in range(len(folds)):
        own = held_out.take(repeat_of_row == repeat)
        values = {name: float(own.measure(name)[0]) for name in held_out.outcome.metrics}
        repeats.append({name: value for name, value in values.items() if not np.isnan(value)})
    return repeats


def state_cut_offs(
    compared: list[Comparison],
    readings: Iterable[Readings],
    data: Dataset,
    training: list[np.ndarray],
    rule: ThresholdRule,
) -> None:
    """Add to each comparator which readings were positive, given each fold's training rows."""
    by_key = {model_key(COMPARATOR, each.name): each for each in readings}
    for comparison in compared:
        if comparison.key in by_key:
            comparison.cut_off = by_key[comparison.key].cut_off_text(data, training, rule)


def performance(
    models: Mapping[str, HeldOut],
    checks: Mapping[str, CalibrationCheck],
    external: bool,
    per_patient: Estimate | None = None,
) -> Performance:
    """The curves and tests of one set of rows.

    Parameters
    ----------
    models : mapping of str to HeldOut
    checks : mapping of str to CalibrationCheck
        The winner's, as the summary has them. Format 1 has none.
    external : bool
        Whether the models are fixed ones, on a test set.
    per_patient : dict, default=None
        The estimates by patient, if they are not to be the outcome's own.
    """
    winner = models[WINNER]
    outcome = winner.outcome
    patients = count_patients(winner.groups)
    by_patient = None
    if patients < len(np.unique(winner.rows)):
        by_patient = per_patient or outcome.per_patient(winner)
    others = [key for key in models if split_key(key)[0] in (SIZE, VIEW, COMPARATOR, OWN)]
    differences = [
        PairDifference(
            first=first,
            second=second,
            difference=difference(models[first], models[second], external=external),
        )
        for first, second in combinations(others, 2)
    ]
    return Performance(
        patients=patients,
        folds=winner.n_folds,
        is_repeated=len(np.unique(winner.rows)) < len(winner.rows),
        is_within_sites=winner.is_within_sites,
        variance_factor=winner.variance_factor,
        covers_final_threshold=winner.final_classes is not None
        and any(metric.needs_threshold for metric in outcome.metrics.values()),
        by_delong=external and by_delong(winner),
        per_patient=by_patient,
        calibration=_calibration_plots(models, checks or calibration_checks(winner)),
        differences=differences,
        of_outcome=outcome.facts(models),
    )


class _Checked(NamedTuple):
    model: str
    event: str
    events: Events
    check: CalibrationCheck


def _calibration_plots(
    models: Mapping[str, HeldOut], checks: Mapping[str, CalibrationCheck]
) -> list[CalibrationPlot]:
    """A plot for each time: of the winner and its views or, if it has several events, of those."""
    winner = models[WINNER]
    times = [events.when for events in winner.outcome.events(winner.predictions).values()]
    by_event = len(set(times)) < len(times)
    checked = {WINNER: checks}
    if not by_event:
        views = [key for key in models if split_key(key)[0] == VIEW]
        checked |= {key: calibration_checks(models[key]) for key in views}
    by_time: dict[str, list[_Checked]] = {}
    for key, own_checks in checked.items():
        events = winner.outcome.events(models[key].predictions)
        for name, check in own_checks.items():
            by_time.setdefault(events[name].when, []).append(
                _Checked(key, name, events[name], check)
            )
    return [_calibration_plot(models, when, drawn, by_event) for when, drawn in by_time.items()]


def _calibration_plot(
    models: Mapping[str, HeldOut], when: str, drawn: list[_Checked], by_event: bool
) -> CalibrationPlot:
    smoothed = [
        calibration_curve(
            each.events, models[each.model].groups, models[each.model].variance_factor
        )
        for each in drawn
    ]
    # Both axes end a little beyond what these patients reach.
    highest = min(1.0, 1.1 * max(max(risks.max(), high.max()) for risks, _, _, high in smoothed))
    prevalence = max(each.check.observed for each in drawn)
    usual_top = max(np.quantile(each.events.risks, 0.99) for each in drawn)
    last_threshold = min(_HIGHEST_THRESHOLD, max(1.2 * usual_top, 2 * prevalence))
    thresholds = np.linspace(0, last_threshold, _THRESHOLDS)
    curves = []
    for each, (risks, shares, low, high) in zip(drawn, smoothed, strict=True):
        once_a_row = equal_shares(models[each.model].rows)
        histogram, _ = np.histogram(
            each.events.risks.clip(0, highest), _HISTOGRAM_BINS, (0, highest), weights=once_a_row
        )
        curves.append(
            CalibrationCurve(
                model=each.model,
                event=each.event,
                check=each.check,
                risks=risks,
                shares=shares,
                low=low,
                high=high,
                histogram=histogram,
                net_benefit=net_benefit(each.events, thresholds),
            )
        )
    return CalibrationPlot(
        when=when,
        by_event=by_event,
        span=LOESS_SPAN,
        highest_risk=highest,
        prevalence=prevalence,
        thresholds=thresholds,
        curves=curves,
    )


def one_cohort(
    test: Dataset, models: Mapping[str, HeldOut], rows: np.ndarray
) -> tuple[Dataset, dict[str, HeldOut]]:
    """These rows of the joined test cohorts, as if they were the only ones."""
    data = test.take(rows)
    sites = data.compared_sites
    parts = {}
    for key, held_out in models.items():
        part = held_out.take(np.isin(held_out.rows, rows)).across_sites()
        if not len(part.rows):
            continue
        part = replace(part, rows=np.searchsorted(rows, part.rows))
        if sites is not None:
            part = replace(part, predictions=replace(part.predictions, sites=sites[part.rows]))
        parts[key] = part
    return data, parts


def p_between_cohorts(winners: Mapping[str, HeldOut]) -> float | None:
    """For a difference in the headline metric between cohorts of different patients."""
    # Each cohort numbers its own patients from 0.
    apart = {
        name: replace(held_out, groups=held_out.groups * len(winners) + number)
        for number, (name, held_out) in enumerate(winners.items())
    }
    return unequal(apart)[0]


def site_effect(data: Dataset, winner: HeldOut) -> SiteEffect | None:
    """``None`` unless there are two or more sites."""
    sites = data.origins
    if sites is None or len(set(sites)) < 2:
        return None
    headline = data.outcome.headline
    pooled = winner.across_sites()
    if winner.is_within_sites and len(np.unique(winner.ranked_sets)) == winner.n_folds:
        pooled = pooled.as_one_fold(winner.variance_factor)  # Each fold is a site.
    return SiteEffect(
        within_sites=winner.is_within_sites,
        pooled=estimate(pooled, names=[headline])[headline],
        site_alone=estimate(_site_alone(data, sites), names=[headline])[headline],
    )


def _site_alone(data: Dataset, sites: np.ndarray) -> HeldOut:
    """Each row's prediction from other patients of its site, or of all sites if it has none.

    It has folds of its own. The search's are balanced by site and outcome, so a site's chance
    excess of cases would be on both sides of each.
    """
    parts = []
    folds = assign_folds(data.strata, data.groups, _SITE_FOLDS, seed=0)
    for fold, (others, held) in enumerate(splits_of(folds), 1):
        priors = {}
        for site in set(sites[held]):
            own = others[sites[others] == site]
            priors[site] = data.outcome.prior(data.labels[own if len(own) else others])
        risks = np.array([priors[site] for site in sites[held]])
        parts.append(data.held_out(held, risks, None, fold).across_sites())
    return HeldOut.join(parts)


def size_in_folds(data: Dataset, like: HeldOut, rule: ThresholdRule) -> HeldOut | None:
    """Predictions from size for the rows and folds of ``like``; None unless sizes are known."""
    parts = []
    for fold in np.unique(like.folds).tolist():
        held = like.rows[like.folds == fold]
        part = _predicted(data, np.setdiff1d(np.arange(len(data)), held), data, held, rule, fold)
        if part is None:
            return None
        parts.append(part)
    return HeldOut.join(parts)


def size_on_test(data: Dataset, test: Dataset, rule: ThresholdRule) -> HeldOut | None:
    return _predicted(data, np.arange(len(data)), test, np.arange(len(test)), rule)


def _predicted(
    data: Dataset,
    training: np.ndarray,
    scored: Dataset,
    rows: np.ndarray,
    rule: ThresholdRule,
    fold: int = 1,
) -> HeldOut | None:
    """The outcome's plain model, fitted to the logarithm of the size."""
    own = _log_sizes(data)[training]
    new = _log_sizes(scored)[rows]
    if not (np.isfinite(own).all() and np.isfinite(new).all() and np.ptp(own) > 0):
        return None
    outcome = data.outcome
    labels = data.labels[training]
    X, unseen = ((each[:, None] - own.mean()) / own.std() for each in (own, new))
    learner = outcome.fit_learner(choice_of(outcome.baseline, "classifier").make(0), X, labels)
    calibration = outcome.calibrate(learner.predict(X), labels, data.groups[training])
    fitted, risks = (calibration.apply(learner.predict(each)) for each in (X, unseen))
    threshold = outcome.threshold(rule, outcome.predictions(labels, fitted))
    return scored.held_out(rows, risks, threshold, fold)


def _log_sizes(data: Dataset) -> np.ndarray:
    cells = pd.DataFrame(data.carried).get(REGION_SIZE)
    if cells is None:
        return np.full(len(data), np.nan)
    sizes = numbers.parse(cells.astype("str"), None).values
    return np.log(np.where(sizes > 0, sizes, np.nan))
