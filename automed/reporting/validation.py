"""A model file on another cohort: its report, and its screen."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from rich.console import Group, RenderableType
from rich.text import Text

from automed.facts.estimates import Estimate
from automed.reporting.blocks import Block, Callout, Table
from automed.reporting.findings import (
    beats_chance,
    calibration_faults,
    cohort_finding,
    evaluation_notes,
)
from automed.reporting.report import Document, write_blocks, write_page
from automed.reporting.sections.performance import assessed
from automed.reporting.sections.references import references
from automed.reporting.terminal import figures_table
from automed.results.record import REPORT, Validation
from automed.tables.names import counted

_FILES = "The folders figures and tables have each figure as SVG and PNG, and each table as CSV."


def write_validation(validation: Validation, folder: Path) -> None:
    summary = validation.summary
    evaluation = summary.evaluation
    sections: dict[str, list[Block]] = {
        "Verdict": list(_verdict(validation)),
        "Performance": list(assessed(validation, summary, validation.performance, "")),
        "Checks of the data": list(evaluation_notes(summary)),
        "Methods": [" ".join(_methods(validation))],
    }
    about = (
        f"External validation of {summary.model} on {counted(summary.groups, 'patient')}; "
        f"{evaluation.time:%Y-%m-%d}."
    )
    sections["References"] = list(references(sections.values()))
    document = Document(evaluation.name, about, {}, sections, {})
    write_page(folder / REPORT, document, _FILES)
    write_blocks(document.blocks, folder / "figures", folder / "tables")


def validation_screen(validation: Validation) -> RenderableType:
    return Group(
        *map(Text, evaluation_notes(validation.summary)),
        "",
        figures_table(validation.outcome, _estimates(validation)),
        "",
        Text(_finding(validation)),
        *(Text(line, "yellow") for line in _cautions(validation)),
    )


def _estimates(validation: Validation) -> dict[str, Estimate]:
    summary = validation.summary
    estimates = {"This cohort": summary.estimate}
    if summary.earlier_estimate:
        estimates["The model's own estimate"] = summary.earlier_estimate
    return estimates


def _finding(validation: Validation) -> str:
    summary = validation.summary
    name = summary.evaluation.name
    return cohort_finding(validation.outcome, name, summary.model_copy(update={"evaluation": None}))


def _cautions(validation: Validation) -> Iterator[str]:
    summary = validation.summary
    return calibration_faults(
        validation.outcome, validation.names, summary, f"on {summary.evaluation.name}"
    )


def _verdict(validation: Validation) -> Iterator[Block]:
    outcome = validation.outcome
    yield f"The model is {validation.summary.description}."
    yield Callout(_finding(validation), not beats_chance(validation.summary.estimate, outcome))
    yield from (Callout(line, warning=True) for line in _cautions(validation))
    cells = pd.DataFrame(
        {"Metric": outcome.metrics[metric].title}
        | {heading: each.get(metric) for heading, each in _estimates(validation).items()}
        for metric in outcome.key_metrics
    )
    yield Table("verdict", "With 95% intervals.", cells, heading="Here, and where it was made")


def _methods(validation: Validation) -> Iterator[str]:
    summary = validation.summary
    yield (
        f"We applied the model, with nothing fitted again, to {counted(summary.rows, 'row')} from "
        f"{counted(summary.groups, 'patient')}."
    )
    yield validation.outcome.intervals_method
    if validation.performance.is_within_sites:
        title = validation.outcome.headline_metric.title
        yield f"The {title} compares only patients of the same site."
    yield "The training data were not at hand, so we could not check for shared patients."
