"""What ``automed.search`` returns."""

from pathlib import Path

import pandas as pd

from automed.assessment.intervals import Estimate
from automed.reporting.report import notebook_summary
from automed.results.folder import ResultsFolder
from automed.results.predictor import Predictor
from automed.results.summary import Summary


class SearchResult:
    """A view of a finished search's results folder."""

    def __init__(self, path: str | Path) -> None:
        self.folder = ResultsFolder.open(Path(path))

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def summary(self) -> Summary:
        return self.folder.summary

    @property
    def estimate(self) -> Estimate:
        return self.summary.estimate

    @property
    def model(self) -> Predictor:
        return self.folder.model()

    @property
    def trials(self) -> pd.DataFrame:
        return self.folder.trial_table()

    def _repr_html_(self) -> str:
        return notebook_summary(self.folder)

    def __repr__(self) -> str:
        return f"<SearchResult {self.path}: AUC {self.estimate['roc_auc']}>"
