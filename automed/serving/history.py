"""A results folder together with its saved cases and later generations."""

import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from automed.data.audit.candidates import PatientColumn
from automed.errors import InputError
from automed.facts.estimates import Estimate
from automed.imaging.extractor import Extractor
from automed.outcomes.base import HeldOut, Outcome
from automed.outcomes.estimation import estimate
from automed.results.folder import ResultsFolder
from automed.serving.cases import CaseStore, ConfirmedCases
from automed.serving.database import FILE, Database
from automed.serving.generations import Generations
from automed.serving.patients import PatientRows, link
from automed.serving.served_model import ServedModel

GENERATIONS = "generations"


@dataclass(frozen=True)
class NewPatients:
    """The confirmed cases that a generation has not seen: their positions and patients."""

    cases: ConfirmedCases
    at: np.ndarray
    groups: np.ndarray


class ModelHistory:
    """The generations and cases of a results folder, which is itself generation 1."""

    def __init__(self, path: Path) -> None:
        self.root = ResultsFolder.open(path)
        if (root := root_of(path)) != path:
            raise InputError(f"{path} is one generation of the study in {root}. Give that folder.")
        database = Database(self.root)
        self.cases = CaseStore(database)
        self.generations = Generations(database)
        self._loading = threading.Lock()
        self._served = lru_cache(2)(lambda number: ServedModel(self.folder(number), number))
        self._known = lru_cache(2)(self._read_known)
        self.confirmed = lru_cache(1)(self._read_confirmed)
        self.unseen = lru_cache(2)(self._find_unseen)

    def folder(self, number: int) -> ResultsFolder:
        if number == 1:
            return self.root
        return ResultsFolder(self.root.path / GENERATIONS / str(number))

    def served(self, number: int | None = None) -> ServedModel:
        """That generation's model. By default the current one, which another process may change."""
        if number:
            self.generations.check_accepted(number)
        with self._loading:
            return self._served(number or self.generations.current)

    @cached_property
    def classes(self) -> list[str]:
        return [str(name) for name in self.root.summary.classes]

    @cached_property
    def is_fine_tuned(self) -> bool:
        return self.root.header.command == "finetune"

    @cached_property
    def outcome(self) -> Outcome:
        return self.root.summary.outcome

    def check_takes_cases(self) -> None:
        if self.outcome.no_cases:
            raise InputError(
                f"{self.outcome.no_cases} To learn from more patients, run automed search on the "
                "whole table."
            )

    def rows(self, number: int, test: bool = False) -> PatientRows:
        folder = self.folder(number)
        return PatientRows.of_dataset(folder.inputs.data(test), patient_column(folder))

    def groups(self, number: int, cases: PatientRows) -> tuple[np.ndarray, np.ndarray]:
        """The groups of a generation's training rows, and the cases' in the same numbering."""
        known, groups = self._known(number)
        linked = link(known, groups, cases, self._rule)
        return linked[: len(known)], linked[len(known) :]

    def in_test_cohort(self, cases: PatientRows) -> np.ndarray:
        if self.root.summary.test is None:
            return np.zeros(len(cases), dtype=bool)
        test = self.rows(1, test=True)
        linked = link(test, np.arange(len(test)), cases, self._rule)
        return np.isin(linked[len(test) :], linked[: len(test)])

    def labels(self, cases: ConfirmedCases) -> np.ndarray:
        return np.array([self.classes.index(name) for name in cases.diagnoses], dtype=np.int64)

    def newly_confirmed(self) -> int:
        """The number of confirmed patients who are new to the current model and the last
        retraining.
        """
        unseen = self.unseen(self.generations.current, self.cases.log_end)
        tried = unseen.cases.since[unseen.at] <= self.generations.all()[-1].through
        return len(np.setdiff1d(unseen.groups, unseen.groups[tried]))

    def is_retraining_due(self, every: int) -> bool:
        return self.generations.unfinished is not None or self.newly_confirmed() >= every

    def known_cases(self) -> set[int]:
        """The confirmed cases of patients in the current model's training or test data."""
        unseen = self.unseen(self.generations.current, self.cases.log_end)
        return set(np.delete(unseen.cases.ids, unseen.at).tolist())

    def since_training(self, number: int, through: int) -> tuple[int, Estimate | None]:
        """How many confirmed patients a generation has not seen, and how it does on them."""
        unseen = self.unseen(number, through)
        if not len(unseen.at):
            return 0, None
        model = self.folder(number).model()
        probabilities = model.predict_features(unseen.cases.rows.features.iloc[unseen.at])
        labels = self.labels(unseen.cases)[unseen.at]
        predictions = self.outcome.predictions(labels, probabilities, model.threshold)
        held_out = HeldOut(
            self.outcome, unseen.at, np.ones_like(labels), unseen.groups, predictions
        )
        return len(np.unique(unseen.groups)), estimate(held_out)

    @cached_property
    def _rule(self) -> PatientColumn | None:
        return self.root.header.audit.patient_rule

    def _read_known(self, number: int) -> tuple[PatientRows, np.ndarray]:
        folder = self.folder(number)
        data = folder.inputs.data()
        return PatientRows.of_dataset(data, patient_column(folder)), data.groups

    def _read_confirmed(self, through: int) -> ConfirmedCases:
        return self.cases.confirmed(self.served().predictor.schema, through)

    def _find_unseen(self, number: int, through: int) -> NewPatients:
        cases = self.confirmed(through)
        known, groups = self.groups(number, cases.rows)
        at = np.flatnonzero(~np.isin(groups, known) & ~self.in_test_cohort(cases.rows))
        return NewPatients(cases, at, groups[at])


def patient_column(folder: ResultsFolder) -> str | None:
    """The column that patient codes are looked up in. A column of file names does not count."""
    header = folder.header
    column = header.audit.group_column or header.audit.id_column
    extractor = None
    if header.extractor:
        extractor = Extractor.from_json(header.extractor)
    if extractor and column in (*extractor.images, *extractor.masks):
        return None
    return column


def root_of(path: Path) -> Path:
    """For a later generation's folder, that of generation 1. Any other path is unchanged."""
    above = path.resolve().parent
    if above.name == GENERATIONS and (above.parent / FILE).is_file():
        return above.parent
    return path


def current_folder(path: Path) -> tuple[ResultsFolder, int]:
    """A study's current generation and its number, without creating any file."""
    if not (path / FILE).is_file():
        return ResultsFolder.open(path), 1
    history = ModelHistory(path)
    number = history.generations.current
    return history.folder(number), number
