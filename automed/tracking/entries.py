"""What MLflow is told about a search, its trials and the published figures.

Estimates and published figures share metric names, so that one column ranks them. A trial's
metrics all contain ``selection_`` and a compared method's begin with ``comparison_``, so that they
never appear in that column.
"""

import math
import re
import time
from dataclasses import dataclass, field
from typing import Any

from mlflow.entities import Metric

from automed.facts.estimates import Estimate
from automed.facts.search import FINAL
from automed.papers.published import Published
from automed.results.folder import ResultsFolder
from automed.results.record import Summary
from automed.results.storage import digest
from automed.tuning.trial import Trial

KEY = "automed.key"
FOLDER = "automed.folder"
PARENT = "mlflow.parentRunId"
COMPARISON = "comparison"  # The kind of a compared method's run.


@dataclass(frozen=True)
class RunEntry:
    """A run to log. No other run of its experiment has the same ``key``. Times are in seconds."""

    key: str
    name: str
    started: float
    ended: float
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    status: str = "FINISHED"

    @property
    def all_tags(self) -> dict[str, str]:
        return self.tags | {KEY: self.key, "mlflow.runName": self.name}


def search_entry(folder: ResultsFolder) -> RunEntry:
    """The parent run. It has metrics once the search has finished."""
    header = folder.header
    audit = header.audit
    started = header.started.timestamp()
    sizes = {
        "rows": audit.rows,
        "patients": audit.patients,
        "features": audit.features,
    }
    method, settings = header.method()
    return RunEntry(
        key=header.search_id,
        name=f"automed ({method}, seed {header.settings.seed})",
        started=started,
        ended=started + (folder.summary.seconds if folder.is_finished else 0),
        params=settings | sizes,
        metrics=_search_metrics(folder.summary) if folder.is_finished else {},
        tags={"kind": "search", FOLDER: str(folder.path.resolve())},
    )


def learning_curves(folder: ResultsFolder) -> list[Metric]:
    """Each epoch's metrics. Timestamps are fixed, so logging again adds nothing."""
    epochs = folder.outputs.table("epochs")
    at = round(folder.header.started.timestamp() * 1000)
    signs = {"training_loss": 1, "validation_loss": 1, "validation_score": folder.metric.sign}
    if epochs is None:
        return []
    return [
        Metric(name, sign * row[name], at, row["epoch"])
        for row in epochs.to_dict("records")
        for name, sign in signs.items()
    ]


def trial_key(parent: str, view: str | None, study: str, number: int) -> str:
    return f"{parent}/{view or ''}/{study}/{number}"


def trial_entry(trial: Trial, parent: str, view: str | None, sign: int = 1) -> RunEntry:
    """``sign`` is that of the search's metric."""
    # Only final-study trials share a column, or sorting would put a lucky fold first.
    purpose = "view"
    if not view:
        purpose = trial.study.partition("-")[0]
    prefix = "selection_"
    if purpose != FINAL:
        prefix = f"{purpose}_selection_"
    scores = {"score": sign * trial.score} | trial.metrics
    tags = {
        PARENT: parent,
        "kind": trial.kind,
        "fold": trial.study.removeprefix("fold-"),
        "view": view,
        "trial": str(trial.number),
        "origin": trial.origin,
        "cause": trial.error,
        "note": trial.note,
        "description": trial.description,
    }
    return RunEntry(
        key=trial_key(parent, view, trial.study, trial.number),
        name=f"{trial.study} #{trial.number}: {trial.as_in_params}"[:250],
        started=trial.finished - trial.seconds,
        ended=trial.finished,
        params={re.sub(r"[^\w.\- ]", "_", name): value for name, value in trial.params.items()},
        metrics={"seconds": trial.seconds}
        | {prefix + name: value for name, value in scores.items() if math.isfinite(value)},
        tags={name: text[:2000] for name, text in tags.items() if text},
        status="FAILED" if trial.error else "FINISHED",
    )


def comparison_entries(folder: ResultsFolder, parent: str) -> list[RunEntry]:
    """A run for each cell of a finished search's comparison of methods."""
    if folder.summary.methods is None:
        return []
    ended = search_entry(folder).ended
    entries = []
    for number, cell in enumerate(folder.summary.methods.cells):
        name = cell.name or " + ".join(each for each in cell.steps.values() if each != "none")
        tags = {PARENT: parent, "kind": COMPARISON, "description": cell.description[:2000]}
        entries.append(
            RunEntry(
                key=f"{parent}/{COMPARISON}/{number}",
                name=f"{COMPARISON}: {name}"[:250],
                started=ended,
                ended=ended,
                params=dict(cell.steps),
                metrics=_flat(cell.estimate, f"{COMPARISON}_"),
                tags=tags,
            )
        )
    return entries


def reference_entry(published: Published) -> RunEntry:
    intervals = _flat({name: published.interval(name) for name in published.metrics})
    return RunEntry(
        key=digest(published.model_dump()),
        name=published.name,
        started=time.time(),
        ended=time.time(),
        metrics=intervals | published.metrics,
        tags={"kind": "reference", "protocol": published.protocol}
        | ({"positive": published.positive} if published.positive else {}),
    )


def _search_metrics(summary: Summary) -> dict[str, float]:
    return (
        _flat(summary.estimate)
        | _flat(summary.baseline, "baseline_")
        | _flat(summary.best_single, "best_single_")
        | _flat(summary.patient_level, "patient_")
        | _flat(summary.test.estimate if summary.test else None, "test_")
        | {"trials": summary.trials, "failed_trials": summary.failed_trials}
    )


def _flat(estimate: Estimate | None, prefix: str = "") -> dict[str, float]:
    return {
        f"{prefix}{name}{suffix}": value
        for name, interval in (estimate or {}).items()
        if interval
        for suffix, value in (
            ("", interval.value),
            ("_low", interval.low),
            ("_high", interval.high),
        )
    }
