"""The results folder, which holds a search's record. docs/reference/results.md lists its files."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import pandas as pd
import yaml
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.data.schema import Schema
from automed.errors import InputError
from automed.facts.cohort import Names
from automed.facts.estimates import BEST_SINGLE, FORMAT, WINNER, Evaluation
from automed.files import read_json, write_bytes, write_csv, write_json
from automed.options import Presentation
from automed.options.base import fields_of
from automed.outcomes.base import HeldOut
from automed.outcomes.metric import Metric
from automed.results.migration import upgraded_space
from automed.results.record import REPORT, Details, Header, Recipe, Summary, Tracked
from automed.results.storage import (
    DamagedFile,
    TrialFile,
    prediction_table,
    read_dataset,
    read_held_out,
    read_model,
    read_outcome,
    read_parquet,
    reading,
    write_dataset,
    write_held_out,
    write_model,
    write_parquet,
)
from automed.tuning.trial import trial_table

if TYPE_CHECKING:  # They load scikit-learn, which MLflow's writer and the leaderboard do not need.
    from automed.model.predictor import Predictor
    from automed.tuning.space import Space

Stored = TypeVar("Stored")
OUTPUTS = (
    *("summary.json", "model.pkl", "report.html", "trials.csv", "predictions.csv"),
    *("test_predictions.csv", "failures.csv", "signature.csv", "split.csv"),
    *("odds_ratios.csv", "hazard_ratios.csv", "harmonisation.csv", "comparison.csv"),
)
PREDICTION_FILES = {False: "predictions.csv", True: "test_predictions.csv"}  # By ``test``.
_ABOUT = "evaluation.json"  # Written last: without it, the folder does not count.


@dataclass(frozen=True)
class Inputs:
    """What was searched: the data, the folds and the space."""

    record: Path

    def write(self, cohort: Cohort, folds: np.ndarray, space: "Space | None" = None) -> None:
        if space:
            text = yaml.safe_dump(
                space.model_dump(), sort_keys=False, default_flow_style=None, explicit_end=True
            )
            write_bytes(self.record / "space.yaml", text.encode("utf-8"))
        write_dataset(self.record / "train", cohort.train)
        if cohort.test is not None:
            write_dataset(self.record / "test", cohort.test)
        write_json(self.record / "schema.json", asdict(cohort.schema))
        table = pd.DataFrame(folds.T + 1).rename(columns=lambda repeat: f"repeat_{repeat + 1}")
        write_csv(self.record / "folds.csv", table)

    @property
    def exist(self) -> bool:
        return (self.record / "folds.csv").is_file()

    def data(self, test: bool = False) -> Dataset:
        return read_dataset(self.record / ("test" if test else "train"))

    def schema(self) -> Schema:
        with reading(self.record / "schema.json") as path:
            return TypeAdapter(Schema).validate_python(read_json(path))

    def folds(self) -> np.ndarray:
        """Each row's outer fold, by repeat."""
        rows = read_parquet(self.record / "train" / "rows.parquet")
        with reading(self.record / "folds.csv") as path:
            return pd.read_csv(path, dtype=int).loc[rows.index].to_numpy().T - 1

    def space(self) -> "Space":
        from automed.tuning.space import Space

        header = read_model(self.record / "search.json", Header)
        path = self.record / "space.yaml"
        with reading(path):
            text = path.read_bytes()
            # YAML that was cut short still parses. Format 1 did not mark the end.
            if header.engine > 1 and not text.rstrip().endswith(b"..."):
                raise DamagedFile.of(path)
            return Space.model_validate(upgraded_space(yaml.safe_load(text), header.settings.space))


@dataclass(frozen=True)
class Outputs:
    """What the search found: predictions, recipes and tables."""

    record: Path

    def write_held_out(self, models: dict[str, HeldOut], test: bool = False) -> None:
        write_held_out(self._held_out_path(test), models)

    def held_out(self, test: bool = False) -> dict[str, HeldOut]:
        """Every model's predictions in the outer folds, or for the external test."""
        return read_held_out(self._held_out_path(test))

    def write_recipe(self, model: str, recipe: Recipe) -> None:
        write_model(self.record / "recipes" / f"{model}.json", recipe)

    def recipe(self, model: str) -> Recipe:
        return read_model(self.record / "recipes" / f"{model}.json", Recipe)

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Store a table with its index."""
        path = self.record / f"{name}.parquet"
        write_parquet(path, table.rename(columns=str).reset_index())

    def table(self, name: str) -> pd.DataFrame | None:
        """``None`` if this search has no such table."""
        if not (self.record / f"{name}.parquet").is_file():
            return None
        return self.required_table(name)

    def required_table(self, name: str) -> pd.DataFrame:
        return read_parquet(self.record / f"{name}.parquet").set_index("index")

    def _held_out_path(self, test: bool) -> Path:
        return self.record / ("test" if test else "train") / "held_out.parquet"


class ResultsFolder:
    """The files of one search. ``summary.json`` is written last, and marks it as finished.

    Attributes
    ----------
    inputs : Inputs
        What was searched: the data, the folds and the space.
    outputs : Outputs
        What the search found: predictions, recipes and tables.
    trials : TrialFile
        The log of the search's own trials.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "record"
        self.header_path = self.record / "search.json"
        self.summary_path = path / "summary.json"
        self.tracked_path = self.record / "tracked.json"
        self.details_path = self.record / "details.json"
        self.presentation_path = self.record / "presentation.json"
        self.model_path = path / "model.pkl"
        self.comparison_path = path / "comparison.csv"
        self.report_path = path / REPORT
        self.network_path = self.record / "network"
        self.scratch = self.record / "unfinished"  # Crops and checkpoints, removed at the end.
        self.inputs = Inputs(self.record)
        self.outputs = Outputs(self.record)
        self.trials = TrialFile(self.record / "trials.jsonl")

    @classmethod
    def open(cls, path: Path) -> Self:
        """The folder of a finished search."""
        folder = cls(path)
        if not (folder.is_started or folder.inputs.exist):
            raise InputError(f"{path} is not a results folder. `automed leaderboard` lists them.")
        if folder.header and not folder.is_finished:
            raise InputError(f"The search in {path} has not finished. Run its command again.")
        return folder

    @property
    def is_started(self) -> bool:
        return self.header_path.is_file()

    @property
    def is_finished(self) -> bool:
        return self.is_started and self.summary_path.is_file()

    @property
    def header(self) -> Header:
        return read_model(self.header_path, Header)

    @property
    def summary(self) -> Summary:
        return read_model(self.summary_path, Summary)

    @property
    def tracked(self) -> Tracked | None:
        """Where the search is logged in MLflow. If this is lost, logging again is harmless."""
        try:
            return read_model(self.tracked_path, Tracked)
        except DamagedFile:
            return None

    @cached_property
    def metric(self) -> Metric:
        """The metric that ranks the trials. It is available once the inputs are written."""
        return read_outcome(self.record / "train").metrics[self.header.settings.metric]

    @property
    def details(self) -> Details | None:
        """``None`` if they are lost or damaged, or if another release stored them."""
        try:
            details = Details.model_validate_json(self.details_path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        if details.format != FORMAT:
            return None
        return details

    def write_details(self, details: Details) -> None:
        write_bytes(self.details_path, details.model_dump_json().encode("utf-8"))

    @property
    def presentation(self) -> Presentation:
        """The names, columns and subgroups that the user chose for the report."""
        if not self.presentation_path.is_file():
            return Presentation()
        return read_model(self.presentation_path, Presentation)

    @property
    def names(self) -> Names:
        """What the user calls the model, the outcome and its classes."""
        return Names.of(self.presentation, self.summary.classes, self.header.audit.target)

    def update_presentation(self, given: Presentation) -> bool:
        """Store the given options over earlier ones. Return whether any changed."""
        names = given.model_fields_set & fields_of(Presentation)
        stored = self.presentation
        updated = stored.model_copy(update={name: getattr(given, name) for name in names})
        has_changed = updated.model_dump() != stored.model_dump()
        if has_changed:
            write_model(self.presentation_path, updated)
        return has_changed

    def chosen_trials(self) -> dict[str, int]:
        """The final study's trial behind each model."""
        if self.header.training:
            return {WINNER: 0}
        return {model: self.outputs.recipe(model).trial for model in (BEST_SINGLE, WINNER)}

    def model(self) -> "Predictor":
        from automed.model.predictor import load_model

        return load_model(self.model_path)

    def trial_logs(self) -> dict[str | None, TrialFile]:
        """The search's own log, under ``None``, and that of each ``--view``, under its name."""
        logs: dict[str | None, TrialFile] = {None: TrialFile(self.trials.path)}
        for view in self.header.settings.views:
            logs[view.name] = TrialFile(self.record / f"trials-view-{view.number}.jsonl")
        return logs

    def check_trial_logs(self) -> None:
        """Raise an error if the logs lack trials that the finished search had."""
        logs = self.trial_logs().values()
        if self.summary.trials > sum(len(log.unread()) for log in logs):
            raise DamagedFile.of(*(log.path for log in logs))

    def trial_table(self) -> pd.DataFrame:
        tables = []
        for view, log in self.trial_logs().items():
            tables.append(trial_table(log, self.metric))
            if view:
                tables[-1]["compared_view"] = view
        return pd.concat(tables, ignore_index=True)


@contextmanager
def locked(folder: ResultsFolder, wait: bool = True) -> Iterator[bool]:
    """Lock the folder. Without ``wait``, yield ``False`` if another process has the lock."""
    folder.record.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.record / "lock")
    with ExitStack() as held:
        try:
            held.enter_context(lock.acquire(timeout=0))
        except Timeout:
            if wait:
                logging.getLogger(__name__).warning("Waiting for the search in %s.", folder.path)
                held.enter_context(lock)
        yield lock.is_locked


@dataclass(frozen=True)
class EvaluationFolder:
    """A later cohort that ``automed evaluate`` has scored."""

    path: Path

    @classmethod
    def named(cls, folder: ResultsFolder, name: str) -> Self:
        return cls(folder.path / "evaluations" / re.sub(r"[^\w-]+", "_", name).casefold()[:60])

    @classmethod
    def all_of(cls, folder: ResultsFolder) -> list[Self]:
        """Oldest first."""
        found = [cls(path.parent) for path in folder.path.glob(f"evaluations/*/{_ABOUT}")]
        return sorted(found, key=lambda each: each.about().time)

    @property
    def predictions_path(self) -> Path:
        return self.path / "predictions.csv"

    def write(self, about: Evaluation, data: Dataset, scored: HeldOut) -> None:
        """Store an evaluation. Different rows under an existing name are refused."""
        if (self.path / _ABOUT).is_file():
            if self.about().digest != about.digest:
                raise InputError(
                    f"{self.path} holds other rows under the name '{self.about().name}'. Give "
                    "this cohort another --name, or delete that folder."
                )
            about = about.model_copy(update={"time": self.about().time})
        write_dataset(self.path / "record", data)
        write_held_out(self.path / "record" / "held_out.parquet", {WINNER: scored})
        write_csv(self.predictions_path, prediction_table(data, scored, test=True))
        write_model(self.path / _ABOUT, about)

    def about(self) -> Evaluation:
        return self._read(read_model, self.path / _ABOUT, Evaluation)

    def data(self) -> Dataset:
        return self._read(read_dataset, self.path / "record")

    def held_out(self) -> dict[str, HeldOut]:
        return self._read(read_held_out, self.path / "record" / "held_out.parquet")

    def _read(self, read: Callable[..., Stored], *arguments: object) -> Stored:
        try:
            return read(*arguments)
        except DamagedFile as error:
            raise InputError(
                f"{error.paths[0]} is missing or damaged. Delete {self.path}, and run automed "
                "evaluate on that cohort again."
            ) from None


def check_not_a_result(path: Path) -> None:
    """Another command's output must not replace a file of a search."""
    if path.name.lower() in OUTPUTS and ResultsFolder(path.parent).is_started:
        raise InputError(f"{path} belongs to the search in that folder. Give --out another name.")
