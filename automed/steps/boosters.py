"""LightGBM and XGBoost with settings for small tables. Each loads on first use."""

import logging
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Self

import numpy as np

from automed.outcomes.class_models import from_shares
from automed.steps.learner import Learner

_OPENMP_FIX = {
    "darwin": "run `brew install libomp`",
    "win32": "install the Microsoft Visual C++ Redistributable",
}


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


class LightGBM(BoosterSettings, Learner):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        import lightgbm

        y = self._encoded(y)
        settings = self.settings(X) | {
            "objective": "binary",
            "subsample_freq": 1,
            # Its default of 20 gives a constant model on a few dozen rows.
            "min_child_samples": int(np.clip(len(X) // 20, 2, 50)),
            "force_col_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }
        if y.max() > 1:
            settings |= {"objective": "multiclass", "num_class": y.max() + 1}
        rows = lightgbm.Dataset(X, y, weight=sample_weight)
        self.booster_ = lightgbm.train(settings, rows, self.n_estimators)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_shares(np.reshape(self.booster_.predict(X, num_threads=1), (len(X), -1)))


class XGBoost(BoosterSettings, Learner):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        import xgboost

        y = self._encoded(y)
        settings = self.settings(X) | {"objective": "binary:logistic", "min_child_weight": 0.5}
        if y.max() > 1:
            settings |= {"objective": "multi:softprob", "num_class": y.max() + 1}
        rows = xgboost.DMatrix(X, y, weight=sample_weight, nthread=1)
        self.booster_ = xgboost.train(settings, rows, self.n_estimators)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return from_shares(self.booster_.inplace_predict(X).astype(float).reshape(len(X), -1))
