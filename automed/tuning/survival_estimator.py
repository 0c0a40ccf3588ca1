"""The search of a time to event, as a scikit-learn estimator."""

import time
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_consistent_length

from automed.errors import InputError
from automed.outcomes.survival import Survival, check_events
from automed.statistics.splits import count_patients
from automed.statistics.survival import from_structured
from automed.tuning.estimator import SearchEstimator, patient_numbers

_OUTCOME = Survival(["censored", "event"])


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
        labels, table = from_structured(y), self._table(X, reset=True)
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
        labels, predicted = from_structured(y), self._predicted(X)
        check_consistent_length(labels, predicted)
        return float(_OUTCOME.headline_metric(_OUTCOME.predictions(labels, predicted))[0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
