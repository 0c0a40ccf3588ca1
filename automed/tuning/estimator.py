"""The search as a scikit-learn estimator, of classes, a time to event or a measurement."""

import time
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automed.data.samples import Encoder, Samples
from automed.errors import InputError
from automed.facts.search import FINAL
from automed.outcomes.base import Outcome
from automed.outcomes.classes import Classes
from automed.outcomes.continuous import Continuous
from automed.outcomes.survival import Survival, check_events
from automed.processes import process_count
from automed.statistics.splits import count_patients, patients_per_class
from automed.statistics.survival import from_structured
from automed.tuning.coordinator import Budget, Coordinator
from automed.tuning.problem import Problem
from automed.tuning.space_files import load_space
from automed.tuning.trial import Trial, trial_table
from automed.tuning.workers import inline_worker, process_workers, short_collections
from automed.tuning.workspace import Workspace

_FEWEST_TO_VALIDATE = 4  # Patients: two folds, each with a variance.
_OUTCOME = Survival(["censored", "event"])


class SearchEstimator(BaseEstimator):
    """What the estimators of all outcomes share."""

    def __init__(
        self,
        space: str | Path | dict[str, Any] = "default",
        metric: str = "roc_auc",
        n_trials: int | None = None,
        time_budget: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.space = space
        self.metric = metric
        self.n_trials = n_trials
        self.time_budget = time_budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    @short_collections()
    def _search(
        self,
        table: pd.DataFrame,
        labels: np.ndarray,
        patients: np.ndarray,
        outcome: Outcome,
        started: float,
    ) -> Self:
        space = load_space(self.space, outcome.kind).adapted(
            len(table), table.shape[1], outcome.kind
        )
        budget = Budget.of(space, self.n_trials, self.time_budget, started)
        self.encoder_ = Encoder.of(table)
        features = self.encoder_.transform(table)
        problem = Problem(
            Samples(features, labels, patients, categorical=tuple(self.encoder_.levels)),
            outcome,
            {FINAL: np.arange(len(labels))},
            space,
            self.metric,
            self._seed(),
        )
        log: list[Trial] = []
        n_jobs = process_count(self.n_jobs)
        with inline_worker(problem) if n_jobs == 1 else process_workers(problem, n_jobs) as workers:
            model = Coordinator(problem, budget, log, Workspace.winner).run(workers)[FINAL]
        self.model_ = model.model
        self.description_ = model.description
        self.trials_ = trial_table(log, problem.metric)
        return self

    def _predicted(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self.encoder_.transform(self._table(X, reset=False)))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True).infer_objects()
        return pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite=False))

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class AutoMedClassifier(ClassifierMixin, SearchEstimator):
    """Search pipelines in one Optuna study, and predict with a calibrated stack of the best.

    A DataFrame may hold text columns and gaps. Nothing is written, and the table is not checked
    for ids, copies or leaks. For an estimate, cross-validate this estimator or use ``search``.

    Parameters
    ----------
    space : str, Path or dict, default="default"
        A built-in name, a YAML file, or a dict, which may hold estimator objects.
    metric : str, default="roc_auc"
        What trials are ranked by.
    n_trials : int, default=None
        How many pipelines to try. With neither this nor ``time_budget``, the space says.
    time_budget : float, default=None
        Seconds for the whole ``fit``.
    n_jobs : int, default=None
        The number of processes: one if None, and one a core if -1.
    random_state : int, RandomState or None, default=0
        The same whole number gives the same model.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    description_ : str
        The model in words.
    trials_ : DataFrame
        What was tried. Its scores chose the model, so they are too high as an estimate.

    Examples
    --------
    >>> from automed import AutoMedClassifier
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoMedClassifier(n_trials=5).fit(X, y).predict(X[[0, -1]]).tolist()
    [0, 2]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Run the search, and fit its winner on all rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            Each row's class.
        groups : array-like of shape (n_rows,), default=None
            Rows with equal values belong to one patient, and stay together in every split.

        Returns
        -------
        self
        """
        started = time.time()
        y = validate_data(self, y=y)
        check_classification_targets(y)
        table = self._table(X, reset=True)
        check_consistent_length(table, y, groups)
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        patients = patient_numbers(groups, len(labels))
        if len(self.classes_) < 2:
            raise InputError("y holds only one class. A diagnosis needs two or more.")
        if patients_per_class(labels, patients).min() < 2:
            raise InputError("A class has only one patient, so none can be held out to validate.")

        return self._search(table, labels, patients, Classes.numbered(len(self.classes_)), started)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Calibrated probabilities, in the order of ``classes_``.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The columns that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._predicted(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most likely class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The columns that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def patient_numbers(groups: ArrayLike | None, n_rows: int) -> np.ndarray:
    if groups is None:
        return np.arange(n_rows)
    numbers = pd.factorize(np.ravel(groups))[0]
    if (numbers < 0).any():
        raise InputError(f"groups has no patient for row {np.argmin(numbers)}. Give each row one.")
    return numbers


class AutoMedSurvival(SearchEstimator):
    """Search pipelines for a time to event, and predict with a stack of the best.

    A DataFrame may hold text columns and gaps. Nothing is written, and the table is not checked
    for ids, copies or leaks. For an estimate, absolute risks and competing events, use ``search``
    with ``duration``.

    Parameters
    ----------
    space : str, Path or dict, default="default"
        A built-in name, a YAML file, or a dict, which may hold estimator objects.
    metric : str, default="c_index"
        What trials are ranked by. Harrell's C is the only choice.
    n_trials : int, default=None
        How many pipelines to try. With neither this nor ``time_budget``, the space says.
    time_budget : float, default=None
        Seconds for the whole ``fit``.
    n_jobs : int, default=None
        The number of processes: one if None, and one a core if -1.
    random_state : int, RandomState or None, default=0
        The same whole number gives the same model.

    Attributes
    ----------
    description_ : str
        The model in words.
    trials_ : DataFrame
        What was tried. Its scores chose the model, so they are too high as an estimate.

    Examples
    --------
    >>> import numpy as np
    >>> from automed import AutoMedSurvival
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(100, 3))
    >>> y = np.rec.fromarrays([random.random(100) < 0.7, random.exponential(np.exp(-X[:, 0]))])
    >>> scores = AutoMedSurvival(n_trials=3).fit(X, y).predict([[-2, 0, 0], [2, 0, 0]])
    >>> bool(scores[0] < scores[1])
    True
    """

    def __init__(
        self,
        space: str | Path | dict[str, Any] = "default",
        metric: str = "c_index",
        n_trials: int | None = None,
        time_budget: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(space, metric, n_trials, time_budget, n_jobs, random_state)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Run the search, and fit its winner on all rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The features.
        y : structured array of shape (n_rows,)
            Whether each row had the event, and then its time, as in scikit-survival.
        groups : array-like of shape (n_rows,), default=None
            Rows with equal values belong to one patient, and stay together in every split.

        Returns
        -------
        self
        """
        started = time.time()
        labels = from_structured(y)
        table = self._table(X, reset=True)
        check_consistent_length(table, labels, groups)
        check_events(labels, "y")
        patients = patient_numbers(groups, len(labels))
        if count_patients(patients[labels["event"]]) < 2:
            raise InputError("Only one patient had the event, so none can be held out to validate.")
        return self._search(table, labels, patients, _OUTCOME, started)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The risk score: the log hazard relative to the average row. Higher means earlier.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The columns that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predicted(X)[:, 0]

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Harrell's C.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The columns that ``fit`` was given.
        y : structured array of shape (n_rows,)
            Whether each row had the event, and then its time.

        Returns
        -------
        float
        """
        labels = from_structured(y)
        predicted = self._predicted(X)
        check_consistent_length(labels, predicted)
        return float(_OUTCOME.headline_metric(_OUTCOME.predictions(labels, predicted))[0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class AutoMedRegressor(RegressorMixin, SearchEstimator):
    """Search pipelines for a measurement, and predict with a calibrated stack of the best.

    A DataFrame may hold text columns and gaps. Nothing is written, and the table is not checked
    for ids, copies or leaks. For an estimate, cross-validate this estimator or use ``search``.

    Parameters
    ----------
    space : str, Path or dict, default="default"
        A built-in name, a YAML file, or a dict, which may hold estimator objects.
    metric : str, default="r2"
        What trials are ranked by. R² is the only choice.
    n_trials : int, default=None
        How many pipelines to try. With neither this nor ``time_budget``, the space says.
    time_budget : float, default=None
        Seconds for the whole ``fit``.
    n_jobs : int, default=None
        The number of processes: one if None, and one a core if -1.
    random_state : int, RandomState or None, default=0
        The same whole number gives the same model.

    Attributes
    ----------
    description_ : str
        The model in words.
    trials_ : DataFrame
        What was tried. Its scores chose the model, so they are too high as an estimate.

    Examples
    --------
    >>> from automed import AutoMedRegressor
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> AutoMedRegressor(n_trials=3).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.45
    True
    """

    def __init__(
        self,
        space: str | Path | dict[str, Any] = "default",
        metric: str = "r2",
        n_trials: int | None = None,
        time_budget: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(space, metric, n_trials, time_budget, n_jobs, random_state)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Run the search, and fit its winner on all rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            Each row's measurement.
        groups : array-like of shape (n_rows,), default=None
            Rows with equal values belong to one patient, and stay together in every split.

        Returns
        -------
        self
        """
        started = time.time()
        values = np.asarray(validate_data(self, y=y), dtype=float)
        table = self._table(X, reset=True)
        check_consistent_length(table, values, groups)
        patients = patient_numbers(groups, len(values))
        if (count := count_patients(patients)) < _FEWEST_TO_VALIDATE:
            raise InputError(f"{count} sample(s) or patient(s) are too few to hold some out.")
        return self._search(table, values, patients, Continuous([]), started)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The expected measurement.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The columns that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predicted(X)[:, 0]

    def predict_interval(self, X: ArrayLike) -> np.ndarray:
        """The ends of each row's conformal 90% prediction interval.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            The columns that ``fit`` was given.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        return self._predicted(X)[:, 1:]
