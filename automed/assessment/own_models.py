"""A Python caller's own estimator, fitted on the search's folds for a comparison."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automed.assessment.nested import held_out_rows
from automed.data.dataset import Dataset
from automed.errors import InputError, brief
from automed.facts.search import FINAL
from automed.outcomes.base import HeldOut
from automed.outcomes.threshold import ThresholdRule
from automed.tuning.problem import Problem


@dataclass(frozen=True)
class OwnModel:
    """Its predictions are taken as they are. Only its threshold is chosen, in the inner folds."""

    name: str
    estimator: Any
    data: Dataset

    def check(self) -> None:
        """Try it once, so that a mistake shows before the search and not after it."""
        rows = np.arange(len(self.data))
        self._predicted(rows, self.data, rows)

    def held_out(self, problem: Problem, rule: ThresholdRule) -> HeldOut:
        outer = [study for study in problem.studies if study != FINAL]
        return HeldOut.join(
            [
                self._scored(problem, study, rule, self.data, held_out_rows(problem, study), fold)
                for fold, study in enumerate(outer, 1)
            ]
        )

    def tested(self, problem: Problem, rule: ThresholdRule, test: Dataset) -> HeldOut:
        return self._scored(problem, FINAL, rule, test, np.arange(len(test)), 1)

    def _scored(
        self,
        problem: Problem,
        study: str,
        rule: ThresholdRule,
        scored: Dataset,
        rows: np.ndarray,
        fold: int,
    ) -> HeldOut:
        data = self.data
        validation = problem.validation(study)
        inner = [self._predicted(train, data, held) for train, held in validation.splits]
        predictions = data.outcome.predictions(data.labels[validation.rows], np.vstack(inner))
        predicted = self._predicted(problem.studies[study], scored, rows)
        return scored.held_out(rows, predicted, data.outcome.threshold(rule, predictions), fold)

    def _predicted(self, training: np.ndarray, scored: Dataset, rows: np.ndarray) -> np.ndarray:
        from sklearn.base import clone

        data = self.data
        X: Any = data.features[data.predictors]
        try:
            model = _with_preparation(clone(self.estimator), X)
            fitted = data.outcome.fit_learner(model, X.iloc[training], data.labels[training])
            return fitted.predict(scored.features[data.predictors].iloc[rows])
        except Exception as error:  # The user's code may raise anything.
            raise InputError(
                f"The comparator {self.name} cannot be used: {brief(error)}"
            ) from error


def _with_preparation(estimator: Any, features: pd.DataFrame) -> Any:
    """Gaps filled and categories encoded, unless the estimator chooses its own columns."""
    from sklearn.compose import ColumnTransformer, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    texts = features.select_dtypes(exclude="number").columns.tolist()
    has_own = any(isinstance(part, ColumnTransformer) for part in estimator.get_params().values())
    if has_own or not (texts or features.isna().any(axis=None)):
        return estimator
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    filling = SimpleImputer(strategy="median")
    return make_pipeline(make_column_transformer((encoder, texts), remainder=filling), estimator)
