"""What a model must beat without learning from its features: the site alone, and size alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.data.extracted import REGION_SIZE
from automed.facts.estimates import SiteEffect
from automed.outcomes.base import HeldOut
from automed.outcomes.estimation import estimate
from automed.outcomes.threshold import ThresholdRule
from automed.steps.recipe import choice_of
from automed.tables import numbers


def site_effect(data: Dataset, winner: HeldOut) -> SiteEffect | None:
    """``None`` unless there are two or more sites."""
    if data.sites is None or len(set(data.sites)) < 2:
        return None
    headline, pooled = data.outcome.headline, winner.across_sites()
    if winner.is_within_sites and len(np.unique(winner.ranked_sets)) == winner.n_folds:
        pooled = pooled.as_one_fold(winner.variance_factor)  # Each fold is a site.
    risks = np.empty_like(pooled.predictions.predicted)
    for fold in np.unique(pooled.folds):
        at = np.flatnonzero(pooled.folds == fold)
        risks[at] = _site_priors(data, winner.rows[at])
    alone = replace(pooled, predictions=replace(pooled.predictions, predicted=risks))
    return SiteEffect(
        within_sites=winner.is_within_sites,
        pooled=estimate(pooled, names=[headline])[headline],
        site_alone=estimate(alone, names=[headline])[headline],
    )


def _site_priors(data: Dataset, held: np.ndarray) -> np.ndarray:
    """Each held-out row's prediction from the other rows of its site, or of all sites if none.

    Where whole sites are held out together, they are described by their own rows.
    """
    assert data.sites is not None
    others = np.setdiff1d(np.arange(len(data)), held) if len(held) < len(data) else held
    priors = {}
    for site in set(data.sites[held]):
        own = others[data.sites[others] == site]
        priors[site] = data.outcome.prior(data.labels[own if len(own) else others])
    return np.array([priors[site] for site in data.sites[held]])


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
    own, new = _log_sizes(data)[training], _log_sizes(scored)[rows]
    if not (np.isfinite(own).all() and np.isfinite(new).all() and np.ptp(own) > 0):
        return None
    outcome, labels = data.outcome, data.labels[training]
    X, unseen = ((each[:, None] - own.mean()) / own.std() for each in (own, new))
    learner = outcome.fit_learner(choice_of(outcome.baseline, "classifier").make(0), X, labels)
    calibration = outcome.calibrate(learner.predict(X), labels)
    fitted, risks = (calibration.apply(learner.predict(each)) for each in (X, unseen))
    threshold = outcome.threshold(rule, outcome.predictions(labels, fitted))
    return scored.held_out(rows, risks, threshold, fold)


def _log_sizes(data: Dataset) -> np.ndarray:
    cells = pd.DataFrame(data.carried).get(REGION_SIZE)
    if cells is None:
        return np.full(len(data), np.nan)
    sizes = numbers.parse(cells.astype("str"), None).values
    return np.log(np.where(sizes > 0, sizes, np.nan))
