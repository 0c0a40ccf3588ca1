"""Learners of a time to event. Each predicts a score: higher means an earlier event, 0 average.

``y`` is a structured array with the fields ``event``, ``time`` and, if there are any,
``competing``. They then learn the cumulative incidence. With ``early`` at 1, an event counts in
proportion to the rows still at risk, as it does in Harrell's C; at 0 all count alike.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from automed.statistics import cox
from automed.statistics.elastic_net import falling_shares
from automed.statistics.survival import RiskSets, observed_and_expected
from automed.steps.kernels import KernelRegression
from automed.steps.tree_growing import Grower, Trees
from automed.steps.trees import BoosterSettings

_TOLERANCE = 1e-2  # In log likelihood, before one last Newton step.
_MOST_ROWS_A_TREE = 2000


class _Linear:
    takes_competing = True
    centre_: np.ndarray
    coef_: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ - self.centre_ @ self.coef_


@dataclass
class RidgeCox(_Linear):
    """The ridge is ``penalty`` times the total variance, so that one range fits any table."""

    penalty: float = 1.0
    early: float = 0.0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.centre_ = X.mean(axis=0)
        centred = X - self.centre_
        alpha = self.penalty * np.einsum("ij,ij->", centred, centred) / len(X)
        self.coef_ = cox.ridge_cox(centred, y, alpha, _TOLERANCE if alpha else 1e-10, self.early)
        return self


@dataclass
class ElasticNetCox(_Linear):
    """``penalty`` is a share of the least one that leaves no feature in the model.

    References
    ----------
    Simon, Friedman, Hastie and Tibshirani, "Regularization paths for Cox's proportional hazards
    model via coordinate descent", J Stat Softw 39(5), 2011.
    """

    penalty: float = 0.3
    l1_ratio: float = 0.5

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.centre_ = X.mean(axis=0)
        penalties = falling_shares(self.penalty) * cox.highest_penalty(X, y) / self.l1_ratio
        *_, self.coef_ = cox.elastic_net_path(X, y, penalties, self.l1_ratio, _TOLERANCE)
        return self


@dataclass
class KernelHazards(KernelRegression):
    """Kernel ridge on the martingale residuals: one Newton step of a kernel Cox model."""

    early: float = 0.0

    takes_competing = True

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:  # type: ignore[override]
        observed, expected = observed_and_expected(y, self.early)
        # Newton's weights are the expected events. The tenth bounds an early event's target.
        weights = 0.9 * expected + 0.1 * observed + 1e-6
        return super().fit(X, (observed - expected) / weights, weights)


@dataclass
class SurvivalForest:
    """A forest of relative-risk trees (LeBlanc and Crowley, 1992).

    A leaf holds its rows' observed over their expected events, and cuts make these differ most.
    ``min_events_leaf`` is the size of the smallest leaf, as the events in so many average rows.
    """

    n_estimators: int = 100
    max_features: float | str = "sqrt"
    min_events_leaf: float = 3.0
    early: float = 0.0
    random_state: int = 0

    random_cuts: ClassVar[bool] = False
    takes_competing = True

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        random = np.random.default_rng(self.random_state)
        observed, expected = observed_and_expected(y, self.early)
        expected += 1e-6
        min_leaf = max(1, min(round(self.min_events_leaf / y["event"].mean()), len(y) // 8))
        grower = Grower(X, self.max_features, None, min_leaf, self.random_cuts)
        errors = (observed - expected)[:, None]
        trees = []
        for seed in random.integers(2**31 - 2, size=self.n_estimators).tolist():
            drawn = random.random(min(len(y), _MOST_ROWS_A_TREE)) * len(y)
            counts = np.bincount(drawn.astype(int), minlength=len(y))
            trees.append(grower.grow(errors * counts[:, None], expected * counts, seed, ridge=1.0))
        self.trees_ = Trees.join(trees)
        self.trees_.value[:] = np.log1p(self.trees_.value) / self.n_estimators
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.trees_.total(X)[:, 0]


class ExtraSurvivalTrees(SurvivalForest):
    """A survival forest whose cuts are drawn at random."""

    random_cuts = True


@dataclass
class BoostedCox:
    """Newton boosting of the partial likelihood on random subsamples (Ridgeway, 1999)."""

    n_estimators: int = 80
    learning_rate: float = 0.05
    max_depth: int = 2
    max_features: float | str = "sqrt"
    min_samples_leaf: int = 8
    subsample: float = 0.6
    early: float = 0.0
    random_state: int = 0

    takes_competing = True

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        random = np.random.default_rng(self.random_state)
        likelihood = cox.PartialLikelihood(y, self.early)
        min_leaf = max(1, min(self.min_samples_leaf, len(y) // 8))
        grower = Grower(X, self.max_features, self.max_depth, min_leaf)
        X = np.ascontiguousarray(X)
        scores = np.zeros(len(y))
        trees = []
        share = min(self.subsample, _MOST_ROWS_A_TREE / len(y))
        for seed in random.integers(2**31 - 2, size=self.n_estimators).tolist():
            expected = likelihood.expected(scores)
            drawn = random.random(len(y)) < share
            errors = (likelihood.event - expected)[:, None]
            tree = grower.grow(errors, (expected + 1e-6) * drawn, seed, ridge=3.0)
            tree.value[:] *= self.learning_rate
            scores += tree.total(X)[:, 0]
            trees.append(tree)
        self.trees_ = Trees.join(trees)
        self.mean_ = scores.mean()
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.trees_.total(X)[:, 0] - self.mean_


class XGBoostCox(BoosterSettings):
    """XGBoost on Cox's partial likelihood."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import xgboost

        # XGBoost marks censoring by a negative time, which a time of 0 could not show.
        signed = (RiskSets.of(y).position + 1) * np.where(y["event"], 1, -1)
        settings = self.settings(X) | {"objective": "survival:cox", "min_child_weight": 2}
        rows = xgboost.DMatrix(X, signed, nthread=1)
        self.booster_ = xgboost.train(settings, rows, self.n_estimators)
        self.mean_ = float(self.booster_.predict(rows, output_margin=True).mean())
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.inplace_predict(X, predict_type="margin") - self.mean_
