"""An exported model for scikit-learn's tools."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length

from automed.errors import InputError
from automed.model.predictor import Predictor, Rows
from automed.statistics.survival import from_structured


class FittedModel(BaseEstimator):
    """What the exported models of all outcomes share."""

    def __init__(self, model: Predictor) -> None:
        self.model = model

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.model.schema.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.model.schema.columns)

    def fit(self, X: ArrayLike, y: ArrayLike) -> NoReturn:
        """Refuse, since cross-validation would then score the model on rows that it has seen.

        Raises
        ------
        InputError
            Always. Use ``AutoMedClassifier`` or its like to fit or cross-validate.
        """
        raise InputError(
            "This is a finished model, and cannot be fitted again. To cross-validate a search, "
            "use automed.AutoMedClassifier, AutoMedRegressor or AutoMedSurvival."
        )

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.model.predict(self._table(X))

    def _table(self, X: ArrayLike) -> Rows:
        if isinstance(X, pd.DataFrame | pd.Series | Mapping):
            return X
        table = pd.DataFrame(X)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} columns, but the model has {self.n_features_in_}. Give "
                "those of feature_names_in_, or a DataFrame."
            )
        return table.set_axis(self.feature_names_in_, axis=1)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class FittedClassifier(ClassifierMixin, FittedModel):
    """A search's winner as a scikit-learn classifier: ``result.estimator``, ``model.estimator``.

    It works with scorers, ``permutation_importance``, ``partial_dependence`` and the display
    classes. The model has learned from every row of its search, so score it on other patients.

    Parameters
    ----------
    model : Predictor
        The exported model.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted as scikit-learn expects. The positive one need not be last.
    pos_label_ : int, str or None
        With two classes, the positive one, for ``pos_label=``.
    feature_names_in_ : ndarray of str
        The columns that the model learned from.
    n_features_in_ : int
        Their number.

    Examples
    --------
    >>> import automed
    >>> from sklearn.datasets import load_breast_cancer
    >>> estimator = automed.search("wdbc", space="quick", trials=2, folds=2, jobs=1).estimator
    >>> estimator.predict(load_breast_cancer().data[:1]).tolist()
    ['malignant']
    """

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._labels())

    @property
    def pos_label_(self) -> Any:
        if self.model.outcome.positive is None:
            return None
        return self._labels()[1].item()

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Calibrated probabilities.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features_in_)
            A DataFrame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns in the order of ``classes_``.
        """
        return self.model.predict_proba(self._table(X))[:, np.argsort(self._labels())]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class at the model's threshold. With three or more classes, the most likely.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features_in_)
            As for ``predict_proba``.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        positions = pd.Index(self.model.classes).get_indexer(self.model.predict(self._table(X)))
        return self._labels()[positions]

    def _labels(self) -> np.ndarray:
        """The model's classes as pandas would read them: it keeps True and False as text."""
        words = [str(name).lower() for name in self.model.classes]
        if set(words) == {"false", "true"}:
            return np.array(words) == "true"
        return self.model.classes_


class FittedSurvival(FittedModel):
    """The winner of a search with ``duration``, as a scikit-learn estimator: ``result.estimator``.

    The model has learned from every row of its search, so score it on other patients.

    Parameters
    ----------
    model : Predictor
        The exported model.

    Attributes
    ----------
    feature_names_in_ : ndarray of str
        The columns that the model learned from.
    n_features_in_ : int
        Their number.

    Examples
    --------
    >>> import automed, numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"size": random.normal(size=80), "died": random.random(80) < 0.7})
    >>> table["years"] = random.exponential(np.exp(-table["size"]))
    >>> small = {"space": "quick", "trials": 2, "folds": 2, "jobs": 1}
    >>> estimator = automed.search(table, target="died", duration="years", **small).estimator
    >>> np.sign(estimator.predict([[-2.0], [2.0]])).tolist()
    [-1.0, 1.0]
    """

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The risk score. A higher score means an earlier event.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features_in_)
            A DataFrame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return super().predict(X)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Harrell's C.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features_in_)
            As for ``predict``.
        y : structured array of shape (n_rows,)
            Whether each row had the event, and then its time.

        Returns
        -------
        float
        """
        outcome = self.model.outcome
        labels = from_structured(y)
        scores = self.predict(X)
        check_consistent_length(labels, scores)
        return float(outcome.headline_metric(outcome.predictions(labels, scores[:, None]))[0])


class FittedRegressor(RegressorMixin, FittedModel):
    """The winner of a search for a measurement, as a scikit-learn regressor: ``result.estimator``.

    The model has learned from every row of its search, so score it on other patients.

    Parameters
    ----------
    model : Predictor
        The exported model.

    Attributes
    ----------
    feature_names_in_ : ndarray of str
        The columns that the model learned from.
    n_features_in_ : int
        Their number.

    Examples
    --------
    >>> import automed
    >>> from sklearn.datasets import load_diabetes
    >>> table = load_diabetes(as_frame=True).frame
    >>> small = {"space": "quick", "trials": 2, "folds": 2, "jobs": 1}
    >>> estimator = automed.search(table, target="target", **small).estimator
    >>> estimator.predict_interval(table[:3]).shape
    (3, 2)
    """

    def predict_interval(self, X: ArrayLike) -> np.ndarray:
        """The ends of each row's 90% prediction interval.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features_in_)
            A DataFrame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        return self.model.predict_table(self._table(X))[["low", "high"]].to_numpy()
