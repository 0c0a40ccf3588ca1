"""Published figures, with intervals where their counts are known."""

from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, TypeAdapter

from automed.assessment.intervals import Interval, auc_count, wilson
from automed.results.summary import Header

_MIRROR = {"sensitivity": "specificity", "specificity": "sensitivity", "ppv": "npv", "npv": "ppv"}


class Published(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    dataset: str
    name: str
    protocol: str
    metrics: dict[str, float]
    positive: str | None = None
    cases: int | None = None
    controls: int | None = None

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
        return wilson(value, count) if count else None

    def with_positive(self, positive: str) -> "Published":
        """The same figures, mirrored if the paper took the other class as positive."""
        if self.positive is None or self.positive.lower() == positive.lower():
            return self
        metrics = {_MIRROR.get(name, name): value for name, value in self.metrics.items()}
        counts = {"cases": self.controls, "controls": self.cases}
        return self.model_copy(update={"positive": positive, "metrics": metrics} | counts)


def published_on(header: Header) -> list[Published]:
    """The figures that were measured on this search's data, and no others."""
    listed = yaml.safe_load((Path(__file__).parent / "published.yaml").read_bytes())
    return [
        entry.with_positive(str(header.understanding.positive))
        for entry in TypeAdapter(list[Published]).validate_python(listed)
        if entry.dataset == header.public
    ]
