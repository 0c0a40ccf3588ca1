"""The options of each command, and those that affect only how a command runs."""

from pathlib import Path
from typing import Any, ClassVar

from pydantic import PrivateAttr

from automed import __version__
from automed.errors import InputError
from automed.options.base import CommaList, Options, Text, config_text, fields_of, flag, option
from automed.options.groups import (
    FEWEST_PATIENTS,
    OWN_MODEL,
    Cohorts,
    ColumnOptions,
    Files,
    Images,
    Presentation,
    Sampler,
    Scoring,
    Settings,
    TableOptions,
    Training,
)

_MOST_DEFAULT_JOBS = 8  # Each worker holds about half a gigabyte.


class DataSource(Options):
    title = "Data"

    dataset: Text | None = option(
        None,
        "A table, a manifest or folder of images, or a name from `automed datasets`.",
        "NAME|FILE",
    )
    config: Path | None = option(
        None, "A YAML file with any of these options. What is given here overrides it.", "FILE"
    )

    @property
    def source(self) -> str:
        if self.dataset is None:
            raise InputError("Name the data with --dataset, or in the file of --config.")
        return self.dataset


class Running(Options):
    title = "Running"

    out: Path | None = option(
        None,
        "The results folder, if not one under results/. With --dry-run, study.yaml gets every "
        "column's role, as a config to edit.",
        "DIR",
    )
    jobs: int | None = option(None, "Cores to use. Without it: all, up to 8.")
    scheduler: str | None = option(None, "A Dask scheduler: tcp://HOST:8786.", "ADDRESS")
    trial_timeout: float = option(600, "Seconds after which a trial fails.", "SECONDS", gt=0)
    upload_artifacts: bool = option(False, "Send the model and report to a remote MLflow too.")
    dry_run: bool = option(False, "Show how the data were read and checked, and stop.")

    @property
    def n_jobs(self) -> int:
        from automed.processes import process_count

        return process_count(self.jobs or min(process_count(-1), _MOST_DEFAULT_JOBS))


class ImageOptions(Files, Images, Running):
    pass


class ExtractOptions(ImageOptions):
    @classmethod
    def offered(cls) -> set[str]:
        return fields_of(Images) | {"sheet", "jobs"}


class ManifestOptions(ImageOptions):
    @classmethod
    def offered(cls) -> set[str]:
        return {"region", "series", "jobs"}


class PredictOptions(ColumnOptions, ImageOptions):
    @classmethod
    def offered(cls) -> set[str]:
        return fields_of(Files, Images) - {"features", "settings", "ring", "window"} | {
            "id",
            "jobs",
        }


class UpdateOptions(PredictOptions):
    @classmethod
    def offered(cls) -> set[str]:
        return super().offered() - {"id"} | {"target", "group"}


class LaterCohort(Options):
    title = "The cohort"

    name: str | None = option(None, "Its name in the report, if not its file's.", "NAME")
    target: str | None = option(None, "Its outcome column, if named otherwise.", "COLUMN")
    group: str | None = option(None, "Its patient column, if named otherwise.", "COLUMN")
    keep: CommaList[str] = option((), "Columns whose extreme values are real.", "COLUMNS")


class EvaluateOptions(LaterCohort, PredictOptions, Cohorts):
    @classmethod
    def offered(cls) -> set[str]:
        return PredictOptions.offered() - {"id"} | fields_of(LaterCohort) | {"missing", "test_ids"}


class CohortOptions(DataSource, TableOptions, ImageOptions, Presentation):
    @property
    def unit_of_dates(self) -> str:
        return self.time_unit or "days"

    def as_config(self, folder: Path, named: bool) -> str:
        """The config file for ``folder``. A ``named`` data set is never treated as a path."""
        values = self.stated()
        lacking = "".join(f" {flag(name)} FILE" for name in self.in_memory())
        return (
            f"# Made by automed {__version__}. Paths start at this file's folder. To repeat:\n"
            f"#   automed {self.command} --config config.yaml{lacking} --out NEW_FOLDER\n"
        ) + self.as_yaml(values, folder, named)

    def stated(self) -> dict[str, Any]:
        """The options that were given and decide the result, as far as a file can hold them."""
        given = self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        if "comparator" in given:
            given["comparator"] = [c for c in given["comparator"] if not OWN_MODEL.fullmatch(c)]
        names = [name for group in self.groups().values() for name in group]
        skipped = fields_of(Running) | {"config", *self.in_memory()}
        return {name: given[name] for name in names if name in given and name not in skipped}

    def as_yaml(self, values: dict[str, Any], folder: Path, named: bool) -> str:
        return config_text(values, self.paths() - ({"dataset"} if named else set()), folder)

    def in_memory(self) -> list[str]:
        """The options that were given as DataFrames."""
        names = [name for name in sorted(self.paths()) if self.frames.keys() & self._paths_in(name)]
        if self.dataset is None:
            return ["dataset", *names]
        return names

    def _paths_in(self, name: str) -> set[Path]:
        value = getattr(self, name)
        if not isinstance(value, tuple):
            value = [value]
        return {Path(each) for each in value if each}


class SearchOptions(CohortOptions, Settings):
    command = "search"
    first_flags: ClassVar[tuple[str, ...]] = (
        "dataset",
        "target",
        "dry_run",
        "out",
        "test",
        "group",
        "site",
        "drop",
        "duration",
        "features",
    )

    _estimators: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def forced(self) -> tuple[str, ...]:
        return tuple(self.force)

    @property
    def fewest_patients(self) -> int:
        return FEWEST_PATIENTS

    @property
    def estimators(self) -> dict[str, Any]:
        """A Python caller's own models to compare with, by name."""
        return self._estimators

    @property
    def search_settings(self) -> Settings:
        return Settings(**self.model_dump(include=fields_of(Settings), exclude_unset=True))


class FinetuneOptions(CohortOptions, Training, Scoring):
    command = "finetune"

    @property
    def stated_outcome(self) -> str:
        return "classes"

    @classmethod
    def offered(cls) -> set[str]:
        return fields_of(DataSource, Files, Cohorts, Training, Scoring, Presentation) | {
            *("target", "positive", "id", "group", "no_group", "data", "image", "mask", "region"),
            *("out", "jobs", "upload_artifacts", "dry_run"),
        }


class PaperOptions(Options):
    title = "The paper's protocol"

    data: Path | None = option(
        None, "The paper's data set, a stand-in for it, or the images of --dataset.", "FILE|DIR"
    )
    normal: str | None = option(
        None, "Of three or more classes, the one to set against the rest.", "CLASS"
    )
    splits: int | None = option(None, "Times to repeat a protocol that is one random split.", ge=1)
    grid: int | None = option(None, "Settings to try from each of the paper's grids.", ge=1)


class ReproduceOptions(PaperOptions, SearchOptions, Training):
    command = "reproduce PAPER"
    first_flags = ()

    sampler: Sampler = Training.model_fields["sampler"]  # type: ignore[assignment]

    @property
    def stated_outcome(self) -> str:
        return "classes"

    @property
    def fewest_patients(self) -> int:
        """None, since ``normal`` may join the classes."""
        return 0

    @property
    def search_settings(self) -> Settings:
        """Here ``sampler`` chooses augmentation policies, and not pipelines."""
        names = fields_of(Settings) - {"sampler"}
        return Settings(**self.model_dump(include=names, exclude_unset=True))

    @classmethod
    def offered(cls) -> set[str]:
        groups = fields_of(PaperOptions, DataSource, Files, ColumnOptions, Images)
        return groups - {"outcome", "order"} | {
            *("backbone", "epochs", "policies", "sampler", "trials", "folds", "seed"),
            *("out", "jobs", "scheduler", "upload_artifacts"),
        }
