"""A paper as data: its models, its reported figures and its protocol, from ``protocols/``."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict

from automed.errors import InputError
from automed.papers.published import shipped
from automed.tuning.problem import Problem
from automed.tuning.space import Value

_FOLDER = Path(__file__).parent / "protocols"
PAPERS = sorted(path.stem for path in _FOLDER.glob("*.yaml"))
MAIN = ""  # The label of the figures that a paper puts first.
_PAPERS_POSITIVE = "malignant"

Scoring = Literal["test", "validation", "folds", "leave_one_out"]


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Protocol(_Data):
    """How rows are divided and scored.

    The test set is the data's ``official`` one, or else ``test_share`` of the rows, drawn
    ``splits`` times. ``before_validation`` names the steps that are fitted once on all other rows.
    ``scored_on`` gives each way of scoring under the label that it has in the table.
    """

    description: str
    by: Literal["row", "patient"] = "row"
    official: bool = False
    test_share: float | None = None
    validation_share: float = 0.25
    splits: int = 1
    before_validation: list[str] = []
    winner_on_test: bool = False
    scored_on: dict[str, Scoring] = {MAIN: "test"}

    def grouped(self, problem: Problem) -> Problem:
        """The problem with this protocol's groups. A split by row treats each row as a patient."""
        if self.by == "row":
            return problem.with_samples(groups=np.arange(len(problem.samples)))
        return problem

    def leak_free(self) -> Self:
        """The same choices, made with whole patients and without the test rows."""
        return type(self)(
            description="leak-free",
            by="patient",
            validation_share=self.validation_share,
        )

    def leaks(self, patients_repeat: bool) -> bool:
        splits_patients = self.by == "row" and patients_repeat
        return bool(self.before_validation) or self.winner_on_test or splits_patients


class PaperModel(_Data):
    """A pipeline of the paper's space or, with ``meta``, a stack of its best pipelines.

    ``reported`` holds the paper's figures, or their name in ``published.yaml``. ``also_reported``
    holds those under a protocol's other labels.
    """

    name: str
    steps: dict[str, str] = {}
    meta: str | None = None
    reported: dict[str, float] | str = {}
    also_reported: dict[str, dict[str, float]] = {}

    def figures(self, positive: str | None) -> dict[str, float]:
        if isinstance(self.reported, dict):
            return self.reported
        entry = next(each for each in shipped() if each.name == self.reported)
        return entry.with_positive(positive or _PAPERS_POSITIVE).metrics


class CopyCounts(_Data):
    """The paper's counts: cases of the commoner class, and each class's rows after copying."""

    common: int
    common_rows: int
    rare_rows: int


class Paper(_Data):
    """A published method, with its models, its protocols and its reported figures.

    ``settings`` replace the space's. The first model shows ``metrics``, others ``compared_on``.

    ``chose`` lists the paper's selected features, and ``ours`` the details that we had to choose.
    """

    name: str
    title: str
    studied: str
    dataset: str | None = None
    most_rows: int = 5000
    features: str = "radiomics"
    space: str | None = None  # None for a paper that trains networks.
    grid: int = 1
    settings: dict[str, Value] = {}
    copies: CopyCounts | None = None
    removes_outliers: bool = False
    winner: PaperModel | None = None
    models: list[PaperModel]
    metrics: list[str]
    compared_on: list[str] = []
    chose: list[str] = []
    protocols: list[Protocol]
    leak_free: str
    ours: str | None = None
    notes: list[str] = []

    @property
    def shown(self) -> list[PaperModel]:
        if self.winner:
            return [self.winner, *self.models]
        return self.models


def load_paper(name: str) -> Paper:
    if name not in PAPERS:
        raise InputError(f"There is no paper '{name}'. Choose from {', '.join(PAPERS)}.")
    return Paper(name=name, **yaml.safe_load((_FOLDER / f"{name}.yaml").read_bytes()))
