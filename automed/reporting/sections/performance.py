"""How the model did: on held-out patients, on the external test, and on each external cohort."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from automed.facts.estimates import BASELINE, ExternalCohort, Subset, p_text
from automed.facts.performance import Performance
from automed.outcomes.metric import Pooling
from automed.reporting.blocks import Block, Figure, Hint, Table
from automed.reporting.charts import COLOURS, GREY, Mark, forest
from automed.reporting.findings import evaluation_notes, title_of
from automed.reporting.sections.calibration import calibration_blocks
from automed.reporting.sections.curves import estimates_table, outcome_blocks
from automed.results.record import Record, Subject, Summary
from automed.tables.names import counted


def held_out(record: Record) -> Iterator[Block]:
    summary = record.summary
    yield f"Every figure here comes from held-out rows ({summary.validation})."
    for block in assessed(record, summary, record.details.held_out, ""):
        yield _of_cohort(block, "Internal validation")
    if (complete := summary.complete_cases) and any(complete.estimate.values()):
        yield _complete_cases(record, complete)
    if len(summary.sites) > 1:
        yield _sites(record)
    if summary.repeats:
        yield _repeats(record)


def external_test(record: Record) -> Iterator[Block]:
    test = record.summary.test
    if test and record.details.test:
        yield f"The final model, scored once on {test.rows:,} rows of {test.groups:,} patients."
        if record.details.test.is_within_sites and len(record.header.audit.test_cohorts) > 1:
            yield (
                "Each cohort counts as a site of its own, and patients are ranked within it. The "
                "measures that do not rank, such as sensitivity, pool the cohorts, and gain from "
                "any difference between them: quote those of each cohort."
            )
        for block in assessed(record, test, record.details.test, "test-"):
            yield _of_cohort(block, "External test")


def external_cohorts(record: Record) -> Iterator[Block]:
    """Each cohort under its own name, if there are several or some were added later."""
    named = record.summary.named_cohorts
    if not named:
        return
    yield from _cohort_forest(record)
    yield _cohort_table(record)
    if not record.complete and not all(each.evaluation for each in named.values()):
        yield Hint("The command automed report adds each cohort's other metrics and its curves.")


def each_cohort(record: Record) -> Iterator[Block]:
    for number, (name, cohort) in enumerate(record.summary.named_cohorts.items(), 1):
        if cohort.evaluation or record.complete:
            yield from _in_full(record, name, cohort, number)


def assessed(
    subject: Subject, scores: Summary | Subset, performance: Performance, prefix: str
) -> Iterator[Block]:
    if performance.of_outcome.introduction:
        yield performance.of_outcome.introduction
    yield _metrics(subject, scores, performance, prefix)
    yield from outcome_blocks(subject, scores, performance, prefix)
    yield from calibration_blocks(subject, performance.calibration, prefix)


def _metrics(
    subject: Subject, scores: Summary | Subset, performance: Performance, prefix: str
) -> Table:
    outcome = subject.outcome
    columns = {"Estimate": scores.estimate}
    per_patient = ""
    if outcome.shows_baseline_metrics and scores.baseline:
        baseline = title_of(BASELINE, outcome)
        columns = {subject.names.model: scores.estimate, baseline: scores.baseline}
    elif performance.per_patient:
        columns = {"Per row": scores.estimate, "Per patient": performance.per_patient}
        per_patient = outcome.per_patient_note()
        if isinstance(subject, Record) and subject.summary.patient_level:
            per_patient = "Per patient, each counts once, and AUC ranks their mean risks."
    cells = pd.DataFrame(
        {"Metric": outcome.metrics[metric].title}
        | {heading: estimate.get(metric) for heading, estimate in columns.items()}
        for metric in scores.estimate
    )
    note = outcome.metrics_note(performance.is_within_sites, per_patient)
    return Table(
        prefix + "metrics",
        f"Estimates with 95% intervals. {note}".strip(),
        cells,
        heading=f"Performance of {subject.names.model}",
    )


def _complete_cases(record: Record, complete: Subset) -> Table:
    summary = record.summary
    rows = {"All": summary.estimate, "Without missing values": complete.estimate}
    cells = estimates_table("Rows", rows, record.outcome)
    cells.insert(1, "Patients", [summary.groups, complete.groups])
    note = "The same held-out predictions, with 95% intervals. The models learned from all rows."
    return Table("complete-cases", note, cells, heading="Complete cases", minor=True)


def _sites(record: Record) -> Table:
    sites = record.summary.sites
    rows = {name: site.estimate for name, site in sites.items()}
    cells = estimates_table("Site", rows, record.outcome)
    cells.insert(1, "Patients", [site.groups for site in sites.values()])
    note = "Held-out rows, with 95% intervals."
    if record.outcome.headline_metric.pooling is not Pooling.ROWS:
        note += (
            " Here the folds are pooled, while the overall estimate compares patients within "
            "folds, so it is not exactly the mean of these."
        )
    return Table("sites", note, cells, heading="Performance by site")


def _repeats(record: Record) -> Table:
    outcome = record.outcome
    rows = dict(enumerate(record.summary.repeats, 1)) | record.details.over_repeats
    shown = dict.fromkeys([*outcome.key_metrics, *outcome.board_metrics])
    cells = pd.DataFrame(list(rows.values()), list(rows)).filter(shown)
    cells = cells.rename(columns=lambda name: outcome.metrics[name].title)
    caption = "Each repeat splits the same patients into different folds, and searches again."
    return Table(
        "repeats", caption, cells.reset_index(names="Repeat"), heading="Each repeat", minor=True
    )


def _cohort_forest(record: Record) -> Iterator[Figure]:
    summary = record.summary
    tests = {name: each for name, each in summary.cohorts.items() if not each.evaluation}
    later = {name: each for name, each in summary.cohorts.items() if each.evaluation}
    rows: list[tuple[str, Summary | Subset, str]] = [("Training, held out", summary, GREY)]
    rows += [(name, each, COLOURS[0]) for name, each in tests.items()]
    if summary.test and len(tests) > 1:
        rows.append(("Test cohorts together", summary.test, "black"))
    rows += [(name, each, COLOURS[2]) for name, each in later.items()]
    marks = []
    for name, scores, ink in rows:
        if figure := scores.estimate[record.outcome.headline]:
            note = f"{figure}, n = {scores.groups:,}"
            marks.append(Mark(name, figure.value, figure.low, figure.high, note, ink))
    metric = record.outcome.headline_metric
    caption = f"{metric.title} in each cohort, with 95% intervals and the number of patients."
    if later:
        caption += f" Scored after the search: {', '.join(later)}."
    if (p := record.patients.p_between_cohorts) is not None:
        caption += f" For a difference between the external cohorts, {p_text(p)}."
    if marks:
        yield Figure("forest-cohorts", caption, forest(marks, metric.title, metric.chance))


def _cohort_table(record: Record) -> Table:
    cohorts = record.summary.cohorts
    rows = {name: cohort.estimate for name, cohort in cohorts.items()}
    cells = estimates_table("Cohort", rows, record.outcome)
    cells.insert(1, "Patients", [each.groups for each in cohorts.values()])
    if record.summary.positive is not None:
        cells.insert(2, "Cases", [each.cases for each in cohorts.values()])
    note = "The final model, with 95% intervals."
    return Table("external-cohorts", note, cells, heading="Performance by external cohort")


def _in_full(record: Record, name: str, cohort: ExternalCohort, number: int) -> Iterator[Block]:
    """What the section on the external test would show if this cohort were the only one."""
    prefix = f"cohort-{number}-" + re.sub(r"[^\w-]+", "_", name)[:40] + "-"
    size = f"{counted(cohort.rows, 'row')} of {counted(cohort.groups, 'patient')}"
    yield " ".join([f"{name}: {size}.", *evaluation_notes(cohort)])
    for block in assessed(record, cohort, record.details.cohorts[name], prefix):
        if isinstance(block, Table):
            block = replace(block, cells=block.cells.dropna(axis=1, how="all"))
        yield _of_cohort(block, name)


def _of_cohort(block: Block, name: str) -> Block:
    """A numbered table or figure must say by itself which patients it shows."""
    if isinstance(block, Table):
        return replace(block, heading=f"{name}: {block.heading}")
    if isinstance(block, Figure):
        return replace(block, caption=f"{name}: {block.caption}")
    return block
