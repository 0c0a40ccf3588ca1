"""A finished trial, and the log that a search writes them to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from automed.outcomes.metric import Metric
from automed.steps.recipe import choice_of, describe
from automed.steps.registry import META_LEARNERS

# The kinds of trial. POLICY also names the study of augmentation policies.
PIPELINE, STACK, POLICY, NETWORK = "pipeline", "stack", "policy", "network"
# Where a trial came from: the space's portfolio or list of stacks, or Optuna's sampler.
LISTED, SAMPLED = "listed", "sampled"


@dataclass(frozen=True)
class Trial:
    """A pipeline, stack, policy or network, scored on a study's validation rows.

    ``score`` is only for choosing among trials, and is never an estimate of performance.
    It is the search's metric times that metric's ``sign``, so higher is better.
    A stack keeps the ``noise`` of the pipelines' scores, from which its members' weights follow.
    ``origin`` is missing from the logs of formats 1 and 2, and from those of papers and networks.
    """

    study: str
    number: int
    params: dict[str, Any]
    seconds: float
    finished: float
    part_scores: list[float] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    predictions: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    note: str | None = None
    error: str | None = None
    kind: str = PIPELINE
    noise: float | None = None
    origin: str | None = None

    @property
    def score(self) -> float:
        defined = [score for score in self.part_scores if not np.isnan(score)]
        if defined:
            return sum(defined) / len(defined)
        return -np.inf

    @property
    def is_stack(self) -> bool:
        return self.kind == STACK

    @property
    def description(self) -> str:
        if self.kind == POLICY:
            names = [value for key, value in self.params.items() if key.endswith(".operation")]
            return "; ".join(map(" + ".join, zip(names[::2], names[1::2], strict=True)))
        if self.kind == NETWORK:
            return "{backbone}, fine-tuned with --augment {augment}".format_map(self.params)
        if not self.is_stack:
            return describe(self.params)
        if self.params["meta"] == "best":
            return f"the {self.meta_title}"
        if classifiers := self.params.get("classifiers"):
            titles = (choice_of({"classifier": name}, "classifier") for name in classifiers.split())
            return f"{self.meta_title} of {', '.join(each.component.title for each in titles)}"
        return f"{self.meta_title} of the best {100 * self.params['share']:.3g}%"

    @property
    def as_in_params(self) -> str:
        """A description with components spelled as in ``params``, which one can filter by."""
        if self.kind == PIPELINE:
            return describe(self.params, by_name=True)
        if self.is_stack:
            weighted = ", weighted" if self.meta_title.startswith("weighted") else ""
            return f"stack by {self.params['meta']}{weighted}"
        return self.description

    @property
    def meta_title(self) -> str:
        """What combines a stack's members."""
        title = META_LEARNERS[self.params["meta"]].title
        if self.params["meta"] == "mean" and "tolerance" in self.params:
            return f"weighted {title}"
        return title


def trial_table(trials: Iterable[Trial], metric: Metric) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "study": trial.study,
            "trial": trial.number,
            "kind": trial.kind,
            "origin": trial.origin,
            "state": "failed" if trial.error else "complete",
            "description": trial.description,
            "selection_score": np.nan if trial.error else metric.sign * trial.score,
            "seconds": round(trial.seconds, 4),
            "note": trial.error or trial.note,
            **trial.params,
        }
        for trial in sorted(trials, key=lambda trial: (trial.study, trial.number))
    )


class TrialLog(Protocol):
    """Trials already in the log are not run again. A list serves as one."""

    def __iter__(self) -> Iterator[Trial]: ...

    def append(self, trial: Trial, /) -> None: ...
