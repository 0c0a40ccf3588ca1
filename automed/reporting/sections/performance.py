"""How the model did on held-out patients: its metrics and its curves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automed.assessment import curves
from automed.assessment.held_out import COMPARATOR, VIEW, WINNER, HeldOut
from automed.assessment.intervals import Estimate, estimate
from automed.assessment.regrouping import against_the_rest, by_patient, patient_level
from automed.outcomes.base import Outcome
from automed.reporting import charts
from automed.reporting.blocks import Block, Figure, Table
from automed.reporting.charts import Line, short_names
from automed.reporting.evidence import Evidence
from automed.reporting.sections import section
from automed.reporting.sections.calibration import IDEALS, calibration_blocks
from automed.reporting.wording import figure_text
from automed.results.summary import Subset, Summary

_UNIT: dict[str, Any] = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}


@dataclass(frozen=True)
class _Series:
    name: str
    held_out: HeldOut
    label: int
    estimate: Estimate

    @property
    def is_case(self) -> np.ndarray:
        return self.held_out.predictions.labels == self.label

    def legend(self, metric: str) -> str:
        return f"{self.name}: {figure_text(self.estimate.get(metric))}"


@section("Performance", 30, outcome="classes")
def performance(evidence: Evidence) -> Iterator[Block]:
    summary = evidence.summary
    yield f"Every figure here comes from held-out rows ({summary.validation})."
    yield from _assessed(evidence, evidence.held_out, summary, "")


@section("Performance", 31)
def sites_and_repeats(evidence: Evidence) -> Iterator[Block]:
    summary = evidence.summary
    titles = {name: metric.title for name, metric in evidence.outcome.metrics.items()}
    if summary.sites:
        rows = {name: site.estimate for name, site in summary.sites.items()}
        cells = estimates_table("Site", rows, evidence.outcome)
        cells.insert(1, "Patients", [site.groups for site in summary.sites.values()])
        note = "Held-out rows, with any folds pooled, and 95% intervals."
        yield Table("sites", note, cells, heading="Performance by site")
    if summary.repeats:
        values = pd.DataFrame(summary.repeats, range(1, len(summary.repeats) + 1))
        values = pd.concat([values, values.agg(["mean", "std"]).rename({"std": "SD"})])
        cells = values.filter([*evidence.outcome.key_metrics, "accuracy"]).rename(columns=titles)
        caption = "Each repeat splits the same patients into different folds, and searches again."
        yield Table("repeats", caption, cells.reset_index(names="Repeat"), heading="Each repeat")


@section("External test", 40, outcome="classes")
def external_test(evidence: Evidence) -> Iterator[Block]:
    if test := evidence.summary.test:
        yield f"The final model, scored once on {test.rows:,} rows of {test.groups:,} patients."
        yield from _assessed(evidence, evidence.tested, test, "test-")


def estimates_table(heading: str, rows: dict[str, Estimate], outcome: Outcome) -> pd.DataFrame:
    return pd.DataFrame(
        {heading: name} | {outcome.metrics[key].title: each[key] for key in outcome.key_metrics}
        for name, each in rows.items()
    )


def _assessed(
    evidence: Evidence, models: dict[str, HeldOut], results: Summary | Subset, prefix: str
) -> Iterator[Block]:
    winner, classes = models[WINNER], evidence.classes
    yield metrics_table(evidence, models, results.estimate, prefix)
    yield _confusion(evidence, winner, prefix)
    if len(classes) == 2:
        estimates = {WINNER: results.estimate} | {
            each.key: each.estimate
            for each in results.comparisons
            if each.kind in (VIEW, COMPARATOR)
        }
        names = short_names([evidence.title_of(key) for key in estimates], 28)
        series = [
            _Series(name, models[key], 1, figures)
            for name, (key, figures) in zip(names, estimates.items(), strict=True)
        ]
    else:
        series = [
            _Series(name, winner, at, estimate(against_the_rest(winner, at)))
            for at, name in enumerate(short_names(classes, 28))
        ]
    series = [each for each in series if each.estimate["roc_auc"]]
    if len(classes) > 2:
        rows = {classes[each.label]: each.estimate for each in series}
        cells = estimates_table("Class", rows, evidence.outcome)
        note = "Each class against the rest, with 95% intervals."
        yield Table(prefix + "classes", note, cells, heading="Performance by class")
    if series:
        yield _roc(series, prefix)
        yield _precision_recall([each for each in series if each.held_out is winner], prefix)
    yield from calibration_blocks(evidence, models, prefix)


def metrics_table(
    evidence: Evidence, models: dict[str, HeldOut], figures: Estimate, prefix: str = ""
) -> Table:
    winner = models[WINNER]
    columns, caption = {"Estimate": figures}, "Estimates with 95% intervals."
    n_classes = winner.predictions.probabilities.shape[1]
    if winner.is_within_sites:
        caption += " The AUC compares patients within sites; the others are over all sites."
    if n_classes > 2:
        caption += " All but accuracy are means over the classes, one against the rest."
    patients_repeat = len(np.unique(winner.groups)) < len(np.unique(winner.rows))
    if patients_repeat and evidence.summary.patient_level:
        columns = {"Per row": figures, "Per patient": patient_level(winner)}
        caption += " Per patient, each counts once, and AUC ranks their mean risks."
    elif patients_repeat:
        columns = {"Per row": figures, "Per patient": estimate(by_patient(winner))}
        caption += " A patient's risk is the mean over their rows"
        caption += "." if n_classes > 2 else ", and one positive row makes them positive."
    cells = pd.DataFrame(
        {"Metric": winner.outcome.metrics[metric].title}
        | {name: e[metric] for name, e in columns.items()}
        for metric in figures
    )
    caption += " A lower Brier score is better."
    caption += f" {IDEALS}" if "calibration_slope" in figures else ""
    heading = f"Performance of {evidence.model_name}"
    return Table(prefix + "metrics", caption, cells, narrow=True, heading=heading)


def _roc(series: list[_Series], prefix: str) -> Figure:
    drawn = [Line(s.legend("roc_auc"), *curves.roc(s.held_out, s.label)) for s in series]
    drawn.append(Line("", [0, 1], [0, 1], ":"))
    chart = charts.lines(drawn, "1 - specificity", "Sensitivity", **_UNIT)
    mean = "" if series[0].held_out.folds.max() == 1 else ", averaged over the folds"
    mean += ", within sites" if series[0].held_out.is_within_sites else ""
    caption = f"ROC curve{mean}, with the AUC and its 95% interval. The diagonal is chance."
    return Figure(prefix + "roc", caption, chart)


def _precision_recall(series: list[_Series], prefix: str) -> Figure:
    drawn = [
        Line(
            s.legend("average_precision"),
            *curves.precision_recall(s.held_out, s.label),
        )
        for s in series
    ]
    if len(series) == 1:
        drawn.append(Line("Chance", [0, 1], [series[0].is_case.mean()] * 2, ":"))
    chart = charts.lines(drawn, "Sensitivity (recall)", "PPV (precision)", **_UNIT)
    caption = "Precision-recall curve, with the average precision and its 95% interval."
    return Figure(prefix + "precision-recall", caption, chart)


def _confusion(evidence: Evidence, winner: HeldOut, prefix: str) -> Figure:
    threshold, rule = evidence.summary.threshold, evidence.header.settings.threshold
    caption = "Confusion matrix, in rows"
    caption += ", averaged over the repeats." if np.bincount(winner.rows).max() > 1 else "."
    if threshold is not None:
        caption += (
            ""
            if winner.folds.max() == 1
            else " Each fold set its own threshold on its training rows."
        )
        caption += f" The final model's threshold ({rule}) is a risk of {threshold:.3f}."
    chart = charts.matrix(curves.confusion(winner), evidence.classes)
    return Figure(prefix + "confusion", caption, chart)
