"""Which results folder belongs to a command: the one with the same data and the same settings."""

import itertools
import logging
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from glob import escape
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from automed import __version__
from automed.assessment.nested import forced_columns
from automed.assessment.readings import Readings
from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.errors import InputError
from automed.imaging.extractor import Extractor
from automed.options import Settings, Training
from automed.results.folder import ResultsFolder
from automed.results.record import Header
from automed.results.storage import data_digest, digest, rows_digest
from automed.results.working_folder import RESULTS
from automed.tuning.space import Space
from automed.tuning.space_files import BUILT_IN_SPACES

# Raise this in a release that changes a default, a built-in space, or which trials a search runs.
ENGINE = 5
FIRST_ROW_FREE_ENGINE = 4
FIRST_ENGINE_TO_WIDEN_SLOPES = 5


@dataclass(frozen=True)
class Request:
    """A search of a ``space``, or a fine-tuning with ``training``, as a command asks for it."""

    cohort: Cohort
    settings: Settings
    space: Space | None = None
    training: Training | None = None

    @cached_property
    def adapted_space(self) -> Space | None:
        """The space as it is searched and stored."""
        data = self.cohort.train
        space = self.space
        if space is None:
            return None
        if set(data.predictors) <= set(forced_columns(self.settings.force, data)):
            space = space.model_copy(update={"selector": {"none": {}}})  # Nothing to select.
        return space.adapted(len(data), data.features.shape[1], data.outcome.kind)

    @cached_property
    def header(self) -> Header:
        """For a new folder."""
        train, test = self.cohort.train, self.cohort.test
        extractor = self.cohort.extractor
        chosen = _values(self.settings, self.adapted_space, self.training, exclude_defaults=True)
        given = _values(self.settings, self.space, self.training, exclude_unset=True)
        rows_key = rows_digest(train)
        return Header(
            search_id=uuid4().hex,
            fingerprint=digest(self._data_digest, extractor, chosen),
            version=__version__,
            engine=ENGINE,
            dataset=train.name,
            data_key=self.cohort.public or f"{train.name}-{rows_key[:6]}",
            public=self.cohort.public,
            started=datetime.now(UTC),
            settings=self.settings,
            given=list(given),
            audit=self.cohort.audit,
            extractor=extractor,
            rows_key=rows_key[:16],
            test_key=rows_digest(test)[:16] if test else None,
            training=self.training,
        )

    def folder(self, out: Path | None, prefix: str = "") -> ResultsFolder:
        """``out``, or else the folder in ``results`` that holds this search, or else a new one."""
        if out:
            return ResultsFolder(out)
        name = prefix + re.sub(r"[^\w.-]+", "-", self.header.dataset)[:60]
        if self.training:
            name += f"-finetune-{self.training.augment}"
        # Chosen before looking, so that two commands that start at once take the same folder.
        usual = f"{name}-{self.header.fingerprint[:8]}"
        names = itertools.chain([usual], (f"{usual}-{number}" for number in itertools.count(2)))
        folders = (ResultsFolder(RESULTS / each) for each in names)
        new = next(each for each in folders if not (each.is_started or each.inputs.exist))
        stuck = None
        for folder in map(ResultsFolder, sorted(RESULTS.glob(f"{escape(name)}-*"))):
            try:
                if folder.is_started and self.is_in(folder):
                    if can_resume(folder):
                        return folder
                    stuck = folder
            except InputError as error:
                logging.getLogger(__name__).warning("%s is skipped. %s", folder.path, error)
        if stuck:
            logging.getLogger(__name__).warning("%s A new search starts.", why_not_resumed(stuck))
        return new

    def is_in(self, folder: ResultsFolder) -> bool:
        """Whether the folder, which has been started, holds this search."""
        stored = folder.header
        if self._is_current(folder):
            return True
        if stored.rows_key != self.header.rows_key or not folder.inputs.exist:
            return False
        if not (self._has_extractor_of(stored) and self._has_settings_of(folder)):
            return False
        test = None
        if stored.test_key:
            test = folder.inputs.data(test=True)
        train = folder.inputs.data()
        if self.cohort.extractor:
            train = _rounding_aside(train, self.cohort.train)
            test = test and self.cohort.test and _rounding_aside(test, self.cohort.test)
        return _data_digest(train, test, stored.settings) == self._data_digest

    def _is_current(self, folder: ResultsFolder) -> bool:
        stored = folder.header
        return (stored.engine, stored.fingerprint) == (ENGINE, self.header.fingerprint)

    def _has_extractor_of(self, stored: Header) -> bool:
        if stored.extractor is None or self.cohort.extractor is None:
            return stored.extractor is None and self.cohort.extractor is None
        # Earlier releases did not store these. A change in them would show in the features.
        then = Extractor.from_json(stored.extractor)
        now = Extractor.from_json(self.cohort.extractor)
        names = ("reading", "corrected", "revisions", "suv")
        return then == replace(now, **{name: getattr(then, name) for name in names})

    def _has_settings_of(self, folder: ResultsFolder) -> bool:
        stored = folder.header
        if stored.command != self.header.command:
            return False
        then = _values(stored.settings, self.space and folder.inputs.space(), stored.training)
        now = _values(self.settings, self.adapted_space, self.training)
        if stored.engine == ENGINE:
            return then == now
        # Defaults and built-in spaces change between releases, so only what was given counts.
        names = {*stored.given, *self.header.given}
        if now["space"] or then["space"]:
            names = {name for name in names if not name.startswith("space.")} | {"space"}
        return all(then.get(name) == now.get(name) for name in names)

    @cached_property
    def _data_digest(self) -> str:
        return _data_digest(self.cohort.train, self.cohort.test, self.settings)


def can_resume(folder: ResultsFolder) -> bool:
    """Whether the search is finished or has this engine. Two engines' trials must not be mixed."""
    return folder.is_finished or folder.header.engine == ENGINE


def already_finished(folder: ResultsFolder) -> str:
    text = f"This search has already finished, in {folder.path}."
    header = folder.header
    if header.engine != ENGINE:
        text += f" automed {header.version} ran it. To search with this version, give a new --out."
    return text


def why_not_resumed(folder: ResultsFolder) -> str:
    return (
        f"The unfinished search in {folder.path} cannot be resumed: automed "
        f"{folder.header.version} began it, and this version searches differently. It is left as "
        "it is, and that version can finish it."
    )


def _values(
    settings: Settings, space: Space | None, training: Training | None, **only: Any
) -> dict[str, Any]:
    """Every setting by name. A user's own space is known by its content, not by its file's name."""
    values = settings.model_dump(**only) | (training.model_dump(**only) if training else {})
    if "space" in values and settings.space not in (
        path.stem for path in BUILT_IN_SPACES.glob("*.yaml")
    ):
        values["space"] = None
    fields = {}
    if space:
        fields = space.model_dump(**only)
    return values | {f"space.{name}": value for name, value in fields.items()}


def _rounding_aside(stored: Dataset, measured: Dataset) -> Dataset:
    """The stored data, with the new features if they differ only by rounding errors."""
    try:
        pd.testing.assert_frame_equal(stored.features, measured.features, rtol=1e-9, atol=1e-12)
    except AssertionError:
        return stored
    return replace(stored, features=measured.features)


def _data_digest(train: Dataset, test: Dataset | None, settings: Settings) -> str:
    readings = [Readings.of(given, train, test) for given in settings.readings]
    scores = [(each.train.tolist(), each.test is None or each.test.tolist()) for each in readings]
    return digest(data_digest(train), test and data_digest(test), scores)
