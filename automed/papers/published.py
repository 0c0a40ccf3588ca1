"""Published figures, with intervals where their counts are known."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from automed.errors import InputError
from automed.facts.estimates import Interval
from automed.outcomes.class_metrics import METRICS
from automed.outcomes.estimation import wilson
from automed.results.record import Header
from automed.statistics.discrimination import auc_count
from automed.tables.names import listing

USERS_FILE = Path("published.yaml")  # In the working folder.
_MIRROR = {"sensitivity": "specificity", "specificity": "sensitivity", "ppv": "npv", "npv": "ppv"}
_WITHOUT_MIRROR = ("f1", "average_precision")


class Published(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    dataset: str
    name: str = Field(min_length=1, max_length=200)
    protocol: str = Field("not stated", max_length=2000)
    metrics: dict[str, float] = Field(min_length=1)
    positive: str | None = None
    cases: int | None = Field(None, gt=0)
    controls: int | None = Field(None, gt=0)

    def interval(self, metric: str) -> Interval | None:
        if not (self.cases and self.controls and metric in self.metrics):
            return None
        value = self.metrics[metric]
        count = {
            "roc_auc": auc_count(value, self.cases, self.controls),
            "accuracy": self.cases + self.controls,
            "sensitivity": self.cases,
            "specificity": self.controls,
        }.get(metric)
        if not count:
            return None
        return wilson(value, count)

    @property
    def method(self) -> str:
        """The name without any authors in brackets, as a search space's ``named`` has it."""
        return self.name.partition(" (")[0]

    @property
    def figures(self) -> dict[str, Interval | float]:
        return {name: self.interval(name) or value for name, value in self.metrics.items()}

    def with_positive(self, positive: str) -> "Published":
        """The same figures for this positive class: sensitivity and specificity may swap."""
        if self.positive is None or self.positive.lower() == positive.lower():
            return self
        metrics = {
            _MIRROR.get(name, name): value
            for name, value in self.metrics.items()
            if name not in _WITHOUT_MIRROR
        }
        counts = {"cases": self.controls, "controls": self.cases}
        return self.model_copy(update={"positive": positive, "metrics": metrics} | counts)


def published_on(header: Header) -> list[Published]:
    """The figures that were measured on this search's data, and no others.

    It raises for any mistake in the user's file, so a search calls it before its first trial.
    """
    found = [entry for entry in shipped() if entry.dataset == header.public]
    for number, entry in enumerate(_users_entries(), 1):
        if entry.dataset in (header.dataset, header.data_key):
            _check(number, _mistakes_beside(entry, found, header))
            found.append(entry)
    positive = header.audit.positive
    if positive is None:
        return found
    return [entry.with_positive(str(positive)) for entry in found]


@cache
def shipped() -> list[Published]:
    listed = yaml.safe_load((Path(__file__).parent / "published.yaml").read_bytes())
    return TypeAdapter(list[Published]).validate_python(listed)


def _users_entries() -> list[Published]:
    if not USERS_FILE.is_file():
        return []
    try:
        listed = yaml.safe_load(USERS_FILE.read_bytes()) or []
    except yaml.YAMLError as error:
        raise InputError(f"{USERS_FILE} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(listed, list):
        raise InputError(f"{USERS_FILE} must be a list. Start each paper with '- dataset: NAME'.")
    entries = []
    for number, given in enumerate(listed, 1):
        try:
            entries.append(Published.model_validate(given))
        except ValidationError as error:
            raise InputError.from_validation(f"{USERS_FILE}, entry {number}", error) from None
        _check(number, _mistakes_in(entries[-1]))
    return entries


def _check(number: int, mistakes: Iterable[tuple[str, str]]) -> None:
    for key, mistake in mistakes:
        raise InputError(f"{USERS_FILE}, entry {number}: {key}: {mistake}.")


def _mistakes_in(entry: Published) -> Iterable[tuple[str, str]]:
    for name, value in entry.metrics.items():
        if name not in METRICS:
            yield f"metrics.{name}", f"unknown metric; choose from {', '.join(METRICS)}"
        if not 0 <= value <= 1:
            yield f"metrics.{name}", "give a number from 0 to 1, such as 0.95 for 95%"
    if (entry.cases is None) != (entry.controls is None):
        yield "controls" if entry.cases else "cases", "give both cases and controls, or neither"


def _mistakes_beside(
    entry: Published, earlier: list[Published], header: Header
) -> Iterable[tuple[str, str]]:
    classes = header.audit.class_counts
    if entry.positive and entry.positive.lower() not in map(str.lower, classes):
        yield "positive", f"{header.dataset} has no such class; choose from {listing(classes)}"
    if any(entry.name == other.name for other in earlier):
        yield "name", f"{header.dataset} already has figures under this name; give another"
