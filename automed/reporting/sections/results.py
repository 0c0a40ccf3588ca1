"""A draft of a paper's Results, which points to the numbered tables and figures."""

from collections.abc import Iterable, Iterator, Mapping

from automed.facts.cohort import ClinicalRatios, CohortSize, PredictorRatio
from automed.facts.estimates import Subset
from automed.reporting.blocks import Block, Callout, Heading
from automed.reporting.findings import (
    SIGNIFICANT,
    against_chance,
    cautions,
    cohort_finding,
    findings_of_test,
    has_several_tests,
    headline_figure,
    internal_findings,
    model_in_words,
    subgroup_findings,
)
from automed.results.record import Record, Summary
from automed.tables.names import counted, joined

Labels = Mapping[str, list[str]]  # Such as "Table 1", by name. A table and a figure may share one.


def results(record: Record, labels: Labels) -> Iterator[Block]:
    parts = {
        "Patients": _patients(record, labels),
        "The model": _model(record, labels),
        "Internal validation": _internal(record, labels),
        "External validation": _external(record, labels),
        "Subgroups": _subgroups(record, labels),
    }
    for title, sentences in parts.items():
        if text := " ".join(filter(None, sentences)):
            yield from (Heading(title), text)
    if warnings := list(cautions(record.summary, record.names, record.uses)):
        yield Heading("Cautions for the authors")
        yield from (Callout(text, warning=True) for text in warnings)


def _labelled(labels: Labels, *starts: str) -> list[str]:
    """The tables and figures whose names begin in these ways."""
    return [label for name in labels if name.startswith(starts) for label in labels[name]]


def _see(labels: Labels, *starts: str) -> str:
    if found := _labelled(labels, *starts):
        return f" ({', '.join(found)})"
    return ""


def _patients(record: Record, labels: Labels) -> Iterator[str]:
    flow = record.patients.flow
    training, *external = flow.cohorts
    if flow.excluded:
        yield (
            f"Of {counted(flow.read, 'row')} in the data, we excluded "
            f"{flow.read - flow.analysed:,}{_see(labels, 'flow')}."
        )
    yield f"The training cohort had {_size(record, training)}."
    yield record.details.held_out.of_outcome.introduction
    yield from (f"The external cohort {each.name} had {_size(record, each)}." for each in external)
    yield f"{joined(labels.get('cohorts') or labels['cohort'])} describes the patients."
    if clinical := record.patients.clinical:
        yield from _associations(clinical, _see(labels, "clinical-ratios"))


def _associations(clinical: ClinicalRatios, see: str) -> Iterator[str]:
    kind = "univariable"
    tested = [(each, each.alone) for each in clinical.ratios]
    if clinical.is_adjusted:
        kind = "multivariable"
        tested = [(each, each.adjusted) for each in clinical.ratios]
    found = _with_levels(each for each, ratio in tested if ratio and ratio.p < SIGNIFICANT)
    named = joined(found or ["no clinical predictor"])
    yield (
        f"In {kind} regression, the outcome was associated with {named} at p < {SIGNIFICANT}{see}."
    )
    estimated = {each.column for each, ratio in tested if ratio}
    columns = dict.fromkeys(each.column for each in clinical.ratios)
    if unknown := [name for name in columns if name not in estimated]:
        yield (
            f"It gave no estimate for {joined(unknown)}, so it neither shows nor rules out an "
            "association there."
        )


def _with_levels(ratios: Iterable[PredictorRatio]) -> list[str]:
    """Each column once, such as "age" or "stage (III, IV)"."""
    levels: dict[str, list[str]] = {}
    for each in ratios:
        own = levels.setdefault(each.column, [])
        if each.level is not None and each.level not in own:
            own.append(each.level)
    return [f"{name} ({', '.join(own)})" if own else name for name, own in levels.items()]


def _size(record: Record, size: CohortSize) -> str:
    pairs = zip(record.names.titles, size.categories, strict=True)
    text = counted(size.patients, "patient")
    if size.rows > size.patients:
        text += f" with {size.rows:,} rows"
    return f"{text} ({'; '.join(f'{title}: {rows:,}' for title, rows in pairs)})"


def _model(record: Record, labels: Labels) -> Iterator[str]:
    summary = record.summary
    if formula := summary.signature:
        columns = list(dict.fromkeys(term.column for term in formula.terms))
        shown = _see(labels, record.outcome.effects.name, "nomogram")
        yield f"The final model had {counted(len(columns), 'predictor')}: {joined(columns)}{shown}."
    elif record.header.learns_from_columns:
        yield f"The final model was {model_in_words(summary.winner)}."
    if comparison := summary.methods:
        winners = [
            f"{ranking.winner.title} was the best {record.outcome.step_title(step).lower()}"
            for step, ranking in comparison.rankings.items()
            if ranking.winner
        ]
        found = joined(winners or ["no choice for a step was shown to be better than all others"])
        yield f"In the comparison of methods, {found}{_see(labels, 'best-methods')}."


def _internal(record: Record, labels: Labels) -> Iterator[str]:
    summary = record.summary
    figure = headline_figure(summary, record.outcome)
    figure += against_chance(summary.estimate, record.outcome)
    shown = _see(labels, "metrics", "roc", "risk-groups", "observed", "bland")
    yield f"In held-out patients, the model had {figure}{shown}."
    yield from internal_findings(summary)
    yield from _other_metrics(record, summary, "The model's", labels, "")


def _external(record: Record, labels: Labels) -> Iterator[str]:
    summary = record.summary
    if not summary.cohorts:
        return
    shown = _see(
        labels, "test-metrics", "test-roc", "test-risk-groups", "test-observed", "external-cohorts"
    )
    yield f"The final model was applied unchanged{shown}."
    yield from findings_of_test(summary)
    if summary.test and not has_several_tests(summary):
        yield from _other_metrics(record, summary.test, "There, its", labels, "test-")
    yield from (cohort_finding(record.outcome, *each) for each in summary.named_cohorts.items())


def _other_metrics(
    record: Record, scores: Summary | Subset, whose: str, labels: Labels, prefix: str
) -> Iterator[str]:
    outcome = record.outcome
    figures = [
        f"{outcome.metrics[name].title} {scores.estimate[name]}"
        for name in outcome.key_metrics
        if name != outcome.headline and scores.estimate[name]
    ]
    if figures:
        yield f"{whose} other measures, with 95% intervals, were: {'; '.join(figures)}."
    for name, check in scores.calibration.items():
        slope, ratio = (check.estimate[f"calibration_{each}"] for each in ("slope", "ratio"))
        if slope and ratio:
            yield (
                f"For the {outcome.risks_title(name, record.names.titles)}, the calibration slope "
                f"was {slope} and the ratio of observed to expected {ratio}."
            )
    if shown := _labelled(labels, f"{prefix}calibration", f"{prefix}decision-curve"):
        yield f"Calibration and net benefit are shown in {joined(shown)}."


def _subgroups(record: Record, labels: Labels) -> Iterator[str]:
    if shown := _labelled(labels, "subgroups"):
        yield f"Performance by subgroup is shown in {joined(shown)}."
        yield from subgroup_findings(record.summary)
