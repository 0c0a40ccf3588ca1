"""Choosing, weighting and scoring stacks from the pipelines' stored held-out predictions."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from automed.outcomes.base import Outcome
from automed.statistics.intervals import mean_defined
from automed.steps.models import Combiner
from automed.steps.recipe import holds_rows
from automed.tuning.space import Rule
from automed.tuning.trial import Trial

# Later pipelines resemble the best ones, and would make the noise look ever smaller.
_PIPELINES_MEASURED = 32
_USUAL_SPREAD = 0.02  # The standard deviation of good pipelines' true scores.

_LEAST_WEIGHT = 0.05  # Relative to the best member. One with less is not worth refitting.


def score_noise(pipelines: Sequence[Trial]) -> float:
    """The standard error of a pipeline's score, as far as it differs from other pipelines'.

    It is the residual of the table of pipelines by folds, after the mean of each pipeline and
    each fold. It is infinite while there is nothing to compare.
    """
    scores = np.array([trial.part_scores for trial in pipelines[:_PIPELINES_MEASURED]], ndmin=2)
    scores = scores[:, np.isfinite(scores).all(axis=0)]
    n_pipelines, n_parts = scores.shape
    if min(scores.shape) < 2:
        return math.inf
    residuals = scores - scores.mean(axis=1, keepdims=True)
    residuals -= residuals.mean(axis=0)
    return math.sqrt(np.sum(residuals**2) / ((n_pipelines - 1) * (n_parts - 1) * n_parts)) + 1e-9


def evidence_weights(scores: np.ndarray, noise: float, tolerance: float = 1.0) -> np.ndarray:
    """Weights: 1 for the best score, near 1 within the noise of it, and near 0 further below.

    Pipelines' true scores usually lie close together. So the noisier the scores, the more each
    gap is shrunk (empirical Bayes). A weight is 0.6 where the shrunken gap is ``tolerance``
    posterior standard deviations.

    >>> scores = np.array([0.80, 0.79, 0.76])
    >>> evidence_weights(scores, noise=0.01).round(1).tolist()
    [1.0, 0.7, 0.0]
    >>> evidence_weights(scores, noise=0.04).round(1).tolist()
    [1.0, 1.0, 1.0]
    """
    if math.isinf(noise) or not np.isfinite(scores).any():
        return np.ones(len(scores))
    half_width = tolerance * noise * math.hypot(1, noise / _USUAL_SPREAD)
    gaps = np.nan_to_num(np.nanmax(scores) - scores, nan=np.inf, posinf=np.inf)
    return np.exp(-0.5 * (gaps / half_width) ** 4)


def members(pipelines: Sequence[Trial], rule: Rule, without_part: int | None = None) -> list[Trial]:
    """The pipelines that the rule takes, best first, scored without one part's rows if given."""
    if required := rule.required:
        pipelines = [trial for trial in pipelines if trial.params["classifier"] in required]
    if rule.row_free:
        pipelines = [each for each in pipelines if not holds_rows(each.params)] or pipelines
    ranked = np.argsort(-_scores(pipelines, without_part), kind="stable")
    if rule.meta == "best":
        return [pipelines[ranked[0]]]
    chosen = []
    families = Counter[tuple]()
    for trial in (pipelines[at] for at in ranked[: math.ceil(rule.share * len(pipelines))]):
        family = (trial.params["classifier"], trial.params.get("feature_set"))
        families[family] += 1
        if families[family] <= rule.per_family:
            chosen.append(trial)
    evidence = weights(chosen, rule, score_noise(pipelines), without_part)
    if evidence is None:
        return chosen
    return chosen[: np.count_nonzero(evidence >= _LEAST_WEIGHT)]


def weights(
    members: Sequence[Trial], rule: Rule, noise: float, without_part: int | None = None
) -> np.ndarray | None:
    """Each member's weight, or ``None`` if the rule takes all alike."""
    if rule.tolerance is None or rule.meta == "best":
        return None
    return evidence_weights(_scores(members, without_part), noise, rule.tolerance)


def _scores(trials: Sequence[Trial], without_part: int | None) -> np.ndarray:
    by_part = np.array([trial.part_scores for trial in trials]).T
    return mean_defined(by_part if without_part is None else np.delete(by_part, without_part, 0))


def stacked(trials: Sequence[Trial]) -> np.ndarray:
    return np.stack([trial.predictions for trial in trials])


def cross_fit(
    pipelines: Sequence[Trial],
    rule: Rule,
    labels: np.ndarray,
    parts: np.ndarray,
    outcome: Outcome,
    seed: int,
) -> np.ndarray:
    """Predict each part with members chosen, and a meta-learner fitted, on the other parts."""
    combined = np.empty(pipelines[0].predictions.shape)
    noise = score_noise(pipelines)
    for part in range(parts.max() + 1):
        chosen = members(pipelines, rule, part)
        held = parts == part
        predictions = stacked(chosen)
        evidence = weights(chosen, rule, noise, part)
        combiner = Combiner.fit(
            rule.meta, predictions[:, ~held], labels[~held], outcome, seed, evidence
        )
        combined[held] = combiner.predict(predictions[:, held])
    return combined
