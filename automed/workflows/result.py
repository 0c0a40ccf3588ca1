"""What ``automed.search`` returns."""

from pathlib import Path
from typing import TYPE_CHECKING

import optuna
import pandas as pd

from automed.facts.estimates import WINNER, Interval
from automed.facts.search import FINAL
from automed.model.estimators import FittedClassifier, FittedRegressor, FittedSurvival
from automed.model.predictor import Predictor
from automed.reporting.blocks import Figure
from automed.reporting.report import document_of, notebook_summary
from automed.results.folder import ResultsFolder
from automed.results.record import Summary
from automed.results.storage import prediction_table
from automed.tuning.sampling import optuna_study
from automed.workflows.describing import stored_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure as MatplotlibFigure


class Estimates(dict[str, Interval | None]):
    """Each metric's value and 95% interval, or None where it is undefined."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric, with the columns ``metric``, ``value``, ``low`` and ``high``."""
        rows = [{"metric": name, **dict(each or {})} for name, each in self.items()]
        return pd.DataFrame(rows, columns=["metric", "value", "low", "high"])


class SearchResult:
    """A finished search or fine-tuning, read from its results folder.

    Parameters
    ----------
    path : str or Path
        The results folder.

    Attributes
    ----------
    estimate : dict
        By metric, such as ``"roc_auc"`` or ``"c_index"``: ``value``, ``low`` and ``high``.
        ``estimate.to_frame()`` has a row for each metric.
    figures : dict
        The report's figures by name, as Matplotlib figures to change and save.
    model : Predictor
        The winner, fitted on all rows. With two classes, the positive one is last.
    estimator : FittedClassifier, FittedRegressor or FittedSurvival
        The same model for scikit-learn's tools, with the classes sorted.
    predictions : DataFrame
        Each row's held-out prediction, as in ``predictions.csv``.
    test_predictions : DataFrame or None
        The same for the external cohort, if there is one.
    trials : DataFrame
        Every trial with its selection score, as in ``trials.csv``.
    comparison : DataFrame or None
        Each crossing of methods with its held-out figure, as in ``comparison.csv``. None if the
        space has no comparison.
    study : optuna.Study or None
        The final study's pipelines and stacks, for Optuna's plots. A fine-tuning has none.
    summary : Summary
        The content of ``summary.json``.
    path : Path
        The results folder.

    Examples
    --------
    >>> import automed
    >>> result = automed.search("wdbc", space="quick", trials=2, folds=2, jobs=1)
    >>> result.estimate["roc_auc"].value > 0.95
    True
    >>> result.estimate.to_frame().columns.tolist()
    ['metric', 'value', 'low', 'high']
    >>> automed.SearchResult(result.path).predictions.columns.tolist()
    ['id', 'fold', 'group', 'label', 'probability', 'class']
    """

    def __init__(self, path: str | Path) -> None:
        self.folder = ResultsFolder.open(Path(path))

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def summary(self) -> Summary:
        return self.folder.summary

    @property
    def estimate(self) -> Estimates:
        return Estimates(self.summary.estimate)

    @property
    def figures(self) -> dict[str, "MatplotlibFigure"]:
        blocks = document_of(stored_record(self.folder)).blocks
        return {block.name: block.chart.figure() for block in blocks if isinstance(block, Figure)}

    @property
    def model(self) -> Predictor:
        return self.folder.model()

    @property
    def estimator(self) -> FittedClassifier | FittedRegressor | FittedSurvival:
        return self.model.estimator

    @property
    def predictions(self) -> pd.DataFrame:
        return self._predictions(test=False)

    @property
    def test_predictions(self) -> pd.DataFrame | None:
        if not self.summary.test:
            return None
        return self._predictions(test=True)

    @property
    def trials(self) -> pd.DataFrame:
        return self.folder.trial_table()

    @property
    def comparison(self) -> pd.DataFrame | None:
        if methods := self.summary.methods:
            return methods.table()
        return None

    @property
    def study(self) -> optuna.Study | None:
        if self.folder.header.training:
            return None
        trials = [trial for trial in self.folder.trials if trial.study == FINAL]
        return optuna_study(trials, self.folder.inputs.space(), self.folder.metric)

    def _predictions(self, test: bool) -> pd.DataFrame:
        return prediction_table(
            self.folder.inputs.data(test), self.folder.outputs.held_out(test)[WINNER], test
        )

    def _repr_html_(self) -> str:
        return notebook_summary(stored_record(self.folder))

    def __repr__(self) -> str:
        outcome = self.summary.outcome
        title = outcome.metrics[outcome.headline].title
        return f"<SearchResult {self.path}: {title} {self.estimate[outcome.headline]}>"
