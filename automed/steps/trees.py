"""Forests and boosted trees: automed's own, and LightGBM and XGBoost, which load on first use."""

import logging
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from automed.outcomes.class_models import from_scores, from_shares
from automed.statistics.columns import indicators
from automed.steps.classifiers import Learner
from automed.steps.tree_growing import Grower, Trees

# Trees on a larger table each see a sample of this size, which bounds their time and memory.
_MOST_ROWS_A_TREE = 8000

_OPENMP_FIX = {
    "darwin": "run `brew install libomp`",
    "win32": "install the Microsoft Visual C++ Redistributable",
}


def tree_seeds(random: np.random.Generator, count: int) -> list[int]:
    return random.integers(2**31 - 2, size=count).tolist()


@dataclass
class Forest:
    """Breiman (2001), for classes or for numbers."""

    n_estimators: int = 100
    max_features: float | str = "sqrt"
    max_depth: int | None = None
    min_samples_leaf: int = 1
    random_state: int = 0

    bootstrap: ClassVar[bool] = True
    random_cuts: ClassVar[bool] = False

    def _grow(self, X: np.ndarray, targets: np.ndarray, row_weights: np.ndarray | None) -> Self:
        random = np.random.default_rng(self.random_state)
        # Leaves of single rows would make a large table's forest huge and no better.
        min_leaf = self.min_samples_leaf * (1 + min(len(X), _MOST_ROWS_A_TREE) // 1500)
        grower = Grower(X, self.max_features, self.max_depth, min_leaf, self.random_cuts)
        trees = []
        if row_weights is None:
            row_weights = np.ones(len(X))
        for seed in tree_seeds(random, self.n_estimators):
            weights = row_weights
            if self.bootstrap or len(X) > _MOST_ROWS_A_TREE:
                drawn = random.random(min(len(X), _MOST_ROWS_A_TREE)) * len(X)
                weights = row_weights * np.bincount(drawn.astype(int), minlength=len(X))
            trees.append(grower.grow(targets * weights[:, None], weights, seed))
        self.trees_ = Trees.join(trees)
        return self


class RandomForest(Forest, Learner):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._grow(X, indicators(self._encoded(y)), sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_shares(self.trees_.total(X) / self.n_estimators)


class ExtraTrees(RandomForest):
    """Geurts, Ernst and Wehenkel (2006), with the random cut drawn among quantiles."""

    bootstrap = False
    random_cuts = True


@dataclass
class DecisionTree(RandomForest):
    """One tree, of all rows and all columns."""

    n_estimators: int = 1
    max_features: float | str = 1.0

    bootstrap = False


@dataclass
class GradientBoosting(Learner):
    """Newton boosting of the log loss on random subsamples (Friedman, 2002)."""

    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int = 3
    max_features: float | str = "sqrt"
    min_samples_leaf: int = 3
    subsample: float = 0.7
    random_state: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        random = np.random.default_rng(self.random_state)
        grower = Grower(X, self.max_features, self.max_depth, self.min_samples_leaf)
        X = np.ascontiguousarray(X)
        targets = indicators(y)
        if sample_weight is None:
            row_weights = np.ones(len(y))
        else:
            row_weights = sample_weight
        prior = np.log(np.bincount(y, row_weights))
        self.start_ = (prior - prior[0])[-targets.shape[1] :]
        scores = np.tile(self.start_, (len(y), 1))
        trees = []
        for seed in tree_seeds(random, self.n_estimators):
            risks = from_scores(scores)[:, -targets.shape[1] :]
            drawn = row_weights * (random.random(len(y)) < self.subsample)
            curvature = ((risks * (1 - risks)).max(axis=1) + 1e-6) * drawn
            tree = grower.grow((targets - risks) * drawn[:, None], curvature, seed, ridge=1.0)
            tree.value[:] *= self.learning_rate
            scores += tree.total(X)
            trees.append(tree)
        self.trees_ = Trees.join(trees)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_scores(self.start_ + self.trees_.total(X))


@dataclass
class AdaBoost(Learner):
    """SAMME (Zhu, Zou, Rosset and Hastie, 2009)."""

    n_estimators: int = 50
    learning_rate: float = 1.0
    max_depth: int = 1
    max_features: float | str = "sqrt"
    random_state: int = 0

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        grower = Grower(X, self.max_features, self.max_depth, min_leaf=1)
        X = np.ascontiguousarray(X)
        one_hot = np.eye(y.max() + 1)
        targets = one_hot[y]
        trees = []
        self.votes_ = 1e-12
        if sample_weight is None:
            weights = np.ones(len(y))
        else:
            weights = sample_weight
        for seed in tree_seeds(np.random.default_rng(self.random_state), self.n_estimators):
            weights = weights / weights.sum()
            tree = grower.grow(targets * weights[:, None], weights, seed)
            wrong = tree.total(X).argmax(axis=1) != y
            error = min(max(weights @ wrong, 1e-3), 1 - 1 / len(one_hot))
            vote = self.learning_rate * np.log((1 - error) / error * (len(one_hot) - 1))
            tree.value[:] = vote * one_hot[tree.value.argmax(axis=1)]
            weights = weights * np.exp(vote * wrong)
            self.votes_ += vote
            trees.append(tree)
        self.trees_ = Trees.join(trees)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_scores(4 * self.trees_.total(X) / self.votes_)


@cache
def can_load(library: str) -> bool:
    try:
        import_module(library)
    except Exception:  # A missing OpenMP is an OSError in one and an XGBoostError in the other.
        fix = _OPENMP_FIX.get(sys.platform, "install the system package libgomp1")
        logging.getLogger(__name__).warning("%s cannot load and is skipped: %s.", library, fix)
        return False
    return True


@dataclass
class BoosterSettings:
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int = 3
    subsample: float = 0.8
    reg_lambda: float = 1.0
    random_state: int = 0

    def settings(self, X: np.ndarray) -> dict[str, Any]:
        return {
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth,
            "subsample": self.subsample,
            "reg_lambda": self.reg_lambda,
            "colsample_bytree": min(0.8, 2.5 / np.sqrt(X.shape[1])),
            "max_bin": int(np.clip(np.sqrt(len(X)), 15, 255)),
            "seed": self.random_state,
            "nthread": 1,
        }

    def lightgbm(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, **own: Any) -> Any:
        """A trained booster. ``own`` has its objective."""
        import lightgbm

        settings = self.settings(X) | {
            "subsample_freq": 1,
            # Its default of 20 gives a constant model on a few dozen rows.
            "min_child_samples": int(np.clip(len(X) // 20, 2, 50)),
            "force_col_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }
        rows = lightgbm.Dataset(X, y, weight=weights)
        # Or it would write the model as text and read it again, which takes a third longer.
        return lightgbm.train(settings | own, rows, self.n_estimators, keep_training_booster=True)

    def xgboost(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, **own: Any) -> Any:
        """The same for XGBoost."""
        import xgboost

        rows = xgboost.DMatrix(X, y, weight=weights, nthread=1)
        booster = xgboost.Booster(self.settings(X) | own, [rows])
        for number in range(self.n_estimators):  # With its callbacks, train takes a quarter longer.
            booster.update(rows, number)
        return booster


class LightGBM(BoosterSettings, Learner):
    """LightGBM (Ke et al., NeurIPS 2017), with settings for small tables."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        objective = {"objective": "binary"}
        if y.max() > 1:
            objective = {"objective": "multiclass", "num_class": y.max() + 1}
        self.booster_ = self.lightgbm(X, y, sample_weight, **objective)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_shares(np.reshape(self.booster_.predict(X, num_threads=1), (len(X), -1)))


class XGBoost(BoosterSettings, Learner):
    """XGBoost (Chen and Guestrin, KDD 2016), with settings for small tables."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        y = self._encoded(y)
        objective = {"objective": "binary:logistic"}
        if y.max() > 1:
            objective = {"objective": "multi:softprob", "num_class": y.max() + 1}
        self.booster_ = self.xgboost(X, y, sample_weight, min_child_weight=0.5, **objective)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_shares(self.booster_.inplace_predict(X).astype(float).reshape(len(X), -1))
